"""Where to draw topics on a plane, so that those with similar words are neighbours."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

_STEPS, _SEPARATING_STEPS = 60, 30
_INK = 0.2  # the share of the plane that the circles cover


class TopicMap(NamedTuple):
    places: Float[np.ndarray, "K 2"]  # within the unit square, circles included
    radii: Float[np.ndarray, " K"]
    similarity: Float[np.ndarray, "K K"]  # the Bhattacharyya coefficient of two topics' words
    neighbours: Int[np.ndarray, "K K-1"]  # the most similar first


def topic_map(topics: Float[np.ndarray, "K V"], sizes: Float[np.ndarray, " K"]) -> TopicMap:
    """Stress majorisation that aims a topic's r-th nearest neighbour at the distance √r.

    Sparse topics are all nearly equally far apart, so a map of the distances themselves is one clump.
    """
    roots = np.sqrt(topics)
    similarity = roots @ roots.T
    count, others = len(topics), 1 - np.eye(len(topics), dtype=np.float32)
    order = np.argsort(-similarity - 2 * (1 - others), kind="stable")
    ranks = np.argsort(order).astype(np.float32)
    target = (ranks * ranks.T) ** 0.25
    radii = np.sqrt(_INK / np.pi * np.maximum(sizes / sizes.sum(), 0.2 / count))
    radii *= min(1, 0.12 / radii.max())
    if count == 1:
        return TopicMap(np.full((1, 2), 0.5), radii, similarity, order[:, 1:])

    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-centring @ target**2 @ centring / 2)
    start = vectors[:, -2:] * np.sqrt(np.abs(values[-2:])) + np.random.default_rng(0).normal(
        0, 0.01, (count, 2)
    )
    points = (start[:, 1] + 1j * start[:, 0]).astype(np.complex64)
    weights = others / np.maximum(target, 1) ** 2
    for _ in range(_STEPS):
        distances, directions = _gaps(points)
        points += (weights * (target - distances) * directions).sum(1) / weights.sum(1) / 1.5

    points = _stretch(points.real) + 1j * _stretch(points.imag)
    room = (radii[:, None] + radii + 0.28 / np.sqrt(count)).astype(np.float32)
    edge = radii + 0.035
    for _ in range(_SEPARATING_STEPS):
        distances, directions = _gaps(points.astype(np.complex64))
        points = points + (np.maximum(room - distances, 0) * directions).sum(1) / 2.5
        points = np.clip(points.real, edge, 1 - edge) + 1j * np.clip(points.imag, edge, 1 - edge)
    return TopicMap(np.column_stack([points.real, points.imag]), radii, similarity, order[:, 1:])


def _gaps(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gaps = points[:, None] - points
    distances = np.abs(gaps)
    return distances, gaps / np.maximum(distances, 1e-9)


def _stretch(values: np.ndarray) -> np.ndarray:
    return 0.08 + 0.84 * (values - values.min()) / max(np.ptp(values), 1e-9)
