"""Reads a column of dates in the spellings that people and programs use."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from jaxtopics.data.columns import MISSING
from jaxtopics.types import InputError

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_NUMERIC = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d),?(.*)")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)(?:[-/.月] ?(\d\d?)[.日]?|月)?(?![\d/.-])(.*)")
_NUMBER = re.compile(r"(\d+)(\.\d+)?")
_QUARTER = re.compile(r"(?=.*(\d{4}))(?:\d{4}[ -]?)?Q([1-4])(?:[ -]?\d{4})?", re.IGNORECASE)
_US_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


def parse_dates(cells: Sequence[str], order: str | None = None, column: str = "the column") -> np.ndarray:
    """Gives `datetime64[s]`, with NaT for an empty cell, and in UTC where a cell has a time zone.

    Dates such as 01/02/2024 take the one `order` ("dmy", "mdy" or "ymd") that the whole column allows.
    """
    if order is not None and order not in _ORDERS:
        raise InputError(f"The order of a date is one of {', '.join(_ORDERS)}, not {order!r}.")
    spellings = {cell: unicodedata.normalize("NFKC", cell).strip() for cell in dict.fromkeys(cells)}
    order = order or _find_order(list(spellings.values()), column)
    dates = []
    for cell, spelling in spellings.items():
        try:
            date = None if spelling.lower() in MISSING else _parse(spelling, order)
            dates.append(date.astimezone(UTC).replace(tzinfo=None) if date and date.tzinfo else date)
        except (ValueError, OverflowError):
            raise InputError(
                f"In {column}, document {list(cells).index(cell) + 1} has {cell!r:.60}, which is not a date"
                f"{f' with the {_ORDERS[order]}' if _NUMERIC.match(spelling) else ''}. "
                "Write it as 2024-01-31."
            ) from None
    places = {cell: place for place, cell in enumerate(spellings)}
    return np.array(dates, "datetime64[s]")[np.fromiter(map(places.__getitem__, cells), int, len(cells))]


def _find_order(cells: Sequence[str], column: str) -> str:
    days = {match.group(1, 2, 3, 4): match for match in map(_NUMERIC.match, cells) if match}
    readings: dict[str, list[datetime]] = {}
    for order in _ORDERS:
        readings[order] = []
        for first, mark, second, third in days:
            # Nobody puts the month first with dots, or a short year first without dashes.
            if (order, mark) != ("mdy", ".") and (
                order != "ymd" or (mark == "-" and len(first + third) == 4)
            ):
                with suppress(ValueError):
                    readings[order].append(_day(order, first, second, third))
    best, *others = sorted(readings, key=lambda order: -len(readings[order]))
    for other in others:
        if len(readings[other]) == len(days) and readings[other] != readings[best]:
            cell = next(
                m for m, a, b in zip(days.values(), readings[best], readings[other], strict=True) if a != b
            )
            raise InputError(
                f"In {column}, {cell.string!r:.60} may have the {_ORDERS[best]} or the {_ORDERS[other]}, "
                f"and no other date settles it. Give the order, {best} or {other}, "
                "with --date-order (order= in Python)."
            )
    return best


def _day(order: str, *numbers: str) -> datetime:
    day, month, year = (int(numbers[order.index(part)]) for part in "dmy")
    return datetime(year if year >= 100 else year + (1900 if year >= 69 else 2000), month, day)


def _parse(cell: str, order: str) -> datetime:
    if len(cell) > 100:
        raise ValueError(cell)
    if match := _NUMBER.fullmatch(cell):
        return _from_number(match[1], float(cell))
    if match := _QUARTER.fullmatch(cell):
        return datetime(int(match[1]), 3 * int(match[2]) - 2, 1)
    if match := _NUMERIC.fullmatch(cell):
        cell = f"{_day(order, match[1], match[3], match[4]).date()}{match[5]}"
    elif match := _YEAR_FIRST.fullmatch(cell):
        cell = f"{datetime(int(match[1]), int(match[2]), int(match[3] or 1)).date()}{match[4]}"
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    from dateutil import parser

    with warnings.catch_warnings(action="ignore"):  # an unknown zone's time is taken as written
        date = parser.parse(
            cell, default=datetime(1, 1, 1), tzinfos={k: 3600 * v for k, v in _US_ZONES.items()}
        )
    if date.year == 1:  # it names no year
        raise ValueError(cell)
    return date


def _from_number(digits: str, value: float) -> datetime:
    """A year, a spreadsheet's day number, yyyymm[dd[hhmmss]], or Unix time in seconds down to nanoseconds."""
    if len(digits) == 4 and value.is_integer():
        return datetime(int(digits), 1, 1)
    if len(digits) == 5:
        return datetime(1899, 12, 30) + timedelta(seconds=round(value * 86400))
    if len(digits) in (6, 8, 14) and "1000" <= digits[:4] <= "2200":
        return datetime.strptime((digits + "01" * (len(digits) == 6)).ljust(14, "0"), "%Y%m%d%H%M%S")
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= value / per_second < 5e9:
            return datetime(1970, 1, 1) + timedelta(seconds=value / per_second)
    raise ValueError(digits)
