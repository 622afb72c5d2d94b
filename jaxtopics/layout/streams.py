"""A sharded corpus as random parts, each of which is read, packed and handed out in batches of fixed shapes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Int

from jaxtopics.corpus.sequences import ranges
from jaxtopics.corpus.sharded import ShardedCorpus
from jaxtopics.layout.batching import padded_bucket, used_blocks
from jaxtopics.layout.blocks import PADDING, Blocks, Fold, Packed, renumbered, totals_of
from jaxtopics.layout.packing import Layout, round_up, whole_calls
from jaxtopics.types import float_type

CHUNK_ENTRIES = 1 << 20  # that one thread packs at a time
SPANS_IN_CHUNK = 32  # so that a chunk, however small, comes from several places in the corpus
BATCH_SLOTS = 1 << 20  # in one call on a CPU, which bounds the wait after Ctrl-C
CALLS_IN_BATCH, STEPS_IN_PART = 4, 32  # on an accelerator, where a batch's size goes up in steps
SHARES = 1 << 32

Spans = Int[np.ndarray, "spans 4"]  # each one's shard, first row, end and number of documents


class Stream:
    """Runs of adjacent documents, called spans, dealt at random into parts of even size.

    The parts depend on the corpus alone. Each host reads, of every part, the spans in its own shards.
    """

    def __init__(self, corpus: ShardedCorpus, num_parts: int, host: int = 0, num_hosts: int = 1) -> None:
        self.corpus = corpus
        self.part_entries = -(-(corpus.num_entries + len(corpus)) // num_parts)
        size = max(min(self.part_entries, CHUNK_ENTRIES) // SPANS_IN_CHUNK, 1)
        spans = _packed_spans(corpus, size) if corpus.is_packed else _spans(corpus, size)
        spans = spans[np.random.default_rng(0).permutation(len(spans))]
        # With few shards, whole ones cannot be shared out evenly.
        owners = spans[:, 0] if len(corpus.shard_documents) >= 8 * num_hosts else np.arange(len(spans))
        parts = np.array_split(np.arange(len(spans)), num_parts)
        self.documents = [int(spans[part, 3].sum()) for part in parts]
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

    def chunks(self, parts: range) -> list[Spans]:
        spans = np.concatenate(self.spans[parts.start : parts.stop])
        return np.array_split(spans, max(round(len(spans) / SPANS_IN_CHUNK), 1))

    def read(self, spans: Spans) -> list[Blocks]:
        """A chunk's blocks, of each shape."""
        starts = self.corpus.shard_documents.cumsum() - self.corpus.shard_documents
        if self.corpus.is_packed:
            return list(_read_packed(self.corpus, spans, starts))
        shards = {shard: self.corpus.rows(shard) for shard in set(spans[:, 0].tolist())}
        parts = [shards[shard].between(first, end) for shard, first, end, _ in spans.tolist()]
        documents = ranges(starts[spans[:, 0]] + spans[:, 1], spans[:, 3])
        return renumbered(used_blocks(self.corpus.join(parts).counts), documents) if parts else []

    def batches(self, parts: range, chunks: Iterable[list[Blocks]], layout: Layout) -> Iterator[Fold]:
        """Folds of one bucket, in few shapes, so that few programs are compiled."""
        entries = self.part_entries * len(parts)
        waiting: dict[tuple[int, ...], list[Blocks]] = {}
        lengths: Counter[tuple[int, ...]] = Counter()
        for blocks in (blocks for chunk in chunks for blocks in chunk):
            queue = waiting.setdefault(shape := blocks.words.shape[1:], [])
            queue.append(blocks)
            lengths[shape] += len(blocks.words)
            full = layout.num_slices * _full_batch(shape[0] * shape[1], layout, entries)
            if lengths[shape] >= full:
                joined = _concatenate(queue)
                end = len(joined.words) // full * full
                lengths[shape] -= end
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


def _spans(corpus: ShardedCorpus, size: int) -> Spans:
    spans = []
    for shard, documents in enumerate(corpus.shard_documents):
        work = corpus.rows(shard).offsets + np.arange(documents + 1)  # an empty document is work too
        marks = np.linspace(0, work[-1], max(round(work[-1] / size), 1) + 1)
        cuts = np.unique(work.searchsorted(marks.astype(np.int64)))
        spans.append(np.column_stack([np.full(len(cuts) - 1, shard), cuts[:-1], cuts[1:], np.diff(cuts)]))
    return np.concatenate(spans)


def _packed_spans(corpus: ShardedCorpus, size: int) -> Spans:
    """A span is an equal share of each of a shard's length buckets. Its first and end are out of SHARES."""
    spans = []
    for shard in range(len(corpus.shard_documents)):
        buckets = corpus.blocks(shard)
        wanted = round(sum(blocks.words.size for blocks in buckets) / size)
        number = min(max(wanted, 1), max(len(blocks.words) for blocks in buckets))
        cuts, documents = -(-np.arange(number + 1) * SHARES // number), np.zeros(number, np.int64)
        for blocks in buckets:
            begins = (np.diff(blocks.documents, prepend=PADDING) != 0) & (blocks.documents != PADDING)
            documents += np.diff(np.append(0, begins.sum(1).cumsum())[cuts * len(begins) // SHARES])
        spans.append(np.column_stack([np.full(number, shard), cuts[:-1], cuts[1:], documents]))
    return np.concatenate(spans)


def _read_packed(corpus: ShardedCorpus, spans: Spans, starts: Int[np.ndarray, " shards"]) -> Iterator[Blocks]:
    shards = {shard: corpus.blocks(shard) for shard in set(spans[:, 0].tolist())}
    for shard, first, end, _ in spans.tolist():
        for blocks in shards[shard]:
            own = slice(first * len(blocks.words) // SHARES, end * len(blocks.words) // SHARES)
            words, counts, documents = (values[own] for values in blocks)
            if len(words):
                numbers = np.where(documents == PADDING, PADDING, (documents + starts[shard]) % 2**31)
                yield Blocks(words.astype(np.int32), counts.astype(float_type()), numbers.astype(np.int32))


def _concatenate(queue: list[Blocks]) -> Blocks:
    return queue[0] if len(queue) == 1 else Blocks(*map(np.concatenate, zip(*queue, strict=True)))  # type: ignore[arg-type]
