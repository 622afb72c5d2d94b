"""Numbers the words of a corpus, and chooses which to keep."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from jaxtyping import Bool, Int

from jaxtopics.text.phrases import GAP
from jaxtopics.types import InputError

# Ids in a stream of tokens that are not words.
DROPPED, END, UNSEEN = -1, -2, -3

_BOUNDARY = (None,)
_MAX_SHARE_LOST = 0.25  # of all tokens, to each automatic frequency limit
_MAX_KEPT_INDEXES = 8


class WordIndex(dict[str | None, int]):
    """The column of each word of a fixed vocabulary."""

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__({GAP: DROPPED, None: END})
        self.update(zip(words, range(len(words)), strict=True))

    def __missing__(self, word: str) -> int:
        _check_word(word)
        return UNSEEN

    def encode(self, documents: Iterable[Iterable[str]]) -> Int[np.ndarray, " T"]:
        """One stream of ids, with `END` after each document."""
        ended = chain.from_iterable(part for document in documents for part in (document, _BOUNDARY))
        return np.fromiter(map(self.__getitem__, ended), np.int32)


class GrowingIndex(WordIndex):
    """Gives each new word the next id."""

    def __init__(self) -> None:
        super().__init__(())
        self.words: list[str] = []

    def __missing__(self, word: str) -> int:
        _check_word(word)
        self[word] = number = len(self.words)
        self.words.append(str(word))
        return number


def _check_word(word: object) -> None:
    if not isinstance(word, str):
        raise InputError(f"Tokens must be all strings or all integer ids, but one is {word!r:.40}.")


# Hashing a long tuple takes longer than counting a short text, so these are found by identity.
_indexes: dict[int, tuple[tuple[str, ...], WordIndex]] = {}


def as_vocabulary(words: Iterable[str]) -> tuple[str, ...]:
    if id(words) in _indexes:
        return _indexes[id(words)][0]
    if isinstance(words, str):
        raise InputError(f"A vocabulary is a list of words, not the string {words!r:.40}.")
    if isinstance(words, dict):  # word → column, as scikit-learn keeps it
        words = sorted(words, key=words.__getitem__)
    if not (isinstance(words, tuple) and set(map(type, words)) <= {str}):
        words = tuple(map(str, words))
    if len(set(words)) < len(words):
        word, times = Counter(words).most_common(1)[0]
        raise InputError(f"The vocabulary lists {word!r} {times} times; each word must name one column.")
    return words


def index_of(vocabulary: tuple[str, ...]) -> WordIndex:
    """The vocabulary's index, built once for as long as the same tuple is passed."""
    entry = _indexes.get(id(vocabulary))
    if entry is None:
        if len(_indexes) >= _MAX_KEPT_INDEXES:
            _indexes.clear()
        entry = _indexes[id(vocabulary)] = vocabulary, WordIndex(vocabulary)
    return entry[1]


def require_words(index: GrowingIndex) -> None:
    if not index.words:
        raise InputError(
            "No words are left: the documents are empty, or hold only stop words, numbers and links."
        )


def choose_words(
    documents: Int[np.ndarray, " V"],
    tokens: Int[np.ndarray, " V"],
    num_documents: int,
    *,
    min_documents: int | None,
    max_share: float | None,
    max_words: int | None,
) -> Bool[np.ndarray, " V"]:
    """Applies the frequency limits, given each word's numbers of documents and of tokens.

    A limit that is None is chosen here, and gives way where it would drop over a quarter of the tokens.
    """
    affordable = _MAX_SHARE_LOST * tokens.sum()
    if min_documents is None:
        min_documents = (
            1 if num_documents < 50 else 2 if num_documents < 1000 else 3 if num_documents < 10_000 else 5
        )
        while tokens[documents < min_documents].sum() > affordable:
            min_documents -= 1
    if max_share is None:
        drop_common = num_documents >= 100 and tokens[documents > num_documents / 2].sum() <= affordable
        max_share = 0.5 if drop_common else 1.0
    if not 0 < max_share <= 1:
        raise InputError(f"max_share is a share of the documents, above 0 and at most 1, but is {max_share}.")
    if max_words is not None and max_words < 1:
        raise InputError(f"max_words must be at least 1, but is {max_words}.")
    keep = (documents >= min_documents) & (documents <= max_share * num_documents)
    if not keep.any():
        raise InputError(
            f"No words are left: none of {len(keep):,} is in at least {min_documents} of the "
            f"{num_documents:,} documents and in at most {max_share:.0%} of them. Loosen these limits."
        )
    if max_words is not None and keep.sum() > max_words:
        keep[np.argsort(-tokens * keep, kind="stable")[max_words:]] = False
    return keep
