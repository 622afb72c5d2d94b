"""Categorical, multinomial and Dirichlet-multinomial draws."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int32

from jaxtopics.random.arguments import Shape, as_floats, batch_shape, check_non_negative, draw_shape
from jaxtopics.random.bits import uniform
from jaxtopics.random.continuous import dirichlet, loggamma
from jaxtopics.types import Key

_WIDEST_ROW = 16  # that is searched without grouping
_WIDEST_PRODUCT = 1024  # up to here, a matrix product sums the groups sooner than a reduction


def pick(weights: Float[ArrayLike, "... K"], uniform: Float[ArrayLike, "..."]) -> Int32[Array, "..."]:
    """The index at which the cumulative weight passes `uniform` × the total, for `uniform` in [0, 1].

    Weights are non-negative and need not sum to 1. The index never has zero weight, however the sums round,
    unless all weights are zero, when it is 0. The batch shapes broadcast.
    """
    check_non_negative("weights", weights)
    weights, uniform = as_floats(weights, uniform)
    shape = draw_shape(None, batch_shape("weights", weights), uniform.shape)
    table = weights.reshape(-1, weights.shape[-1])
    rows = jnp.broadcast_to(lax.iota(np.int32, len(table)).reshape(weights.shape[:-1]), shape)
    return _descend(table, rows.ravel(), jnp.broadcast_to(uniform, shape).ravel())[0].reshape(shape)


def _descend(table: Float[Array, "R K"], rows: Int32[Array, " N"], uniform: Array) -> tuple[Array, Array]:
    """Each draw's index in its row, and how far into that weight it fell. Wide rows first pick a group."""
    size = table.shape[1]
    if size <= _WIDEST_ROW:
        weights = table if len(table) == len(rows) else table[rows]
        edges = _edges(weights)
        return _locate(weights, edges, uniform * edges[:, -1])
    # At most 16 groups, up to 1,024 weights.
    width = 8 if size <= 64 else 16 if size <= 256 else 32 if size <= 512 else 64
    group, target = _descend(_group_sums(table, width), rows, uniform)
    # A short last group is read together with the end of the one before, which is then masked.
    first = jnp.minimum(group * width, size - width)
    members = jax.vmap(lambda *at: lax.dynamic_slice(table, at, (1, width), allow_negative_indices=False)[0])
    own = lax.iota(np.int32, width)[None] >= (group * width - first)[:, None]
    weights = jnp.where(own, members(rows, first), 0)
    member, target = _locate(weights, _edges(weights), target)
    return first + member, target


def _group_sums(table: Float[Array, "R K"], width: int) -> Float[Array, "R groups"]:
    size = table.shape[1]
    groups = -(-size // width)
    if size <= _WIDEST_PRODUCT:
        return _product(table, np.arange(size)[:, None] // width == np.arange(groups))
    return jnp.pad(table, [(0, 0), (0, -size % width)]).reshape(len(table), groups, width).sum(2)


def _edges(weights: Float[Array, "N K"]) -> Float[Array, "N K+1"]:
    """Cumulative sums from 0 to the total. On a CPU this product is several times faster than `cumsum`."""
    size = weights.shape[1]
    return _product(weights, np.triu(np.ones((size, size + 1)), 1))


def _locate(weights: Array, edges: Array, target: Array) -> tuple[Array, Array]:
    """The last positive weight that starts at or before the target. The first one starts at exactly 0."""
    reached = (weights > 0) & (edges[:, :-1] <= target[:, None])
    index = jnp.where(reached, lax.broadcasted_iota(np.int32, reached.shape, 1), 0).max(1)
    return index, target - jnp.take_along_axis(edges, index[:, None], 1, mode="promise_in_bounds")[:, 0]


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

    Rows sum to `total` exactly. A category of zero weight gets none, even if all are zero.
    """
    check_non_negative("total", total, whole=True)
    check_non_negative("weights", weights)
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
    # Under shard_map, the loop's state must vary from the start over every axis that any input varies over.
    zero = jnp.zeros_like(uniform(key, shape, edges.dtype) + high + inside.astype(edges.dtype))
    below = zero.astype(np.int32)
    start: tuple[Array, ...] = key, inside + below, below, zero, high + zero
    below = lax.while_loop(lambda state: state[1].any(), bisect, start)[2]
    return jnp.diff(below, prepend=np.int32(0))


def dirichlet_multinomial(
    key: Key, total: ArrayLike, alpha: Float[ArrayLike, "... K"], shape: Shape | None = None
) -> Int32[Array, "... K"]:
    """Counts of `total` draws from proportions that each row draws from Dirichlet(alpha)."""
    check_non_negative("total", total, whole=True)
    check_non_negative("alpha", alpha)
    (alpha,), total = as_floats(alpha), jnp.asarray(total)
    shape = draw_shape(shape, batch_shape("alpha", alpha), total.shape)
    proportions_key, counts_key = jax.random.split(key)
    return multinomial(counts_key, total, dirichlet(proportions_key, alpha, shape))
