import textwrap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxtopics.io.documents import iter_documents, read_documents
from jaxtopics.io.passages import cutter
from jaxtopics.types import InputError

WORDS = "river stone meadow lantern wheat harbour of the and with winter market bridge song".split()  # noqa: SIM905


def sentences(seed, count):
    rng = np.random.default_rng(seed)
    return " ".join(" ".join(rng.choice(WORDS, rng.integers(5, 16))).capitalize() + "." for _ in range(count))


TEXTS = [sentences(seed, 4) for seed in range(12)]
LAYOUTS = {
    "wrapped": ("\n\n".join(textwrap.fill(text, 60) for text in TEXTS), {"split": "paragraphs"}),
    "archive": (
        "".join(f"Item {row} of 12\n\nWORDS: {row + 40}\n{text}\n" for row, text in enumerate(TEXTS)),
        {"split": r"^Item \d+ of 12\s+WORDS.*"},
    ),
    "chat": (
        "".join(f"[1/2/24, 9:{row + 10}] {'AB'[row % 2]}o: {text}\n" for row, text in enumerate(TEXTS)),
        {"split": r"^\[(?P<date>.*?)\] (?P<sender>.*?):"},
    ),
    "interview": (
        "".join(f"{'QA'[row % 2]}: {text}\n" for row, text in enumerate(TEXTS)),
        {"split": "^[QA]:"},
    ),
    "subtitles": (
        "".join(f"{row + 1}\n00:{row + 10} --> 00:{row + 11}\n{text}\n\n" for row, text in enumerate(TEXTS)),
        {"split": r"^\d+\n.*-->.*"},
    ),
    "tabs": (
        "".join(f"{chr(97 + row)}\tX\t{text}\n" for row, text in enumerate(TEXTS)),
        {"format": "mallet"},
    ),
    "spaces": (
        "".join(f"d{row} {'xy'[row % 2]} {text}\n" for row, text in enumerate(TEXTS)),
        {"format": "mallet"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_what_is_not_a_document_a_line_is_stopped_and_then_read(read, layout):
    content, options = LAYOUTS[layout]
    with pytest.raises(InputError, match=r"--split.*--input-format"):
        read("a.txt", content)
    assert [" ".join(text.split()) for text in read("a.txt", content, **options).texts] == TEXTS
    assert len(read("a.txt", content, format="lines")) == len(content.rstrip().splitlines())


@pytest.mark.parametrize("seed", range(10))
def test_independent_lines_pass(read, seed):
    rng = np.random.default_rng(seed)
    for lines in (
        [sentences([seed, row], 2) for row in range(60)],
        [sentences([seed, row], 1).lower()[:-1] for row in range(60)],
        [" ".join(rng.choice(WORDS, 9)) for _ in range(60)],
        [rng.choice(["None", "no", "", sentences([seed, row], 1)]) for row in range(60)],
        [rng.choice(["Video: ", "RT @ann: ", ""]) + sentences([seed, row], 1) for row in range(60)],
    ):
        assert read("a.txt", "\n".join([*lines, "end"])).texts[:-1] == lines


def test_named_groups_become_columns(read):
    content, options = LAYOUTS["chat"]
    documents = read("a.txt", content + "[1/2/24, 9:30] Bo: <Media omitted>", **options)
    assert documents.column("sender")[:2] == ["Ao", "Bo"] and documents.texts[-1] == ""
    assert str(documents.dates("date", "dmy")[0]) == "2024-02-01T09:10:00"
    assert documents.ids[:2] == ["a.txt/1", "a.txt/2"] and documents.parent_column is None


def test_passages_carry_their_parents():
    table = {"id": ["a", "b", "c"], "parent": ["x", "y", "z"], "text": ["one\r\n \r\ntwo", "", "three"]}
    documents = read_documents(table, split="paragraphs")
    assert documents.texts == ["one", "two", "", "three"] and documents.ids == ["a/1", "a/2", "b/1", "c/1"]
    assert documents.column("parent") == list("xxyz") and documents.column(documents.parent_column) == list(
        "aabc"
    )
    assert [
        name for batch in iter_documents(table, 2, split="paragraphs") for name in batch.ids
    ] == documents.ids


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 99), st.integers(0, 40), st.integers(1, 80))
def test_passages_are_near_their_length_and_lose_nothing(seed, count, length):
    text = sentences(seed, count)
    passages = [passage.split() for passage, _ in cutter(length)(text)]
    assert [word for words in passages for word in words] == text.split()
    assert len(passages) == 1 or all(length / 5 <= len(words) <= 1.8 * length + 1 for words in passages)
    assert length < 40 or not text or all(words[-1].endswith(".") for words in passages)


def test_text_without_spaces_is_cut_too():
    assert [text for text, _ in cutter(4)("今天天气很好。我们出去散步。")] == [
        "今天天气很好。",
        "我们出去散步。",
    ]


@pytest.mark.parametrize(
    ("split", "message"),
    [(0, "at least one"), ("(", "none of them"), ("x*", "any two"), ("chapters", "one piece")],
)
def test_bad_ways_to_split(read, split, message):
    with pytest.raises(InputError, match=message):
        read("a.txt", TEXTS[0], split=split)
