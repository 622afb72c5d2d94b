"""Packing documents that are already JAX arrays, inside the caller's traced program."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxtopics.kernels.repeatable import add_at
from jaxtopics.layout.blocks import PADDING, SLOTS_PER_BLOCK, Blocks, LengthBucket, Packed
from jaxtopics.layout.packing import whole_calls
from jaxtopics.layout.platform import current_layout
from jaxtopics.types import InputError, float_type

ASSUMED_TOPICS = 1024  # which an accelerator's calls leave room for, since the data does not know its model


def from_padded(
    words: Int[Array, "D N"], counts: Float[Array, "D N"], num_words: int, *, num_folds: int = 1
) -> Packed:
    """Pack documents that have one row each, padded with count 0. Traceable.

    Traced ids cannot be checked, so one outside the vocabulary makes the results NaN.
    """
    if jnp.ndim(words) != 2 or jnp.shape(words) != jnp.shape(counts):
        raise InputError(
            f"words has shape {jnp.shape(words)} and counts {jnp.shape(counts)}; "
            "both must be (documents, entries)."
        )
    words, counts = whole(words), whole(counts)
    num_documents, slots = words.shape
    known = (words >= 0) & (words < num_words)
    counts = jnp.where(known | (counts == 0), jnp.asarray(counts, float_type()), jnp.nan)
    words = jnp.where(known, words, 0)
    rows = max(SLOTS_PER_BLOCK // max(slots, 1), 1)
    num_blocks, per_call = whole_calls(
        -(-num_documents // (rows * num_folds)), rows * max(slots, 1), current_layout(ASSUMED_TOPICS)
    )

    def deal(values: Array, fold: int, fill: int) -> Array:
        values = values[fold::num_folds]
        padding = [(0, num_blocks * rows - len(values))] + [(0, 0)] * (values.ndim - 1)
        return jnp.pad(values, padding, constant_values=fill).reshape(num_blocks, rows, *values.shape[1:])

    documents = jnp.arange(num_documents, dtype=jnp.int32)
    blocks = [
        Blocks(deal(words, f, 0), deal(counts, f, 0), deal(documents, f, PADDING)) for f in range(num_folds)
    ]
    folds = tuple(((LengthBucket(own, None, per_call),),) for own in blocks)
    word_counts = add_at(jnp.zeros(num_words, counts.dtype), words, counts)
    return Packed(folds, word_counts, jnp.asarray(num_documents, counts.dtype))


def whole(values: Array) -> Array:
    """Under explicit mesh axes, on every device. Folds cut across shards; `shard_map` shares a fit among them."""
    sharding = jax.typeof(values).sharding
    return jax.sharding.reshard(values, sharding.update(spec=jax.P())) if any(sharding.spec) else values


def from_bcoo(matrix: Any, *, max_entries: int | None = None, num_folds: int = 1) -> Packed:
    """Pack a `jax.experimental.sparse.BCOO` matrix of documents by words. Traceable.

    With `n_batch=1` its rows are used as they are. Otherwise every document gets `max_entries`
    slots (by default, enough for any), and a document with more entries makes the results NaN.
    """
    num_documents, num_words = matrix.shape
    if matrix.n_batch == 1:
        words = matrix.indices[..., 0]
        return from_padded(
            words, jnp.where(words < num_words, matrix.data, 0), num_words, num_folds=num_folds
        )
    slots = max_entries or min(num_words, matrix.nse)
    matrix = matrix.sum_duplicates(nse=matrix.nse)  # also sorts; its padding lies past the last row
    documents, words = matrix.indices.T
    position = jnp.arange(len(documents), dtype=jnp.int32) - jnp.searchsorted(documents, documents)
    overflows = jnp.any((position >= slots) & (documents < num_documents))

    def spread(values: Array) -> Array:
        return (
            jnp.zeros((num_documents, slots), values.dtype).at[documents, position].set(values, mode="drop")
        )

    counts = jnp.where(overflows, jnp.nan, spread(matrix.data.astype(float_type())))
    return from_padded(spread(words), counts, num_words, num_folds=num_folds)
