"""Cross-fitted EM for topical n-grams.

Given the word before each token, the model is LDA with other likelihoods. Counts have a row for each of the V
words, then one for each of the P pairs.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms.crossfit import CrossFittedEM, GlobalState, PassTotals
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.kernels.repeatable import add_at
from jaxtopics.kernels.rows import TINY, sum_first
from jaxtopics.layout.blocks import Packed
from jaxtopics.layout.packing import Layout
from jaxtopics.models.ngrams import kernels as ngrams
from jaxtopics.models.ngrams.pairs import Pairs, count_pairs
from jaxtopics.types import Key, Scalar, pytree


class NGrams(NamedTuple):
    """What a fit of topical n-grams ends with."""

    topics: Float[Array, "K V"]  # of the words that continue no phrase
    alpha: Float[Array, " K"]
    eta: Scalar
    sizes: Float[Array, " K"]  # each topic's expected number of training tokens
    pairs: Int[Array, "2 P"]
    continuation: Float[Array, " V"]  # ψ, the chance that the neighbour after a word continues a phrase
    successors: Float[Array, "K P"]  # σ, p(second word | topic, first word, a phrase continues)
    phrase_counts: Float[Array, "K P"]  # the pair's expected uses as a phrase, with both words in the topic
    neighbours: Int[Array, "2 P"]  # as in `Pairs`


@pytree
class NGramState(GlobalState):
    phrases: Float[Array, " P"]  # how many of each pair's tokens continue a phrase


@pytree
class NGramEM(CrossFittedEM[NGramState, PassTotals]):
    """`sharing` is the weight, in tokens, of all topics' successors of a word in those of one topic."""

    pairs: Pairs = None  # type: ignore[assignment]
    num_tokens: ArrayLike = 1.0
    sharing: ArrayLike = 10.0

    def num_rows(self, num_words: int) -> int:
        return num_words + len(self.pairs.counts)

    def packing_key(self, corpus: Corpus) -> None:
        return None

    def pack(self, corpus: Corpus, layout: Layout | None = None) -> Packed:
        assert corpus.sequences is not None
        return super().pack(Corpus(count_pairs(corpus.sequences, self.pairs.words, corpus.num_words)), layout)

    def starting_rows(self, key: Key, topics: Float[Array, "K V"]) -> Float[Array, "K C"]:
        return jnp.pad(topics, ((0, 0), (0, len(self.pairs.counts))))

    def start(self, data: Packed, counts: Float[Array, "C K"]) -> NGramState:
        shared = super().start(data, counts)
        # The first estimate is under a single topic.
        phrases = ngrams.revise(data.word_counts[:, None], self.pairs.counts / 2, shared.eta, self.pairs)
        return shared.extended(NGramState, phrases=phrases)

    def word_factors(self, shared: NGramState, own: Float[Array, "C K"], data: Packed) -> Float[Array, "C K"]:
        counts = self.fold_topics(replace(shared, eta=0 * shared.eta), own, data)
        eta = shared.eta * self.softness(shared)
        return ngrams.likelihoods(*self._distributions(counts, shared.phrases, eta), self.pairs.words)

    def m_step(self, before: NGramState, counts: Float[Array, "C K"], totals: PassTotals) -> NGramState:
        phrases = ngrams.revise(jnp.maximum(before.counts, 0), before.phrases, before.eta, self.pairs)
        return replace(super().m_step(before, counts, totals), phrases=phrases)

    def next_eta(self, before: NGramState, counts: Float[Array, "C K"]) -> Scalar:
        single = ngrams.split(counts, before.phrases, self.pairs)[0]
        return super().next_eta(replace(before, row_words=before.row_words[: len(single)]), single)

    def score(self, before: NGramState, objective: Scalar, totals: PassTotals) -> Scalar:
        """Tokens that follow a word in no known pair have a factor 1 − ψ, which is alike in all the topics."""
        unpaired = add_at(
            jnp.asarray(self.pairs.followed), self.pairs.words[0], -jnp.asarray(self.pairs.counts)
        )
        rest = (unpaired * jnp.log1p(-ngrams.continuation(before.phrases, self.pairs))).sum()
        return super().score(before, objective, totals) + rest / self.num_tokens

    def conclude(self, shared: NGramState) -> NGrams:
        flat, words = super().conclude(shared), jnp.asarray(self.pairs.words)
        counts = jnp.maximum(shared.counts[:, : self.priors.num_topics], 0)
        topics, continuation, successors = self._distributions(counts, shared.phrases, shared.eta)
        # The second word's topic follows the document alone, so the first word has the larger say.
        by_word = add_at(counts[: len(topics)], words[1], counts[len(topics) :])
        joint = counts[len(topics) :] * (by_word / (sum_first(by_word)[None, :] + TINY))[words[0]]
        uses = joint * (shared.phrases / (joint.sum(1) + TINY))[:, None]
        return NGrams(
            topics.T, flat.alpha, flat.eta, flat.sizes,
            words, continuation, successors.T, uses.T, jnp.asarray(self.pairs.neighbours),
        )  # fmt: skip

    def _distributions(
        self, counts: Float[Array, "C K"], phrases: Float[Array, " P"], eta: Scalar
    ) -> tuple[Float[Array, "V K"], Float[Array, " V"], Float[Array, "P K"]]:
        single, paired = ngrams.split(counts, phrases, self.pairs)
        return (
            ngrams.unigrams(single, eta),
            ngrams.continuation(phrases, self.pairs),
            ngrams.successors(paired, phrases, self.sharing, self.pairs),
        )
