"""Text files: CSV and its relatives, one document a line, and MALLET's lines."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from jaxtopics.data import limits
from jaxtopics.data.readers.source import Source
from jaxtopics.data.readers.table import (
    SAMPLE_ROWS,
    Hints,
    Line,
    Table,
    find_header,
    from_grid,
    without_blanks,
)

_ONE_COLUMN = "\x1f"  # a separator that no text has
_MALLET = re.compile(r"([^\s,]+)[\s,]+([^\s,]+)[\s,]*(.*)", re.DOTALL)


class _Fit(NamedTuple):
    """How well a separator reads the start of a file. Greater is better."""

    known_names: int
    share_of_full_rows: float
    share_under_header: float
    width: int
    is_spaced: bool  # as in "id, text"


def read_delimited(source: Source, hints: Hints) -> Table:
    dialect, _ = _best_dialect(source, hints)
    return from_grid(source, _parse(source.lines(newline=""), dialect, source), hints)


def looks_delimited(source: Source, hints: Hints) -> bool:
    """For a file whose name does not say: whether it has a header with known names over rows of its width."""
    _, fit = _best_dialect(source, hints)
    return fit.known_names > 0 and fit.width > 1 and fit.share_of_full_rows > 0.8


def _best_dialect(source: Source, hints: Hints) -> tuple[dict[str, Any], _Fit]:
    # csv.Sniffer counts characters line by line, which prose and quoted line breaks defeat.
    dialects: list[dict[str, Any]] = [{"delimiter": mark} for mark in ("\t", ",", ";", "|")]
    dialects.insert(1, {"delimiter": "\t", "quoting": csv.QUOTE_NONE})  # in much TSV, a quote is only a quote
    fits = [_fit(source, dialect, hints) for dialect in dialects]
    several = [place for place, fit in enumerate(fits) if fit.width > 1]
    single: dict[str, Any] = {"delimiter": _ONE_COLUMN}
    single_fit = _fit(source, single, hints)
    best = max(several, key=fits.__getitem__, default=None)
    if best is None or single_fit.known_names > fits[best].known_names:
        return single, single_fit
    if fits[best].is_spaced:
        spaced = dialects[best] | {"skipinitialspace": True}
        return spaced, _fit(source, spaced, hints)
    return dialects[best], fits[best]


def _fit(source: Source, dialect: dict[str, Any], hints: Hints) -> _Fit:
    sample: list[Line] = []
    broken = 0
    try:
        for line in islice(without_blanks(_parse(io.StringIO(source.head), dialect)), SAMPLE_ROWS):
            sample.append(line)
    except csv.Error as error:
        broken = "end of data" not in str(error) or source.head_is_all  # a head may stop inside a cell
    if not sample:
        return _Fit(0, 0.0, 0.0, 0, False)
    (_, header), *body = sample[find_header(sample, hints) :]
    full = sum(len(cells) == len(header) for _, cells in body)
    return _Fit(
        hints.known_names(header),
        (full + 1) / (len(body) + 1) / (1 + broken),
        len(body) / len(sample),
        len(header),
        all(cell.startswith(" ") for cell in header[1:]),
    )


def _parse(lines: Iterable[str], dialect: dict[str, Any], source: Source | None = None) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_CHARACTERS))
    reader = csv.reader(lines, strict=True, **dialect)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        if source is None:
            raise
        if "field limit" in str(error):
            limits.check_document_size(limits.MAX_DOCUMENT_CHARACTERS + 1, f"line {start} of {source.name}")
        raise source.error(
            start,
            "a quoted cell in this row does not end where it should. Put the whole text in double quotes, "
            'and write a quote inside it as "". The file may also be cut short.',
        ) from error


def read_lines(source: Source, hints: Hints) -> Table:
    """A blank line between documents is an empty document, so that row numbers stay line numbers."""

    def rows() -> Iterator[tuple[str]]:
        blanks = 0
        for line in source.lines():
            if line.isspace():
                blanks += 1
            else:
                yield from [("",)] * blanks
                yield (line.removesuffix("\n"),)
                blanks = 0

    return Table(["text"], rows())


def read_mallet(source: Source, hints: Hints) -> Table:
    def rows() -> Iterator[Iterable[str]]:
        for number, line in enumerate(source.lines(), 1):
            line = line.removesuffix("\n")
            if line.count("\t") >= 2:  # with tabs, a label may hold spaces
                yield line.split("\t", 2)
            elif match := _MALLET.fullmatch(line.strip()):
                yield match.groups()
            elif line.strip():
                raise source.error(number, f"expected an id, a label and a text, but found {line!r:.60}.")

    return Table(["id", "label", "text"], map(tuple, rows()))
