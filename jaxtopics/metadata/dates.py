"""Reads a column of dates. One order of day, month and year must fit all of it, and no other."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from jaxtopics.metadata.cells import MISSING
from jaxtopics.patterns import UnicodePattern
from jaxtopics.types import InputError

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first", "ym": "year and month alone"}
_LANGUAGES = "ar bg ca cs da de el es fi fr he hi hu id it nb nl pl pt ro ru sk sv tr uk"
_ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_HALVES = {"午前": "a", "午後": "p", "上午": "a", "下午": "p", "晚上": "p", "오전": "a", "오후": "p"}
_FILLERS = frozenset(["of", "de", "del", "г", "года", "r", "年", "月", "년", "월"])
_ISO = re.compile(r"\d{4}-\d\d-\d\d|\d{4}-?W\d\d|\d{8}[T _]\d{4}")
_NUMBER = re.compile(r"(\d+)(\.\d+)?")
_QUARTER = re.compile(r"(?=.*(\d{4}))(?:\d{4}[ -]?)?Q([1-4])(?:[ -]?\d{4})?", re.IGNORECASE)
_TIME = re.compile(
    r"(?<!\d)(\d\d?)(?:[:h](\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?!\d)|(?= ?[ap]\.? ?m\b))(?: ?([ap])\.? ?m\b\.?)?"
    r"(?:\s*(?:gmt|utc?)? ?([+-])(\d\d?)(?::?(\d\d))?(?![\d/.-]))?"
)
_DOTTED_TIME = re.compile(r"(?<=\d{4} )(\d\d?)\.(\d\d)(?:\.\d\d)?$")
_FIELD = UnicodePattern(r"\d+|[\p{L}\p{M}]+")
_SHORT_MONTH = UnicodePattern(r"\p{L}\.?(?:[-/]| ?['’])\d\d$")


class _Written(NamedTuple):
    """A date's figures and month's name in their written order, and its time of day in UTC."""

    fields: tuple[str | int, ...]  # a named month is its number
    time: timedelta = timedelta(0)

    def read(self, order: str) -> datetime | None:
        fields = self.fields
        if len(fields) == 1:
            fields = _cut(str(fields[0]), order)
        parts = dict(zip(_places(fields, order), fields, strict=False))
        year, month, day = parts.get("y"), parts.get("m", 0), parts.get("d", "1")
        if not (isinstance(year, str) and isinstance(day, str) and len(year) in (2, 4) and len(day) <= 2):
            return None
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        with suppress(ValueError, OverflowError):
            return datetime(century + int(year), int(month), int(day)) + self.time
        return None

    @property
    def is_short(self) -> bool:
        """Whether it lacks the century."""
        return not any(len(str(field)) in (4, 8) for field in self.fields)


def parse_dates(cells: Sequence[str], order: str | None = None, column: str = "the column") -> np.ndarray:
    """Gives `datetime64[s]`, with NaT for an empty cell, and in UTC where a cell has a time zone.

    Dates such as 01/02/2024 take the one `order` ("dmy", "mdy" or "ymd") that the whole column allows. "ym" is
    for months such as 201012.
    """
    if order is not None and order not in ORDERS:
        raise InputError(f"The order of a date is one of {', '.join(ORDERS)}, not {order!r}.")

    def refusal(cell: str, reason: str) -> InputError:
        return InputError(f"In {column}, document {list(cells).index(cell) + 1} has {cell!r:.60}, {reason}")

    spellings = {cell: unicodedata.normalize("NFKC", cell).strip() for cell in dict.fromkeys(cells)}
    has_six = any(len(text) == 6 and text.isdecimal() for text in spellings.values())
    dates: dict[str, datetime | None] = dict.fromkeys(spellings)
    written: dict[str, _Written] = {}
    for cell, text in spellings.items():
        try:
            found = None if text.lower() in MISSING else _take_apart(text, has_six)
        except (ValueError, OverflowError):
            raise refusal(cell, "which is not a date. Write it as 2024-01-31.") from None
        if isinstance(found, _Written):
            written[cell] = found
        else:
            dates[cell] = found

    days: dict[_Written, str] = {}  # each with the first cell that has it
    for cell, found in written.items():
        days.setdefault(_Written(found.fields), cell)
    chosen, has_days = order or _find_order(days, column), any(len(day.fields) == 3 for day in days)
    if not has_days and not any(day.read(chosen) for day in days):  # no order of a day applies to months
        chosen = "ym"
    today = datetime.now()
    for day, cell in days.items():
        if (
            len(day.fields) == 2
            and day.is_short
            and (has_days or (order is None and isinstance(day.fields[1], int)))
        ):
            raise refusal(
                cell, "which may be a month, or a day without its year. Write the year with four digits."
            )
        if (date := day.read(chosen)) is None:
            how = f" with the {ORDERS[chosen]}" * any(map(day.read, ORDERS))
            raise refusal(cell, f"which is not a date{how}. Write it as 2024-01-31.")
        if order is None and day.is_short and date.year > today.year + 1:
            raise refusal(
                cell,
                f"which may be in {date.year - 100} or in {date.year}. Write the years with four digits, "
                f"or confirm {date.year} with --date-order {chosen} (order= in Python).",
            )
    dates |= {cell: date.read(chosen) for cell, date in written.items()}
    places = {cell: place for place, cell in enumerate(dates)}
    rows = np.fromiter(map(places.__getitem__, cells), int, len(cells))
    return np.array(list(dates.values()), "datetime64[s]")[rows]


def _find_order(days: dict[_Written, str], column: str) -> str:
    """The order that reads the most dates, unless another reads all of them too, and differently."""
    readings = {order: [day.read(order) for day in days] for order in ORDERS}
    best, *others = sorted(ORDERS, key=lambda order: readings[order].count(None))
    ends_with_year = any(len(day.fields) == 3 and len(str(day.fields[2])) == 4 for day in days)
    for other in others:
        if None in readings[other]:
            continue
        differing = [
            (day, date) for day, date, rival in zip(days, readings[other], readings[best], strict=True)
            if date != rival
        ]  # fmt: skip
        # A year comes first too rarely to ask where it dates a text in the future, or is written as 24-Jan-05.
        if other in ("ymd", "ym") and (
            ends_with_year
            or any(date and date > datetime.now() for _, date in differing)
            or all(int in map(type, day.fields) for day, _ in differing)
        ):
            continue
        if differing:
            raise InputError(
                f"In {column}, {days[differing[0][0]]!r:.60} may have the {ORDERS[best]} or the {ORDERS[other]}, "
                f"and no other date settles it. Give the order, {best} or {other}, "
                "with --date-order (order= in Python)."
            )
    return best


def _places(fields: Sequence[str | int], order: str) -> str:
    """What each field is. A named month and a year of four digits say so themselves."""
    long = [len(str(field)) == 4 for field in fields]
    named = [isinstance(field, int) for field in fields]
    if len(fields) == 2:
        return (
            "ym" if long[0] or (named[1] and order.startswith("y")) else "my" if long[1] or named[0] else ""
        )
    if len(fields) != 3:
        return ""
    if named[0]:
        return "myd" if long[1] else "mdy"
    if long[0]:
        return "ydm" if named[2] else "ymd"
    if named[1]:
        return "ymd" if order.startswith("y") and not long[2] else "dmy"
    return "" if named[2] else "ymd" if order == "ym" else order


def _cut(digits: str, order: str) -> tuple[str, ...]:
    """Six or eight digits with nothing between them."""
    if order == "ym" and len(digits) == 6:
        return (digits[:4], digits[4:]) if "1500" <= digits[:4] <= "2099" else ()
    if len(digits) == 6 or "1500" <= digits[4:] <= "2200":
        return digits[:2], digits[2:4], digits[4:]
    return (digits[:4], digits[4:6], digits[6:]) if "1000" <= digits[:4] <= "2200" else ()


def _take_apart(text: str, among_six_digits: bool) -> datetime | _Written:
    """The date itself, if it has only one reading."""
    if len(text) > 200:
        raise ValueError(text)
    if _ISO.match(text):
        with suppress(ValueError):
            date = datetime.fromisoformat(text)
            return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
    if match := _NUMBER.fullmatch(text):
        return _from_number(match[1], float(text), among_six_digits)
    if match := _QUARTER.fullmatch(text):
        return datetime(int(match[1]), 3 * int(match[2]) - 2, 1)
    text = _DOTTED_TIME.sub(r"\1:\2", text.replace("İ", "i").lower().replace("−", "-"))
    clock = _TIME.search(text)
    tokens = _FIELD.findall(f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text)
    words = [token for token in tokens if not token.isdecimal()]
    figures = len(tokens) - len(words)
    months = _months_among(words) if figures < 3 else {}
    name = min(months, key="mar".__eq__, default=None)  # which is also Tuesday in the Romance languages
    if name is not None and words.count(name) > 1:
        tokens.remove(name)
    fields = tuple(months.get(token, token) for token in tokens if token.isdecimal() or token == name)
    if len(fields) < 3:  # an unknown word may be the month
        is_month = len(fields) == 2 and (figures == 2 or len(tokens[-1]) != 2 or _SHORT_MONTH.search(text))
        is_packed = len(fields) == figures == 1 and len(str(fields[0])) in (6, 8)
        if not (is_packed or (is_month and set(words) - {name} <= _FILLERS)):
            raise ValueError(text)
    return _Written(fields, _time_in_utc(clock, words)) if clock else _Written(fields)


def _time_in_utc(clock: re.Match[str], words: list[str]) -> timedelta:
    hour, minute, second = (int(each or 0) for each in clock.group(1, 2, 3))
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError(clock[0])
    half = clock[4] or next((half for name, half in _HALVES.items() if name in clock.string), None)
    hour = hour % 12 + 12 * (half == "p") if half and hour <= 12 else hour
    if clock[5]:
        offset = int(f"{clock[5]}1") * (int(clock[6]) + int(clock[7] or 0) / 60)
    else:  # an unknown zone's time is taken as written
        offset = next((_ZONES[word] for word in words if word in _ZONES), 0)
    return timedelta(hours=hour - offset, minutes=minute, seconds=second)


def _months_among(words: list[str]) -> dict[str, int]:
    """English names come first, since another language may spell a month as "set" or "out"."""
    found: dict[str, int] = {}
    for languages in ("en", _LANGUAGES) if words else ():
        found = {word: _months(languages)[word] for word in words if word in _months(languages)}
        if found.keys() - {"mar"} or len(found) == len(words):
            break
    return found


@cache
def _months(languages: str) -> dict[str, int]:
    """The months' numbers by their names in Unicode's CLDR, and by the first letters that only one month has."""
    from babel import Locale

    names = {
        (max(_FIELD.findall(name.lower()), key=len), number)
        for language in languages.split()
        for width, context in product(("wide", "abbreviated"), ("format", "stand-alone"))
        for number, name in Locale(language).months[context][width].items()
    }
    starts = {(name[:length], number) for name, number in names for length in (3, 4)}
    meanings = Counter(start for start, _ in starts)
    return {start: number for start, number in starts if meanings[start] == 1} | dict(sorted(names))


def _from_number(digits: str, value: float, among_six_digits: bool) -> datetime | _Written:
    """A year, a spreadsheet's day number, a date or time without separators, or Unix time in any unit."""
    if len(digits) == 4 and value.is_integer():
        return datetime(int(digits), 1, 1)
    if len(digits) == 5 and not among_six_digits:
        return datetime(1899, 12, 30) + timedelta(seconds=round(value * 86400))
    if 5 <= len(digits) <= 8:  # a spreadsheet drops the first zero
        return _Written((digits.zfill(len(digits) + len(digits) % 2),))
    if len(digits) in (10, 12, 14) and ("1000" if len(digits) == 14 else "1950") <= digits[:4] <= "2200":
        with suppress(ValueError):
            return datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}")
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= value / per_second < 5e9:
            return datetime(1970, 1, 1) + timedelta(seconds=value / per_second)
    raise ValueError(digits)
