"""What every reader gives: named columns and a stream of rows."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from jaxtopics.data.columns import TEXT_NAMES, is_figure, plain, unique_names
from jaxtopics.data.readers.source import Source
from jaxtopics.types import InputError

Line = tuple[int, list[str]]  # a row's cells, and the line or row of the file where it starts
SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 30


@dataclasses.dataclass
class Table:
    """`names` may grow while `rows` is read; a short row has empty cells at its end."""

    names: list[str]
    rows: Iterable[Sequence[Any]]
    notes: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Hints:
    """What the user said about a file's layout."""

    columns: tuple[str, ...] = ()
    header_row: int | None = None
    sheet: str | None = None

    def known_names(self, cells: Iterable[str]) -> int:
        """How many of the cells are names that the user asked for, or usual ones for a text or an id."""
        known = TEXT_NAMES | {"id", *filter(None, map(plain, self.columns))}
        return len(known & {plain(cell) for cell in cells if 0 < len(cell) < 500})


def filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def without_blanks(lines: Iterable[Line]) -> Iterator[Line]:
    """A lone `""` is kept: it is how a table of one column holds an empty document."""
    return (line for line in lines if any(map(str.strip, line[1])) or line[1] == [""])


def find_header(sample: Sequence[Line], hints: Hints) -> int:
    """The header's place among a table's first rows that are not blank.

    It is the first row that spans the table, unless a later row of plain names has more that are known.
    """
    if hints.header_row is not None:
        return next((place for place, (line, _) in enumerate(sample) if line >= hints.header_row), 0)
    width = Counter(filled(cells) for _, cells in sample[::-1]).most_common(1)[0][0]
    top = [cells for _, cells in sample[:_MAX_TITLE_ROWS]]
    first = next((place for place, cells in enumerate(top) if filled(cells) > width / 2), 0)
    later = [place for place in range(first + 1, min(len(top), len(sample) - 1)) if _is_names(sample, place)]
    # An unnamed first column, as pandas writes its index, is no sign of a title.
    return max(
        [first, *later],
        key=lambda place: (hints.known_names(top[place]), filled(top[place][1:])),
    )


def _is_names(sample: Sequence[Line], place: int) -> bool:
    """Short, distinct, no figures, and not found again further down their columns."""
    names = [(column, cell) for column, cell in enumerate(sample[place][1]) if cell.strip()]
    if len({cell for _, cell in names}) < len(names) or any(len(c) > 40 or is_figure(c) for _, c in names):
        return False
    return not any(
        cells[column : column + 1] == [cell] for _, cells in sample[place + 1 :] for column, cell in names
    )


def from_grid(source: Source, lines: Iterable[Line], hints: Hints) -> Table:
    """Finds the header under any title, and holds every later row to its width."""
    rest = without_blanks(lines)
    sample = list(islice(rest, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{source.name} is empty.")
    if hints.header_row == 0:
        width = len(sample[0][1])
        return Table(unique_names([""] * width), _checked(source, chain(sample, rest), width))
    place = find_header(sample, hints)
    (line, header), body = sample[place], sample[place + 1 :]
    if hints.header_row is None and not hints.known_names(header) and _is_data(header, body):
        raise source.error(
            line,
            "this looks like a document, not the names of the columns. Add a header, or give its line with "
            "--header-row (header_row= in Python), 0 if there is none.",
        )
    notes = [f"The header of {source.name} is on line {line}; what is above it was skipped."] if place else []
    return Table(unique_names(header), _checked(source, chain(body, rest), len(header)), notes)


def _is_data(header: list[str], body: Sequence[Line]) -> bool:
    """Whether a row has a figure above figures, a cell that recurs below it, or only statements."""
    for column, cell in enumerate(header):
        below = [cells[column] for _, cells in body if len(cells) > column and cells[column]]
        if below and (cell in below or all(map(is_figure, [cell, *below]))):
            return True
    return all(len(cell.split()) > 4 and "?" not in cell for cell in header)


def _checked(source: Source, lines: Iterable[Line], width: int) -> Iterator[list[str]]:
    for line, cells in lines:
        if len(cells) != width and (len(cells) < width or filled(cells[width:])):
            raise source.error(
                line,
                f"this row has {len(cells)} cells, but the table has {width} columns. "
                "A text that holds the separator or a line break must be in double quotes.",
            )
        yield cells
