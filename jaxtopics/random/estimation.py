"""The maximum-likelihood Dirichlet (Minka 2000, "Estimating a Dirichlet distribution")."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.random.arguments import as_floats, batch_shape
from jaxtopics.random.densities import BERNOULLI, dirichlet_mean_log

_MAX_STEPS = 100


@jax.jit
def fit_dirichlet(
    mean_log: Float[ArrayLike, "... K"], initial: Float[ArrayLike, "... K"] | None = None
) -> Float[Array, "... K"]:
    """The α that solves ψ(α_k) − ψ(Σ α) = mean_log_k, the mean of the observed log proportions.

    Newton's method, at O(K) a step, differentiable in `mean_log`. The search starts from the sum of
    `initial`, or else from a closed-form guess. Observations that are all alike have no finite maximum, and
    give a mean α near 10^5 in float32. With K = 1 every α fits, and the result is `initial`, or 1.
    """
    (mean_log,) = as_floats(mean_log)
    batch_shape("mean_log", mean_log)
    size = mean_log.shape[-1]
    if initial is not None:
        initial = jnp.broadcast_to(jnp.asarray(initial).astype(mean_log.dtype), mean_log.shape)
    if size == 1:
        return jnp.ones_like(mean_log) if initial is None else initial
    # This spread is near (K − 1) / (2 Σ α). Below the rounding error it says nothing.
    spread = -jax.nn.logsumexp(mean_log, -1, keepdims=True)
    resolved = jnp.maximum(spread, 32 * float(jnp.finfo(mean_log.dtype).eps))
    total = (size - 1) / (2 * resolved) if initial is None else initial.sum(-1, keepdims=True)
    return _solve(mean_log - (resolved - spread), total)


@jax.custom_jvp
def _solve(mean_log: Array, total: Array) -> Array:
    eps = float(jnp.finfo(mean_log.dtype).eps)

    def newton(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        step, alpha, _ = state
        change = _inverse_information(alpha, mean_log - dirichlet_mean_log(alpha)) / alpha
        noise = jnp.minimum(16 * eps * alpha.mean(-1, keepdims=True), 0.1)
        # Downwards the step is taken in 1 / α, which agrees to first order and cannot cross zero.
        alpha = jnp.where(change > 0, alpha * (1 + change), alpha / (1 - change))
        return step + 1, alpha, jnp.abs(change) > eps**0.5 + noise

    def unsettled(state: tuple[Array, Array, Array]) -> Array:
        step, _, moving = state
        return moving.any() & (step < _MAX_STEPS)

    # Minka's approximations to ψ and its inverse give each α_k the right order of magnitude.
    target = mean_log + jnp.where(total > 0.6, jnp.log(jnp.abs(total - 0.5)), -1 / total - np.euler_gamma)
    start = jnp.where(target > -2.22, jnp.exp(target) + 0.5, -1 / (target + np.euler_gamma))
    return lax.while_loop(unsettled, newton, (jnp.int32(0), start, start > 0))[1]


@_solve.defjvp
def _implicit_gradient(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    alpha = _solve(*primals)
    return alpha, _inverse_information(alpha, tangents[0])


def _inverse_information(alpha: Array, vector: Array) -> Array:
    """(diag ψ′(α) − ψ′(Σ α) 11ᵀ)⁻¹ vector, by the Sherman–Morrison formula."""
    inverse = 1 / _trigamma(alpha)
    slack = 1 / _trigamma(alpha.sum(-1, keepdims=True)) - inverse.sum(-1, keepdims=True)
    slack = jnp.maximum(slack, float(jnp.finfo(alpha.dtype).eps) * inverse.sum(-1, keepdims=True))
    return inverse * (vector + (inverse * vector).sum(-1, keepdims=True) / slack)


def _trigamma(a: Array) -> Array:
    """ψ′ by recurrence and Stirling's series, which compiles much sooner than `polygamma`."""
    shift = 6
    r = 1 / (a + shift)
    series = r + r * r / 2 + sum(b * r ** (2 * n + 1) for n, b in enumerate(BERNOULLI, 1))
    return series + sum(1 / (a + i) ** 2 for i in range(shift))
