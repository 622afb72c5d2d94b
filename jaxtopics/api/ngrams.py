"""What a fitted topical n-gram model offers beyond other models."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from jaxtopics.api.fitted import Fitted
from jaxtopics.data.pairs import NONE, count_pairs, pair_of_tokens
from jaxtopics.data.sequences import Sequences
from jaxtopics.evaluation.completion import HeldOut, halve_tokens, infer_proportions, score, unseen_share
from jaxtopics.evaluation.marginal import marginal_log_likelihood
from jaxtopics.models.base import check_count
from jaxtopics.models.ngrams import TopicalNGrams

MAX_EXTENSION = 2  # words at each end of a pair


class Phrase(NamedTuple):
    text: str  # its words, or their columns if there is no vocabulary, with spaces between
    uses: float  # expected, in this topic of the training documents


class FittedTopicalNGrams(Fitted, models=(TopicalNGrams,)):
    """Topics with their phrases. `topics` has the words that continue no phrase."""

    def top_phrases(self, count: int = 10) -> list[list[Phrase]]:
        """Each topic's most used phrases. A pair takes in the words that usually stand beside it."""
        check_count("count", count)
        uses, pairs, neighbours = (
            np.asarray(getattr(self, name)) for name in ("phrase_counts", "pairs", "neighbours")
        )
        is_phrase = np.append(uses.sum(0) > 0, False)  # the last is for NONE

        def beside(pair: int, side: int) -> list[int]:
            words: list[int] = []
            while len(words) < MAX_EXTENSION and is_phrase[pair := neighbours[side, pair]]:
                words.append(pairs[side, pair])
            return words

        def of_topic(row: np.ndarray) -> list[Phrase]:
            found: list[Phrase] = []
            candidates = np.flatnonzero(row >= 0.5)
            for pair in candidates[np.argsort(-row[candidates], kind="stable")]:
                words = [*reversed(beside(pair, 0)), *pairs[:, pair], *beside(pair, 1)]
                text = " ".join(self.vocabulary[word] if self.vocabulary else str(word) for word in words)
                if not any(f" {text} " in f" {other.text} " for other in found):
                    found.append(Phrase(text, float(row[pair])))
                if len(found) == count:
                    break
            return found

        return [of_topic(row) for row in uses]

    def transform(self, documents: Any) -> Float[np.ndarray, "D K"]:  # type: ignore[override]
        """Each document's topic proportions. It needs the order of the words."""
        return infer_proportions(
            self.model, self.parameters, self.table, self._count(self._ordered(documents)[1])
        )

    def held_out(self, documents: Any, *, seed: int = 0) -> HeldOut:  # type: ignore[override]
        """Document completion, on the tokens that every model gets. Each is predicted given the word before it.

        No held-out word helps to infer the proportions, not even as the neighbour of an observed one.
        """
        corpus, sequences = self._ordered(documents)
        observed = halve_tokens(corpus, seed)
        visible = dataclasses.replace(sequences, adjacent=sequences.adjacent & np.roll(observed, 1))
        proportions = infer_proportions(
            self.model, self.parameters, self.table, self._count(visible, observed)
        )
        logs = score(self.model, self.parameters, self.table, self._count(sequences, ~observed), proportions)
        logs += self._log_breaks(sequences)[~observed].sum()
        return HeldOut(logs, float((~observed).sum()), unseen_share(corpus))

    def log_likelihood(
        self, documents: Any, *, num_particles: int = 128, seed: int = 0
    ) -> Float[np.ndarray, " D"]:
        """An estimate of each document's log p(words), which converges as the particles grow."""
        corpus, sequences = self._ordered(documents)
        rows, counts = np.asarray(self.table, np.float64).T, self._count(sequences)
        # LDA's estimator wants distributions, so a further column brings all the rows to one sum.
        total = rows.sum(1).max() + 1
        rows = np.column_stack([rows, total - rows.sum(1)])
        counts.resize((len(corpus), rows.shape[1]))
        logs = marginal_log_likelihood(rows, self.alpha, counts, num_particles=num_particles, seed=seed)
        breaks = np.diff(np.append(0, self._log_breaks(sequences).cumsum())[sequences.offsets])
        return logs + corpus.lengths * np.log(total) + breaks  # type: ignore[no-any-return]

    def _count(self, sequences: Sequences, chosen: Bool[np.ndarray, " T"] | None = None) -> sparse.csr_array:
        return count_pairs(sequences, np.asarray(self.pairs), self.num_words, chosen)

    def _log_breaks(self, sequences: Sequences) -> Float[np.ndarray, " T"]:
        """log(1 − ψ) for the tokens that follow a word in no known pair, which the table leaves out."""
        unpaired = sequences.adjacent & (
            pair_of_tokens(sequences, np.asarray(self.pairs), self.num_words) == NONE
        )
        return np.log1p(-np.asarray(self.continuation, np.float64)[np.roll(sequences.words, 1)] * unpaired)
