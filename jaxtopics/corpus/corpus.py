"""A corpus: documents as counts of words, made from whatever a user has."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Int, Real
from scipy import sparse

from jaxtopics import limits
from jaxtopics.corpus.matrices import as_counts, check_word_ids
from jaxtopics.corpus.sequences import Sequences, kept_before
from jaxtopics.metadata.cells import as_list, is_missing
from jaxtopics.text.phrases import find_phrases
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.text.vocabulary import (
    END,
    UNSEEN,
    GrowingIndex,
    WordIndex,
    as_vocabulary,
    choose_words,
    index_of,
    require_words,
)
from jaxtopics.types import InputError

Splitter = Callable[[str], Iterable[str]]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Documents as counts of words. Every row and column keeps its place, empty ones too.

    Attributes:
        counts: (D, V), with sorted columns and no duplicates or explicit zeros. It may share memory.
        vocabulary: The word of each column, if known.
        tokenizer: What made the words, if the corpus came from texts.
        unseen: The tokens of each document that were dropped as outside the vocabulary.
        sequences: The word order, if `keep_order` asked for it.
    """

    counts: sparse.csr_array
    vocabulary: tuple[str, ...] | None = None
    tokenizer: Tokenizer | None = None
    unseen: Real[np.ndarray, " D"] = None  # type: ignore[assignment]  # zeros if left out
    sequences: Sequences | None = None

    def __post_init__(self) -> None:
        if self.unseen is None:
            object.__setattr__(self, "unseen", np.zeros(self.num_documents, np.int64))

    @property
    def num_documents(self) -> int:
        return int(self.counts.shape[0])

    @property
    def num_words(self) -> int:
        return int(self.counts.shape[1])

    @cached_property
    def lengths(self) -> Real[np.ndarray, " D"]:
        """Each document's tokens, as 64-bit integers or floats."""
        values, offsets = self.counts.data, self.counts.indptr
        lengths = np.zeros(self.num_documents, np.float64 if values.dtype.kind == "f" else np.int64)
        filled = offsets[1:] > offsets[:-1]
        lengths[filled] = np.add.reduceat(values, offsets[:-1][filled], dtype=lengths.dtype)
        return lengths

    @property
    def num_tokens(self) -> float:
        """An int, unless the counts are floats."""
        return self.lengths.sum().item()

    def __len__(self) -> int:
        return self.num_documents

    def __repr__(self) -> str:
        return f"Corpus({len(self):,} documents, {self.num_words:,} words, {self.num_tokens:,.0f} tokens)"

    def __getitem__(self, rows: Any) -> Corpus:
        """The documents that a number, slice, list of numbers or mask selects, with all the columns."""
        rows = np.atleast_1d(np.arange(self.num_documents)[rows])
        sequences = None if self.sequences is None else self.sequences[rows]
        return Corpus(self.counts[rows], self.vocabulary, self.tokenizer, self.unseen[rows], sequences)

    def with_vocabulary(self, vocabulary: Iterable[str]) -> Corpus:
        """The same documents in the columns of another vocabulary. Words that it lacks count as unseen."""
        vocabulary = as_vocabulary(vocabulary)
        if self.vocabulary is None:
            check_width(self.num_words, len(vocabulary))
        if self.vocabulary is None or self.vocabulary is vocabulary or self.vocabulary == vocabulary:
            return self if self.vocabulary is vocabulary else dataclasses.replace(self, vocabulary=vocabulary)
        return self._renumbered(index_of(vocabulary).encode([self.vocabulary])[:-1], vocabulary)

    def _renumbered(self, columns: Int[np.ndarray, " V"], vocabulary: tuple[str, ...]) -> Corpus:
        words = columns[self.counts.indices]
        kept = words >= 0
        offsets = kept_before(kept)[self.counts.indptr].astype(self.counts.indptr.dtype)
        counts = sparse.csr_array(
            (self.counts.data[kept], words[kept], offsets), shape=(self.num_documents, len(vocabulary))
        )
        counts.sort_indices()
        unseen = self.unseen + self.lengths - Corpus(counts).lengths
        sequences = None if self.sequences is None else self.sequences.renumbered(columns)
        return Corpus(counts, vocabulary, self.tokenizer, unseen, sequences)

    @classmethod
    def from_counts(cls, counts: Any, vocabulary: Iterable[str] | None = None) -> Corpus:
        """From a (D, V) SciPy sparse matrix, NumPy or JAX array or `BCOO`. Fractional weights are allowed."""
        corpus = cls(as_counts(counts))
        return corpus if vocabulary is None else corpus.with_vocabulary(vocabulary)

    @classmethod
    def from_tokens(
        cls,
        documents: Iterable[Sequence[str] | Sequence[int]],
        *,
        vocabulary: Iterable[str] | None = None,
        num_words: int | None = None,
        min_documents: int | None = 1,
        max_share: float | None = 1.0,
        max_words: int | None = None,
        keep_order: bool = False,
    ) -> Corpus:
        """From lists of words, used as they are, or of integer ids. For the limits, see `from_texts`."""
        lists = [as_tokens(document, row) for row, document in enumerate(documents)]
        first = next((document[0] for document in lists if len(document)), None)
        if isinstance(first, str) or (first is None and num_words is None):
            return _from_words(lists, vocabulary, None, keep_order, min_documents, max_share, max_words)
        vocabulary = None if vocabulary is None else as_vocabulary(vocabulary)
        words = np.concatenate([np.zeros(0, np.int64), *(ids for ids in lists if len(ids))])
        if words.dtype.kind not in "iu":
            raise InputError(
                f"Tokens must be all strings or all integer ids, but have the type {words.dtype}."
            )
        offsets = np.cumsum([0, *map(len, lists)])
        num_words = len(vocabulary) if vocabulary is not None else num_words or max(int(words.max()), 0) + 1
        limits.check_shape(len(lists), num_words)
        check_word_ids(words, offsets, num_words)
        adjacent = np.ones(len(words) + 1, bool)
        adjacent[offsets] = False
        sequences = Sequences(words.astype(np.int32), offsets, adjacent[:-1])
        return cls(sequences.count(num_words), vocabulary, sequences=sequences if keep_order else None)

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str | None],
        *,
        tokenizer: Tokenizer | Splitter | None = None,
        vocabulary: Iterable[str] | None = None,
        min_documents: int | None = None,
        max_share: float | None = None,
        max_words: int | None = 100_000,
        phrases: bool = False,
        keep_order: bool = False,
    ) -> Corpus:
        """From raw texts. A missing text is an empty document.

        Args:
            tokenizer: A `Tokenizer`, or your own function from a text to its tokens.
            vocabulary: Fixes the columns. The frequency limits then do not apply.
            min_documents: Drops words in fewer documents. By default 1 to 5, rising with the corpus's size.
            max_share: Drops words in a larger share of the documents. By default a half, from 100 documents
                on, unless the tokeniser keeps stop words.
            max_words: Keeps at most this many words, the most frequent.
            phrases: Finds phrases of two to four words, and makes each one token, such as "soviet_union".
            keep_order: Also keeps the word order, in `sequences`.
        """
        if isinstance(texts, str):
            raise InputError(
                "Expected a list of texts, but got one string. For a single document, pass [text]."
            )
        strings = as_texts(texts)
        if not isinstance(tokenizer, Tokenizer):
            tokenizer = Tokenizer(split=tokenizer)
        tokenizer = tokenizer.adapted_to(strings)
        for _ in range(2 if phrases else 0):
            index = GrowingIndex()
            pairs = find_phrases(tokenizer.encode(strings, index), index.words)
            tokenizer = dataclasses.replace(tokenizer, phrases=(*tokenizer.phrases, pairs))
        if max_share is None and not tokenizer.stop_words:
            max_share = 1.0
        return _from_words(strings, vocabulary, tokenizer, keep_order, min_documents, max_share, max_words)


def _from_words(
    documents: Sequence[Any],
    vocabulary: Iterable[str] | None,
    tokenizer: Tokenizer | None,
    keep_order: bool,
    min_documents: int | None,
    max_share: float | None,
    max_words: int | None,
) -> Corpus:
    """From texts, or without a tokeniser from lists of words."""

    def encode(index: WordIndex) -> Int[np.ndarray, " T"]:
        return index.encode(documents) if tokenizer is None else tokenizer.encode(documents, index)

    if vocabulary is not None:
        words = as_vocabulary(vocabulary)
        return count_stream(encode(index_of(words)), words, tokenizer, keep_order)
    index = GrowingIndex()
    stream = encode(index)
    if not len(stream):
        raise InputError("There are no documents.")
    require_words(index)
    everything = count_stream(stream, tuple(index.words), tokenizer, keep_order)
    keep = choose_words(
        np.bincount(everything.counts.indices),
        np.bincount(everything.counts.indices, everything.counts.data),
        everything.num_documents,
        min_documents=min_documents,
        max_share=max_share,
        max_words=max_words,
    )
    kept = sorted(np.flatnonzero(keep).tolist(), key=index.words.__getitem__)
    limits.check_shape(everything.num_documents, len(kept))
    columns = np.full(len(keep), UNSEEN, np.int32)
    columns[kept] = np.arange(len(kept))
    return everything._renumbered(columns, tuple(index.words[word] for word in kept))


def count_stream(
    stream: Int[np.ndarray, " T"], vocabulary: tuple[str, ...], tokenizer: Tokenizer | None, keep_order: bool
) -> Corpus:
    ends = (stream == END).nonzero()[0]
    places = (stream >= 0).nonzero()[0]
    offsets = np.zeros(len(ends) + 1, np.int64)
    offsets[1:] = places.searchsorted(ends)
    unseen = np.bincount(ends.searchsorted((stream == UNSEEN).nonzero()[0]), minlength=len(ends))
    sequences = Sequences(stream[places], offsets, stream[places - 1] >= 0)  # the stream ends with END
    counts = sequences.count(len(vocabulary))
    return Corpus(counts, vocabulary, tokenizer, unseen, sequences if keep_order else None)


def as_texts(values: Any) -> list[str]:
    texts = as_list(values)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            if not is_missing(text):
                raise InputError(
                    f"Texts must be strings, but row {row} is the {type(text).__name__} {text!r:.40}."
                )
            texts[row] = ""
        elif len(text) > limits.MAX_DOCUMENT_CHARACTERS:
            limits.check_document_size(len(text), f"row {row}")
    return texts


def as_tokens(document: Any, row: int) -> Any:
    if is_missing(document):
        return ()
    if isinstance(document, str | bytes) or not isinstance(document, Iterable):
        raise InputError(f"Each document must be a list of tokens, but row {row} is {document!r:.40}.")
    tokens = document if isinstance(document, list | tuple | np.ndarray) else as_list(document)
    if not isinstance(tokens, np.ndarray) and (
        None in tokens or (tokens and isinstance(tokens[0], list | tuple))
    ):
        raise InputError(f"Tokens must be all strings or all integer ids, but row {row} is {tokens!r:.60}.")
    return tokens


def check_width(given: int, expected: int) -> None:
    if given != expected:
        raise InputError(
            f"The counts have {given:,} columns, but the vocabulary has {expected:,} words. "
            "Count the documents with that same vocabulary."
        )
