"""Each topic's most typical documents."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np
from jaxtyping import Float

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.evaluation.words import largest

_NEAR_COPY = 0.75
_SPARE = 8  # candidates for each document shown, since the top ones are often copies


def typical_documents(proportions: Float[np.ndarray, "D K"], corpus: Corpus, count: int) -> list[list[int]]:
    """Rows by proportion × n / (n + a quarter of the median n), so that a few words do not make an example."""
    lengths = corpus.lengths
    weights = (lengths / (lengths + np.median(lengths[lengths > 0]) / 4)).astype(np.float32)
    chosen = []
    for column in proportions.T:
        scores = column * weights
        (rows,) = largest(scores[None], count * _SPARE)
        rows = rows[(scores[rows] > 0) & (column[rows] >= column.mean(dtype=np.float64) - 1e-6)]
        chosen.append(list(islice(_without_near_copies(rows.tolist(), corpus), count)))
    return chosen


def _without_near_copies(rows: list[int], corpus: Corpus) -> Iterator[int]:
    """Skips a document that shares most of its words, with their counts, with one before it."""
    counts = corpus.counts
    seen: list[set[tuple[int, float]]] = []
    for row in rows:
        own = slice(*counts.indptr[row : row + 2])
        entries = set(zip(counts.indices[own].tolist(), counts.data[own].tolist(), strict=True))
        if all(len(entries & other) < _NEAR_COPY * max(len(entries), len(other)) for other in seen):
            seen.append(entries)
            yield row
