"""Pairs of neighbouring words as further columns of a corpus."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from jaxtopics.corpus.sequences import Sequences, distinct, kept_before
from jaxtopics.types import float_type

NONE = -1
USUAL = 2 / 3  # of a pair's occurrences


class Pairs(NamedTuple):
    """The P pairs that a corpus repeats, in order of their words."""

    words: Int[np.ndarray, "2 P"]
    neighbours: Int[np.ndarray, "2 P"]  # the overlapping pair that usually comes before, and after; or NONE
    counts: Float[np.ndarray, " P"]
    followed: Float[np.ndarray, " V"]  # how often each word has a neighbour after it


def find_pairs(sequences: Sequences, num_words: int, min_documents: int) -> Pairs:
    """The pairs in at least so many documents."""
    places = np.flatnonzero(sequences.adjacent)
    keys, found = np.unique(_keys(sequences, places, num_words), return_inverse=True)
    documents = sequences.offsets.searchsorted(places, "right")
    spread = np.bincount(distinct(documents * len(keys) + found) % max(len(keys), 1), minlength=len(keys))
    words = np.stack(np.divmod(keys[spread >= min_documents], num_words)).astype(np.int32)
    pairs = pair_of_tokens(sequences, words, num_words)
    counts = np.bincount(pairs[pairs != NONE], minlength=words.shape[1])
    overlap = (pairs[:-1] != NONE) & (pairs[1:] != NONE)
    left, right = pairs[:-1][overlap], pairs[1:][overlap]
    neighbours = np.stack([_usual(right, left, counts), _usual(left, right, counts)])
    followed = np.bincount(sequences.words[places - 1], minlength=num_words)
    return Pairs(words, neighbours, counts.astype(float_type()), followed.astype(float_type()))


def pair_of_tokens(
    sequences: Sequences, words: Int[np.ndarray, "2 P"], num_words: int
) -> Int[np.ndarray, " T"]:
    """The pair that each token ends, or NONE."""
    pairs, places = np.full(len(sequences.words), NONE), np.flatnonzero(sequences.adjacent)
    known = np.append(words[0].astype(np.int64) * num_words + words[1], num_words**2)
    keys = _keys(sequences, places, num_words)
    found = known.searchsorted(keys)
    pairs[places] = np.where(known[found] == keys, found, NONE)
    return pairs


def count_pairs(
    sequences: Sequences,
    words: Int[np.ndarray, "2 P"],
    num_words: int,
    chosen: Bool[np.ndarray, " T"] | None = None,
) -> sparse.csr_array:
    """Documents by V + P columns. A token counts once: for the pair that it ends, or else for its word."""
    pairs = pair_of_tokens(sequences, words, num_words)
    columns = np.where(pairs == NONE, sequences.words, num_words + pairs)
    chosen = np.ones(len(columns), bool) if chosen is None else chosen
    kept = Sequences(columns[chosen], kept_before(chosen)[sequences.offsets], sequences.adjacent[chosen])
    return kept.count(num_words + words.shape[1])


def _keys(sequences: Sequences, places: Int[np.ndarray, " N"], num_words: int) -> Int[np.ndarray, " N"]:
    return sequences.words[places - 1].astype(np.int64) * num_words + sequences.words[places]


def _usual(pairs: np.ndarray, beside: np.ndarray, counts: Int[np.ndarray, " P"]) -> Int[np.ndarray, " P"]:
    keys, together = np.unique(pairs * len(counts) + beside, return_counts=True)
    pairs, beside = np.divmod(keys, max(len(counts), 1))
    usual, neighbours = together >= USUAL * counts[pairs], np.full(len(counts), NONE, np.int32)
    neighbours[pairs[usual]] = beside[usual]
    return neighbours
