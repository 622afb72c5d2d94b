"""Turning whatever a user has into a `Corpus`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from jaxtopics.corpus.corpus import Corpus, Splitter, as_tokens, check_width
from jaxtopics.corpus.matrices import counts_of_frame
from jaxtopics.io.documents import Documents, read_documents
from jaxtopics.metadata.cells import as_list, is_frame, is_missing
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.text.vocabulary import (
    as_vocabulary,
)
from jaxtopics.types import InputError


def as_corpus(
    data: Any,
    *,
    vocabulary: Iterable[str] | None = None,
    tokenizer: Tokenizer | Splitter | None = None,
    num_words: int | None = None,
    keep_order: bool = False,
) -> Corpus:
    """Makes a corpus of anything that `fit` or `transform` accepts.

    That is a `Corpus`, a matrix of counts, texts, token lists, a table or one of its columns, or a path.
    Given a fitted model's `vocabulary`, `tokenizer` and `num_words`, the result has that model's columns; a
    lone string or vector is then one document. Without them, a lone string is a path.
    """
    vocabulary = None if vocabulary is None else as_vocabulary(vocabulary)
    num_words = num_words if vocabulary is None else len(vocabulary)
    if isinstance(data, str) and num_words is not None:
        data = [data]
    if isinstance(data, str | os.PathLike) or (isinstance(data, Mapping) and not sparse.issparse(data)):
        data = _read(data, num_words)
    elif is_frame(data):
        data = Corpus.from_counts(*counts) if (counts := counts_of_frame(data)) else _read(data, num_words)
    elif isinstance(data, Documents):
        data = data.content
    if not isinstance(data, Corpus):
        data = _convert(data, vocabulary, tokenizer, num_words, keep_order)
    corpus: Corpus = data
    if vocabulary is not None:
        corpus = corpus.with_vocabulary(vocabulary)
    elif num_words is not None:
        check_width(corpus.num_words, num_words)
    elif not corpus.counts.nnz:
        raise InputError(
            f"There are no words to learn from: all counts of the shape {corpus.counts.shape} are 0."
        )
    if keep_order and corpus.sequences is None:
        raise InputError(
            "This model needs the order of the words, which counts do not have. "
            "Pass texts, lists of tokens, or a Corpus made with keep_order=True."
        )
    return corpus


def _read(source: Any, num_words: int | None) -> Any:
    documents = read_documents(source, num_words=num_words)
    documents.warn()
    return documents.content


def _convert(
    data: Any,
    vocabulary: tuple[str, ...] | None,
    tokenizer: Tokenizer | Splitter | None,
    num_words: int | None,
    keep_order: bool,
) -> Corpus:
    dtype = getattr(data, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind not in "OUST":
        return Corpus.from_counts(data.reshape(1, -1) if num_words is not None and data.ndim == 1 else data)
    if isinstance(data, bytes) or not (isinstance(data, Iterable) or hasattr(data, "to_pylist")):
        raise InputError(f"Expected counts, texts, lists of tokens, a table or a path, but got {data!r:.60}.")
    items = as_list(data)
    first = next((item for item in items if not is_missing(item)), "")
    if sparse.issparse(first):
        return Corpus.from_counts(
            sparse.vstack([item.reshape(1, -1) if item.ndim == 1 else item for item in items])
        )
    if isinstance(first, dict):
        return _convert(_read(items, num_words), vocabulary, tokenizer, num_words, keep_order)
    items = [as_tokens(item, row) for row, item in enumerate(items)] if not isinstance(first, str) else items
    token = first if isinstance(first, str) else next(chain.from_iterable(items), None)
    if isinstance(token, str) and vocabulary is None and num_words is not None:
        raise InputError(
            "This model was fitted on counts without a vocabulary, so it cannot read words. "
            f"Pass counts with {num_words:,} columns, or fit on Corpus.from_counts(counts, vocabulary)."
        )
    if isinstance(first, str):
        if tokenizer is None and vocabulary is not None:
            tokenizer = _VOCABULARY_DECIDES
        return Corpus.from_texts(items, tokenizer=tokenizer, vocabulary=vocabulary, keep_order=keep_order)
    if isinstance(token, float | np.floating):
        return Corpus.from_counts(items)
    widths = set(map(len, items))
    if (
        isinstance(token, int | np.integer)
        and len(widths) == 1
        and not keep_order
        and num_words in (None, *widths)
    ):
        raise InputError(
            "Lists of integers of one length could be rows of counts or word ids. "
            "Pass numpy.array(rows) for counts, or Corpus.from_tokens(rows) for ids."
        )
    return Corpus.from_tokens(items, vocabulary=vocabulary, num_words=num_words, keep_order=keep_order)


# For texts given to a model that has a vocabulary but was not fitted on texts.
_VOCABULARY_DECIDES = Tokenizer("en", stop_words=None, min_length=1, keep_numbers=True, acronyms=())


def in_columns_of(
    topics: ArrayLike,
    data: Any,
    vocabulary: Iterable[str] | None,
    tokenizer: Tokenizer | None,
    *,
    keep_order: bool = False,
) -> Corpus:
    """`data` as a corpus with one column for each of the topics'."""
    num_words = np.shape(topics)[1]
    corpus = as_corpus(
        data, vocabulary=vocabulary, tokenizer=tokenizer, num_words=num_words, keep_order=keep_order
    )
    if corpus.num_words != num_words:
        raise InputError(
            f"The topics have {num_words:,} columns, but the vocabulary has {corpus.num_words:,} words."
        )
    return corpus
