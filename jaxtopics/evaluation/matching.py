"""Matching the topics of two fits one to one, and the stability of topics across seeds."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations
from typing import Literal, NamedTuple, get_args

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxtopics.random.arguments import as_topics
from jaxtopics.types import InputError

type Distance = Literal["total_variation", "hellinger", "cosine"]


class Matching(NamedTuple):
    """Topic `first[i]` of one matrix goes with topic `second[i]` of the other. `first` ascends."""

    first: Int[np.ndarray, " pairs"]
    second: Int[np.ndarray, " pairs"]
    distances: Float[np.ndarray, " pairs"]  # from 0 (equal) to 1 (no word in common)


class Stability(NamedTuple):
    """Similarities, 1 − distance, of matched topics."""

    overall: float  # over all pairs of runs
    per_topic: Float[np.ndarray, " K"]  # each topic of the first run, against all the other runs


def match_topics(first: ArrayLike, second: ArrayLike, distance: Distance = "total_variation") -> Matching:
    """The one-to-one pairing of least total distance. If the K differ, some topics are left over."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    distances = _distances(as_topics(first), as_topics(second), distance)
    rows, columns = linear_sum_assignment(distances)
    return Matching(rows, columns, distances[rows, columns])


def stability(runs: Iterable[ArrayLike], distance: Distance = "total_variation") -> Stability:
    """How well the topic matrices of two or more fits agree. A topic left without a partner scores 0."""
    matrices = [as_topics(topics) for topics in runs]
    if len(matrices) < 2:
        raise InputError(
            f"Stability compares fits, but got {len(matrices)}. Pass the topics of two or more seeds."
        )
    per_topic, agreements = np.zeros(len(matrices[0])), []
    for (index, first), (_, second) in combinations(enumerate(matrices), 2):
        matching = match_topics(first, second, distance)
        agreements.append((1 - matching.distances).sum() / max(len(first), len(second)))
        if index == 0:
            per_topic[matching.first] += 1 - matching.distances
    return Stability(float(np.mean(agreements)), per_topic / (len(matrices) - 1))


def _distances(first: np.ndarray, second: np.ndarray, distance: Distance) -> np.ndarray:
    from scipy.spatial.distance import cdist  # slow to import

    if first.shape[1] != second.shape[1]:
        raise InputError(
            f"The topics have {first.shape[1]:,} and {second.shape[1]:,} words. "
            "Expected the same vocabulary, in the same order."
        )
    if distance == "total_variation":
        values = cdist(first, second, "cityblock") / 2
    elif distance == "hellinger":
        values = np.sqrt(np.maximum(1 - np.sqrt(first) @ np.sqrt(second).T, 0))
    elif distance == "cosine":
        values = 1 - first @ second.T / np.outer(
            np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1)
        )
    else:
        raise InputError(f"distance is {distance!r}; expected one of {get_args(Distance)}.")
    return np.clip(values, 0, 1)
