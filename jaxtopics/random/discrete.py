"""Categorical, multinomial and Dirichlet-multinomial draws."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int32

from jaxtopics.random.arguments import Shape, as_floats, batch_shape, draw_shape
from jaxtopics.random.bits import uniform
from jaxtopics.random.continuous import dirichlet, loggamma
from jaxtopics.types import Key

_GROUP = 16
_WIDEST_LEVEL = 64


def pick(weights: Float[ArrayLike, "... K"], uniform: Float[ArrayLike, "..."]) -> Int32[Array, "..."]:
    """The index at which the cumulative weight passes `uniform` × the total, for `uniform` in [0, 1].

    Weights are non-negative and need not sum to 1. The index never has zero weight, however the sums round,
    unless all weights are zero, when it is 0. The batch shapes broadcast.
    """
    weights, uniform = as_floats(weights, uniform)
    shape = draw_shape(None, batch_shape("weights", weights), uniform.shape)
    weights = lax.expand_dims(weights, range(len(shape) + 1 - weights.ndim))
    return _descend(weights, jnp.broadcast_to(uniform, shape))[0]


def _descend(weights: Array, uniform: Array) -> tuple[Array, Array]:
    """The index, and how far into its weight the target lies. Wide rows first pick a group of 16."""
    size = weights.shape[-1]
    if size <= _WIDEST_LEVEL:
        return _locate(weights, uniform * _product(weights, np.ones(size)))
    padded = jnp.pad(weights, [(0, 0)] * uniform.ndim + [(0, -size % _GROUP)])
    groups = padded.reshape(*weights.shape[:-1], -1, _GROUP)
    group, target = _descend(_product(groups, np.ones(_GROUP)), uniform)
    members = jnp.take_along_axis(groups, group[..., None, None], axis=-2, mode="promise_in_bounds")
    member, target = _locate(members[..., 0, :], target)
    return group * _GROUP + member, target


def _locate(weights: Array, target: Array) -> tuple[Array, Array]:
    """The last positive weight that starts at or before the target. The first one starts at exactly 0."""
    size = weights.shape[-1]
    starts = _product(weights, np.triu(np.ones((size, size)), 1))  # several times faster than cumsum on a CPU
    reached = (weights > 0) & (starts <= target[..., None])
    index = jnp.where(reached, lax.broadcasted_iota(np.int32, reached.shape, target.ndim), 0).max(-1)
    return index, target - jnp.take_along_axis(starts, index[..., None], -1, mode="promise_in_bounds")[..., 0]


def _product(weights: Array, constant: np.ndarray) -> Array:
    return jnp.dot(weights, constant.astype(weights.dtype), precision=lax.Precision.HIGHEST)


def categorical(
    key: Key, logits: Float[ArrayLike, "... K"], shape: Shape | None = None
) -> Int32[Array, "..."]:
    """Indices drawn with probability softmax(logits). A logit of −inf is never drawn."""
    (logits,) = as_floats(logits)
    shape = draw_shape(shape, batch_shape("logits", logits))
    return _categorical(logits, uniform(key, shape, logits.dtype))


@jax.jit
def _categorical(logits: Array, uniform: Array) -> Array:
    return pick(jnp.exp(logits - logits.max(-1, keepdims=True)), uniform)


def multinomial(
    key: Key, total: ArrayLike, weights: Float[ArrayLike, "... K"], shape: Shape | None = None
) -> Int32[Array, "... K"]:
    """Counts of `total` draws in proportion to `weights`, of shape `shape + (K,)`, in O(K log total) steps.

    Rows sum to `total` exactly, and a category of zero weight gets none. A row of zero weights gets no counts.
    """
    (weights,), total = as_floats(weights), jnp.asarray(total).astype(np.int32)
    shape = draw_shape(shape, batch_shape("weights", weights), total.shape)
    return _multinomial(key, jnp.broadcast_to(total, shape), weights)


@jax.jit
def _multinomial(key: Key, total: Array, weights: Array) -> Array:
    """Count the sorted uniform points below each cumulative weight, by bisection.

    The i-th of n uniform points on an interval lies at a Beta(i, n + 1 − i) fraction of it. Each boundary
    keeps the interval that it lies in, the number of points inside and the number below, and draws the middle
    point. Boundaries in the same interval must see the same point, so all take the first one's draw.
    """
    shape, axis = (*total.shape, weights.shape[-1]), total.ndim
    # A parallel cumulative sum can step up or down by rounding, even across a zero weight.
    edges = lax.cummax(jnp.where(weights > 0, weights.cumsum(-1), 0), weights.ndim - 1)
    edges, high = jnp.broadcast_to(edges, shape), jnp.broadcast_to(edges[..., -1:], shape)
    position = lax.broadcasted_iota(np.int32, shape, axis)

    def bisect(state: tuple[Array, ...]) -> tuple[Array, ...]:
        key, inside, below, low, high = state
        key, subkey = jax.random.split(key)
        rank = inside - inside // 2
        gammas = loggamma(subkey, jnp.stack([jnp.maximum(rank, 1), inside - rank + 1]).astype(edges.dtype))
        first = lax.cummax(jnp.where(below != jnp.roll(below, 1, axis), position, 0), axis)
        fraction = jnp.take_along_axis(jax.nn.sigmoid(gammas[0] - gammas[1]), first, axis)
        point = jnp.minimum(low + fraction * (high - low), high)
        passed = (point <= edges) & (edges > 0)
        return (
            key,
            jnp.where(passed, inside - rank, jnp.maximum(rank - 1, 0)),
            jnp.where(passed, below + rank, below),
            jnp.where(passed, point, low),
            jnp.where(passed, high, point),
        )

    inside = jnp.broadcast_to(jnp.maximum(total, 0)[..., None], shape)
    start = key, inside, jnp.zeros_like(inside), jnp.zeros_like(high), high
    below = lax.while_loop(lambda state: state[1].any(), bisect, start)[2]
    return jnp.diff(below, prepend=np.int32(0))


def dirichlet_multinomial(
    key: Key, total: ArrayLike, alpha: Float[ArrayLike, "... K"], shape: Shape | None = None
) -> Int32[Array, "... K"]:
    """Counts of `total` draws from proportions that are themselves drawn from Dirichlet(alpha), row by row."""
    (alpha,), total = as_floats(alpha), jnp.asarray(total)
    shape = draw_shape(shape, batch_shape("alpha", alpha), total.shape)
    proportions_key, counts_key = jax.random.split(key)
    return multinomial(counts_key, total, dirichlet(proportions_key, alpha, shape))
