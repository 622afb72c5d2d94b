"""Least squares of documents' topic proportions on any design, with errors that hold for clustered, skewed data.

An estimate is Σ_d w_d y_d, with the weights w = (XᵀX)⁻¹Xᵀ. Its variance is measured in two ways. The sandwich adds
up each cluster's weighted residuals, and assumes nothing. But a rare topic's variance comes from a few documents,
and a small sample that has none of them looks certain. So there is also a model, estimated from all the documents:
Var y = dispersion · μ(1 − μ), with one correlation between any two documents of a cluster.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy import sparse, special

LEVEL = 0.95
TRUSTED_EVENTS = (
    10  # clusters that use a topic. With about so many, the sandwich and the model weigh the same.
)
CELLS_AT_ONCE = 1 << 22
EDGE, MOST_TRIALS = 1e-9, 1e9


class Estimates(NamedTuple):
    """For each of T terms and K topics."""

    value: Float[np.ndarray, "T K"]
    sandwich: Float[np.ndarray, "T K"]  # a variance
    modelled: Float[np.ndarray, "T K"]  # a variance, over μ(1 − μ)
    clusters: Float[np.ndarray, " T"]  # that the term in effect rests on
    mean: Float[np.ndarray, " K"]  # of all the documents

    def inflated(self, factor: float) -> Estimates:
        return self._replace(sandwich=factor * self.sandwich, modelled=factor * self.modelled)

    def share_interval(self) -> tuple[Float[np.ndarray, "T K"], Float[np.ndarray, "T K"]]:
        """For terms that are mean proportions. One that rests on a single cluster gets NaN.

        It is Jeffreys's binomial interval, at the number of trials that has the same variance. Unlike one made of
        standard errors, it does not close up around a mean near 0.
        """
        share = np.clip(self.value, EDGE, 1 - EDGE)
        own = self.sandwich / (share * (1 - share))
        events = np.minimum(share / (self.modelled + EDGE), self.clusters[:, None])
        trust = events / (events + TRUSTED_EVENTS)
        variance = np.maximum(own, trust * own + (1 - trust) * self.modelled)
        widening = _student(self.clusters - 1 + TRUSTED_EVENTS, 1 - LEVEL) / special.ndtri((1 + LEVEL) / 2)
        trials = 1 / (variance * widening[:, None] ** 2 + 1 / MOST_TRIALS)
        trials = np.where(self.clusters[:, None] > 1 + 1e-6, trials, np.nan)
        hits, misses, tail = trials * share, trials * (1 - share), (1 - LEVEL) / 2
        low, high = (special.betaincinv(hits + 0.5, misses + 0.5, level) for level in (tail, 1 - tail))
        return np.minimum(low, self.value), np.maximum(high, self.value)

    def joint_margin(self) -> Float[np.ndarray, "T K"]:
        """For terms that are differences: the half-width of intervals that hold for all K topics at once."""
        variance = np.maximum(self.sandwich, self.modelled * (self.mean * (1 - self.mean)))
        degrees = np.maximum(self.clusters - 1, 1)
        return _student(degrees, (1 - LEVEL) / len(self.mean))[:, None] * np.sqrt(variance)


def regress(
    design: sparse.csr_array,
    proportions: Float[np.ndarray, "D K"],
    rows: Int[np.ndarray, " N"],
    clusters: Int[np.ndarray, " N"] | None = None,
) -> Estimates:
    """`design` is (N, T) and of full rank, for these `rows` of the proportions. Clusters are numbered from 0."""
    clusters = np.arange(len(rows)) if clusters is None else clusters
    members = indicators(clusters).T.tocsr()
    weights = sparse.csr_array(design @ _inverse(design.T @ design))
    # The fit has taken up part of each residual: more, the more its cluster weighs. This is close to CR2.
    left = 1 - weights.multiply((members @ design)[clusters]).sum(1)
    restoring = np.where(left > 1e-6, np.maximum(left, 1e-6) ** -0.5, 0)[:, None]

    entries = weights.tocoo()
    pairs, pair_of = np.unique(clusters[entries.row] * design.shape[1] + entries.col, return_inverse=True)
    by_pair = sparse.csr_array((entries.data, (pair_of, entries.row)), (len(pairs), len(rows)))
    by_term = indicators(pairs % design.shape[1], design.shape[1]).T.tocsr()
    alone, together = weights.power(2).sum(0), by_term @ by_pair.sum(1) ** 2
    loads = (by_pair.sum(1) ** 2 + by_pair.power(2).sum(1)) / 2
    effective = (by_term @ loads) ** 2 / (by_term @ loads**2)

    def measure(shares: Float[np.ndarray, "N k"]) -> tuple[np.ndarray, ...]:
        value = weights.T @ shares
        expected = design @ value
        residuals = (shares - expected) * restoring
        expected = np.clip(expected, EDGE, 1 - EDGE)
        scales = np.sqrt(expected * (1 - expected)) * (restoring > 0)
        squares = [
            np.square(each).sum(0) for each in (residuals, scales, members @ residuals, members @ scales)
        ]
        return value, by_term @ np.square(by_pair @ residuals), shares.mean(0), np.array(squares)

    step = CELLS_AT_ONCE // len(rows) + 1
    parts = (proportions[rows, first : first + step] for first in range(0, proportions.shape[1], step))
    value, sandwich, mean, squares = map(
        np.hstack, zip(*(measure(part.astype(float)) for part in parts), strict=True)
    )
    dispersion = _pooled_ratio(squares[0], squares[1])
    shared = _pooled_ratio(squares[2] - squares[0], squares[3] - squares[1], members.shape[0] / len(rows))
    modelled = np.outer(alone, dispersion) + np.outer(np.maximum(together - alone, 0), shared)
    return Estimates(value, sandwich, modelled, effective, mean)


def indicators(places: Int[np.ndarray, " N"], width: int | None = None) -> sparse.csr_array:
    """A row for each entry, with a 1 in its place."""
    shape = len(places), width or int(places.max()) + 1
    return sparse.csr_array((np.ones(len(places)), places, np.arange(len(places) + 1)), shape)


def _inverse(gram: sparse.sparray) -> sparse.sparray:
    """That of thousands of groups is diagonal."""
    if gram.count_nonzero() == gram.shape[0]:
        return sparse.diags_array(1 / gram.diagonal())
    return sparse.csr_array(np.linalg.inv(gram.toarray()))


def _pooled_ratio(
    top: Float[np.ndarray, " K"], bottom: Float[np.ndarray, " K"], per_event: float = 1.0
) -> Float[np.ndarray, " K"]:
    """Each topic's ratio, from 0 to 1. One that a sample has hardly seen leans to that of all the topics."""
    weight = 2 / per_event**2
    overall = top.sum() / (bottom.sum() + EDGE)
    return np.clip((top + weight * overall) / (bottom + weight), 0, 1)


def _student(degrees: ArrayLike, error_rate: float) -> np.ndarray:
    return special.stdtrit(degrees, 1 - error_rate / 2)
