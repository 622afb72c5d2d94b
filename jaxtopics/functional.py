"""The parts of `fit`, as pure functions on pytrees for the caller's own `jit`, `scan`, `vmap` and `shard_map`."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxtopics.algorithms import EM, IN_PLACE, Algorithm, Info, Phase, Runner, Statistics, Visit, add
from jaxtopics.algorithms.base import Summed, run_steps
from jaxtopics.algorithms.crossfit import CrossFittedEM, Schedule
from jaxtopics.algorithms.em import expect
from jaxtopics.algorithms.online import Online, PowerDecay
from jaxtopics.io.as_corpus import as_corpus
from jaxtopics.layout.blocks import Blocks, Packed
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
    "pytree",
    "run_steps",
    "static",
    "statistics",
    "to_padded",
]


def to_padded(
    documents: Any, width: int | None = None
) -> tuple[Int[np.ndarray, "D N"], Float[np.ndarray, "D N"]]:
    """Word ids and counts with one row a document, padded with count 0, from anything that `fit` reads.

    N is the most distinct words in a document, or `width` if that is larger.
    """
    return pad(as_corpus(documents).counts, width)


def statistics(em: EM, parameters: Tree, data: Packed, *, run: Runner = IN_PLACE) -> Statistics:
    """The E-step alone, from a fresh start for each document. `em.maximize` takes the result, or a sum of them."""
    return add(run.map_corpus(expect, (em, parameters), data)[0])
