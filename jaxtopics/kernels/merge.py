"""Joining surplus topics."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtopics.kernels.rows import EXACT, TINY


def overlap(weights: Float[Array, "N K"]) -> Float[Array, "K K"]:
    """Σ_n √(weight_nj · weight_nk). It adds over shards, and its diagonal is the columns' sums."""
    roots = jnp.sqrt(jnp.maximum(weights, 0))
    return jnp.matmul(roots.T, roots, precision=EXACT)


def merge_matrix(
    by_word: Float[Array, "W W"], by_document: Float[Array, "W W"], num_topics: int
) -> Float[Array, "W K"]:
    """A 0/1 matrix that joins W topics into K, from their `overlap` in words and in documents.

    The pair joined next has the least (entropy lost by joining their sizes) × (1 − Bhattacharyya coefficient
    of their words) × (1 − that of their documents). A joined topic may be joined again, so that empty topics
    all go first; its distances are the means of its parts', by size.
    """
    width = len(by_word)
    index = jnp.arange(width, dtype=jnp.int32)

    def distance(overlaps: Array) -> Array:
        norms = jnp.sqrt(jnp.diagonal(overlaps))
        return 1 - overlaps / (norms[:, None] * norms[None, :] + TINY)

    def join(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        sizes, distances, target = carry
        x, y = sizes[:, None], sizes[None, :]
        cost = (x * jnp.log(1 + y / x) + y * jnp.log(1 + x / y)) * distances
        alive = target == index
        cost = jnp.where(alive[:, None] & alive[None, :] & (index[:, None] < index[None, :]), cost, jnp.inf)
        kept = cost.min(1).argmin().astype(jnp.int32)
        gone = cost[kept].argmin().astype(jnp.int32)
        size = sizes[kept] + sizes[gone]
        joined = (sizes[kept] * distances[kept] + sizes[gone] * distances[gone]) / size
        distances = distances.at[kept].set(joined).at[:, kept].set(joined)
        return sizes.at[kept].set(size), distances, jnp.where(target == gone, kept, target)

    start = jnp.diagonal(by_word) + 1e-3, distance(by_word) * distance(by_document), index
    target = jax.lax.fori_loop(0, width - num_topics, join, start)[2]
    column = ((target == index)[None, :] & (index[None, :] < target[:, None])).sum(1, dtype=jnp.int32)
    return (column[:, None] == index[None, :num_topics]).astype(by_word.dtype)
