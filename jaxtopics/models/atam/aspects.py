"""Marking tokens as symptoms or treatments, from lists of phrases.

A marked corpus has 3 V columns: word w with aspect y is column y V + w.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Bool, Int
from scipy import sparse

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sequences import Sequences, kept_before
from jaxtopics.io.phrase_lists import Phrase, spellings_of

GENERAL, SYMPTOM, TREATMENT = range(3)
NUM_ASPECTS = 3

# An aspect, then for each token 2 × its word, plus 1 if it must follow the last with nothing between.
Pattern = tuple[int, ...]


def find_patterns(
    symptoms: Sequence[Phrase], treatments: Sequence[Phrase], corpus: Corpus
) -> tuple[tuple[Pattern, ...], tuple[Phrase, ...]]:
    """The phrases in the corpus's word ids, and those that have a word outside its vocabulary."""
    patterns, absent = set(), []
    for aspect, phrases in ((SYMPTOM, symptoms), (TREATMENT, treatments)):
        for phrase in phrases:
            found = {(aspect, *codes) for codes in spellings_of(phrase, corpus)}
            patterns |= found
            if not found:
                absent.append(phrase)
    return tuple(sorted(patterns)), tuple(absent)


def marked_words(patterns: Sequence[Pattern], aspect: int) -> Int[np.ndarray, " M"]:
    """The words that can have this aspect, in order."""
    return np.unique(
        np.array([code // 2 for y, *codes in patterns if y == aspect for code in codes], np.int32)
    )


def mark(
    corpus: Corpus, patterns: Sequence[Pattern], kept: Bool[np.ndarray, " T"] | None = None
) -> sparse.csr_array:
    """The counts in 3 V columns. Where phrases overlap the longer one wins, and then a treatment.

    With `kept`, the whole of the ordered text is marked, and those tokens alone are counted.
    """
    num_words, counts, sequences = corpus.num_words, corpus.counts, corpus.sequences
    by_word = np.full(num_words, GENERAL, np.int64)
    for aspect, code in sorted(pattern for pattern in patterns if len(pattern) == 2):
        by_word[code // 2] = aspect
    longer = [pattern for pattern in patterns if len(pattern) > 2]
    if sequences is None or (not longer and kept is None):
        columns = (np.arange(num_words) + num_words * by_word).astype(counts.indices.dtype)[counts.indices]
        shape = corpus.num_documents, NUM_ASPECTS * num_words
        return sparse.csr_array((counts.data, columns, counts.indptr), shape).sorted_indices()
    aspects = by_word[sequences.words]
    for aspect, starts, length in _occurrences(longer, sequences, num_words):
        aspects[starts[:, None] + np.arange(length)] = aspect
    marked = dataclasses.replace(sequences, words=sequences.words + num_words * aspects)
    if kept is not None:
        marked = Sequences(marked.words[kept], kept_before(kept)[marked.offsets], marked.adjacent[kept])
    return marked.count(NUM_ASPECTS * num_words)


def _occurrences(
    patterns: Sequence[Pattern], sequences: Sequences, num_words: int
) -> Iterator[tuple[int, Int[np.ndarray, " starts"], int]]:
    """The aspect, starts and length of each pattern's matches, shortest pattern first."""
    words, ends = sequences.words, np.zeros(len(sequences.words) + 1, bool)
    ends[sequences.offsets] = True
    begins_one = np.zeros(num_words, bool)
    begins_one[[pattern[1] // 2 for pattern in patterns]] = True
    # One sort of the places by their first two words leaves each pattern only its own candidates to check.
    places = np.flatnonzero(begins_one[words] & ~ends[1:])
    pairs = words[places].astype(np.int64) * num_words + words[places + 1]
    order = np.argsort(pairs)
    ordered = sorted(patterns, key=lambda pattern: (len(pattern), pattern[0]))
    wanted = np.array([pattern[1] // 2 * num_words + pattern[2] // 2 for pattern in ordered], np.int64)
    firsts, lasts = pairs[order].searchsorted([wanted, wanted + 1])
    for number in np.flatnonzero(lasts > firsts):
        (aspect, *codes), starts = ordered[number], places[order[firsts[number] : lasts[number]]]
        for step, code in enumerate(codes[1:], 1):
            starts = starts[~ends[starts + step]]
            starts = starts[
                (words[starts + step] == code // 2) & (sequences.adjacent[starts + step] >= code % 2)
            ]
        yield aspect, starts, len(codes)
