"""Corpora that are read a few rows at a time, whether from disk or from memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.matrices import count_words
from jaxtopics.corpus.sequences import ranges
from jaxtopics.storage import digest_of
from jaxtopics.text.tokenizer import Tokenizer


class Rows(NamedTuple):
    """The arrays of a CSR matrix, which may be mapped from a file."""

    offsets: Int[np.ndarray, " D+1"]
    words: Int[np.ndarray, " N"]
    counts: Float[np.ndarray, " N"]

    def between(self, first: int, end: int) -> Rows:
        entries = slice(self.offsets[first], self.offsets[end])
        return Rows(self.offsets[first : end + 1] - entries.start, self.words[entries], self.counts[entries])

    def take(self, rows: Int[np.ndarray, " R"]) -> Rows:
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        entries = ranges(self.offsets[rows].astype(np.int64), lengths)
        return Rows(np.concatenate([[0], lengths.cumsum()]), self.words[entries], self.counts[entries])


class ShardedCorpus:
    """Documents in shards, of which only the rows that are asked for are read."""

    vocabulary: tuple[str, ...] | None
    tokenizer: Tokenizer | None
    word_counts: Float[np.ndarray, " V"]
    shard_documents: Int[np.ndarray, " shards"]
    num_entries: int
    digest: str  # tells it from any other corpus
    is_packed = False  # whether it has `blocks`

    def rows(self, shard: int) -> Rows:
        raise NotImplementedError

    def blocks(self, shard: int) -> Sequence[Any]:
        """The shard's packed blocks, for each length bucket, in random order."""
        raise NotImplementedError

    def join(self, parts: Sequence[Rows]) -> Corpus:
        return Corpus(stack_rows(parts, self.num_words), self.vocabulary, self.tokenizer)

    @property
    def num_documents(self) -> int:
        return int(self.shard_documents.sum())

    @property
    def num_words(self) -> int:
        return len(self.word_counts)

    @property
    def num_tokens(self) -> float:
        return float(self.word_counts.sum())

    def __len__(self) -> int:
        return self.num_documents

    @cached_property
    def lengths(self) -> Float[np.ndarray, " D"]:
        return np.concatenate([piece.lengths for piece in self.pieces()])

    def pieces(self) -> Iterator[Corpus]:
        """All the documents in order, a shard at a time."""
        return (self.join([self.rows(shard)]) for shard in range(len(self.shard_documents)))

    def take(self, documents: Int[np.ndarray, " R"]) -> Corpus:
        """These documents, whose numbers must ascend."""
        return self.join([self.rows(shard).take(rows) for shard, rows in self._by_shard(documents)])

    def sample(self, num_documents: int) -> Corpus:
        """So many documents, drawn evenly from the whole corpus. They are the same at every call."""
        return self.take(self.sampled_documents(num_documents))

    def sampled_documents(self, num_documents: int) -> Int[np.ndarray, " R"]:
        size = min(num_documents, len(self))
        return np.sort(np.random.default_rng(0).choice(len(self), size, replace=False, shuffle=False))

    def _by_shard(self, chosen: Int[np.ndarray, " R"]) -> list[tuple[int, Int[np.ndarray, " R"]]]:
        ends = self.shard_documents.cumsum()
        by_shard = zip(
            np.split(chosen, chosen.searchsorted(ends[:-1])), ends - self.shard_documents, strict=True
        )
        return [(shard, rows - first) for shard, (rows, first) in enumerate(by_shard) if len(rows)]

    def load(self) -> Corpus:
        """All the documents, in memory."""
        shards = range(len(self.shard_documents))
        return self.join([Rows(*map(np.array, self.rows(shard))) for shard in shards])


class HeldCorpus(ShardedCorpus):
    """A corpus in memory, as one shard."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.vocabulary, self.tokenizer = corpus, corpus.vocabulary, corpus.tokenizer
        self.shard_documents, self.num_entries = np.array([len(corpus)]), corpus.counts.nnz

    @property
    def num_words(self) -> int:
        return self.corpus.num_words

    @cached_property
    def word_counts(self) -> Float[np.ndarray, " V"]:  # type: ignore[override]
        return count_words(self.corpus.counts)

    @cached_property
    def digest(self) -> str:  # type: ignore[override]
        order = () if self.corpus.sequences is None else (self.corpus.sequences.words,)
        return digest_of(*self.rows(0), *order)

    def rows(self, shard: int) -> Rows:
        counts = self.corpus.counts
        return Rows(counts.indptr, counts.indices, counts.data)

    def pieces(self) -> Iterator[Corpus]:
        yield self.corpus

    def load(self) -> Corpus:
        return self.corpus


AnyCorpus = Corpus | ShardedCorpus


def as_sharded(corpus: AnyCorpus) -> ShardedCorpus:
    return HeldCorpus(corpus) if isinstance(corpus, Corpus) else corpus


def stack_rows(parts: Sequence[Rows], num_words: int) -> sparse.csr_array:
    offsets = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum()
    index = np.int32 if offsets[-1] < 2**31 else np.int64
    kind = np.result_type(*{part.counts.dtype for part in parts})
    words = np.concatenate([part.words for part in parts], dtype=index, casting="unsafe")
    counts = np.concatenate([part.counts for part in parts], dtype=np.int32 if kind.itemsize < 4 else kind)
    return sparse.csr_array((counts, words, offsets.astype(index)), shape=(len(offsets) - 1, num_words))
