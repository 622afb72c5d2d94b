"""Finds a table's header among its first rows: under a title, and above any further rows of labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, starmap, zip_longest

from jaxtopics.io.readers.source import Source
from jaxtopics.io.readers.table import SAMPLE_ROWS, Hints, Table
from jaxtopics.metadata.cells import MISSING, is_figure, plain, unique_names
from jaxtopics.types import InputError

Line = tuple[int, list[str]]  # a row's cells, and the line or row of the file where it starts
_MAX_TITLE_ROWS = 30
_DIGIT = re.compile(r"\d")
_USUAL_NAMES = frozenset(["name", "title", "author", "user", "label", "category", "source", "group", "date"])


def filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def without_blanks(lines: Iterable[Line]) -> Iterator[Line]:
    """A lone `""` is kept: it is how a table of one column holds an empty document."""
    return (line for line in lines if any(map(str.strip, line[1])) or line[1] == [""])


def find_header(sample: Sequence[Line], hints: Hints) -> int:
    """The header's place among a table's first rows that are not blank.

    It is the first row that spans the table, unless a later one shows that this was still a title.
    """
    if hints.header_row is not None:
        return next((place for place, (line, _) in enumerate(sample) if line >= hints.header_row), 0)
    width = Counter(filled(cells) for _, cells in sample[::-1]).most_common(1)[0][0]
    top = [cells for _, cells in sample[:_MAX_TITLE_ROWS]]
    spanning = (
        place for place, cells in enumerate(top)
        if filled(cells) > min(width / 2, 2)
        or (len(cells) >= width and filled(cells[-1:]) and hints.known_names(cells))
    )  # fmt: skip
    header = next(spanning, 0)
    for place in range(header + 1, min(len(top), len(sample) - 1)):
        if _is_names(sample, place) and _outranks(sample, place, header, hints):
            header = place
    return header


def _is_names(sample: Sequence[Line], place: int) -> bool:
    """Short, distinct, no figures, and not found again further down their columns."""
    names = [(column, cell) for column, cell in enumerate(sample[place][1]) if cell.strip()]
    if len({cell for _, cell in names}) < len(names) or any(len(c) > 40 or is_figure(c) for _, c in names):
        return False
    return not any(
        cells[column : column + 1] == [cell] for _, cells in sample[place + 1 :] for column, cell in names
    )


def _outranks(sample: Sequence[Line], place: int, earlier: int, hints: Hints) -> bool:
    """Whether the rows above are a title. An answer that happens to be "text" must not pass for a header."""
    (line, cells), above = sample[place], [cells for _, cells in sample[earlier:place]]
    known = hints.known_names(cells)
    if known < hints.known_names(above[0]):
        return False
    if all(len(row) != len(cells) for row in above):  # such rows cannot be part of the table
        return len(cells) == len(sample[place + 1][1]) > 1
    # An unnamed first column, as pandas writes its index, is no sign of a title.
    is_widest = all(filled(row[1:]) < filled(cells[1:]) for row in above)
    is_apart = line > sample[place - 1][0] + 1 and not any("\n" in cell for cell in above[-1])
    if is_widest and filled(cells[1:]) == len(cells) - 1:
        return bool(is_apart or known or _labels_over_figures(cells, sample[place + 1 :]))
    is_asked_for = not set(map(plain, hints.columns)).isdisjoint(map(plain, filter(None, cells)))
    has_sign = is_apart or is_widest or is_asked_for or any(map(is_figure, above[0]))
    return known > 0 == hints.known_names(above[0]) and (len(above) == 1 or is_widest) and has_sign


def _columns(body: Sequence[Line]) -> Iterator[tuple[str, ...]]:
    return zip_longest(*(cells for _, cells in body), fillvalue="")


def _figure_columns(body: Sequence[Line]) -> list[int]:
    given = ([cell for cell in column if cell.strip().lower() not in MISSING] for column in _columns(body))
    return [place for place, cells in enumerate(given) if cells and all(map(is_figure, cells))]


def _labels_over_figures(cells: list[str], body: Sequence[Line]) -> set[str]:
    over = (cells[column].strip() for column in _figure_columns(body) if column < len(cells))
    return {plain(cell) for cell in over if cell.lower() not in MISSING and not is_figure(cell)}


def _continues(header: list[str], rows: Sequence[Line]) -> bool:
    """Whether the first of these rows is still part of the header, as in the exports of surveys."""
    (_, cells), *body = rows
    if any(cell.startswith(('{"ImportId"', "{'ImportId'")) for _, row in rows[:2] for cell in row):
        return True
    if not body or any(map(is_figure, cells)):
        return False
    labels, figures = _labels_over_figures(cells, body), _figure_columns(body)
    lacks_its_key = figures[:1] == [0] and not cells[0].strip()
    is_keyed = len(figures) >= 3 and plain(header[0]).endswith("id")
    if lacks_its_key and (is_keyed or not {"Response", "Open-Ended Response"}.isdisjoint(cells)):
        return True
    # One or two words among figures may be answers, such as "unknown".
    return len(labels) > 2 or any(label.endswith("date") or label in map(plain, header) for label in labels)


def _joined(header: list[str], labels: list[str]) -> list[str]:
    """A question that spans several columns is written over the first alone."""
    names, question = [], ""
    for name, label in zip_longest(header, labels[: len(header)], fillvalue=""):
        question = name.strip() or question
        names.append(name if name.strip() or not label.strip() else f"{question} - {label.strip()}")
    return names


def from_grid(source: Source, lines: Iterable[Line], hints: Hints) -> Table:
    """Finds the header, and holds every later row to its width."""
    rest = without_blanks(lines)
    sample = list(islice(rest, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{source.name} is empty.")
    if hints.header_row == 0:
        width = len(sample[0][1])
        return Table(unique_names([""] * width), _checked(source, chain(sample, rest), width))
    place = find_header(sample, hints)
    (line, header), body = sample[place], sample[place + 1 :]
    notes = [f"The header of {source.name} is on line {line}; what is above it was skipped."] if place else []
    for _ in range(2):
        if body and _continues(header, body):
            (number, labels), *body = body
            header = _joined(header, labels)
            notes.append(f"Line {number} of {source.name} is part of the header, and no document.")
    if hints.header_row is None and _is_data(header, body, hints):
        raise source.error(
            line,
            "this looks like a document, not the names of the columns. Add a header, or give its line with "
            "--header-row (header_row= in Python), 0 if there is none.",
        )
    if hints.header_row is None and len(body) > 1 and not hints.known_names(header):
        number, cells = body[0]
        if 2 * hints.known_names(cells) > filled(cells) >= filled(header) and _is_names(body, 0):
            raise source.error(
                number,
                f"this may be the header, under a title, or a document. Give the header's line, {line} or {number}, "
                "with --header-row (header_row= in Python).",
            )
    return Table(unique_names(header), _checked(source, chain(body, rest), len(header)), notes)


def _is_data(header: list[str], body: Sequence[Line], hints: Hints) -> bool:
    """Whether a row has a figure above figures, a cell that recurs below it or a statement, and no sure name."""
    recurs = [
        bool(cell) and any(cells[column : column + 1] == [cell] for _, cells in body)
        for column, cell in enumerate(header)
    ]
    over_figures = any(is_figure(header[column]) for column in _figure_columns(body) if column < len(header))
    is_sentence = [len(cell.split()) > 4 and "?" not in cell and not cell.endswith(":") for cell in header]
    names = [cell for cell, again in zip(header, recurs, strict=True) if not again]
    if hints.known_names(names) > (over_figures and any(is_sentence)) or _labels_over_figures(header, body):
        return False
    if (
        not over_figures
        and not any(recurs)
        and any(starmap(_is_unlike, zip(header, _columns(body), strict=False)))
    ):
        return False
    if hints.known_names(header) and not over_figures and not any(is_sentence):
        return False  # two exports, one after the other
    return over_figures or any(recurs) or (any(is_sentence) and _USUAL_NAMES.isdisjoint(map(plain, header)))


def _is_unlike(name: str, column: Sequence[str]) -> bool:
    """Whether it stands over codes and has no digit, or over a few categories and is none of them."""
    cells = list(filter(None, column))
    are_codes = all(map(_DIGIT.search, cells)) and not _DIGIT.search(name)
    return bool(name and cells) and (are_codes or 3 * len(set(cells)) <= len(cells))


def _checked(source: Source, lines: Iterable[Line], width: int) -> Iterator[list[str]]:
    for line, cells in lines:
        if len(cells) != width and (len(cells) < width or filled(cells[width:])):
            raise source.error(
                line,
                f"this row has {len(cells)} cells, but the table has {width} columns. "
                "A text that holds the separator or a line break must be in double quotes.",
            )
        yield cells
