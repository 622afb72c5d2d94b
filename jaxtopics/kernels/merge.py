"""Joining surplus topics."""

from __future__ import annotations

import chex
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.kernels.rows import TINY, matmul


def overlap(weights: Float[Array, "N K"]) -> Float[Array, "K K"]:
    """Σ_n √(weight_nj · weight_nk). It adds over shards, and its diagonal is the columns' sums."""
    roots = jnp.sqrt(jnp.maximum(weights, 0))
    return matmul(roots.T, roots)


def likeness(overlaps: Float[Array, "K K"]) -> Float[Array, "K K"]:
    """The Bhattacharyya coefficients, from an `overlap`."""
    norms = jnp.sqrt(jnp.diagonal(overlaps))
    return overlaps / (norms[:, None] * norms[None, :] + TINY)


def merge_matrix(
    by_word: Float[Array, "W W"], by_document: Float[Array, "W W"], num_topics: int, pinned: int = 0
) -> Float[Array, "W K"]:
    """A 0/1 matrix that joins W topics into K, from their `overlap` in words and in documents.

    Joining two costs (the entropy lost by joining their sizes) × (1 − the Bhattacharyya coefficient of their
    words) × (1 − that of their documents)². The topics that are cheapest to join to a larger one go, empty
    ones first, each into the remaining topic that costs least. The first `pinned` topics stay, in their places.
    """
    chex.assert_shape([by_word, by_document], (len(by_word), len(by_word)))
    index = jnp.arange(len(by_word), dtype=jnp.int32)
    cost, worth = joining_costs(by_word, likeness(by_document))
    rank = ranks(worth, pinned)
    stays = rank < num_topics
    target = jnp.where(stays, index, jnp.where(stays[None, :], cost, jnp.inf).argmin(1).astype(jnp.int32))
    return (rank[target][:, None] == index[None, :num_topics]).astype(by_word.dtype)


def joining_costs(
    by_word: Float[Array, "W W"], document_likeness: Float[ArrayLike, "#W #W"] = 0.0
) -> tuple[Float[Array, "W W"], Float[Array, " W"]]:
    """The cost of joining each pair, and each topic's worth: the least cost of joining it to a larger one."""
    sizes = jnp.diagonal(by_word) + 1e-3
    x, y = sizes[:, None], sizes[None, :]
    entropy = x * jnp.log(1 + y / x) + y * jnp.log(1 + x / y)
    cost = entropy * (1 - likeness(by_word)) * (1 - document_likeness) ** 2
    return cost, jnp.where(_precedes(-sizes), cost, jnp.inf).min(1)


def ranks(worth: Float[Array, " W"], pinned: int) -> Int[Array, " W"]:
    """Each topic's place by falling worth, after the first `pinned`."""
    return _precedes(-worth.at[:pinned].set(jnp.inf)).sum(1, dtype=jnp.int32)


def _precedes(values: Float[Array, " W"]) -> Bool[Array, "W W"]:
    """Whether the column's value is below the row's, with ties broken by position."""
    index = jnp.arange(len(values), dtype=jnp.int32)
    earlier = index[None, :] < index[:, None]
    return (values[None, :] < values[:, None]) | ((values[None, :] == values[:, None]) & earlier)
