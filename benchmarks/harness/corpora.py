"""Corpora to measure on, and the forms that different tools want them in."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

MAX_TEST_DOCUMENTS = 1000
_LETTERS, _DIGITS = str.maketrans("0123456789", "bcdfghjklm"), str.maketrans("bcdfghjklm", "0123456789")


class Split(NamedTuple):
    train: sparse.csr_array
    observed: sparse.csr_array  # about half of each test document's tokens
    held_out: sparse.csr_array  # the rest


def planted(documents: int, words: int, topics: int, length: int, **options: Any) -> Any:
    """A corpus drawn from LDA, with its true topics."""
    import jax

    from jaxtopics.random import sample_lda

    sizes = {"num_documents": documents, "num_words": words, "num_topics": topics, "length": length}
    return sample_lda(jax.random.key(0), **sizes, **options)


def load(source: str) -> tuple[str, sparse.csr_array]:
    """The name and the counts of a file, a folder with `counts.npz`, or `synthetic:DOCUMENTS,WORDS,TOPICS,LENGTH`."""
    kind, _, sizes = source.partition(":")
    if kind == "synthetic":
        return source, planted(*map(int, (sizes or "5000,5000,50,100").split(","))).counts
    from jaxtopics import read_documents
    from jaxtopics.io.as_corpus import as_corpus

    path = Path(source).resolve()
    path = path / "counts.npz" if (path / "counts.npz").is_file() else path
    counts = sparse.load_npz(path) if path.suffix == ".npz" else as_corpus(read_documents(path)).counts
    counts = sparse.csr_array(counts)
    if np.any(counts.data % 1):
        raise SystemExit(f"{source} has fractional counts, which the peers' samplers cannot fit.")
    return path.parent.name if path.name == "counts.npz" else path.name, counts.astype(np.int32)


def split(counts: sparse.csr_array, num_test: int | None = None) -> Split:
    """A tenth of the documents is for testing, without the words that some tools then give no probability."""
    rng = np.random.default_rng(0)
    num_test = num_test or min(counts.shape[0] // 10, MAX_TEST_DOCUMENTS)
    if not num_test:
        raise SystemExit("The corpus needs at least ten documents, so that one can be held out.")
    test, train = (counts[rows] for rows in np.split(rng.permutation(counts.shape[0]), [num_test]))
    known = np.where(train.sum(0)[test.indices] > 0, test.data, 0)
    seen = rng.binomial(known, 0.5).astype(known.dtype)
    halves = [
        sparse.csr_array((values, test.indices, test.indptr), test.shape, copy=True)
        for values in (seen, known - seen)
    ]
    for half in halves:
        half.eliminate_zeros()
    return Split(train, *halves)


def spell(column: int) -> str:
    """In letters, which every tokeniser keeps."""
    return f"wq{column}".translate(_LETTERS)


def token_lists(counts: sparse.csr_array) -> list[list[str]]:
    """The documents that have words."""
    names = np.array(list(map(spell, range(counts.shape[1]))), object)
    documents = np.split(names[np.repeat(counts.indices, counts.data)], np.cumsum(counts.sum(1))[:-1])
    return [document.tolist() for document in documents if len(document)]


def texts(counts: sparse.csr_array) -> list[str]:
    return [" ".join(tokens) for tokens in token_lists(counts)]


def in_columns(topics: Any, vocabulary: Any, num_words: int) -> np.ndarray:
    """Topics over the words of `token_lists`, in a tool's own order, put back in the corpus's columns."""
    matrix = np.zeros((len(topics), num_words))
    matrix[:, [int(word[2:].translate(_DIGITS)) for word in vocabulary]] = topics
    return matrix
