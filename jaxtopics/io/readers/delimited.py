"""CSV and its relatives."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import util
from itertools import islice
from typing import Any, NamedTuple

from jaxtopics import limits
from jaxtopics.io.readers.header import Line, find_header, from_grid, without_blanks
from jaxtopics.io.readers.source import Source
from jaxtopics.io.readers.table import SAMPLE_ROWS, Hints, Table

_ONE_COLUMN = "\x1f"  # a separator that no text has
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


class _Fit(NamedTuple):
    """How well a separator reads the start of a file. Greater is better."""

    known_names: int
    share_of_full_rows: float
    share_under_header: float
    width: int
    is_spaced: bool  # as in "id, text"
    header_line: int = 0


def read_delimited(source: Source, hints: Hints) -> Table:
    dialect, fit = _best_dialect(source, hints)
    if dialect["delimiter"] == "\t":
        dialect = dialect | {
            "quoting": csv.QUOTE_NONE if _has_bare_quotes(source, fit) else csv.QUOTE_MINIMAL
        }
    return from_grid(source, _parse(source.lines(newline=""), dialect, source), hints)


def _has_bare_quotes(source: Source, fit: _Fit) -> bool:
    """In much TSV a quote is only a quote. Each line of the whole file is then a row, and some cell is left open."""
    is_open = is_bare = is_escaped = False
    for line in islice(source.lines(), fit.header_line, None):
        if line.count("\t") != fit.width - 1 and line.strip():
            return False
        # A quoted text with a tab on each of its lines would pass too, but for its doubled quotes or its indents.
        is_escaped |= is_open and line.startswith("\t") and not line.isspace()
        for cell in line.removesuffix("\n").split("\t") if '"' in line and not is_bare else ():
            if cell.startswith('"') and not _QUOTED.fullmatch(cell):
                is_open, is_bare = True, is_bare or bool(_QUOTED.match(cell))
                is_escaped |= '""' in cell
    return is_bare or (is_open and not is_escaped)


def looks_delimited(source: Source, hints: Hints) -> bool:
    """For a file whose name does not say: whether it has a header with known names over rows of its width."""
    _, fit = _best_dialect(source, hints)
    return fit.known_names > 0 and fit.width > 1 and fit.share_of_full_rows > 0.8


def _best_dialect(source: Source, hints: Hints) -> tuple[dict[str, Any], _Fit]:
    # csv.Sniffer counts characters line by line, which prose and quoted line breaks defeat.
    dialects: list[dict[str, Any]] = [{"delimiter": mark} for mark in ("\t", ",", ";", "|")]
    dialects.insert(1, {"delimiter": "\t", "quoting": csv.QUOTE_NONE})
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
    except _parser().Error as error:
        broken = "end of data" not in str(error) or source.head_is_all  # a head may stop inside a cell
    if not sample:
        return _Fit(0, 0.0, 0.0, 0, False)
    (number, header), *body = sample[find_header(sample, hints) :]
    full = sum(len(cells) == len(header) for _, cells in body)
    return _Fit(
        hints.known_names(header),
        (full + 1) / (len(body) + 1) / (1 + broken),
        len(body) / len(sample),
        len(header),
        all(cell.startswith(" ") for cell in header[1:]),
        number,
    )


@cache
def _parser() -> Any:
    """An instance of the csv parser for us alone, since its limit on a cell's size holds for all who share it."""
    spec: Any = util.find_spec("_csv")
    spec.loader.exec_module(parser := util.module_from_spec(spec))
    parser.field_size_limit(limits.MAX_DOCUMENT_CHARACTERS)
    return parser


def _parse(lines: Iterable[str], dialect: dict[str, Any], source: Source | None = None) -> Iterator[Line]:
    reader = _parser().reader(lines, strict=True, **dialect)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except _parser().Error as error:
        if source is None:
            raise
        if "field limit" in str(error):
            limits.check_document_size(limits.MAX_DOCUMENT_CHARACTERS + 1, f"line {start} of {source.name}")
        raise source.error(
            start,
            "a quoted cell in this row does not end where it should. Put the whole text in double quotes, "
            'and write a quote inside it as "". The file may also be cut short.',
        ) from error
