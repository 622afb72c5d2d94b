"""A sharded corpus as random parts, each of which is read, packed and handed out in batches of fixed shapes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Int

from jaxtopics.corpus.sequences import ranges
from jaxtopics.corpus.sharded import ShardedCorpus
from jaxtopics.layout.batching import padded_bucket, used_blocks
from jaxtopics.layout.blocks import Blocks, Fold, Packed, renumbered, totals_of
from jaxtopics.layout.packing import Layout, round_up, whole_calls
from jaxtopics.types import float_type

CHUNK_ENTRIES = 1 << 20  # that one thread packs at a time
SPANS_IN_CHUNK = 32  # so that a chunk, however small, comes from several places in the corpus
BATCH_SLOTS = 1 << 20  # in one call on a CPU, which bounds the wait after Ctrl-C
CALLS_IN_BATCH, STEPS_IN_PART = 4, 32  # on an accelerator, where a batch's size goes up in steps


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
        return totals_of(self.corpus.word_counts, len(self.corpus))

    def following(self, parts: range) -> range:
        """What is likely to be read next: as many parts again, or the first ones."""
        first = parts.stop % len(self)
        return range(first, min(first + len(parts), len(self)))

    def chunks(self, parts: range) -> list[Int[np.ndarray, "spans 3"]]:
        spans = np.concatenate(self.spans[parts.start : parts.stop])
        return np.array_split(spans, max(round(len(spans) / SPANS_IN_CHUNK), 1))

    def read(self, spans: Int[np.ndarray, "spans 3"]) -> list[Blocks]:
        """A chunk's blocks, of each shape."""
        shards = {shard: self.corpus.rows(shard) for shard in set(spans[:, 0].tolist())}
        parts = [shards[shard].between(first, end) for shard, first, end in spans.tolist()]
        starts = self.corpus.shard_documents.cumsum() - self.corpus.shard_documents
        documents = ranges(starts[spans[:, 0]] + spans[:, 1], spans[:, 2] - spans[:, 1])
        return renumbered(used_blocks(self.corpus.join(parts).counts), documents) if parts else []

    def batches(self, parts: range, chunks: Iterable[list[Blocks]], layout: Layout) -> Iterator[Fold]:
        """Folds of one bucket, in few shapes, so that few programs are compiled."""
        entries = self.part_entries * len(parts)
        waiting: dict[tuple[int, ...], list[Blocks]] = {}
        for blocks in (blocks for chunk in chunks for blocks in chunk):
            queue = waiting.setdefault(shape := blocks.words.shape[1:], [])
            queue.append(blocks)
            full = layout.num_slices * _full_batch(shape[0] * shape[1], layout, entries)
            if sum(len(each.words) for each in queue) >= full:
                joined = _concatenate(queue)
                end = len(joined.words) // full * full
                queue[:] = [Blocks(*(values[end:].copy() for values in joined))]
                for first in range(0, end, full):
                    yield _deal(Blocks(*(values[first : first + full] for values in joined)), layout, entries)
        if not waiting:  # A host with no share of these parts still adds its zeros.
            ids = np.zeros((0, 2, 8), np.int32)
            yield _deal(Blocks._make((ids, ids.astype(float_type()), ids[..., 0])), layout, entries)
        for queue in waiting.values():
            if len((joined := _concatenate(queue)).words):
                yield _deal(joined, layout, entries)


def _deal(blocks: Blocks, layout: Layout, entries: int) -> Fold:
    num_blocks, rows, slots = blocks.words.shape
    size = _full_batch(rows * slots, layout, entries)
    if layout.slots_per_call:  # A CPU skips the empty blocks, but an accelerator works through them.
        step = layout.num_slices * round_up(entries // (STEPS_IN_PART * layout.num_slices * rows * slots) + 1)
        size = min(-(-num_blocks // step) * step // layout.num_slices, size)
    size, blocks_per_call = whole_calls(size, rows * slots, layout)
    shares = zip(*(np.array_split(values, layout.num_slices) for values in blocks), strict=True)
    return tuple((padded_bucket(Blocks._make(share), size, blocks_per_call),) for share in shares)


def _full_batch(block_slots: int, layout: Layout, entries: int) -> int:
    """The most blocks in one worker's slice of a batch."""
    if layout.slots_per_call:
        return CALLS_IN_BATCH * max(layout.slots_per_call // block_slots, 2)
    enough = -(-round_up(2 * entries // layout.num_slices + 1) // block_slots)
    return min(enough, max(BATCH_SLOTS // block_slots, 1))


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
