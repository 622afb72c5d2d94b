"""Topic prevalence by group and over time: the mean of the documents' proportions, with intervals.

Both are regressions on the proportions. They take the fitted topics as given.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from scipy import sparse

from jaxtopics.analysis.regression import indicators, regress
from jaxtopics.data.columns import cell_text
from jaxtopics.data.metadata import category_key
from jaxtopics.report.sheets import Sheet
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


class Trend(NamedTuple):
    """Each topic's least-squares change in prevalence from the first period to the last.

    The intervals hold for all the topics at once, 95 times in 100.
    """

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
    interval: tuple[Float[np.ndarray, "G K"], Float[np.ndarray, "G K"]]  # 95%; NaN for a single cluster
    assumption: str  # what the intervals take as independent, as a sentence
    period: str | None = None
    starts: np.ndarray | None = None
    trend: Trend | None = None

    @property
    def well_filled(self) -> Bool[np.ndarray, " G"]:
        """Those with a tenth of the median number of documents, whose means are not mostly noise."""
        return self.num_documents >= np.median(self.num_documents) / 10

    @property
    def peaks(self) -> Int[np.ndarray, " K"]:
        """Where each topic is highest, among the well filled."""
        return np.where(self.well_filled[:, None], self.mean, -1).argmax(0)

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


def by_group(
    proportions: Float[ArrayLike, "D K"], groups: Sequence[Any], *, cluster: Sequence[Any] | None = None
) -> Prevalence:
    """Documents with no group are left out. Those with the same `cluster` are not taken as independent."""
    return prevalence_in(
        group_bins(groups), proportions, clusters=None if cluster is None else find_clusters(cluster)
    )


def over_time(
    proportions: Float[ArrayLike, "D K"],
    dates: ArrayLike,
    period: str | None = None,
    *,
    cluster: Sequence[Any] | None = None,
) -> Prevalence:
    """`dates` are `datetime64`. Documents with no date, and periods with no document, are left out.

    Without a `cluster` for each document, those that share a date are one.
    """
    bins = time_bins(dates, period)
    return prevalence_in(
        bins, proportions, clusters=bins.dates if cluster is None else find_clusters(cluster)
    )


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


def prevalence_in(
    bins: Bins,
    proportions: Float[ArrayLike, "D K"],
    counted: Bool[np.ndarray, " D"] | bool = True,
    clusters: Clusters | None = None,
    inflation: float = 1.0,
) -> Prevalence:
    """`inflation` is a factor on the variances."""
    shares = np.asarray(proportions)
    for what, values in ("dates or groups", bins), ("clusters", clusters or bins):
        if shares.ndim != 2 or len(shares) != len(values.of_document):
            raise InputError(
                f"There are {len(values.of_document):,} {what}, for proportions of shape {shares.shape}."
            )
    rows = np.flatnonzero((bins.of_document >= 0) & counted)
    if not len(rows):
        raise InputError("No document has both words and a date or group.")
    kept, places, sizes = np.unique(bins.of_document[rows], return_inverse=True, return_counts=True)
    units = (
        np.arange(len(rows))
        if clusters is None
        else np.unique(clusters.of_document[rows], return_inverse=True)[1]
    )
    within, assumption = units, "Intervals take documents as independent."
    if clusters is not None and (count := units.max() + 1) < len(rows):
        assumption = f"Intervals take documents with the same {clusters.name} as one cluster, of {count:,}."
        if clusters is bins.dates and count < 1.5 * len(kept):  # a period is then about its own date
            within = np.arange(len(rows))
            assumption = (
                f"Trends take documents with the same date as one cluster, of {count:,}. "
                f"The interval of a single {bins.period} takes its documents as independent."
            )
    means = regress(indicators(places), shares, rows, within).inflated(inflation)
    starts, trend = None if bins.starts is None else bins.starts[kept], None
    if starts is not None and len(kept) > 1 and units.max() > 1:
        time = ((starts - starts[0]) / (starts[-1] - starts[0]))[places]
        design = sparse.csr_array(np.column_stack([np.ones(len(rows)), time - time.mean()]))
        line = regress(design, shares, rows, units).inflated(inflation)
        change, margin = (
            line.value[1],
            line.joint_margin()[1] + 1e-7,
        )  # float32 proportions prove nothing smaller
        trend = Trend(change, change - margin, change + margin)
    labels = [bins.labels[place] for place in kept]
    return Prevalence(
        labels, sizes, means.value, means.share_interval(), assumption, bins.period, starts, trend
    )
