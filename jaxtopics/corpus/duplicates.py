"""Finds documents that repeat an earlier one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Int

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sharded import AnyCorpus, as_sharded


def find_duplicates(documents: Corpus | Iterable[str] | Iterable[Sequence[str]]) -> Bool[np.ndarray, " D"]:
    """True for each document that equals an earlier one. Empty documents are not duplicates.

    Texts are compared apart from letter case and spacing. The rows of a `Corpus` are compared by their
    counts, which also finds texts that differ only in links, numbers or stop words.
    """
    keys: Iterable[Hashable]
    if isinstance(documents, Corpus):
        keys = _row_keys(documents)
    else:
        keys = (
            " ".join(text.casefold().split()) if isinstance(text, str) else tuple(text) for text in documents
        )
    first: dict[Hashable, int] = {}
    return np.array([bool(key) and first.setdefault(key, row) != row for row, key in enumerate(keys)], bool)


def group_copies(corpus: AnyCorpus, rng: np.random.Generator) -> Int[np.ndarray, " D"]:
    """A number that documents with equal counts share, since they have equal random projections."""
    direction = rng.random(corpus.num_words)
    return np.unique(
        np.concatenate([piece.counts @ direction for piece in as_sharded(corpus).pieces()]),
        return_inverse=True,
    )[1]


def _row_keys(corpus: Corpus) -> Iterator[Hashable]:
    words, values = corpus.counts.indices, corpus.counts.data
    for (start, end), unseen in zip(
        pairwise(corpus.counts.indptr.tolist()), corpus.unseen.tolist(), strict=True
    ):
        yield (words[start:end].tobytes(), values[start:end].tobytes(), unseen) if end > start else None
