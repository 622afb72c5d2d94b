"""A table's columns: their names, their cells, and which of them holds the text."""

from __future__ import annotations

import datetime
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtopics.types import InputError

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-"])
_FIGURES = re.compile(r"[\d\s.,:/+TZ-]*\d[\d\s.,:/+TZ-]*(?:[AP]M|E\+\d+)?")
_THOUSANDS = re.compile(r"[+-]?\d{1,3}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,})")
_THOUSANDS_BY_POINTS = re.compile(r"[+-]?\d{1,3}(?:\.\d{3})+(,\d+)?")
_THOUSANDS_BY_SPACES = re.compile(r"[+-]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?")


def plain(name: str) -> str:
    """A column's name without what people vary: letter case, spaces, dashes and Unicode form."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_figure(cell: str) -> bool:
    """Whether a cell is a number, date or time."""
    return len(cell) < 40 and _FIGURES.fullmatch(cell) is not None


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(f"{name!r:.60}" for name in names[:40]) + (", …" if len(names) > 40 else "")


def find_column(names: Iterable[str], wanted: str, what: str = "column") -> str:
    """The name that is `wanted`, exactly or else apart from letter case and spacing."""
    names = list(names)
    matches = [wanted] if wanted in names else [name for name in names if plain(name) == plain(wanted)]
    if not matches:
        raise InputError(f"There is no {what} {wanted!r}. The {what}s are: {listed(names) or 'none'}.")
    if len(matches) > 1:
        raise InputError(f"The {what} {wanted!r} could be any of {listed(matches)}. Spell it exactly.")
    return matches[0]


def unique_names(header: Iterable[str]) -> list[str]:
    """A nameless third column becomes "column_3", and a second "name" becomes "name_2"."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = stem = cell.strip() or f"column_{position}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")  # pandas' own


def cell_text(value: Any) -> str:
    """A typed cell as a person would have typed it."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def parse_numbers(cells: Sequence[str], column: str = "the column") -> Float[np.ndarray, " D"]:
    """NaN where a cell is empty or "NA". A decimal comma is read where it cannot be a thousands separator."""
    cells = [unicodedata.normalize("NFKC", cell).strip().replace("−", "-") for cell in cells]
    cells = [cell.replace(",", "") if _THOUSANDS.fullmatch(cell) else cell for cell in cells]
    cells = [re.sub("[ '’]", "", cell) if _THOUSANDS_BY_SPACES.fullmatch(cell) else cell for cell in cells]
    if any((match := _THOUSANDS_BY_POINTS.fullmatch(cell)) and match[1] for cell in cells):  # as in 1.250,25
        cells = [cell.replace(".", "") if _THOUSANDS_BY_POINTS.fullmatch(cell) else cell for cell in cells]
    with_comma = [cell for cell in cells if "," in cell]
    if with_comma and not any("." in cell for cell in cells):
        if all(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell) for cell in with_comma):
            raise InputError(
                f"In {column}, the comma of {with_comma[0]!r} could mark decimals or thousands. "
                "Write the numbers with a decimal point and no other separator."
            )
        cells = [cell.replace(",", ".") for cell in cells]
    numbers = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            numbers[row] = np.nan if cell.lower() in MISSING else float(cell)
        except ValueError:
            raise InputError(
                f"In {column}, document {row + 1} has {cell!r:.40}, which is not a number."
            ) from None
    return numbers


def as_list(values: Any) -> list[Any]:
    """A new list of plain Python values, from a column, an array or any iterable."""
    for method in ("to_pylist", "to_list", "tolist"):  # Arrow; Polars and pandas; NumPy and JAX
        if hasattr(values, method):
            return getattr(values, method)()
    return list(values)


def is_frame(data: Any) -> bool:
    """Whether this is a pandas, Polars or Arrow table, without importing any of them."""
    return any(hasattr(type(data), name) for name in ("columns", "column_names"))
