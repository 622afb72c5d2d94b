"""Cross-fitted EM for supervised LDA."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxtopics.algorithms import Admixture, Visit
from jaxtopics.algorithms.crossfit import CrossFittedEM, GlobalState, PassTotals
from jaxtopics.kernels.regression import LEARNING_STEPS, Regression, Slope, ascend, slope, tilt
from jaxtopics.kernels.rows import first_rows, matmul, normalize, sum_first
from jaxtopics.layout.blocks import Blocks, Packed
from jaxtopics.types import Scalar, pytree

# The prior's standard deviations of an effect: in those of a numeric response, and in log odds.
NUMBER_SPREAD, CLASS_SPREAD = 1.5, 5.0


LEAST_NOISE = 1e-3  # of the response's variance


class Supervised(NamedTuple):
    topics: Float[Array, "K V"]
    alpha: Float[Array, " K"]
    eta: Float[Array, "*#K #V"]
    sizes: Float[Array, " K"]
    effects: Float[Array, "K *C"]  # the response, or the classes' logits, of a document wholly on the topic
    noise: Scalar  # the root mean square of the errors in training; for classes, of their probabilities
    response_mean: Scalar | None = None  # of a number
    # `fit` adds these, if it had enough responses to keep some out.
    effects_low: Float[Array, "K *C"] | None = None
    effects_high: Float[Array, "K *C"] | None = None
    test_scores: Float[Array, " 3"] | None = None  # the fields of an `Accuracy`


class Targets(NamedTuple):
    """The training documents' responses. Scores are centre + scale · (proportions @ weights)."""

    values: Float[ArrayLike, " D"]  # standardised numbers, or the places of classes; NaN if missing
    centre: Float[ArrayLike, " C"]
    scale: Float[ArrayLike, ""]
    tested: Bool[ArrayLike, " D"]  # those that the passes do not see


@pytree
class SupervisedState(GlobalState):
    regression: Regression
    variance: Scalar  # of the errors


@pytree
class SupervisedTotals(PassTotals):
    slope: Slope
    squared_errors: Scalar
    responses: Scalar  # how many were seen


@pytree
class SupervisedEM(CrossFittedEM[SupervisedState, SupervisedTotals]):
    """Each document is first inferred from its words alone, under the other folds' topics.

    The regression learns from those proportions, so it meets in training what it will meet in `predict`. The
    error then tilts the counts that the document adds to the topics.
    """

    targets: Targets
    response_weight: Float[ArrayLike, ""]

    learning_steps = LEARNING_STEPS

    @property
    def classifies(self) -> bool:
        return jnp.size(self.targets.centre) > 1

    def start(self, data: Packed, counts: Float[Array, "V K"]) -> SupervisedState:
        regression = Regression.at(jnp.zeros((self.width, jnp.size(self.targets.centre)), counts.dtype))
        shared = super().start(data, counts)
        return shared.extended(SupervisedState, regression=regression, variance=jnp.ones((), counts.dtype))

    def block_e_step(
        self,
        shared: SupervisedState,
        data: Packed,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"],
    ) -> Visit:
        visit = super().block_e_step(shared, data, likelihood, block, local)
        weights = shared.regression.weights
        proportions = normalize(
            block.widen(visit.local, len(weights)) + self.document_prior(shared, block.documents)
        )
        scores = matmul(proportions, weights)
        values, tested = (
            jnp.asarray(each)[block.documents] for each in (self.targets.values, self.targets.tested)
        )
        values = jnp.where(tested, jnp.nan, values)[:, None]
        if self.classifies:
            chances = jax.nn.softmax(scores + jnp.asarray(self.targets.centre)[None, :])
            truth = values == jnp.arange(weights.shape[1], dtype=values.dtype)[None, :]
            # Twice the variance bounds the Hessian across the classes.
            errors, variances = truth.astype(values.dtype) - chances, 2 * chances * (1 - chances)
        else:
            errors, variances = values - scores, jnp.ones_like(scores)
        errors = jnp.where(jnp.isnan(values), 0, errors)
        pull = matmul(errors, weights.T) - (errors * scores).sum(1, keepdims=True)
        counted = (first_rows(block.documents)[:, None] & ~jnp.isnan(values)).astype(values.dtype)
        totals = visit.totals.extended(
            SupervisedTotals,
            slope=slope(proportions, counted * errors, counted * variances),
            squared_errors=(counted * errors**2).sum(),
            responses=counted.sum(),
        )
        return visit._replace(
            by_slot=tilt(visit.by_slot, block.counts, block.narrow(pull) * self.response_weight),
            totals=totals,
        )

    def m_step(
        self, before: SupervisedState, counts: Float[Array, "V K"], totals: SupervisedTotals
    ) -> SupervisedState:
        variance = jnp.maximum(totals.squared_errors / jnp.maximum(totals.responses, 1), LEAST_NOISE)
        penalty = CLASS_SPREAD**-2 if self.classifies else variance / NUMBER_SPREAD**2
        regression = ascend(before.regression, totals.slope, penalty)
        return replace(super().m_step(before, counts, totals), regression=regression, variance=variance)

    def merge(
        self, shared: SupervisedState, overlaps: Sequence[Float[Array, "W W"]]
    ) -> tuple[Float[Array, "W K"], SupervisedState]:
        """A joined topic's effect is the mean of its parts', by their sizes."""
        matrix, merged = super().merge(shared, overlaps)
        parts = matrix.T * jnp.maximum(sum_first(shared.counts), 0)[None, :]
        weights = matmul(parts, shared.regression.weights)
        regression = Regression.at(weights / (parts.sum(1, keepdims=True) + 1))
        return matrix, replace(merged, regression=regression)

    def conclude(self, shared: SupervisedState) -> Any:
        _, centre, scale, _ = self.targets
        effects = jnp.asarray(centre)[None, :] + scale * shared.regression.weights[self.final_columns(shared)]
        effects = effects if self.classifies else effects[:, 0]
        mean = None if self.classifies else jnp.asarray(centre)[0]
        flat: Admixture = super().conclude(shared)
        return Supervised(*flat, effects, jnp.sqrt(shared.variance) * scale, mean)
