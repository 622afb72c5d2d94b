"""Ordered tokens as blocks, for models of sequences, in memory that follows the tokens.

A block is `Blocks` whose three arrays are all (T, L): L lanes of T tokens, each lane with whole documents end
to end. A token has count 1, and an unused place has count 0 and the document PADDING.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxtopics.corpus.sequences import Sequences, ranges
from jaxtopics.layout.blocks import PADDING, Blocks, LengthBucket, Packed, totals_of
from jaxtopics.layout.packing import Layout, deal, round_up
from jaxtopics.types import float_type

LANES = 64
MIN_TURNS = 64
# Tokens in the longest document of the first bucket, and of each next one.
FIRST_BUCKET, BUCKET_RATIO = 2048, 16


class SequenceBlocks(NamedTuple):
    """One bucket for each slice, and where its tokens came from."""

    slices: tuple[LengthBucket, ...]
    tokens: Int[np.ndarray, "slices B T L"]  # each place's token in the corpus, or −1


def pack_sequences(sequences: Sequences, num_words: int, layout: Layout | None = None) -> Packed:
    """The documents as one fold. Empty ones have no place in it."""
    fold = tuple(zip(*(each.slices for each in sequence_blocks(sequences, layout or Layout())), strict=True))
    return totals_of(np.bincount(sequences.words, minlength=num_words), len(sequences.offsets) - 1, (fold,))


def sequence_blocks(sequences: Sequences, layout: Layout, bits: int = 4) -> Iterator[SequenceBlocks]:
    """Each bucket. Its sizes have `bits` significant bits, so fewer bits give fewer shapes to compile."""
    lengths, limit = np.diff(sequences.offsets), FIRST_BUCKET
    waiting = np.flatnonzero(lengths)
    while len(waiting):
        fits = lengths[waiting] <= limit
        if fits.any():
            yield _lay_out(sequences, waiting[fits], lengths[waiting[fits]], layout, bits)
        waiting, limit = waiting[~fits], limit * BUCKET_RATIO


def starts(block: Blocks) -> Bool[Array, "T L"]:
    """Where a document begins. Each unused place is a sequence of its own, which no transition reaches."""
    documents = jnp.asarray(block.documents)
    return ((documents != jnp.roll(documents, 1, 0)) | (documents == PADDING)).at[0].set(True)


def _lay_out(
    sequences: Sequences, documents: np.ndarray, lengths: np.ndarray, layout: Layout, bits: int
) -> SequenceBlocks:
    slices, longest = layout.num_slices, max(lengths.max(), MIN_TURNS)
    per_slice = max(lengths.sum() // (longest * slices), 1)  # lanes; more would wait for the longest document
    width = min(LANES, round_up(per_slice + 1) // 2)
    num_blocks = -(-per_slice // width) if per_slice > 8 * width else per_slice // width
    lane, start = deal(lengths, num_blocks * slices * width)
    turns = round_up(max((start + lengths).max(), MIN_TURNS), bits)
    size, blocks_per_call = round_up(num_blocks, bits), 1
    if layout.slots_per_call:
        blocks_per_call = max(
            min(size, layout.slots_per_call // (turns * width)), 2
        )  # 1 would take the CPU's path
        size = -(-size // blocks_per_call) * blocks_per_call
    places = ranges(lane * turns + start, lengths)

    def spread(values: np.ndarray, fill: int, dtype: type) -> np.ndarray:
        flat: np.ndarray = np.full(size * slices * width * turns, fill, dtype)
        flat[places] = values
        return np.ascontiguousarray(flat.reshape(size, slices, width, turns).transpose(1, 0, 3, 2))

    tokens = spread(ranges(sequences.offsets[documents], lengths), -1, np.int64)
    words = np.where(tokens >= 0, sequences.words[tokens], 0).astype(np.int32)
    arrays = (
        words,
        (tokens >= 0).astype(float_type()),
        spread(np.repeat(documents, lengths), PADDING, np.int32),
    )
    used = ((tokens[:, :, 0] >= 0).any(2) * np.arange(1, size + 1)).max(1).astype(np.int32)
    buckets = (
        LengthBucket(Blocks(*parts), count, int(blocks_per_call))
        for *parts, count in zip(*arrays, used, strict=True)
    )
    return SequenceBlocks(tuple(buckets), tokens)
