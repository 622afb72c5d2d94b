"""A sharded corpus as random parts, each of which is read, packed and handed out in pieces of fixed shapes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Int

from jaxtopics.data.blocks import PADDING, Blocks, Fold, Packed, Tier
from jaxtopics.data.packing import Layout, pack, round_up
from jaxtopics.data.shards import ShardedCorpus
from jaxtopics.types import float_type

T = TypeVar("T")

CHUNK_ENTRIES = 1 << 20  # that one thread packs at a time
SPANS_IN_CHUNK = 32  # so that a chunk, however small, comes from several places in the corpus
PIECE_SLOTS = 1 << 20  # in one call on a CPU, which bounds the wait after Ctrl-C
LAUNCHES_IN_PIECE = 4  # on an accelerator


class Part(NamedTuple):
    """A range of a stream's parts. It stands where a fold would, and the streaming runner reads it."""

    first: int
    end: int


class Stream:
    """Runs of adjacent documents, called spans, dealt at random into parts of even size.

    The parts depend on the corpus alone. Each host reads, of every part, the spans in its own shards.
    """

    def __init__(self, corpus: ShardedCorpus, num_parts: int, host: int = 0, num_hosts: int = 1) -> None:
        self.corpus = corpus
        self.part_entries = -(-(corpus.num_entries + len(corpus)) // num_parts)
        spans = _spans(corpus, max(min(self.part_entries, CHUNK_ENTRIES) // SPANS_IN_CHUNK, 1))
        spans = spans[np.random.default_rng(0).permutation(len(spans))]
        # With few shards, whole ones cannot be shared out evenly.
        owners = spans[:, 0] if len(corpus.shard_documents) >= 8 * num_hosts else np.arange(len(spans))
        parts = np.array_split(np.arange(len(spans)), num_parts)
        self.documents = [int((spans[part, 2] - spans[part, 1]).sum()) for part in parts]
        self.spans = [spans[part[owners[part] % num_hosts == host]] for part in parts]
        self.part_entries //= num_hosts

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def totals(self) -> Packed:
        word_counts = self.corpus.word_counts.astype(float_type())
        return Packed((), word_counts, float_type().type(len(self.corpus)))  # type: ignore[arg-type]

    def following(self, part: Part) -> Part:
        """What is likely to be read next: as many parts again, or the first ones."""
        first = part.end % len(self)
        return Part(first, min(first + part.end - part.first, len(self)))

    def chunks(self, part: Part) -> list[Int[np.ndarray, "spans 3"]]:
        spans = np.concatenate(self.spans[part.first : part.end])
        return np.array_split(spans, max(round(len(spans) / SPANS_IN_CHUNK), 1))

    def read(self, spans: Int[np.ndarray, "spans 3"]) -> list[Blocks]:
        """A chunk's blocks, of each shape. Documents are numbered within the chunk."""
        shards = {shard: self.corpus.rows(shard) for shard in set(spans[:, 0].tolist())}
        parts = [shards[shard].between(first, end) for shard, first, end in spans.tolist()]
        if not parts:
            return []
        tiers = pack(self.corpus.join(parts).counts).folds[0][0]
        return [Blocks(*(values[: tier.used] for values in tier.blocks)) for tier in tiers]

    def pieces(self, part: Part, chunks: Iterable[list[Blocks]], layout: Layout) -> Iterator[Fold]:
        """Folds of one tier, whose shape depends on that of its blocks alone, so that few programs are compiled."""
        entries = self.part_entries * (part.end - part.first)
        waiting: dict[tuple[int, ...], list[Blocks]] = {}
        for blocks in (blocks for chunk in chunks for blocks in chunk):
            queue = waiting.setdefault(shape := blocks.words.shape[1:], [])
            queue.append(blocks)
            full = layout.num_shards * _piece_size(shape, layout, entries)[0]
            if sum(len(each.words) for each in queue) >= full:
                joined = _concatenate(queue)
                end = len(joined.words) // full * full
                queue[:] = [Blocks(*(values[end:].copy() for values in joined))]
                for first in range(0, end, full):
                    yield _deal(Blocks(*(values[first : first + full] for values in joined)), layout, entries)
        if not waiting:  # a host with no share of this part still adds its zeros
            ids = np.zeros((0, 2, 8), np.int32)
            yield _deal(Blocks(ids, ids.astype(float_type()), ids[..., 0]), layout, entries)  # type: ignore[arg-type]
        for queue in waiting.values():
            if len((joined := _concatenate(queue)).words):
                yield _deal(joined, layout, entries)


def _deal(blocks: Blocks, layout: Layout, entries: int) -> Fold:
    size, launch = _piece_size(blocks.words.shape[1:], layout, entries)

    def padded(values: np.ndarray, fill: int) -> Any:
        room = np.zeros((size, *values.shape[1:]), values.dtype)
        room[: len(values)] = values
        if fill:
            room[len(values) :] = fill
        return room

    shares = zip(*(np.array_split(values, layout.num_shards) for values in blocks), strict=True)
    return tuple(
        (Tier(Blocks(*map(padded, share, (0, 0, PADDING))), np.int32(len(share[0])), launch),)  # type: ignore[arg-type]
        for share in shares
    )


def _piece_size(shape: tuple[int, ...], layout: Layout, entries: int) -> tuple[int, int]:
    """The blocks in one shard of a piece, and in one launch."""
    block_slots = shape[0] * shape[1]
    enough = -(-round_up(2 * entries // layout.num_shards + 1) // block_slots)
    if not layout.launch_slots:
        return min(enough, max(PIECE_SLOTS // block_slots, 1)), 1
    launch = max(min(layout.launch_slots // block_slots, enough), 2)
    return launch * min(-(-enough // launch), LAUNCHES_IN_PIECE), launch


def map_ahead(
    pool: Executor, function: Callable[..., T], calls: Iterable[tuple[Any, ...]], depth: int
) -> Iterator[T]:
    """The results in order, with at most `depth` more under way, so that memory stays bounded."""
    running: deque[Future[T]] = deque()
    try:
        for arguments in calls:
            running.append(pool.submit(function, *arguments))
            if len(running) > depth:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def _spans(corpus: ShardedCorpus, size: int) -> Int[np.ndarray, "spans 3"]:
    """Each span's shard, first row and end."""
    spans = []
    for shard, documents in enumerate(corpus.shard_documents):
        work = corpus.rows(shard).offsets + np.arange(documents + 1)  # an empty document is work too
        marks = np.linspace(0, work[-1], max(round(work[-1] / size), 1) + 1)
        cuts = np.unique(work.searchsorted(marks.astype(np.int64)))
        spans.append(np.column_stack([np.full(len(cuts) - 1, shard), cuts[:-1], cuts[1:]]))
    return np.concatenate(spans)


def _concatenate(queue: list[Blocks]) -> Blocks:
    return queue[0] if len(queue) == 1 else Blocks(*map(np.concatenate, zip(*queue, strict=True)))  # type: ignore[arg-type]
