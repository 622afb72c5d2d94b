"""What cross-fitted EM keeps between passes, and what it adds up in one."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
from jaxtyping import Array, Float, Int

from jaxtopics.algorithms.base import Runner
from jaxtopics.algorithms.crossfit.groups import Vocabularies
from jaxtopics.kernels.rows import matmul
from jaxtopics.types import Scalar, pytree

# A fit ends in PLAIN_FINISH where its topics share no more words than their prior expects.
EXPLORE, SETTLE, FINISH, PLAIN_FINISH = range(4)
DocumentCounts = tuple[
    Float[Array, "B R K"], ...
]  # for each length bucket, the topic counts of each row's document


class _Extensible:
    def extended[T](self, kind: type[T], **fields: Any) -> T:
        """These values as a model's own subclass, which has the further fields."""
        return kind(**vars(self) | fields)


@pytree
class GlobalState(_Extensible):
    """What every fold sees. A model that learns more than topics and priors adds fields in a subclass."""

    counts: Float[Array, "V K"]  # S, the sum of the folds' expected counts
    momentum: Float[Array, "V K"]  # a factor on the counts; while finishing, the one that parts shared words
    alpha: Float[Array, "*D K"]
    eta: Float[Array, "*#K #V"]
    stage: Int[Array, ""]  # EXPLORE, SETTLE or a finishing one
    steps: Int[Array, ""]  # in this stage
    # How many words each row of the counts stands for: 0 for padding, and many for a group's rarest words.
    row_words: Float[Array, " V"]
    vocabularies: Vocabularies | None  # if the topics are in groups


@pytree
class PassTotals(_Extensible):
    """Sums over the documents of a pass. A model that learns from other sums adds fields in a subclass."""

    tokens: Scalar
    documents: Scalar
    tables: Float[Array, " K"]  # α is tables / exposure, both from a sample of the documents
    exposure: Scalar


class State(NamedTuple):
    shared: Any  # a `GlobalState`
    by_fold: tuple[Float[Array, "V K"], ...]  # S_f
    locals: tuple[tuple[DocumentCounts, ...], ...]  # by fold and worker; in groups, the `DocumentGroups`

    def joined(self, matrix: Float[Array, "W K"], shared: GlobalState, run: Runner) -> State:
        """The state with the folds' and the documents' counts joined by the matrix, to go with `shared`."""
        rest = jax.tree.map(lambda counts: run.call(matmul, counts, matrix), (self.by_fold, self.locals))
        return State(shared, *rest)
