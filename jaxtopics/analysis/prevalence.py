"""Topic prevalence by group and over time: the mean of the documents' proportions, with intervals.

Both are regressions on the proportions. They take the fitted topics as given.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from scipy import sparse

from jaxtopics.analysis.bins import Bins, Clusters, find_clusters, group_bins, time_bins
from jaxtopics.analysis.regression import indicators, regress
from jaxtopics.evaluation.words import largest
from jaxtopics.io.sheets import Sheet
from jaxtopics.types import InputError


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

    def fullest(self, count: int) -> Int[np.ndarray, " count"]:
        """The groups or periods with the most documents, in their own order."""
        return np.sort(largest(self.num_documents[None], count)[0])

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
        # Float32 proportions prove nothing smaller.
        change, margin = line.value[1], line.joint_margin()[1] + 1e-07
        trend = Trend(change, change - margin, change + margin)
    labels = [bins.labels[place] for place in kept]
    return Prevalence(
        labels, sizes, means.value, means.share_interval(), assumption, bins.period, starts, trend
    )
