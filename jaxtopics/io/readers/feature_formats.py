"""Count files whose lines list `word:count`: Vowpal Wabbit, BigARTM's kind of it, and SVMlight."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from jaxtopics.io.readers.count_formats import COUNT, WHOLE, CountFile, check_id, from_rows, numbered_lines
from jaxtopics.io.readers.source import Source
from jaxtopics.types import InputError

_FEATURE = re.compile(rf"([^:]*)(?::({COUNT}))?")
_LABEL = re.compile(r"[-+\d.,:eE]+")
SVMLIGHT_LINE = re.compile(rf"[^\s:]*+(?:\s++[^\s:]++:-?{COUNT})++\s*+(?:#.*+)?")
Line = tuple[int, dict[str, str], Iterable[tuple[str, float]]]  # its number, its other fields, and its counts


def read_vowpal_wabbit(source: Source, num_words: int | None) -> CountFile:
    """`label 'tag|namespace word:count …`, or BigARTM's `id word:count … |modality word …`."""
    is_bigartm = any(map(_is_bigartm, source.head.split("\n")[:1000]))
    return _from_lines(source, (_bigartm_lines if is_bigartm else _vowpal_lines)(source), num_words, 0)


def _is_bigartm(line: str) -> bool:
    """Before its first bar, Vowpal Wabbit itself has only a label, numbers and a tag."""
    fields, _ = _before_the_bar(line.partition("|")[0], "|" in line)
    return "|@" in line or not all(map(_LABEL.fullmatch, fields[1:]))


def _before_the_bar(start: str, has_bar: bool = True) -> tuple[list[str], str]:
    fields = start.split()
    has_tag = fields and has_bar and (fields[-1].startswith("'") or not start[-1].isspace())
    return (fields[:-1], fields[-1].removeprefix("'")) if has_tag else (fields, "")


def _vowpal_lines(source: Source) -> Iterator[Line]:
    for number, line in numbered_lines(source):
        start, *namespaces = line.split("|")
        if not namespaces:
            raise source.error(number, f"expected a '|' before the words, but found {line.strip()!r:.60}.")
        labels, tag = _before_the_bar(start)
        yield number, {"id": tag, "label": " ".join(labels)}, _features(source, number, namespaces)


def _bigartm_lines(source: Source) -> Iterator[Line]:
    """Where the default modality has the words, the others, such as authors, are columns."""
    starts = (line.partition("|")[0] for line in source.head.split("\n"))
    has_default = "|@default_class" in source.head or any(len(start.split()) > 1 for start in starts)
    for number, line in numbered_lines(source):
        start, *modalities = line.split("|")
        title, words, *_ = *start.split(None, 1), "", ""
        fields, namespaces = {"id": title}, [f" {words}"]
        for modality in modalities:
            name, rest = re.split(r"\s", f"{modality} ", maxsplit=1)
            if has_default and name not in ("", "@default_class"):
                fields[name.lstrip("@")] = rest.strip()
            else:
                namespaces.append(modality)
        yield number, fields, _features(source, number, namespaces)


def read_svmlight(first_id: int | None, source: Source, num_words: int | None) -> CountFile:
    """`label word:count … # comment`. Words may be numbers: from 1, or from 0 as scikit-learn writes them."""

    def lines() -> Iterator[Line]:
        for number, line in numbered_lines(source):
            content, *comment = re.split(r"(?:^|\s)#(?![^\s:]+:\d)", line, maxsplit=1)
            if content.strip():
                label, *features = content.split()
                label, features = ("", [label, *features]) if ":" in label else (label, features)
                counted = " ".join(feature for feature in features if not feature.startswith("qid:"))
                fields = {"label": label, "comment": "".join(comment).strip()}
                yield number, fields, _features(source, number, [f" {counted}"])

    return _from_lines(source, lines(), num_words, first_id)


def _features(source: Source, number: int, namespaces: Iterable[str]) -> Iterator[tuple[str, float]]:
    def parse(feature: str) -> tuple[str, float]:
        if not (match := _FEATURE.fullmatch(feature)):
            raise source.error(number, f"expected 'word' or 'word:count', but found {feature!r:.60}.")
        return match[1], float(match[2] or 1)

    for namespace in namespaces:
        features = namespace.split()
        _, weight = parse(features.pop(0) if namespace[:1].strip() else "")  # a name touches its bar
        for word, count in map(parse, features):
            if not word:
                raise source.error(number, f"the count {count:g} has no word before it.")
            yield word, weight * count


def _from_lines(
    source: Source, lines: Iterable[Line], num_words: int | None, first_id: int | None
) -> CountFile:
    """Words that are all numbers are ids."""
    index: dict[str, int] = {}
    first_lines: list[int] = []
    words, values, offsets, records = array("q"), array("d"), [0], []
    for number, fields, counts in lines:
        for word, count in counts:
            words.append(index.setdefault(word, len(index)))
            values.append(count)
        first_lines += [number] * (len(index) - len(first_lines))
        offsets.append(len(words))
        records.append(fields)
    columns = np.arange(len(index))
    if numbered := all(re.fullmatch(WHOLE, word) for word in index):
        columns = np.array(list(map(int, index)), np.int64)
        columns -= _first_id(source, columns, num_words) if first_id is None else first_id
        for column, number in zip(columns.tolist(), first_lines, strict=True):
            check_id(source, number, column, num_words)
    names = dict.fromkeys(name for fields in records for name, value in fields.items() if value)
    others = {name: [fields.get(name, "") for fields in records] for name in names}
    return CountFile(
        from_rows(np.array(values), columns[np.array(words, np.int64)], offsets),
        width_is_stated=not numbered,
        vocabulary=None if numbered else list(index),
        ids=others.pop("id", None),
        columns=others,
    )


def _first_id(source: Source, ids: np.ndarray, num_words: int | None) -> int:
    if not ids.all():
        return 0
    if num_words is not None and 0 < ids.max(initial=0) < num_words:
        raise InputError(
            f"The word ids in {source.name} may count from 0 or from 1. Say which with --input-format svmlight-0 "
            "or svmlight-1 (format= in Python)."
        )
    return 1
