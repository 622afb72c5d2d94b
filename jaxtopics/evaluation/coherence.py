"""Topic coherence: whether a topic's top words occur together in a reference corpus."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxtopics.checks import check_count
from jaxtopics.evaluation import cooccurrence
from jaxtopics.evaluation.words import top_word_ids
from jaxtopics.io.as_corpus import in_columns_of
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.types import InputError

_C_V_WINDOW = 110
_C_V_EPSILON = 1e-12


def coherence(
    topics: ArrayLike,
    data: Any,
    measure: Literal["npmi", "umass", "c_v"] = "npmi",
    *,
    top: int = 10,
    window: int | Literal["document"] | None = None,
    vocabulary: Iterable[str] | None = None,
    tokenizer: Tokenizer | None = None,
) -> Float[np.ndarray, " K"]:
    """Each topic's coherence; higher is better. It is finite even if top words are missing from `data`.

    Args:
        topics: (K, V) probabilities or counts.
        data: The reference corpus: counts with V columns, a `Corpus`, or texts or token lists.
        top: How many words of each topic are compared.
        window: The width of a sliding window, which needs the order of the words, or "document". By default
            whole documents, but 110 for "c_v".
        vocabulary: The word of each column of `topics`. Texts and lists of words need it.
        tokenizer: How to split texts.
    """
    if measure not in _MEASURES:
        raise InputError(f"measure is {measure!r}; expected one of {tuple(_MEASURES)}.")
    ids = top_word_ids(topics, top)
    if ids.shape[1] < 2:
        raise InputError(
            f"Coherence compares pairs of words, but top is {top} and the topics {np.shape(topics)}."
        )
    if window is None:
        window = _C_V_WINDOW if measure == "c_v" else "document"
    corpus = in_columns_of(topics, data, vocabulary, tokenizer, keep_order=window != "document")
    if not corpus.counts.nnz:
        raise InputError("The reference corpus holds no word of the topics' vocabulary.")
    if window == "document":
        return _MEASURES[measure](cooccurrence.in_documents(corpus.counts, ids), corpus.num_documents)
    check_count("window", window)
    assert corpus.sequences is not None
    return _MEASURES[measure](
        *cooccurrence.in_windows(corpus.sequences.words, corpus.sequences.offsets, ids, window)
    )


def _npmi(joint: Float[np.ndarray, "K top top"], total: int) -> Float[np.ndarray, " K"]:
    """The mean over pairs of log(p_ij / (p_i p_j)) / −log p_ij (Bouma 2009), with its limits −1 and 1."""
    i, j = np.tril_indices(joint.shape[1], -1)
    return np.where(joint == 0, -1, _npmi_matrix(joint / total, 0))[:, i, j].mean(1)


def _umass(joint: Float[np.ndarray, "K top top"], total: int) -> Float[np.ndarray, " K"]:
    """The mean over pairs of log((n_ij + 1) / n_j), where j is the likelier word (Mimno et al. 2011).

    A pair with a missing word gets the lowest value that a pair can have, log(1 / total).
    """
    i, j = np.tril_indices(joint.shape[1], -1)
    missing = (joint[:, i, i] == 0) | (joint[:, j, j] == 0)
    return np.log((joint[:, i, j] + 1) / np.where(missing, total, joint[:, j, j])).mean(1)


def _c_v(joint: Float[np.ndarray, "K top top"], total: int) -> Float[np.ndarray, " K"]:
    """The mean cosine between each word's vector of NPMIs and their sum (Röder, Both and Hinneburg 2015).

    A missing word has a vector of zeros, and a cosine of 0.
    """
    vectors = np.nan_to_num(_npmi_matrix(joint / total, _C_V_EPSILON), posinf=0)
    whole = vectors.sum(1, keepdims=True)
    norms = np.linalg.norm(vectors, axis=2) * np.linalg.norm(whole, axis=2)
    return ((vectors * whole).sum(2) / np.where(norms > 0, norms, 1)).mean(1)


def _npmi_matrix(joint: Float[np.ndarray, "K top top"], epsilon: float) -> Float[np.ndarray, "K top top"]:
    """Not finite for a missing word, nor for an unseen pair if epsilon is 0."""
    single = np.diagonal(joint, axis1=1, axis2=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.log((joint + epsilon) / (single[:, :, None] * single[:, None, :])) / -np.log(
            joint + epsilon
        )
    return np.where(joint == 1, 1, npmi)


_MEASURES = {"npmi": _npmi, "umass": _umass, "c_v": _c_v}
