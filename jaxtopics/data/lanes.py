"""A corpus as lanes of single tokens, for samplers that must take a document's tokens one after another."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int
from scipy import sparse

from jaxtopics.data.blocks import PADDING, Packed
from jaxtopics.data.packing import Layout, ranges, round_up
from jaxtopics.types import InputError, float_type, pytree

MAX_TOKENS = 2**31 - 1
CACHED_ENTRIES = 1 << 16  # lanes × topics on a CPU, so that a turn's arrays stay in the cache
MAX_CPU_LANES = 1024


@pytree
class Lanes:
    """A shard. Each of its L lanes holds whole documents end to end, so a turn takes tokens of L documents."""

    words: Int[Array, "T L"]
    owners: Int[Array, "T L"]  # each token's document, as a position in `documents`
    documents: Int[Array, " M"]  # rows of the corpus. The last is PADDING, and owns the unused places.
    lengths: Int[Array, " M"]  # in the narrowest type that holds them, which the topic counts take too


def pack_lanes(counts: sparse.csr_array, width: int, layout: Layout | None = None) -> Packed:
    """Deal the documents, longest first, into lanes of nearly equal length."""
    layout = layout or Layout()
    repeats = counts.data.astype(np.int64)
    if (fractional := np.flatnonzero(repeats != counts.data)).size:
        row = counts.indptr.searchsorted(fractional[0], "right") - 1
        raise InputError(
            f"Row {row} has the count {counts.data[fractional[0]]:g}, but a sampler needs whole numbers. "
            "Use the default method for weights."
        )
    offsets = np.concatenate([[0], np.cumsum(repeats)])[counts.indptr]
    if offsets[-1] > MAX_TOKENS:
        raise InputError(
            f"The corpus has {offsets[-1]:,} tokens, but a sampler stores each and takes {MAX_TOKENS:,} at most. "
            "Use the default method."
        )
    lengths, shards = np.diff(offsets), layout.num_shards
    if (len(lengths) + 1) * width > MAX_TOKENS // 2:
        raise InputError(
            f"Documents × topics is {len(lengths):,} × {width:,}, but a sampler counts each pair and takes "
            f"{MAX_TOKENS // 2:,} at most. Use the default method."
        )
    # More lanes than this would only wait for the one that holds the longest document.
    useful = offsets[-1] // (shards * max(lengths.max(), 1))
    width = int(max(min(useful, layout.launch_slots or min(CACHED_ENTRIES // width, MAX_CPU_LANES)), 1))
    lane, start = deal(lengths, shards * width)
    turns = round_up((start + lengths).max(), bits=6)
    positions = ranges(lane * turns + start, lengths)
    shard = lane // width
    order = np.lexsort((start, lane))
    owner = np.empty_like(order)
    owner[order] = np.arange(len(order)) - shard[order].searchsorted(shard[order])
    size = round_up(owner.max() + 2, bits=6)

    def lay_out(values: np.ndarray, fill: int) -> np.ndarray:
        flat = np.full(shards * width * turns, fill, np.int32)
        flat[positions] = values
        return np.ascontiguousarray(flat.reshape(shards, width, turns).transpose(0, 2, 1))

    documents = np.full((shards, size), PADDING, np.int32)
    sizes = np.zeros((shards, size), np.min_scalar_type(-1 - max(lengths.max(), 0)))
    documents[shard, owner], sizes[shard, owner] = np.arange(len(lengths)), lengths
    arrays = lay_out(np.repeat(counts.indices, repeats), 0), lay_out(np.repeat(owner, lengths), size - 1)
    columns: list[Any] = [*arrays, documents, sizes]
    fold = tuple(map(Lanes, *columns))
    word_counts = (counts.T @ np.ones(len(lengths))).astype(float_type())
    return Packed((fold,), word_counts, float_type().type(len(lengths)))


def from_tokens(words: Int[Array, "D N"], present: Bool[Array, "D N"], num_words: int) -> Packed:
    """Lanes from one padded row of tokens for each document. Traceable; the ids must be in range."""
    documents = jnp.arange(len(words), dtype=jnp.int32)
    lanes = Lanes(
        jnp.where(present, words, 0).astype(jnp.int32).T,
        jnp.where(present, documents[:, None], len(words)).T,
        jnp.pad(documents, (0, 1), constant_values=PADDING),
        jnp.pad(present.astype(jnp.int32).sum(1, dtype=jnp.int32), (0, 1)),
    )
    word_counts = jnp.zeros(num_words, float_type()).at[words].add(present.astype(float_type()))
    return Packed(((lanes,),), word_counts, jnp.asarray(len(words), float_type()))


def deal(lengths: Int[np.ndarray, " D"], num_lanes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each document's lane and first turn. In a round, the longest documents go to the shortest lanes."""
    order = np.argsort(-lengths, kind="stable")
    lane, start = np.empty_like(order), np.empty_like(order)
    filled, taken = np.zeros(num_lanes, np.int64), 0
    level = float(max(lengths.sum() / num_lanes, lengths.max()))
    while taken < len(order):
        lanes = np.argsort(filled, kind="stable")[: len(order) - taken]
        documents = order[taken : taken + len(lanes)]
        full = np.flatnonzero(filled[lanes] + lengths[documents] > max(level, int(filled.max())))
        count = max(int(full[0]), 1) if len(full) else len(lanes)
        lanes, documents = lanes[:count], documents[:count]
        lane[documents], start[documents] = lanes, filled[lanes]
        filled[lanes] += lengths[documents]
        taken += count
    return lane, start
