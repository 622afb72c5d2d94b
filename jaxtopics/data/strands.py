"""Ordered tokens as blocks, for models of sequences, in memory that follows the tokens.

A block is `Blocks` whose three arrays are all (T, L): L lanes of T tokens, each lane with whole documents end
to end. A token has count 1, and an unused place has count 0 and the document PADDING.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxtopics.data.blocks import PADDING, Blocks, Packed, Tier
from jaxtopics.data.lanes import deal as deal
from jaxtopics.data.packing import Layout, ranges, round_up
from jaxtopics.data.sequences import Sequences
from jaxtopics.types import float_type

LANES = 64
MIN_TURNS = 64
FIRST_TIER, TIER_RATIO = 2048, 16  # tokens in the longest document of the first tier, and of each next one


class Strands(NamedTuple):
    """One tier for each shard, and where its tokens came from."""

    shards: tuple[Tier, ...]
    tokens: Int[np.ndarray, "shards B T L"]  # each place's token in the corpus, or −1


def pack_sequences(sequences: Sequences, num_words: int, layout: Layout | None = None) -> Packed:
    """The documents as one fold. Empty ones have no place in it."""
    fold = tuple(zip(*(each.shards for each in strands(sequences, layout or Layout())), strict=True))
    word_counts = np.bincount(sequences.words, minlength=num_words).astype(float_type())
    totals: Any = word_counts, float_type().type(len(sequences.offsets) - 1)  # they stay on the host
    return Packed((fold,), *totals)


def strands(sequences: Sequences, layout: Layout, bits: int = 4) -> Iterator[Strands]:
    """Each tier. Its sizes have `bits` significant bits, so fewer bits give fewer shapes to compile."""
    lengths, limit = np.diff(sequences.offsets), FIRST_TIER
    waiting = np.flatnonzero(lengths)
    while len(waiting):
        fits = lengths[waiting] <= limit
        if fits.any():
            yield _lay_out(sequences, waiting[fits], lengths[waiting[fits]], layout, bits)
        waiting, limit = waiting[~fits], limit * TIER_RATIO


def starts(block: Blocks) -> Bool[Array, "T L"]:
    """Where a document begins. Each unused place is a sequence of its own, which no transition reaches."""
    documents = jnp.asarray(block.documents)
    return ((documents != jnp.roll(documents, 1, 0)) | (documents == PADDING)).at[0].set(True)


def _lay_out(
    sequences: Sequences, documents: np.ndarray, lengths: np.ndarray, layout: Layout, bits: int
) -> Strands:
    shards, longest = layout.num_shards, max(lengths.max(), MIN_TURNS)
    per_shard = max(lengths.sum() // (longest * shards), 1)  # lanes; more would wait for the longest document
    width = min(LANES, round_up(per_shard + 1) // 2)
    num_blocks = -(-per_shard // width) if per_shard > 8 * width else per_shard // width
    lane, start = deal(lengths, num_blocks * shards * width)
    turns = round_up(max((start + lengths).max(), MIN_TURNS), bits)
    size, launch = round_up(num_blocks, bits), 1
    if layout.launch_slots:
        launch = max(min(size, layout.launch_slots // (turns * width)), 2)  # 1 would take the CPU's path
        size = -(-size // launch) * launch
    places = ranges(lane * turns + start, lengths)

    def spread(values: np.ndarray, fill: int, dtype: type) -> np.ndarray:
        flat: np.ndarray = np.full(size * shards * width * turns, fill, dtype)
        flat[places] = values
        return np.ascontiguousarray(flat.reshape(size, shards, width, turns).transpose(1, 0, 3, 2))

    tokens = spread(ranges(sequences.offsets[documents], lengths), -1, np.int64)
    words = np.where(tokens >= 0, sequences.words[tokens], 0).astype(np.int32)
    arrays = (
        words,
        (tokens >= 0).astype(float_type()),
        spread(np.repeat(documents, lengths), PADDING, np.int32),
    )
    used = ((tokens[:, :, 0] >= 0).any(2) * np.arange(1, size + 1)).max(1).astype(np.int32)
    tiers = (Tier(Blocks(*parts), count, int(launch)) for *parts, count in zip(*arrays, used, strict=True))
    return Strands(tuple(tiers), tokens)
