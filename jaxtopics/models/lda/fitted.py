"""A fitted LDA: the posterior of new documents, and learning from them.

In an update, what was learned becomes the prior: Broderick, Boyd, Wibisono, Wilson and Jordan (2013), "Streaming
variational Bayes".
"""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.checks import as_prior, check_count, check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.evaluation import marginal_log_likelihood, top_word_ids
from jaxtopics.fitting.fit import Interrupted, fit
from jaxtopics.fitting.fitted import Fitted, by_document, reserve_room_by_token
from jaxtopics.io.prepared import as_prepared
from jaxtopics.memory import require_memory
from jaxtopics.models.lda.model import LDA
from jaxtopics.models.lda.posterior import DOCUMENTS_AT_ONCE, NUM_CHAINS, entry_topics, proportion_draws
from jaxtopics.types import InputError, TopicWarning


class Intervals(NamedTuple):
    """Equal-tailed credible intervals of documents' proportions, and the posterior means."""

    lower: Float[np.ndarray, "D K"]
    upper: Float[np.ndarray, "D K"]
    mean: Float[np.ndarray, "D K"]


class FittedLDA(Fitted, models=(LDA,)):
    """Topics, with the priors `alpha` and `eta`. Where a method takes `alpha`, it replaces the fitted one."""

    @cached_property
    def table(self) -> Float[Array, "V K"]:
        """Transposed on the host, which needs no program for each size of vocabulary."""
        traced = isinstance(self.topics, jax.core.Tracer)
        return self.topics.T if traced else jax.device_put(np.asarray(self.topics).T)

    def update(self, documents: Any, *, keep: float = 1.0, **settings: Any) -> Fitted:
        """A model that has also learned from new documents. Its words, priors and topic numbers are this one's.

        Its `last_update` has the unseen share and each topic's drift. A topic that was taken over is a warning.

        Args:
            keep: The share of the old counts to keep. Below 1, the past fades.
            settings: Keywords of `fit`, such as `checkpoint=`.
        """
        if type(self.model) is not LDA:
            return super().update(documents)
        return _update(self, documents, keep, **settings)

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
        reserve_room_by_token(corpus, 1 if likeliest else self.num_topics)
        by_entry = entry_topics(self.table, self._priors(corpus, alpha), corpus.counts, likeliest)
        cells = (
            np.repeat(np.arange(len(corpus)) * self.num_words, np.diff(sequences.offsets)) + sequences.words
        )
        return by_document(by_entry[np.unique(cells, return_inverse=True)[1]], sequences.offsets)


def _update(old: Fitted, documents: Any, keep: float, **settings: Any) -> Fitted:
    if not 0 <= keep <= 1:
        raise InputError(f"keep is {keep}; expected the share of the old counts to keep, from 0 to 1.")
    corpus: Any = as_prepared(documents)
    tokens = 0 if corpus is None else corpus.num_tokens
    if corpus is None:
        corpus = old.encode(Path(documents) if isinstance(documents, str) else documents)  # as `fit` reads it
        tokens = corpus.num_tokens + corpus.unseen.sum()
    elif old.vocabulary is not None:
        corpus = corpus.with_vocabulary(old.vocabulary)
    else:
        old.encode(corpus.sample(1))  # refuses another width
    if not corpus.num_tokens:
        raise InputError(
            "The new documents have no word of the model's vocabulary, so there is nothing to learn."
        )
    learned = jax.device_get(old.parameters)
    prior = learned.eta + keep * np.maximum(np.asarray(old.parameters.concentration) - learned.eta, 0)
    # Softening the prior to finish would weigh the old documents several times.
    options = {"finish_softness": 1.0} | dict(settings.pop("options", None) or {})

    def joined(new: Fitted) -> Fitted:
        parameters = new.parameters._replace(eta=old.eta, sizes=new.sizes + np.float32(keep) * old.sizes)
        earlier = old.provenance.settings
        about = new.provenance.settings | {"updates": earlier.get("updates", 0) + 1}
        about |= {"columns": earlier["columns"]} if "columns" in earlier else {}
        about |= {"last_update": _changes(old, new, float(1 - corpus.num_tokens / tokens))}
        return Fitted.of(
            old.model, parameters, dataclasses.replace(old.provenance, history=new.history, settings=about)
        )

    try:
        model = LDA(old.num_topics, learned.alpha, prior)
        new = joined(
            fit(model, corpus, method="crossfit", topics=learned.topics, options=options, **settings)
        )
    except Interrupted as stop:
        raise Interrupted(joined(stop.fitted)) from None
    for caution in _cautions(old, new):
        warnings.warn(caution, TopicWarning, stacklevel=3)
    return new


def _changes(old: Fitted, new: Fitted, unseen_share: float) -> dict[str, Any]:
    """The fields of an `Update`, as JSON."""
    drift = np.abs(np.asarray(new.topics) - np.asarray(old.topics)).sum(1, dtype=np.float64) / 2
    tops = zip(top_word_ids(old.topics), top_word_ids(new.topics), strict=True)
    kept = np.array([len({*before} & {*after}) / len(before) for before, after in tops])
    taken_over = np.flatnonzero((drift > 0.5) | (kept < 0.5))
    return {"unseen_share": unseen_share, "drift": drift.tolist(), "taken_over": taken_over.tolist()}


def _cautions(old: Fitted, new: Fitted) -> Iterator[str]:
    changes = new.last_update
    assert changes is not None
    if changes.unseen_share > 0.5:
        yield (
            f"{changes.unseen_share:.0%} of the new documents' tokens are outside the model's vocabulary, and were "
            "dropped. If they are on another subject or in another language, fit a new model."
        )
    before, after = ([" ".join(map(str, words)) for words in each.top_words(5)] for each in (old, new))
    for topic in changes.taken_over:
        yield (
            f"The new documents have taken over topic {topic}: it was {before[topic]!r}, and is now "
            f"{after[topic]!r}. Its old name and figures no longer apply."
        )
