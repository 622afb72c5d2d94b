"""Each reader and segmenter, on generated input of two sizes ten times apart.

    python benchmarks readers [NAME ...] [--documents 2000]

The clock covers `read_documents`, or `dates`, or `Corpus.from_texts` for a language. A smaller
input is read first, so that no import is timed.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness.measuring import timed
from harness.records import Results, command_line, line

import jaxtopics as jt

Task = Callable[[], Any]
Prepare = Callable[[Path, list[str]], Task]
LENGTH = 100  # words in a document
SAMPLES = {
    "zh": "政府 经济 发展 医院 学生 的 在 互联网 疫情 房价 研究 了 城市 河流",
    "ja": "政府 が 経済 の 病院 で 学生 を 調べ まし た 猫 と 水 に 町 は",
    "ko": "정부가 경제를 병원에서 학생은 연구했다 도시의 강을 보고 물이 많다",
    "th": "รัฐบาล เศรษฐกิจ โรงพยาบาล นักเรียน และ ของ แม่น้ำ เมือง ผลกระทบ ใน",
}


def _file(name: str, record: Callable[[int, str], str], start: str = "", **options: Any) -> Prepare:
    def prepare(folder: Path, texts: list[str]) -> Task:
        (folder / name).write_text(start + "".join(map(record, range(len(texts)), texts)), "utf-8")
        return partial(jt.read_documents, folder / name, **options)

    return prepare


def _pairs(text: str) -> str:
    return " ".join(f"{word}:2" for word in dict.fromkeys(text.split()))


def _folder(folder: Path, texts: list[str]) -> Task:
    for row, text in enumerate(texts):
        (folder / f"{row}.txt").write_text(text)
    return partial(jt.read_documents, folder)


def _cells(folder: Path, texts: list[str]) -> Task:
    corpus = jt.Corpus.from_tokens(map(str.split, texts))
    jt.write_counts(folder / "matrix.mtx", jt.Corpus.from_counts(corpus.counts.T))
    (folder / "features.tsv").write_text("".join(f"{word}\t{word}\n" for word in corpus.vocabulary or ()))
    (folder / "barcodes.tsv").write_text("".join(f"cell{row}\n" for row in range(len(texts))))
    return partial(jt.read_documents, folder)


def _dates(_: Path, texts: list[str]) -> Task:
    moments = (datetime(2015, 1, 1) + timedelta(minutes=997 * row // 7) for row in range(len(texts)))
    table = {"text": texts, "date": [f"{moment:%a %d/%m/%Y %I:%M %p} GMT+9" for moment in moments]}
    return partial(jt.read_documents(table).dates, "date", "dmy")


def _language(code: str, segmenters: Any, _: Path, texts: list[str]) -> Task:
    words, rng = SAMPLES[code].split(), np.random.default_rng(0)

    def sentences() -> Iterable[str]:
        return ((" " * (code == "ko")).join(rng.choice(words, 10)) for _ in range(LENGTH // 10))

    texts = [". ".join(sentences()) for _ in texts]
    return partial(jt.Corpus.from_texts, texts, tokenizer=jt.Tokenizer(code, segmenters=segmenters))


CASES: dict[str, Prepare] = {
    "csv": _file("a.csv", "{},{}\n".format, "id,text\n"),
    "tsv": _file("a.tsv", '{}\t"{}\n'.format, "id\ttext\n"),
    "html": _file("a.csv", "{},<p><span class='a'>{}</span> caf&eacute;</p>\n".format, "id,text\n"),
    "lines": _file("a.txt", lambda _, text: f"{text}\n"),
    "split-paragraphs": _file("a.txt", lambda _, text: f"{text}\n\n", split="paragraphs"),
    "split-words": _file("a.txt", lambda _, text: f"{text}. ", split=LENGTH),
    "ris": _file("a.ris", "TY  - JOUR\nTI  - Paper {}\nAB  - {}\nPY  - 2020\nER  - \n\n".format),
    "web-of-science": _file("a.ciw", "PT J\nTI Paper {}\nAB {}\nPY 2020\nER\n\n".format),
    "pubmed": _file("a.nbib", "PMID- {}\nTI  - A paper\nAB  - {}\nDP  - 2020 May\n\n".format),
    "svmlight": _file("a.svm", lambda _, text: f"label {_pairs(text)}\n"),
    "bigartm": _file("a.vw", lambda row, text: f"d{row} {_pairs(text)} |author someone\n"),
    "10x": _cells,
    "folder": _folder,
    "dates": _dates,
    **{code: partial(_language, code, "auto") for code in SAMPLES},
    **{f"{code}-basic": partial(_language, code, {code: "basic"}) for code in SAMPLES},
}


def seconds(name: str, num_documents: int) -> float:
    words = np.array([f"word{number}" for number in range(5000)])
    draws = np.random.default_rng(0).zipf(1.2, (num_documents, LENGTH)) % len(words)
    with tempfile.TemporaryDirectory() as folder:
        result, taken = timed(CASES[name](Path(folder), list(map(" ".join, words[draws].tolist()))))
    if len(result) != num_documents:
        raise SystemExit(f"{name} gave {len(result):,} of {num_documents:,} documents.")
    return taken


def main() -> None:
    parser = command_line(__doc__, "readers")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--documents", type=int, default=2000, help="in the smaller input")
    arguments = parser.parse_args()
    results, size = Results(arguments.results, ["input", "documents"]), arguments.documents
    for name in arguments.names or CASES:
        _, small, large = (seconds(name, count) for count in (200, size, 10 * size))
        row = {
            "input": name,
            "documents": size,
            "seconds": small,
            "at_ten_times": large,
            "ratio": large / small,
        }
        print(line(*results.add([row])), flush=True)
    results.publish_by()


if __name__ == "__main__":
    main()
