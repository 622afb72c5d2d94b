"""What a fitted LDA offers beyond other models."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from jaxtopics.api.fitted import Fitted, by_document, require_room_by_token
from jaxtopics.data.corpus import Corpus
from jaxtopics.evaluation import marginal_log_likelihood
from jaxtopics.fitting.posterior import DOCUMENTS_AT_ONCE, NUM_CHAINS, entry_topics, proportion_draws
from jaxtopics.memory import require_memory
from jaxtopics.models.base import as_prior, check_count, check_shape
from jaxtopics.models.lda import LDA
from jaxtopics.types import InputError


class Intervals(NamedTuple):
    """Equal-tailed credible intervals of documents' proportions, and the posterior means."""

    lower: Float[np.ndarray, "D K"]
    upper: Float[np.ndarray, "D K"]
    mean: Float[np.ndarray, "D K"]


class FittedLDA(Fitted, models=(LDA,)):
    """Topics, with the priors `alpha` and `eta`. Where a method takes `alpha`, it replaces the fitted one."""

    def log_likelihood(
        self, documents: Any, *, alpha: ArrayLike | None = None, num_particles: int = 128, seed: int = 0
    ) -> Float[np.ndarray, " D"]:
        """An estimate of each document's log p(words), which converges as the particles grow."""
        corpus = self.encode(documents)
        return marginal_log_likelihood(
            self.topics, self._priors(corpus, alpha), corpus, num_particles=num_particles, seed=seed
        )

    def posterior_draws(
        self,
        documents: Any,
        num_draws: int = 1000,
        *,
        alpha: ArrayLike | None = None,
        burn_in: int = 50,
        seed: int = 0,
    ) -> Float[np.ndarray, "D draws K"]:
        """Draws of each document's proportions given the topics, by Gibbs sampling in 32 chains."""
        draws = list(self._draws(documents, num_draws, alpha, burn_in, seed, keeps_all=True))
        return np.array(draws, self.topics.dtype).reshape(-1, num_draws, self.num_topics)

    def credible_intervals(
        self,
        documents: Any,
        level: float = 0.9,
        *,
        num_draws: int = 1000,
        alpha: ArrayLike | None = None,
        burn_in: int = 50,
        seed: int = 0,
    ) -> Intervals:
        """For each document and topic, the range that holds `level` of the `posterior_draws`."""
        if not 0 < level < 1:
            raise InputError(f"level is {level}; expected a probability between 0 and 1, such as 0.9.")
        summaries = [
            (*np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0), draws.mean(0, dtype=float))
            for draws in self._draws(documents, num_draws, alpha, burn_in, seed)
        ]
        return Intervals(*np.reshape(summaries, (-1, 3, self.num_topics)).transpose(1, 0, 2))

    def token_posteriors(
        self, documents: Any, *, alpha: ArrayLike | None = None
    ) -> list[Float[np.ndarray, "N K"]]:
        """For each document, the topic probabilities of each of its `tokens`, as `transform` infers them."""
        return self._by_token(documents, alpha, likeliest=False)

    def token_topics(self, documents: Any, *, alpha: ArrayLike | None = None) -> list[Int[np.ndarray, " N"]]:
        """For each document, the likeliest topic of each of its `tokens`."""
        return self._by_token(documents, alpha, likeliest=True)

    def _priors(self, corpus: Corpus, alpha: ArrayLike | None) -> Float[np.ndarray, "D K"]:
        check_shape("alpha", alpha, len(corpus), self.num_topics, "documents by topics")
        prior = np.asarray(self.alpha) if alpha is None else as_prior("alpha", alpha)
        return np.broadcast_to(prior, (len(corpus), self.num_topics))

    def _draws(
        self,
        documents: Any,
        num_draws: int,
        alpha: ArrayLike | None,
        burn_in: int,
        seed: int,
        keeps_all: bool = False,
    ) -> Iterator[np.ndarray]:
        check_count("num_draws", num_draws)
        check_count("burn_in", burn_in, least=0)
        check_count("seed", seed, least=0)
        corpus, sequences = self._ordered(documents)
        held = len(corpus) if keeps_all else min(len(corpus), DOCUMENTS_AT_ONCE)
        # A document is padded by up to four times, and has a likelihood and each chain's topic for each token.
        working = 16 * float(corpus.lengths.max(initial=0)) * (self.num_topics + 2 * NUM_CHAINS)
        require_memory(
            8 * held * num_draws * self.num_topics + working,
            f"Making {num_draws:,} draws for each of {len(corpus):,} documents",
            "Take fewer draws, or fewer or shorter documents at a time.",
        )
        tokens = by_document(sequences.words, sequences.offsets)
        return proportion_draws(self.topics.T, self._priors(corpus, alpha), tokens, num_draws, burn_in, seed)

    def _by_token(self, documents: Any, alpha: ArrayLike | None, likeliest: bool) -> list[np.ndarray]:
        corpus, sequences = self._ordered(documents)
        require_room_by_token(corpus, 1 if likeliest else self.num_topics)
        by_entry = entry_topics(self.table, self._priors(corpus, alpha), corpus.counts, likeliest)
        cells = (
            np.repeat(np.arange(len(corpus)) * self.num_words, np.diff(sequences.offsets)) + sequences.words
        )
        return by_document(by_entry[np.unique(cells, return_inverse=True)[1]], sequences.offsets)
