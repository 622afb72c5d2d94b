"""Topic prevalence by group and over time: the mean of the documents' proportions, with intervals.

The intervals take documents as independent draws, and the fitted topics as given.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from scipy import sparse, special

from jaxtopics.data.columns import cell_text
from jaxtopics.data.metadata import category_key
from jaxtopics.report.sheets import Sheet
from jaxtopics.types import InputError

MAX_GROUPS = 10_000
LEVEL = 0.95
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
_ROWS_AT_ONCE = 1 << 14


class Bins(NamedTuple):
    """Documents sorted into groups or periods."""

    labels: list[str]
    of_document: Int[np.ndarray, " D"]  # −1 where the cell is empty
    period: str | None = None
    starts: np.ndarray | None = None  # of the periods, as datetime64


class Trend(NamedTuple):
    """Each topic's least-squares change in prevalence from the first period to the last, with its interval."""

    change: Float[np.ndarray, " K"]
    low: Float[np.ndarray, " K"]
    high: Float[np.ndarray, " K"]

    @property
    def directions(self) -> list[str]:
        return np.select([self.low > 0, self.high < 0], ["rising", "falling"], "no clear trend").tolist()


@dataclasses.dataclass(frozen=True, eq=False)
class Prevalence:
    """The mean proportion of each topic in each of G groups or periods."""

    labels: list[str]
    num_documents: Int[np.ndarray, " G"]
    mean: Float[np.ndarray, "G K"]
    scatter: Float[np.ndarray, "G K"]  # the sum of squared deviations from the mean
    period: str | None = None
    starts: np.ndarray | None = None

    @property
    def interval(self) -> tuple[Float[np.ndarray, "G K"], Float[np.ndarray, "G K"]]:
        """Student's 95% interval on the logit scale, which suits skewed shares. NaN for one document."""
        n, mean = self.num_documents[:, None], np.clip(self.mean, 1e-12, 1 - 1e-12)
        with np.errstate(divide="ignore", invalid="ignore"):
            margin = _student(n - 1) * np.sqrt(self.scatter / (n - 1) / n) / (mean * (1 - mean))
        return special.expit(special.logit(mean) - margin), special.expit(special.logit(mean) + margin)

    @property
    def well_filled(self) -> Bool[np.ndarray, " G"]:
        """Those with a tenth of the median number of documents, whose means are not mostly noise."""
        return self.num_documents >= np.median(self.num_documents) / 10

    @property
    def peaks(self) -> Int[np.ndarray, " K"]:
        """Where each topic is highest, among the well filled."""
        return np.where(self.well_filled[:, None], self.mean, -1).argmax(0)

    @property
    def trend(self) -> Trend | None:
        """Regresses documents' proportions on their periods, with White's robust (HC1) standard errors."""
        n, total = self.num_documents, self.num_documents.sum()
        if self.starts is None or len(n) < 2 or total < 3:
            return None
        time = (self.starts - self.starts[0]) / (self.starts[-1] - self.starts[0])
        time = time - n @ time / total
        spread = n @ time**2
        change = (n * time) @ self.mean / spread
        residuals = self.mean - n @ self.mean / total - np.outer(time, change)
        variance = time**2 @ (self.scatter + n[:, None] * residuals**2) / spread**2 * total / (total - 2)
        margin = _student(total - 2) * np.sqrt(variance) + 1e-7  # float32 proportions prove nothing smaller
        return Trend(change, change - margin, change + margin)

    def sheet(self, names: Sequence[str], noun: str = "topic") -> Sheet:
        """One row for each group and topic."""
        num_groups, num_topics = self.mean.shape
        low, high = self.interval
        return Sheet.of(
            {
                self.period or "group": [label for label in self.labels for _ in range(num_topics)],
                noun: np.tile(np.arange(num_topics), num_groups),
                "name": list(names) * num_groups,
                "documents": np.repeat(self.num_documents, num_topics),
                "prevalence": self.mean.ravel(),
                "low": low.ravel(),
                "high": high.ravel(),
            }
        )


def by_group(proportions: Float[ArrayLike, "D K"], groups: Sequence[Any]) -> Prevalence:
    """Documents with no group are left out."""
    return prevalence_in(group_bins(groups), proportions)


def over_time(
    proportions: Float[ArrayLike, "D K"], dates: ArrayLike, period: str | None = None
) -> Prevalence:
    """`dates` are `datetime64`. Documents with no date, and periods with no document, are left out."""
    return prevalence_in(time_bins(dates, period), proportions)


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
    return Bins(labels, of_document, period, starts.astype("datetime64[s]"))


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


def prevalence_in(
    bins: Bins, proportions: Float[ArrayLike, "D K"], counted: Bool[np.ndarray, " D"] | bool = True
) -> Prevalence:
    shares = np.asarray(proportions)
    if shares.ndim != 2 or len(shares) != len(bins.of_document):
        raise InputError(
            f"There are {len(bins.of_document):,} dates or groups, for proportions of shape {shares.shape}."
        )
    rows = np.flatnonzero((bins.of_document >= 0) & counted)
    sums, squares = np.zeros((2, len(bins.labels), shares.shape[1]))
    for part in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
        members = sparse.csc_array(
            (np.ones(len(part)), bins.of_document[part], np.arange(len(part) + 1)), (len(sums), len(part))
        )
        values = shares[part].astype(np.float64)
        sums += members @ values
        squares += members @ values**2
    sizes = np.bincount(bins.of_document[rows], minlength=len(sums))
    kept = np.flatnonzero(sizes)
    mean = sums[kept] / sizes[kept, None]
    return Prevalence(
        [bins.labels[place] for place in kept],
        sizes[kept],
        mean,
        np.maximum(squares[kept] - mean * sums[kept], 0),
        bins.period,
        None if bins.starts is None else bins.starts[kept],
    )


def _student(degrees: ArrayLike) -> np.ndarray:
    return special.stdtrit(degrees, (1 + LEVEL) / 2)
