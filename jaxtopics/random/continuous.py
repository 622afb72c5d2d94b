"""Gamma and Dirichlet draws, made in log space so that small concentrations do not underflow."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.random.arguments import Shape, as_floats, batch_shape, check_non_negative, draw_shape
from jaxtopics.random.bits import uniform
from jaxtopics.types import Key

_GROUP = 32  # entries whose rejections fit one uint32


def loggamma(key: Key, alpha: ArrayLike, shape: Shape | None = None) -> Float[Array, "..."]:
    """Logarithms of Gamma(alpha, 1) draws, differentiable in alpha. NaN where alpha < 0, −inf at 0."""
    check_non_negative("alpha", alpha)
    (alpha,) = as_floats(alpha)
    return _loggamma(key, jnp.broadcast_to(alpha, draw_shape(shape, alpha.shape)))


def log_dirichlet(
    key: Key, alpha: Float[ArrayLike, "... K"], shape: Shape | None = None
) -> Float[Array, "... K"]:
    """Logarithms of `dirichlet`'s draws, which stay finite where the proportions underflow."""
    return _log_dirichlet(key, _concentrations(alpha, shape))


def dirichlet(
    key: Key, alpha: Float[ArrayLike, "... K"], shape: Shape | None = None
) -> Float[Array, "... K"]:
    """Dirichlet(alpha) draws of shape `shape + (K,)`, differentiable in alpha."""
    return _dirichlet(key, _concentrations(alpha, shape))


def _concentrations(alpha: ArrayLike, shape: Shape | None) -> Array:
    check_non_negative("alpha", alpha)
    (alpha,) = as_floats(alpha)
    batch = draw_shape(shape, batch_shape("alpha", alpha))
    return jnp.broadcast_to(alpha, (*batch, alpha.shape[-1]))


@jax.jit
def _dirichlet(key: Key, alpha: Array) -> Array:
    return jax.nn.softmax(_loggamma(key, alpha))


@jax.jit
def _log_dirichlet(key: Key, alpha: Array) -> Array:
    return jax.nn.log_softmax(_loggamma(key, alpha))


@jax.jit
def _loggamma(key: Key, alpha: Array) -> Array:
    """Below 1, Gamma(α) is Gamma(α + 1) · U^(1/α)."""
    small = alpha < 1
    draws = _marsaglia_tsang(key, jnp.where(small, alpha + 1, alpha))
    shrink = jnp.log(uniform(key, alpha.shape, alpha.dtype)) / alpha
    return jnp.where(alpha < 0, jnp.nan, draws + jnp.where(small, shrink, 0))


@jax.custom_jvp
def _marsaglia_tsang(key: Key, alpha: Array) -> Array:
    """Log-gamma draws for alpha ≥ 1, by rejection.

    At most one proposal in twenty fails, so only the first round covers the whole array. Every later round
    retries one entry in each group of 32, found from a bit mask of the group's failures.
    """
    flat = jnp.pad(alpha.ravel(), (0, -alpha.size % _GROUP), constant_values=1)
    draws = _propose(key, flat, 0)
    flags = np.uint32(1) << np.arange(_GROUP, dtype=np.uint32)[None]
    failed = jnp.where(draws.reshape(-1, _GROUP) == -jnp.inf, flags, np.uint32(0)).sum(1, dtype=np.uint32)

    def retry(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        attempt, failed, draws = state
        bit = np.uint32(_GROUP - 1) - lax.clz(failed | np.uint32(1))
        index = _GROUP * lax.iota(np.uint32, failed.size) + bit
        fresh = _propose(key, flat.at[index].get(mode="promise_in_bounds"), attempt)
        fresh = jnp.where(failed == 0, -jnp.inf, fresh)
        draws = draws.at[index].max(fresh, mode="promise_in_bounds", unique_indices=True)
        return attempt + 1, jnp.where(fresh == -jnp.inf, failed, failed ^ (np.uint32(1) << bit)), draws

    _, _, draws = lax.while_loop(lambda state: state[1].any(), retry, (jnp.int32(1), failed, draws))
    return draws[: alpha.size].reshape(alpha.shape)


@_marsaglia_tsang.defjvp
def _implicit_gradient(primals: tuple[Key, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    """dx/dα = −(∂F/∂α) / (∂F/∂x) for the distribution function F (Figurnov, Mohamed and Mnih 2018)."""
    key, alpha = primals
    log_draws = _marsaglia_tsang(key, alpha)
    draws = jnp.exp(log_draws)
    return log_draws, tangents[1] * (lax.random_gamma_grad(alpha, draws) / draws)


def _propose(key: Key, alpha: Array, attempt: ArrayLike) -> Array:
    """One round of Marsaglia and Tsang (2000): log(d v), or −inf where it is rejected.

    With d = α − 1/3, x normal and v = (1 + x / √(9d))³, accept if log U < x²/2 + d (1 − v + log v).
    """
    x = math.sqrt(2) * lax.erf_inv(2 * uniform(key, alpha.shape, alpha.dtype, stream=2 * attempt + 1) - 1)
    log_u = jnp.log(uniform(key, alpha.shape, alpha.dtype, stream=2 * attempt + 2))
    d = alpha - 1 / 3
    y = x * lax.rsqrt(9 * d)
    log_root = jnp.log1p(y)
    # 1 − v is expanded in y, or its rounding error would be multiplied by d.
    bound = x * x / 2 + d * (3 * (log_root - y) - y * y * (3 + y))
    # A NaN concentration compares false, so it ends the loop as a NaN draw.
    return jnp.where((y <= -1) | (log_u >= bound), -jnp.inf, jnp.log(d) + 3 * log_root)
