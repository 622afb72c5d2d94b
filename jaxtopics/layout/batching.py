"""Padding to a few stable shapes, so that inputs of any size share their compiled programs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from jaxtopics.layout.blocks import PADDING, Blocks, LengthBucket, Packed
from jaxtopics.layout.packing import Layout, pack, round_up
from jaxtopics.types import on_host

SMALL_TABLE = 1 << 21  # numbers
CALL_SLOTS = 1 << 16  # in one batch on a CPU


def used_blocks(counts: sparse.csr_array) -> list[Blocks]:
    """The packed documents: the blocks of each length bucket, with none to spare."""
    return [
        Blocks(*(values[: bucket.used] for values in bucket.blocks)) for bucket in pack(counts).folds[0][0]
    ]


def padded_bucket(blocks: Blocks, size: int, blocks_per_call: int = 1) -> LengthBucket:
    """These blocks, followed by empty ones up to `size`."""

    def padded(values: Any, fill: int) -> Any:
        room = np.zeros(
            (size, *values.shape[1:]), values.dtype
        )  # Its pages cost nothing until they are written.
        room[: len(values)] = values
        if fill:
            room[len(values) :] = fill
        return room

    return LengthBucket(
        Blocks(*map(padded, blocks, (0, 0, PADDING))), on_host(len(blocks.words)), blocks_per_call
    )


def fixed_batches(counts: sparse.csr_array, layout: Layout) -> Iterator[LengthBucket]:
    """The packed documents, in batches whose number of blocks is a power of two. A CPU skips the empty ones."""
    for blocks in used_blocks(counts):
        most = round_up(max((layout.slots_per_call or CALL_SLOTS) // blocks.words[0].size, 1) + 1) // 2
        size = max(min(round_up(len(blocks.words)), most), 2) if layout.slots_per_call else most
        for first in range(0, len(blocks.words), size):
            batch = Blocks(*(values[first : first + size] for values in blocks))
            yield padded_bucket(batch, size, size if layout.slots_per_call else 1)


def power_of_four(size: int, least: int) -> int:
    """The padded length of one document."""
    return max(4 ** (((size - 1).bit_length() + 1) // 2), least)


def padded_rows(num_words: int, width: int) -> int:
    """A table's rows, with padding. A large table gets none, since its work outlasts any compilation."""
    return round_up(num_words, bits=2) if num_words * width <= SMALL_TABLE else num_words


def with_padded_words(data: Packed, width: int) -> Packed:
    padding = padded_rows(data.num_words, width) - data.num_words
    counts: Any = np.pad(data.word_counts, (0, padding))
    return replace(data, word_counts=counts, padding_words=on_host(padding))
