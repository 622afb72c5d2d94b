"""Topical n-grams, after Wang, McCallum and Wei (2007)."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.algorithms.admixture import Priors
from jaxtopics.algorithms.base import Algorithm
from jaxtopics.algorithms.ngrams import NGramEM, NGrams
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.limits import check_topic_matrix
from jaxtopics.data.pairs import find_pairs
from jaxtopics.kernels.ngrams import likelihoods
from jaxtopics.models.admixture import AdmixtureModel
from jaxtopics.models.base import check_count, check_numbers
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
        check_numbers(self, learned=("alpha", "eta"), required=("sharing",))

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
        return plain._replace(counts=count_tokens(words, lengths, len(chances)))  # type: ignore[no-any-return]
