"""Finds pairs of words that belong together, such as "soviet union", and joins them into one token."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

import numpy as np
from jaxtyping import Int

GAP = ""  # stands in a stream of tokens wherever a word or punctuation was dropped
JOINER = "_"


def find_phrases(
    stream: Int[np.ndarray, " T"], words: Sequence[str], *, min_count: int = 5, threshold: float = 0.5
) -> frozenset[tuple[str, str]]:
    """The neighbouring pairs seen `min_count` times whose normalised pointwise mutual information,

        NPMI(a, b) = log(p(a, b) / (p(a) p(b))) / −log p(a, b),

    reaches `threshold`. In `stream`, a negative id stands between tokens that are not neighbours.
    """
    first, second = stream[:-1], stream[1:]
    neighbours = (first >= 0) & (second >= 0) & (first != second)
    pairs, together = np.unique(
        first[neighbours].astype(np.int64) * len(words) + second[neighbours], return_counts=True
    )
    common = together >= min_count
    first, second = np.divmod(pairs[common], max(len(words), 1))
    alone = np.bincount(stream[stream >= 0], minlength=len(words))
    total = max(int(alone.sum()), 1)
    log_joint = np.log(together[common] / total)
    npmi = (log_joint - np.log(alone[first] / total) - np.log(alone[second] / total)) / -log_joint
    chosen = npmi >= threshold
    return frozenset((words[a], words[b]) for a, b in zip(first[chosen], second[chosen], strict=True))


def join_phrases(tokens: Sequence[str], pairs: Container[tuple[str, str]]) -> Iterator[tuple[str, int, int]]:
    """Joins listed pairs from left to right. Yields each new token with its first and last old position."""
    position, last = 0, len(tokens) - 1
    while position <= last:
        if position < last and (tokens[position], tokens[position + 1]) in pairs:
            yield tokens[position] + JOINER + tokens[position + 1], position, position + 1
            position += 2
        else:
            yield tokens[position], position, position
            position += 1
