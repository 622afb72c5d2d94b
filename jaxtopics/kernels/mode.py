"""Point estimates under Dirichlet priors, written in pseudo-counts: the prior minus 1."""

from __future__ import annotations

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxtopics.kernels.rows import normalize
from jaxtopics.types import Scalar, widened

LOG_ZERO = -1e3  # finite, so that a count of 0 cancels it; its exponential is 0 in float64 too


@widened
def posterior_mode(
    counts: Float[Array, "... K"], pseudo_counts: Float[ArrayLike, "*#R #K"]
) -> Float[Array, "... K"]:
    """p_k ∝ max(n_k + pseudo-count_k, 0). A row left with nothing puts all its mass on its largest count."""
    return normalize(truncate(counts, pseudo_counts))


def truncate(
    counts: Float[Array, "... K"], pseudo_counts: Float[ArrayLike, "*#R #K"]
) -> Float[Array, "... K"]:
    """max(n + pseudo-count, 0), but a row that would lose everything keeps its largest count as it is."""
    kept = jnp.maximum(counts + jnp.broadcast_to(jnp.asarray(pseudo_counts, counts.dtype), counts.shape), 0)
    return jnp.where((kept.sum(-1, keepdims=True) == 0) & _largest(counts), counts, kept)


def floored_log(probabilities: Float[Array, "..."]) -> Float[Array, "..."]:
    """The logarithm, with LOG_ZERO for that of 0."""
    zero = probabilities == 0
    return jnp.where(zero, LOG_ZERO, jnp.log(jnp.where(zero, 1, probabilities)))


def log_prior(probabilities: Float[Array, "..."], pseudo_counts: Float[ArrayLike, "..."]) -> Scalar:
    """Σ pseudo-count · log p over the entries that are not 0: a Dirichlet's log density, less its constant."""
    weights = jnp.broadcast_to(jnp.asarray(pseudo_counts, probabilities.dtype), probabilities.shape)
    return (weights * jnp.log(jnp.where(probabilities == 0, 1, probabilities))).sum()


def _largest(values: Float[Array, "... K"]) -> Bool[Array, "... K"]:
    return values == values.max(-1, keepdims=True)
