"""The parts of `fit`, as pure functions on pytrees for the caller's own `jit`, `scan`, `vmap` and `shard_map`."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Job, Phase, Runner, Summed, add, run_steps
from jaxtopics.algorithms.crossfit import CrossFittedEM
from jaxtopics.algorithms.em import EM, expect
from jaxtopics.algorithms.gibbs import Gibbs
from jaxtopics.algorithms.online import MiniBatchVariationalEM, Online, PowerDecay
from jaxtopics.algorithms.sweep import Statistics, Visit
from jaxtopics.algorithms.variational import VariationalEM
from jaxtopics.data.blocks import Blocks, Packed, from_bcoo, from_padded
from jaxtopics.data.corpus import as_corpus
from jaxtopics.data.lanes import from_tokens
from jaxtopics.data.packing import pad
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
    return add([each for each, _ in run.map(expect, [Job((em, parameters), fold) for fold in data.folds])])
