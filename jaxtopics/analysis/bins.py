"""Sorting documents into groups, periods and clusters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int
from numpy.typing import ArrayLike

from jaxtopics.io.documents import Documents
from jaxtopics.metadata.categories import category_key, one_each
from jaxtopics.metadata.cells import cell_text
from jaxtopics.metadata.dates import parse_dates
from jaxtopics.types import InputError

MAX_GROUPS = 10_000
# A period is a number of NumPy's time units, and the offset from 1970 at which one starts.
PERIODS = {
    "hour": ("h", 1, 0),
    "day": ("D", 1, 0),
    "week": ("D", 7, 4),  # from Monday
    "month": ("M", 1, 0),
    "quarter": ("M", 3, 0),
    "year": ("Y", 1, 0),
    "decade": ("Y", 10, 0),
}
_MOST_PERIODS, _FEWEST_PERIODS, _DOCUMENTS_A_PERIOD = 72, 4, 30


class Clusters(NamedTuple):
    """Documents that are not independent, such as the paragraphs of one speech."""

    of_document: Int[np.ndarray, " D"]
    name: str  # of what they share


class Bins(NamedTuple):
    """Documents sorted into groups or periods."""

    labels: list[str]
    of_document: Int[np.ndarray, " D"]  # −1 where the cell is empty
    period: str | None = None
    starts: np.ndarray | None = None  # of the periods, as datetime64
    dates: Clusters | None = None  # the documents that share one


def find_clusters(values: Sequence[Any], name: str = "cluster") -> Clusters:
    """Values that differ only in letter case or spacing are one. A document with none stands alone."""
    cells, places = list(map(cell_text, values)), {"": -1}
    place_of = {cell: places.setdefault(category_key(cell), len(places) - 1) for cell in dict.fromkeys(cells)}
    numbers = np.array(list(map(place_of.__getitem__, cells)), int)
    return _clusters(numbers >= 0, numbers[numbers >= 0], name)


def _clusters(known: Bool[np.ndarray, " D"], numbers: Int[np.ndarray, " known"], name: str) -> Clusters:
    of_document = numbers.max(initial=-1) + np.cumsum(~known)
    of_document[known] = numbers
    return Clusters(of_document, name)


def group_bins(groups: Sequence[Any]) -> Bins:
    """Names that differ only in letter case or spacing are one group, under its commonest spelling."""
    cells = list(map(cell_text, groups))
    spellings: dict[str, str] = {}
    label_of = {
        cell: spellings.setdefault(category_key(cell), cell.strip())
        for cell, _ in Counter(cells).most_common()
    }
    labels = sorted(filter(None, spellings.values()), key=_natural_order)
    if not 0 < len(labels) <= MAX_GROUPS:
        raise InputError(
            f"The column of groups has {len(labels):,} different values; expected 1 to {MAX_GROUPS:,}."
        )
    places = {label: place for place, label in enumerate(labels)}
    return Bins(labels, np.array([places.get(label_of[cell], -1) for cell in cells]))


def _natural_order(label: str) -> tuple[float, str]:
    is_number = label.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(label) if is_number else np.inf, label.casefold()


def time_bins(dates: ArrayLike, period: str | None = None) -> Bins:
    if period is not None and period not in PERIODS:
        raise InputError(f"period is {period!r}; expected one of {', '.join(PERIODS)}.")
    times = np.asarray(dates, "datetime64[s]")
    known = ~np.isnat(times)
    if not known.any():
        raise InputError("The column of dates is empty.")
    moments, moment_of = np.unique(times[known], return_inverse=True)
    period = period or _choose_period(moments, len(moment_of))
    starts, start_of = np.unique(_floor(moments, period), return_inverse=True)
    if len(starts) > MAX_GROUPS:
        raise InputError(
            f"The dates fall in {len(starts):,} {period}s, past the limit of {MAX_GROUPS:,}. Use a longer period."
        )
    of_document = np.full(len(times), -1)
    of_document[known] = start_of[moment_of]
    labels = np.datetime_as_string(starts, "m" if period == "hour" else None).tolist()
    if period in ("quarter", "decade"):
        labels = [f"{s}s" if period == "decade" else f"{s[:4]}-Q{(int(s[5:]) + 2) // 3}" for s in labels]
    return Bins(
        labels, of_document, period, starts.astype("datetime64[s]"), _clusters(known, moment_of, "date")
    )


def _floor(times: np.ndarray, period: str) -> np.ndarray:
    unit, length, offset = PERIODS[period]
    steps = times.astype(f"datetime64[{unit}]").astype(np.int64)
    return (steps - (steps - offset) % length).astype(f"datetime64[{unit}]")


def _choose_period(moments: np.ndarray, num_documents: int) -> str:
    """The shortest that gives few enough periods to read and to fill, and is no finer than the dates."""
    most = np.clip(num_documents // _DOCUMENTS_A_PERIOD, 2 * _FEWEST_PERIODS, _MOST_PERIODS)
    names = list(PERIODS)
    exact = [name for name in names[:-1] if (_floor(moments, name) == moments).all()]
    names = names[names.index(exact[-1]) if exact else 0 :]
    counts = [len(np.unique(_floor(moments, name))) for name in names]
    for name, count, coarser in zip(names, counts, counts[1:], strict=False):
        if coarser == count >= _FEWEST_PERIODS:  # such as one date a month
            continue
        if count <= most or (coarser < _FEWEST_PERIODS and count <= _MOST_PERIODS):
            return name
    return names[-1]


def times_of(documents: Documents, time: Any, period: str | None = None, order: str | None = None) -> Bins:
    if isinstance(time, Bins):
        return time
    if isinstance(time, str):
        return time_bins(documents.dates(time, order), period)
    cells = one_each("time", time, len(documents))
    if getattr(getattr(time, "dtype", None), "kind", "") != "M":
        time = parse_dates(list(map(cell_text, cells)), order, "time")
    return time_bins(time, period)


def groups_of(documents: Documents, group: Any) -> Bins:
    if isinstance(group, Bins):
        return group
    values = documents.column(group) if isinstance(group, str) else group
    return group_bins(one_each("group", values, len(documents)))


def clusters_of(documents: Documents, cluster: Any) -> Clusters:
    if isinstance(cluster, Clusters):
        return cluster
    if isinstance(cluster, str):
        return find_clusters(documents.column(cluster), cluster[:80])
    return find_clusters(one_each("cluster", cluster, len(documents)))
