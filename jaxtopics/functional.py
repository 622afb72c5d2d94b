"""The parts of `fit`, as pure functions on pytrees for the caller's own `jit`, `scan`, `vmap` and `shard_map`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtopics.algorithms import EM, IN_PLACE, Algorithm, Info, Phase, Runner, Statistics, Visit, add
from jaxtopics.algorithms.base import Summed, run_steps
from jaxtopics.algorithms.crossfit import CrossFittedEM, Schedule
from jaxtopics.algorithms.em import expect
from jaxtopics.algorithms.online import Online, PowerDecay
from jaxtopics.checks import check_count
from jaxtopics.evaluation.completion import halve
from jaxtopics.io.as_corpus import as_corpus
from jaxtopics.layout.blocks import PADDING, Blocks, Packed
from jaxtopics.layout.packing import pad
from jaxtopics.layout.padded import from_bcoo, from_padded
from jaxtopics.models.lda.gibbs import Gibbs
from jaxtopics.models.lda.token_blocks import from_tokens
from jaxtopics.models.lda.variational import MiniBatchVariationalEM, VariationalEM
from jaxtopics.types import Tree, pytree, static

__all__ = [
    "EM",
    "Algorithm",
    "Blocks",
    "CrossFittedEM",
    "Gibbs",
    "Info",
    "MiniBatch",
    "MiniBatchVariationalEM",
    "Online",
    "Packed",
    "Phase",
    "PowerDecay",
    "Schedule",
    "Statistics",
    "Summed",
    "VariationalEM",
    "Visit",
    "from_bcoo",
    "from_padded",
    "from_tokens",
    "minibatches",
    "pytree",
    "run_steps",
    "static",
    "statistics",
    "to_halves",
    "to_padded",
]


def to_padded(
    documents: Any, width: int | None = None
) -> tuple[Int[np.ndarray, "D N"], Float[np.ndarray, "D N"]]:
    """Word ids and counts with one row a document, padded with count 0, from anything that `fit` reads.

    N is the most distinct words in a document, or `width` if that is larger.
    """
    return pad(as_corpus(documents).counts, width)


def to_halves(
    documents: Any, width: int | None = None, *, seed: int = 0
) -> tuple[Int[np.ndarray, "D N"], Float[np.ndarray, "D N"], Float[np.ndarray, "D N"]]:
    """`to_padded`, with the counts split into the observed and the held-out ones as `Fitted.perplexity` splits them."""
    matrix = as_corpus(documents).counts
    words, counts = pad(matrix, width)
    observed = halve(matrix, seed)[0][np.arange(len(words))[:, None], words].toarray()
    observed = np.where(counts > 0, observed, 0).astype(counts.dtype)
    return words, observed, counts - observed


class MiniBatch(NamedTuple):
    """Padded documents. Rows that hold none have count 0 throughout."""

    words: Int[np.ndarray, "B N"]
    counts: Float[np.ndarray, "B N"]
    documents: Int[np.ndarray, " B"]  # each row's place in the corpus, or −1


def minibatches(
    documents: Any, batch_size: int, *, epochs: int | None = 1, seed: int = 0
) -> Iterator[MiniBatch]:
    """Shuffled mini-batches, all of one shape, so that a training step compiles once.

    Each epoch has every document once, in a new order, and its last batch is filled up with empty rows. With
    `epochs=None` they never end. Only the batch in hand is padded.
    """
    check_count("batch_size", batch_size)
    if epochs is not None:
        check_count("epochs", epochs, least=0)
    matrix, rng = as_corpus(documents).counts, np.random.default_rng(seed)
    width = int(np.diff(matrix.indptr).max(initial=1))

    def batch(rows: Int[np.ndarray, " R"]) -> MiniBatch:
        empty = 0, batch_size - len(rows)
        words, counts = (np.pad(values, (empty, (0, 0))) for values in pad(matrix[rows], width))
        return MiniBatch(words, counts, np.pad(rows.astype(np.int32), empty, constant_values=PADDING))

    orders = (rng.permutation(matrix.shape[0]) for _ in (count() if epochs is None else range(epochs)))
    return (
        batch(order[first : first + batch_size])
        for order in orders
        for first in range(0, len(order), batch_size)
    )


def statistics(em: EM, parameters: Tree, data: Packed, *, run: Runner = IN_PLACE) -> Statistics:
    """The E-step alone, from a fresh start for each document. `em.maximize` takes the result, or a sum of them."""
    return add(run.map_corpus(expect, (em, parameters), data)[0])
