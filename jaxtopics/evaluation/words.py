"""Topics' top words, and the measures that need nothing else."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxtopics.checks import check_count
from jaxtopics.random.arguments import as_topics

COPY_SHARE = 0.8


def top_word_ids(topics: ArrayLike, top: int = 10) -> Int[np.ndarray, "K top"]:
    """Each topic's likeliest words in order, at most V of them. Ties go to the lower id."""
    check_count("top", top)
    return largest(as_topics(topics), top)


def largest(rows: Float[np.ndarray, "K V"], top: int) -> Int[np.ndarray, "K top"]:
    """The columns of each row's largest weights, in order."""
    top = min(top, rows.shape[1])
    ids = np.empty((len(rows), top), np.intp)
    for k, row in enumerate(rows):
        candidates = np.flatnonzero(row >= np.partition(row, -top)[-top])
        ids[k] = candidates[np.argsort(-row[candidates], kind="stable")[:top]]
    return ids


def diversity(topics: ArrayLike, top: int = 25) -> float:
    """The share of distinct words among the top words: 1 if none repeats, 1 / K if all topics agree."""
    ids = top_word_ids(topics, top)
    return len(np.unique(ids)) / ids.size


def exclusivity(topics: ArrayLike, top: int = 10) -> Float[np.ndarray, " K"]:
    """The mean of topics_kw / Σ_j topics_jw over topic k's top words w of non-zero probability."""
    rows = as_topics(topics)
    ids = top_word_ids(rows, top)
    own = np.take_along_axis(rows, ids, 1)
    shares = np.divide(own, rows.sum(0)[ids], out=np.zeros_like(own), where=own > 0)
    return shares.sum(1) / (own > 0).sum(1)


def copies(topics: ArrayLike, top: int = 10) -> list[list[int]]:
    """The groups of topics that are nearly the same: each has 80% of the probability of the other's top words."""
    rows = np.asarray(topics)
    covers = np.empty((len(rows), len(rows)), bool)
    for k, ids in enumerate(largest(rows, top)):
        own = rows[k, ids]
        covers[k] = np.minimum(rows[:, ids], own).sum(1) >= COPY_SHARE * own.sum()
    groups, left = [], np.ones(len(rows), bool)
    for k in range(len(rows)):
        if left[k] and len(group := np.flatnonzero(covers[k] & covers[:, k] & left)) > 1:
            groups.append(group.tolist())
            left[group] = False
    return groups
