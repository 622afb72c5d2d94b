"""Packing sparse counts into blocks, in memory that follows the non-zero counts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxtopics.data.blocks import PADDING, SLOTS_PER_BLOCK, Blocks, Packed, Tier
from jaxtopics.memory import require_memory
from jaxtopics.types import float_type

ROWS = 16
MIN_SLOTS, MAX_SLOTS = 8, 32


class Layout(NamedTuple):
    """How a back end wants its work cut."""

    num_shards: int = 1  # in each fold
    launch_slots: int = 0  # how many slots one turn of the loop may take; 0 for one block


class _Placement(NamedTuple):
    """Where one tier's documents go, in an array of (folds, shards, blocks, rows, slots)."""

    documents: Int[np.ndarray, " D"]
    first_rows: Int[np.ndarray, " D"]  # flat
    heights: Int[np.ndarray, " D"]
    shape: tuple[int, int, int, int, int]
    used: Int[np.ndarray, "folds shards"]
    launch: int


def pack(counts: sparse.csr_array, *, num_folds: int = 1, layout: Layout | None = None) -> Packed:
    """Deal the documents into random folds of even size, and fill each fold's blocks.

    The folds and blocks depend on the counts alone, never on the layout. Within a shard the blocks
    are in random order, so its leading blocks are a sample. The arrays stay on the host.
    """
    layout = layout or Layout()
    lengths = np.diff(counts.indptr)
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(len(lengths))
    tiers = [_place(*tier, num_folds, layout, rng) for tier in _tiers(lengths, shuffled)]
    blocks = _fill(counts, tiers)
    folds = tuple(
        tuple(
            tuple(
                Tier(Blocks(*(values[fold, shard] for values in arrays)), tier.used[fold, shard], tier.launch)
                for tier, arrays in zip(tiers, blocks, strict=True)
            )
            for shard in range(layout.num_shards)
        )
        for fold in range(num_folds)
    )
    word_counts = counts.T @ np.ones(len(lengths))
    return Packed(folds, word_counts.astype(float_type()), float_type().type(len(lengths)))


def pad(
    counts: sparse.csr_array, slots: int | None = None
) -> tuple[Int[np.ndarray, "D N"], Float[np.ndarray, "D N"]]:
    """Word ids and counts with one row a document, as wide as the longest unless `slots` is larger."""
    lengths = np.diff(counts.indptr)
    width = int(max(slots or 1, lengths.max(initial=0)))
    job = f"Padding {len(lengths):,} documents to {width:,} entries"
    require_memory(
        9 * len(lengths) * width, job, "Use algorithm.pack, whose memory follows the non-zero counts."
    )
    filled = np.arange(width) < lengths[:, None]
    words, values = np.zeros(filled.shape, np.int32), np.zeros(filled.shape, float_type())
    words[filled], values[filled] = counts.indices, counts.data
    return words, values


def ranges(starts: Int[np.ndarray, " D"], lengths: Int[np.ndarray, " D"]) -> Int[np.ndarray, " total"]:
    """arange(start, start + length) for each pair, joined."""
    positions = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    positions += np.arange(len(positions))
    return positions


def round_up(size: int | np.integer, bits: int = 1) -> int:
    """The next number with so few significant bits. Similar inputs then share a shape, and its compilation."""
    unit = 1 << max(int(size).bit_length() - bits, 0)
    return -(-int(size) // unit) * unit


def _tiers(
    lengths: Int[np.ndarray, " D"], documents: Int[np.ndarray, " D"]
) -> Iterator[tuple[np.ndarray, np.ndarray, int, int]]:
    """Each tier's documents, tallest first, with their heights and its rows and slots."""
    slots = int(np.clip(round_up(max(lengths.mean(), 1)) // 4, MIN_SLOTS, MAX_SLOTS))
    rows = min(SLOTS_PER_BLOCK // slots, 2 * ROWS)  # pooling a block's rows costs their number squared
    while len(documents):
        fits = lengths[documents] <= rows * slots
        members, documents = documents[fits], documents[~fits]
        if len(members):
            # An empty document keeps a row, where inference finds its prior.
            heights = np.maximum(-(-lengths[members] // slots), 1).astype(np.int16)
            order = np.argsort(-heights, kind="stable")
            yield members[order], heights[order].astype(np.int64), rows, slots
        # Rows no wider than the shortest document of the tier waste under half of their slots.
        slots, rows = min(rows * slots, round_up(-(-lengths.max() // ROWS))), ROWS


def _place(
    documents: np.ndarray,
    heights: np.ndarray,
    rows: int,
    slots: int,
    num_folds: int,
    layout: Layout,
    rng: np.random.Generator,
) -> _Placement:
    fitted = [_best_fit(heights[fold::num_folds], rows) for fold in range(num_folds)]
    sizes = np.array([size for _, _, size in fitted])
    per_shard = round_up(-(-sizes.max() // layout.num_shards), bits=4)
    turns = -(-per_shard // max(layout.launch_slots // (rows * slots), 1))
    launch = -(-per_shard // turns)
    if layout.launch_slots:
        launch = max(launch, 2)  # a launch of one block takes the CPU's path
    per_shard = turns * launch
    first_rows = np.empty(len(documents), np.int64)
    for fold, (block, row, size) in enumerate(fitted):
        position, shard = np.divmod(rng.permutation(size)[block], layout.num_shards)
        first_rows[fold::num_folds] = ((fold * layout.num_shards + shard) * per_shard + position) * rows + row
    used = -(-(sizes[:, None] - np.arange(layout.num_shards)) // layout.num_shards)
    shape = num_folds, layout.num_shards, per_shard, rows, slots
    return _Placement(documents, first_rows, heights, shape, used.astype(np.int32), launch)


def _best_fit(heights: Int[np.ndarray, " D"], rows: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Each document's block and first row, and the number of blocks, for heights in descending order.

    A block is filled greedily, and its pattern is repeated while the documents last.
    """
    left = np.bincount(heights, minlength=rows + 1).tolist()
    following = (len(heights) - np.cumsum(left)).tolist()
    first_rows, num_blocks = np.empty(len(heights), np.int64), 0
    while any(left):
        pattern, row = [], 0
        for height in range(rows, 0, -1):
            if taken := min(left[height], (rows - row) // height):
                pattern.append((height, taken, row))
                row += height * taken
        repeats = min(left[height] // taken for height, taken, _ in pattern)
        starts = np.arange(num_blocks, num_blocks + repeats)[:, None] * rows
        for height, taken, row in pattern:
            span = slice(following[height], following[height] + repeats * taken)
            first_rows[span] = (starts + np.arange(row, row + height * taken, height)).ravel()
            following[height], left[height] = span.stop, left[height] - repeats * taken
        num_blocks += repeats
    return *np.divmod(first_rows, rows), num_blocks


def _fill(counts: sparse.csr_array, tiers: list[_Placement]) -> list[tuple[np.ndarray, ...]]:
    """Each tier's words, counts and documents. One scatter serves all the tiers."""
    ends = np.cumsum([0] + [np.prod(tier.shape) for tier in tiers])
    starts = np.empty(counts.shape[0], np.int64)
    for tier, offset in zip(tiers, ends, strict=False):
        starts[tier.documents] = offset + tier.first_rows * tier.shape[-1]
    positions = ranges(starts, np.diff(counts.indptr))
    words, values = np.zeros(ends[-1], np.int32), np.zeros(ends[-1], float_type())
    words[positions], values[positions] = counts.indices, counts.data
    arrays: list[tuple[np.ndarray, ...]] = []
    for tier, start, end in zip(tiers, ends, ends[1:], strict=False):
        documents = np.full(tier.shape[:-1], PADDING, np.int32)
        documents.flat[ranges(tier.first_rows, tier.heights)] = np.repeat(tier.documents, tier.heights)
        arrays.append(
            (words[start:end].reshape(tier.shape), values[start:end].reshape(tier.shape), documents)
        )
    return arrays
