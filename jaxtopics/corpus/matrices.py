"""Checks a user's matrix of counts, and brings it to one form."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import sparse

from jaxtopics import limits
from jaxtopics.types import InputError

_NUMERIC_TYPE = re.compile(r"(Sparse\[)?(u?int\d|float|double|bool)", re.IGNORECASE)
_SAMPLE_ENTRIES, _FEWEST_WORDS = 200_000, 20


def as_counts(matrix: Any) -> sparse.csr_array:
    """A valid CSR array with sorted columns and no duplicates or zeros, which shares memory where it can."""
    counts = _as_csr(matrix)
    values, columns = counts.data, counts.indices
    if not values.size:
        return counts
    smallest = values.min()
    if not (smallest >= 0 and np.isfinite(values.max())):
        entry = int(np.argmin(np.isfinite(values) & (values >= 0)))
        row = np.searchsorted(counts.indptr, entry, side="right") - 1
        raise InputError(
            f"Counts must be finite and not negative, "
            f"but row {row} has {values[entry]} in column {columns[entry]}."
        )
    check_word_ids(columns, counts.indptr, counts.shape[1])
    if smallest == 0 or not counts.has_canonical_format:
        counts = counts.copy()
        counts.sum_duplicates()
        counts.eliminate_zeros()
    if counts.dtype.kind == "f" and (counts.data[:_SAMPLE_ENTRIES] % 1).any():
        _warn_if_weighted(counts[: counts.indptr.searchsorted(_SAMPLE_ENTRIES)])
    return counts


def counts_of_frame(frame: Any) -> tuple[Any, list[str] | None] | None:
    """The counts and words of a table whose columns are all numbers, or else None."""
    names = list(getattr(frame, "column_names", None) or frame.columns)
    types = frame.dtypes if hasattr(frame, "dtypes") else [getattr(frame[name], "type", "") for name in names]
    if not names or not all(_NUMERIC_TYPE.match(str(kind)) for kind in types):
        return None
    if any(str(name).lower() == "id" for name in names[:1]):
        raise InputError("This table of counts starts with a column 'id'. Drop it, or make it the index.")
    counts = (
        frame.sparse.to_coo() if all(str(kind).startswith("Sparse") for kind in types) else np.asarray(frame)
    )
    return counts, names if all(isinstance(name, str) for name in names) else None


def check_word_ids(words: np.ndarray, offsets: np.ndarray, num_words: int) -> None:
    if words.size and not 0 <= words.min() <= words.max() < num_words:
        entry = int(np.argmax((words < 0) | (words >= num_words)))
        raise InputError(
            f"Row {np.searchsorted(offsets, entry, side='right') - 1} has the word id {words[entry]}, but a "
            f"vocabulary of {num_words:,} words has the ids 0 to {num_words - 1}."
        )


def _as_csr(matrix: Any) -> sparse.csr_array:
    if hasattr(matrix, "nse"):
        matrix = _from_jax_sparse(matrix)
    elif not sparse.issparse(matrix):
        try:
            matrix = np.asarray(matrix)
            matrix = matrix.astype(float) if matrix.dtype == object else matrix
        except (TypeError, ValueError) as error:
            raise InputError(f"Counts must be numbers in rows of one length ({error}).") from error
    if matrix.ndim != 2:
        raise InputError(f"Counts must have the shape (documents, words), but have the shape {matrix.shape}.")
    if matrix.dtype.kind not in "biuf" and matrix.dtype.name != "bfloat16":
        raise InputError(f"Counts must be real numbers, but have the type {matrix.dtype}.")
    limits.check_shape(*matrix.shape)
    if matrix.dtype.itemsize < 4:  # sums would overflow
        matrix = matrix.astype(np.int32 if matrix.dtype.kind in "biu" else np.float32)
    return sparse.csr_array(matrix)


def _from_jax_sparse(matrix: Any) -> Any:
    matrix = matrix.to_bcoo() if hasattr(matrix, "to_bcoo") else matrix
    if matrix.ndim != 2:
        return matrix
    matrix = matrix.update_layout(n_batch=0, n_dense=0)
    places = np.asarray(matrix.indices)
    real = (places < matrix.shape).all(axis=1)  # padding points past the end
    return sparse.coo_array((np.asarray(matrix.data)[real], tuple(places[real].T)), shape=matrix.shape)


def _warn_if_weighted(counts: sparse.csr_array) -> None:
    starts = counts.indptr[:-1][np.diff(counts.indptr) > 0]
    for power, what in ((1, "sums to 1"), (2, "has length 1, as in a tf-idf matrix")):
        if np.allclose(np.add.reduceat(counts.data**power, starts), 1, atol=1e-3):
            warnings.warn(
                f"The rows look normalised: each {what}. Topic models expect counts of words, and will take "
                "each document for a word or two. Pass the raw counts.",
                stacklevel=2,
            )
            return
    if _favours_rare_words(counts, starts):
        warnings.warn(
            "These look like tf-idf weights: the rarer a word, the larger its values. Topic models expect counts "
            "of words. Pass the raw counts.",
            stacklevel=2,
        )


def _favours_rare_words(counts: sparse.csr_array, starts: np.ndarray) -> bool:
    """In counts, a word that few documents have is no larger than the others of its document."""
    logs, sizes = np.log(counts.data, dtype=float), np.diff([*starts, counts.nnz])
    _, words, documents = np.unique(counts.indices, return_inverse=True, return_counts=True)
    logs -= np.repeat(np.add.reduceat(logs, starts) / sizes, sizes)
    order = np.lexsort((logs, words))  # for each word's median
    typical, rarity = logs[order][np.cumsum(documents) - documents + documents // 2], -np.log(documents)
    if len(documents) < _FEWEST_WORDS or typical.std() < 1e-3 or not rarity.std():
        return False
    return bool(np.corrcoef(typical, rarity)[0, 1] > 0.3 + 2 / np.sqrt(len(documents)))


def count_words(counts: sparse.csr_array) -> Float[np.ndarray, " V"]:
    return counts.T @ np.ones(counts.shape[0])
