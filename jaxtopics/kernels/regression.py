"""Regressions that are learned beside the topics, by one step in each pass over the documents."""

from __future__ import annotations

from typing import Any, NamedTuple

import chex
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.kernels.rows import TINY, check_block, matmul, over_topics
from jaxtopics.types import Tree

MOMENTUM, LONGEST_STEP = 0.7, 1.0
LEARNING_STEPS = 15  # that `ascend` needs to come near the maximum
MAX_TILT = 3.0  # on the log scale


class Slope(NamedTuple):
    """Of a log-likelihood in a matrix of weights. It adds over documents."""

    gradient: Float[Array, "F C"]
    curvature: Float[Array, "F C"]  # a diagonal that bounds the negative Hessian


class Regression(NamedTuple):
    weights: Float[Array, "F C"]
    optimizer: Tree  # Optax's state

    @classmethod
    def at(cls, weights: Float[Array, "F C"]) -> Regression:
        return cls(weights, _optimizer().init(weights))


def slope(
    features: Float[Array, "R F"], residuals: Float[Array, "R C"], variances: Float[Array, "R C"]
) -> Slope:
    """For a generalised linear model: Xᵀ residuals, and Σ_r variance_r |x_rf| ‖x_r‖₁ by Gershgorin's theorem."""
    chex.assert_equal_shape_prefix([features, residuals, variances], 1)
    sizes = jnp.abs(features)
    return Slope(
        matmul(features.T, residuals),
        matmul((sizes * sizes.sum(1, keepdims=True)).T, variances),
    )


def ascend(regression: Regression, slope: Slope, penalty: Float[ArrayLike, ""]) -> Regression:
    """A step towards the maximum of the log-likelihood − penalty · ‖weights‖² / 2.

    Dividing by the curvature leaves no learning rate to tune, and moves a rare feature as fast as a common one.
    """
    chex.assert_equal_shape([regression.weights, *slope])
    descent = (penalty * regression.weights - slope.gradient) / (slope.curvature + penalty)
    change, state = _optimizer().update(descent, regression.optimizer)
    return Regression(regression.weights + change, state)


def tilt(
    by_slot: Float[Array, "R S K"], counts: Float[Array, "R S"], pull: Float[Array, "R K"]
) -> Float[Array, "R S K"]:
    """Expected counts under φ_nk ∝ φ_nk · exp(pull_k).

    If `pull` is the gradient of a response's log-likelihood in the document's topic counts, this is the
    posterior given that response, to first order.
    """
    check_block(by_slot, counts, pull)
    factors = jnp.exp(jnp.clip(pull, -MAX_TILT, MAX_TILT))
    return by_slot * factors[:, None, :] * (counts / (over_topics(by_slot, factors) + TINY))[..., None]


def _optimizer() -> Any:
    import optax  # only these models pay for its import

    return optax.chain(optax.clip(LONGEST_STEP), optax.sgd(1.0, MOMENTUM, nesterov=True))
