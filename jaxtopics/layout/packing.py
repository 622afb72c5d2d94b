"""Packing sparse counts into blocks, in memory that follows the non-zero counts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxtopics.corpus.matrices import count_words
from jaxtopics.corpus.sequences import ranges
from jaxtopics.layout.blocks import (
    PADDING,
    SLOTS_PER_BLOCK,
    Blocks,
    LengthBucket,
    Packed,
    WorkerSlice,
    totals_of,
)
from jaxtopics.memory import require_memory
from jaxtopics.types import float_type

ROWS = 16
MIN_SLOTS, MAX_SLOTS = 8, 32
FEW_BLOCKS = 256  # in a worker's slice; with more, a fit takes far longer than its compilation


class Layout(NamedTuple):
    """How a back end wants its work cut."""

    num_slices: int = 1  # in each fold
    slots_per_call: int = 0  # how many slots one turn of the loop may take; 0 for one block
    shares_programs: bool = False  # whether to pad further, so that similar corpora get the same shapes


class _Placement(NamedTuple):
    """Where one bucket's documents go, in an array of (folds, slices, blocks, rows, slots)."""

    documents: Int[np.ndarray, " D"]
    first_rows: Int[np.ndarray, " D"]  # flat
    heights: Int[np.ndarray, " D"]
    shape: tuple[int, int, int, int, int]
    used: Int[np.ndarray, "folds slices"]
    blocks_per_call: int


def pack(counts: sparse.csr_array, *, num_folds: int = 1, layout: Layout | None = None) -> Packed:
    """Deal the documents into random folds of even size, and fill each fold's blocks.

    The folds and blocks depend on the counts alone, never on the layout. Within a slice the blocks
    are in random order, so its leading blocks are a sample. The arrays stay on the host.
    """
    layout = layout or Layout()
    lengths = np.diff(counts.indptr)
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(len(lengths))
    buckets = [_place(*bucket, num_folds, layout, rng) for bucket in _buckets(lengths, shuffled)]
    blocks = _fill(counts, buckets)

    def worker_slice(*place: int) -> WorkerSlice:
        return tuple(
            LengthBucket(
                Blocks(*(values[place] for values in arrays)), bucket.used[place], bucket.blocks_per_call
            )
            for bucket, arrays in zip(buckets, blocks, strict=True)
        )

    folds = tuple(tuple(worker_slice(fold, i) for i in range(layout.num_slices)) for fold in range(num_folds))
    return totals_of(count_words(counts), len(lengths), folds)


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


def round_up(size: int | np.integer, bits: int = 1) -> int:
    """The next number with so few significant bits. Similar inputs then share a shape, and its compilation."""
    unit = 1 << max(int(size).bit_length() - bits, 0)
    return -(-int(size) // unit) * unit


def whole_calls(num_blocks: int, block_slots: int, layout: Layout) -> tuple[int, int]:
    """The number of blocks, rounded up to calls of one size, and that size."""
    if not layout.slots_per_call:
        return num_blocks, 1
    # A call on one block would take the CPU's path.
    turns = max(-(-num_blocks // max(layout.slots_per_call // block_slots, 2)), 1)
    per_call = max(-(-num_blocks // turns), 2)
    return turns * per_call, per_call


def _buckets(
    lengths: Int[np.ndarray, " D"], documents: Int[np.ndarray, " D"]
) -> Iterator[tuple[np.ndarray, np.ndarray, int, int]]:
    """Each bucket's documents, tallest first, with their heights and its rows and slots."""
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
        # Rows no wider than the shortest document of the bucket waste under half of their slots.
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
    per_slice = -(-int(sizes.max()) // layout.num_slices)
    shares = layout.shares_programs and per_slice <= FEW_BLOCKS
    per_slice = round_up(max(per_slice, 4)) if shares else round_up(per_slice, bits=4)
    per_slice, blocks_per_call = whole_calls(per_slice, rows * slots, layout)
    first_rows = np.empty(len(documents), np.int64)
    for fold, (block, row, size) in enumerate(fitted):
        position, worker_slice = np.divmod(rng.permutation(size)[block], layout.num_slices)
        first_rows[fold::num_folds] = (
            (fold * layout.num_slices + worker_slice) * per_slice + position
        ) * rows + row
    used = -(-(sizes[:, None] - np.arange(layout.num_slices)) // layout.num_slices)
    shape = num_folds, layout.num_slices, per_slice, rows, slots
    return _Placement(documents, first_rows, heights, shape, used.astype(np.int32), blocks_per_call)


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


def _fill(counts: sparse.csr_array, buckets: list[_Placement]) -> list[tuple[np.ndarray, ...]]:
    """Each bucket's words, counts and documents. One scatter serves all the buckets."""
    ends = np.cumsum([0] + [np.prod(bucket.shape) for bucket in buckets])
    starts = np.empty(counts.shape[0], np.int64)
    for bucket, offset in zip(buckets, ends, strict=False):
        starts[bucket.documents] = offset + bucket.first_rows * bucket.shape[-1]
    positions = ranges(starts, np.diff(counts.indptr))
    words, values = np.zeros(ends[-1], np.int32), np.zeros(ends[-1], float_type())
    words[positions], values[positions] = counts.indices, counts.data
    arrays: list[tuple[np.ndarray, ...]] = []
    for bucket, start, end in zip(buckets, ends, ends[1:], strict=False):
        documents = np.full(bucket.shape[:-1], PADDING, np.int32)
        documents.flat[ranges(bucket.first_rows, bucket.heights)] = np.repeat(
            bucket.documents, bucket.heights
        )
        arrays.append(
            (words[start:end].reshape(bucket.shape), values[start:end].reshape(bucket.shape), documents)
        )
    return arrays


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
