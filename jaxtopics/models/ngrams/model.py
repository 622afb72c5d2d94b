"""Topical n-grams, after Wang, McCallum and Wei (2007)."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float
from scipy import sparse

from jaxtopics.algorithms import Algorithm, Priors
from jaxtopics.checks import check_count
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sequences import Sequences
from jaxtopics.evaluation.completion import HeldOut, halve_tokens, infer_proportions, score, unseen_share
from jaxtopics.evaluation.marginal import marginal_log_likelihood
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.fitting.model import check_priors
from jaxtopics.limits import check_topic_matrix
from jaxtopics.models.admixture import AdmixtureModel
from jaxtopics.models.ngrams.em import NGramEM, NGrams
from jaxtopics.models.ngrams.kernels import likelihoods
from jaxtopics.models.ngrams.pairs import NONE, count_pairs, find_pairs, pair_of_tokens
from jaxtopics.random import SampledCorpus, count_tokens, host_generator
from jaxtopics.types import InputError, Key, float_type, for_training, pytree, static


@pytree
class TopicalNGrams(AdmixtureModel):
    """Each token has a topic z ~ θ, as in LDA. Straight after the word v, it continues a phrase with probability
    ψ_v and comes from σ_zv; otherwise it comes from the topic's own words β_z.

    Unlike in the paper, ψ depends on the word alone, and σ covers only pairs that the corpus repeats.

    Args:
        num_topics: K.
        alpha: A number. If None, one for each topic is learned.
        eta: The prior of β, a number. Learned if None.
        sharing: The prior tokens that tie a word's successors in one topic to those in all topics.
        min_documents: Only pairs in this many documents can be phrases.
    """

    num_topics: int = static()
    alpha: ArrayLike | None = None
    eta: ArrayLike | None = None
    sharing: ArrayLike = 10.0
    min_documents: int = static(default=2)
    # `bind` fills in the fields of the algorithm that come from the corpus.
    training: dict[str, Any] | None = for_training()

    Parameters = NGrams
    keep_order = True

    def __post_init__(self) -> None:
        check_count("num_topics", self.num_topics)
        check_count("min_documents", self.min_documents, least=2)
        check_priors(self, learned=("alpha", "eta"), required=("sharing",))

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        priors = Priors(self.num_topics, self.alpha, self.eta)
        return {"crossfit": partial(NGramEM, priors, sharing=self.sharing, **self.training or {})}

    def bind(self, corpus: Corpus) -> TopicalNGrams:
        assert corpus.sequences is not None
        pairs = find_pairs(corpus.sequences, corpus.num_words, self.min_documents)
        if not len(pairs.counts):
            raise InputError(
                f"No pair of neighbouring words is in {self.min_documents} documents, so there are no phrases "
                "to learn. Use LDA, or more documents."
            )
        check_topic_matrix(self.num_topics, corpus.num_words + len(pairs.counts))
        training = {"pairs": pairs, "num_tokens": float_type().type(corpus.num_tokens)}
        return dataclasses.replace(self, training=training)

    def table(self, parameters: NGrams) -> Float[Array, "C K"]:
        return likelihoods(
            parameters.topics.T, parameters.continuation, parameters.successors.T, parameters.pairs
        )

    def sample(self, key: Key, parameters: NGrams, num_documents: int, length: ArrayLike) -> SampledCorpus:
        """Unbroken text: every word but a document's first is the neighbour of the one before."""
        for_words, for_phrases = jax.random.split(key)
        plain = super().sample(for_words, parameters, num_documents, length)
        rng = host_generator(for_phrases)
        words, lengths = plain.words, np.diff(plain.offsets)
        (first, second), chances = np.asarray(parameters.pairs), np.asarray(parameters.continuation)
        starts = first.searchsorted(np.arange(len(chances) + 1))
        edges = np.append(0, np.cumsum(np.asarray(parameters.successors), dtype=np.float64))
        for position in range(1, lengths.max()):
            places = plain.offsets[:-1][lengths > position] + position
            places = places[rng.random(len(places)) < chances[words[places - 1]]]
            rows = plain.assignments[places].astype(np.int64) * len(first)
            low, high = (edges[rows + starts[words[places - 1] + end]] for end in (0, 1))
            words[places] = second[edges.searchsorted(rng.uniform(low, high), "right") - 1 - rows]
        return plain._replace(counts=count_tokens(words, lengths, len(chances)))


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
        return logs + corpus.lengths * np.log(total) + breaks

    def _count(self, sequences: Sequences, chosen: Bool[np.ndarray, " T"] | None = None) -> sparse.csr_array:
        return count_pairs(sequences, np.asarray(self.pairs), self.num_words, chosen)

    def _log_breaks(self, sequences: Sequences) -> Float[np.ndarray, " T"]:
        """log(1 − ψ) for the tokens that follow a word in no known pair, which the table leaves out."""
        unpaired = sequences.adjacent & (
            pair_of_tokens(sequences, np.asarray(self.pairs), self.num_words) == NONE
        )
        return np.log1p(-np.asarray(self.continuation, np.float64)[np.roll(sequences.words, 1)] * unpaired)
