"""What every reader gives: named columns and a stream of rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from jaxtopics.io.text_columns import TEXT_NAMES
from jaxtopics.metadata.cells import plain

SAMPLE_ROWS = 200


@dataclasses.dataclass
class Table:
    """`names` and `notes` may grow while `rows` is read; a short row has empty cells at its end."""

    names: list[str]
    rows: Iterable[Sequence[Any]]
    notes: list[str] = dataclasses.field(default_factory=list)
    is_one_text: bool = False  # a whole file, whose passages are no cluster


@dataclasses.dataclass(frozen=True)
class Hints:
    """What the user said about a file's layout."""

    columns: tuple[str, ...] = ()
    header_row: int | None = None
    sheet: str | None = None
    split: str | int | None = None

    def known_names(self, cells: Iterable[str]) -> int:
        """How many of the cells are names that the user asked for, or usual ones for a text or an id."""
        known = TEXT_NAMES | {"id", "ab", *filter(None, map(plain, self.columns))}
        return len(known & {plain(cell) for cell in cells if 0 < len(cell) < 500})
