"""Cross-fitted EM for topical n-grams.

Given the word before each token, the model is LDA with other likelihoods. Counts have a row for each of the V
words, then one for each of the P pairs. `Common.extra` holds how many of each pair's tokens continue a phrase.
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms.base import Info
from jaxtopics.algorithms.crossfit import SETTLE, Common, CrossFittedEM, Totals
from jaxtopics.data.blocks import Packed
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.packing import Layout
from jaxtopics.data.pairs import Pairs, count_pairs
from jaxtopics.kernels import ngrams
from jaxtopics.kernels.expected_priors import match_entropy
from jaxtopics.kernels.rows import TINY, sum_first
from jaxtopics.types import Scalar, pytree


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
class NGramEM(CrossFittedEM):
    """`sharing` is the weight, in tokens, of all topics' successors of a word in those of one topic."""

    pairs: Pairs = None  # type: ignore[assignment]
    num_tokens: ArrayLike = 1.0
    sharing: ArrayLike = 10.0

    def num_rows(self, num_words: int) -> int:
        return num_words + len(self.pairs.counts)

    def pack(self, corpus: Corpus, layout: Layout | None = None) -> Packed:
        assert corpus.sequences is not None
        return super().pack(Corpus(count_pairs(corpus.sequences, self.pairs.words, corpus.num_words)), layout)

    def start(self, data: Packed, topics: Float[Array, "K V"] | None) -> tuple[Common, Float[Array, "C K"]]:
        padded = None if topics is None else jnp.pad(topics, ((0, 0), (0, len(self.pairs.counts))))
        common, zeros = super().start(data, padded)
        # The first estimate is under a single topic.
        phrases = ngrams.revise(data.word_counts[:, None], self.pairs.counts / 2, common.eta, self.pairs)
        return common._replace(extra=phrases), zeros

    def likelihoods(self, common: Common, own: Float[Array, "C K"], data: Packed) -> Float[Array, "C K"]:
        counts = self.smoothed(common._replace(eta=0 * common.eta), own, data)
        eta = common.eta * self.softness(common)
        return ngrams.likelihoods(*self._distributions(counts, common.extra, eta), self.pairs.words)

    def end_pass(
        self, before: Common, total: Float[Array, "C K"], sums: list[tuple[Scalar, Totals]]
    ) -> tuple[Array, Array, Array, Array, Info]:
        boost, alpha, eta, steps, info = super().end_pass(before, total, sums)
        if self.priors.eta is None:
            single, _ = ngrams.split(jnp.maximum(total, 0), before.extra, self.pairs)
            eta = jnp.where(before.phase == SETTLE, match_entropy(single, before.eta), before.eta)
        # Tokens that follow a word in no known pair have a factor 1 − ψ, which is alike in all the topics.
        unpaired = jnp.asarray(self.pairs.followed).at[self.pairs.words[0]].add(-self.pairs.counts)
        rest = (unpaired * jnp.log1p(-ngrams.continuation(before.extra, self.pairs))).sum()
        return boost, alpha, eta, steps, Info(info.objective + rest / self.num_tokens)

    def learn(self, before: Common, sums: list[tuple[Scalar, Totals]]) -> Float[Array, " P"]:
        return ngrams.revise(jnp.maximum(before.total, 0), before.extra, before.eta, self.pairs)

    def conclude(self, common: Common) -> NGrams:  # type: ignore[override]
        flat, words = super().conclude(common), jnp.asarray(self.pairs.words)
        counts = jnp.maximum(common.total[:, : self.priors.num_topics], 0)
        topics, continuation, successors = self._distributions(counts, common.extra, common.eta)
        # The second word's topic follows the document alone, so the first word has the larger say.
        by_word = counts[: len(topics)].at[words[1]].add(counts[len(topics) :])
        joint = counts[len(topics) :] * (by_word / (sum_first(by_word)[None, :] + TINY))[words[0]]
        uses = joint * (common.extra / (joint.sum(1) + TINY))[:, None]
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
