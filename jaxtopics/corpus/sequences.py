"""The words of a corpus in their order."""

from __future__ import annotations

import dataclasses

import numpy as np
from jaxtyping import Bool, Int
from scipy import sparse


@dataclasses.dataclass(frozen=True, eq=False)
class Sequences:
    """The kept words in their order: document d is `words[offsets[d]:offsets[d + 1]]`.

    `adjacent` marks the tokens that followed the one before with no dropped word or punctuation between.
    """

    words: Int[np.ndarray, " T"]
    offsets: Int[np.ndarray, " D+1"]
    adjacent: Bool[np.ndarray, " T"]

    @classmethod
    def of_counts(cls, counts: sparse.csr_array) -> Sequences:
        """The tokens of whole counts, in the order of their columns."""
        repeats = counts.data.astype(np.int64)
        words = np.repeat(counts.indices, repeats)
        return cls(words, np.append(0, repeats.cumsum())[counts.indptr], np.zeros(len(words), bool))

    def __getitem__(self, rows: Int[np.ndarray, " rows"]) -> Sequences:
        lengths = np.diff(self.offsets)[rows]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        tokens = ranges(self.offsets[rows], lengths)
        return Sequences(self.words[tokens], offsets, self.adjacent[tokens])

    def renumbered(self, columns: Int[np.ndarray, " V"]) -> Sequences:
        """Gives word w the id `columns[w]`, or drops it if that is negative."""
        words = columns[self.words]
        kept = words >= 0
        adjacent = self.adjacent & np.roll(kept, 1)
        return Sequences(words[kept], kept_before(kept)[self.offsets], adjacent[kept])

    def count(self, num_words: int) -> sparse.csr_array:
        """The (D, V) counts."""
        rows = np.arange(len(self.offsets), dtype=np.int64) * num_words
        cells = np.repeat(rows[:-1], self.offsets[1:] - self.offsets[:-1]) + self.words
        cells, counts = np.unique(cells, return_counts=True)
        offsets = cells.searchsorted(rows).astype(np.int32 if len(cells) < 2**31 else np.int64)
        return sparse.csr_array(
            (counts.astype(np.int32), (cells % num_words).astype(np.int32), offsets),
            shape=(len(rows) - 1, num_words),
        )


def kept_before(kept: Bool[np.ndarray, " T"]) -> Int[np.ndarray, " T+1"]:
    """How many entries before each place are kept, which maps old offsets to new ones."""
    totals = np.zeros(len(kept) + 1, np.int64)
    kept.cumsum(out=totals[1:])
    return totals


def distinct(keys: Int[np.ndarray, " N"]) -> Int[np.ndarray, " distinct"]:
    """Sorted. `np.unique` alone hashes them first, which takes many times as long when most differ."""
    keys = np.sort(keys)
    return keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]


def ranges(starts: Int[np.ndarray, " D"], lengths: Int[np.ndarray, " D"]) -> Int[np.ndarray, " total"]:
    """arange(start, start + length) for each pair, joined."""
    positions = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    positions += np.arange(len(positions))
    return positions
