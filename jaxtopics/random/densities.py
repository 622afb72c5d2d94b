"""Log-densities, and the Dirichlet's mean log, entropy and KL divergence.

The textbook formulas subtract terms of size α log α, which leaves no correct digit in float32 at large
concentrations. Here those terms are cancelled on paper (as in Loader 2000), using

    h(a) = log Γ(a) − a log a + a,        h′(a) = ψ(a) − log a,        D(a, b) = a log(a / b) + b − a,
    log B(α) = Σ α_k log m_k + Σ h(α_k) − h(A),        with A = Σ α_k and m = α / A.

The last axis holds the categories and the others broadcast.
"""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import digamma, gammaln
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.random.arguments import as_floats, batch_shape, draw_shape
from jaxtopics.types import InputError

BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)  # B_2, B_4, ...: Stirling's series
_SERIES_FROM = 10.0


@jax.jit
def loggamma_log_density(log_value: ArrayLike, alpha: ArrayLike) -> Float[Array, "..."]:
    """The density of y = log x for x ~ Gamma(α, 1): α y − exp(y) − log Γ(α)."""
    log_value, alpha = jnp.broadcast_arrays(*as_floats(log_value, alpha))
    excess = log_value - jnp.log(alpha)
    return alpha * (excess - jnp.expm1(excess)) - _h(alpha)


def dirichlet_log_density(
    proportions: Float[ArrayLike, "... K"], alpha: Float[ArrayLike, "... K"], *, from_logs: bool = False
) -> Float[Array, "..."]:
    """Σ (α_k − 1) log x_k − log B(α), for x on the simplex.

    With `from_logs`, the first argument is log x, as `log_dirichlet` draws it. Use that at small
    concentrations, where x underflows to 0 and its density is infinite.
    """
    proportions, alpha = _vectors(proportions, alpha)
    return _dirichlet_log_density(proportions if from_logs else jnp.log(proportions), alpha)


@jax.jit
def _dirichlet_log_density(log_proportions: Array, alpha: Array) -> Array:
    log_mean = jnp.log(alpha / _total(alpha))
    excess = log_proportions - log_mean
    power = (alpha - 1) * jnp.where((alpha == 1) & (excess == -jnp.inf), 0, excess)
    # Σ α expm1(excess) is zero on the simplex; subtracting it cancels the rounding of x.
    return (power - alpha * jnp.expm1(excess) - log_mean - _h(alpha)).sum(-1) + _h(alpha.sum(-1))


@jax.jit
def dirichlet_mean_log(alpha: Float[ArrayLike, "... K"]) -> Float[Array, "... K"]:
    """E[log x_k] = ψ(α_k) − ψ(A)."""
    (alpha,) = _vectors(alpha)
    return jnp.log(alpha / _total(alpha)) + _jensen_gap(alpha)


@jax.jit
def dirichlet_entropy(alpha: Float[ArrayLike, "... K"]) -> Float[Array, "..."]:
    """log B(α) − Σ (α_k − 1) E[log x_k]."""
    (alpha,) = _vectors(alpha)
    terms = _h(alpha) + jnp.log(alpha / _total(alpha)) - (alpha - 1) * _jensen_gap(alpha)
    return terms.sum(-1) - _h(alpha.sum(-1))


@jax.jit
def dirichlet_kl(alpha: Float[ArrayLike, "... K"], beta: Float[ArrayLike, "... K"]) -> Float[Array, "..."]:
    """KL(Dir(α) ‖ Dir(β)) = log B(β) − log B(α) + Σ (α_k − β_k) E_α[log x_k]."""
    alpha, beta = _vectors(alpha, beta)
    return _log_beta_ratio(beta, alpha) + ((alpha - beta) * _jensen_gap(alpha)).sum(-1)


@jax.jit
def categorical_log_density(
    index: Int[ArrayLike, "..."], logits: Float[ArrayLike, "... K"]
) -> Float[Array, "..."]:
    """log softmax(logits)[index], and −inf for an index outside 0 … K − 1."""
    (logits,), index = as_floats(logits), jnp.asarray(index)
    shape = draw_shape(None, batch_shape("logits", logits), index.shape)
    table = jax.lax.expand_dims(jax.nn.log_softmax(logits), range(len(shape) + 1 - logits.ndim))
    index = jnp.broadcast_to(index, shape)
    found = jnp.take_along_axis(table, index[..., None], -1, mode="fill", fill_value=-np.inf)[..., 0]
    return jnp.where(index < 0, -jnp.inf, found)


@jax.jit
def multinomial_log_density(counts: ArrayLike, weights: Float[ArrayLike, "... K"]) -> Float[Array, "..."]:
    """log N! − Σ log n_k! + Σ n_k log p_k, with N = Σ n_k and p the weights normalised."""
    counts, weights = _vectors(counts, weights)
    expected = _total(counts) * (weights / _total(weights))
    return _factorial_rest(counts.sum(-1)) - (_factorial_rest(counts) + _deviance(counts, expected)).sum(-1)


@jax.jit
def dirichlet_multinomial_log_density(
    counts: ArrayLike, alpha: Float[ArrayLike, "... K"]
) -> Float[Array, "..."]:
    """log N! − Σ log n_k! + log B(α + n) − log B(α), with N = Σ n_k."""
    counts, alpha = _vectors(counts, alpha)
    return multinomial_log_density(counts, alpha + counts) - _log_beta_ratio(alpha, alpha + counts)


def _vectors(*values: ArrayLike) -> list[Array]:
    """Float arrays of one rank over the same categories, left unbroadcast so that a shared prior costs K."""
    arrays = as_floats(*values)
    rank = 1 + len(draw_shape(None, *(batch_shape("An argument", array) for array in arrays)))
    if len({array.shape[-1] for array in arrays}) > 1:
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise InputError(
            f"Shapes {shapes} differ in their last axis; expected the same number of categories."
        )
    return [jax.lax.expand_dims(array, range(rank - array.ndim)) for array in arrays]


def _total(vectors: Array) -> Array:
    return vectors.sum(-1, keepdims=True)


def _log_beta_ratio(a: Array, b: Array) -> Array:
    """log B(a) − log B(b) − Σ (a_k − b_k) log(b_k / Σ b)."""
    terms = _deviance(a, b * (_total(a) / _total(b))) + (_h(a) - _h(b))
    return terms.sum(-1) - (_h(a.sum(-1)) - _h(b.sum(-1)))


def _jensen_gap(alpha: Array) -> Array:
    """E[log x] − log E[x] = h′(α) − h′(A)."""
    slopes = _h_slope(jnp.concatenate([alpha, _total(alpha)], -1))
    return slopes[..., :-1] - slopes[..., -1:]


def _deviance(a: Array, b: Array) -> Array:
    """D(a, b), with D(0, b) = b."""
    empty = a == 0
    ratio = jnp.where(empty, 1, b) / jnp.where(empty, 1, a)
    return jnp.where(empty, b, a * ((ratio - 1) - jnp.log(ratio)))


def _factorial_rest(n: Array) -> Array:
    """log n! − n log n + n."""
    positive = jnp.where(n == 0, 1, n)
    return jnp.where(n == 0, 0, _h(positive) + jnp.log(positive))


def _h(a: Array) -> Array:
    near = a < _SERIES_FROM
    small, large = jnp.where(near, a, 1), jnp.where(near, _SERIES_FROM, a)
    series = sum(b / (2 * n * (2 * n - 1)) * (1 / large) ** (2 * n - 1) for n, b in enumerate(BERNOULLI, 1))
    direct = gammaln(small) - small * jnp.log(small) + small
    return jnp.where(near, direct, series - jnp.log(large / (2 * math.pi)) / 2)


def _h_slope(a: Array) -> Array:
    near = a < _SERIES_FROM
    small, large = jnp.where(near, a, 1), jnp.where(near, _SERIES_FROM, a)
    series = sum(b / (2 * n) * (1 / large) ** (2 * n) for n, b in enumerate(BERNOULLI, 1))
    return jnp.where(near, digamma(small) - jnp.log(small), -0.5 / large - series)
