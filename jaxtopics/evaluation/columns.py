"""Lining documents up with the columns of a bare topic matrix."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxtopics.data.corpus import Corpus, as_corpus
from jaxtopics.data.tokenizer import Tokenizer
from jaxtopics.types import InputError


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
