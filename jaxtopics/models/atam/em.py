"""Cross-fitted EM for ATAM.

Counts have a column for each of the W sources of `kernels.py`. They have a row for each word as a
general word, then for each word that can be a symptom, each that can be a treatment, and one spare.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag
from jaxtyping import Array, ArrayLike, Float, Int
from scipy import sparse

from jaxtopics.algorithms import Visit, add
from jaxtopics.algorithms.admixture import random_counts
from jaxtopics.algorithms.crossfit import EXPLORE, SETTLE, CrossFittedEM, GlobalState, PassTotals
from jaxtopics.algorithms.crossfit.schedule import Schedule
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.kernels.maximize import exposure, tables, update_prior
from jaxtopics.kernels.merge import merge_matrix, overlap
from jaxtopics.kernels.repeatable import add_at
from jaxtopics.kernels.rows import TINY, first_rows, matmul, normalize, sum_first
from jaxtopics.layout.blocks import Blocks, Packed
from jaxtopics.layout.packing import Layout
from jaxtopics.models.atam import kernels as kernel
from jaxtopics.models.atam.aspects import NUM_ASPECTS, SYMPTOM, TREATMENT, Pattern, mark, marked_words
from jaxtopics.models.atam.kernels import Evidence, Mixing
from jaxtopics.random import loggamma
from jaxtopics.types import Key, Scalar, float_type, pytree, static

START_ALPHA, START_GAMMA, START_FOREGROUND = 0.2, (1.0, 2.0), 0.8
FOREGROUND_TOKENS = 200  # the weight of λ's start, without which a tiny corpus would be all background
LOUD, QUIET = 4.0, 0.4  # the first powers on marked and on general tokens, in the choice of an ailment
FIRST_COUNT = -1  # the step that counts the words under the random start
TRACE = 1e-6  # of a token, which keeps q(a) in the counts of a message that has no ailment words


class AilmentParameters(NamedTuple):
    """What a fit of ATAM ends with. The aspects are in the order general, symptom, treatment."""

    topics: Float[Array, "K V"]
    ailments: Float[Array, "A 3 V"]  # an aspect that no phrase gives has a row of zeros
    background: Float[Array, "3 V"]
    alpha: Float[Array, "A K"]
    weights: Float[Array, " A"]
    gamma: Float[Array, " 2"]
    foreground: Scalar
    eta: Scalar
    sizes: Float[Array, " K"]  # each topic's expected number of training tokens
    ailment_sizes: Float[Array, "A 3"]  # the same, with those of its reference
    aspect_shares: Float[Array, " 3"]  # of the training tokens
    background_sizes: Float[Array, " 3"] | None = None  # files of format version 1 lack them

    @property
    def mixing(self) -> Mixing:
        return Mixing(self.alpha, self.weights, self.gamma, self.foreground)


@pytree
class AilmentState(GlobalState):
    """Its `alpha` is (A, K), a row for each ailment."""

    weights: Float[Array, " A"]
    gamma: Float[Array, " 2"]
    foreground: Scalar

    @property
    def mixing(self) -> Mixing:
        return Mixing(self.alpha, self.weights, self.gamma, self.foreground)


@pytree
class AilmentTotals(PassTotals):
    """Its `documents`, `tables` and `exposure` have a leading axis of ailments."""

    switch_tables: Float[Array, " 2"]
    switch_exposure: Scalar


@pytree
class AilmentEM(CrossFittedEM[AilmentState, AilmentTotals]):
    """Explore with surplus ailments and topics, join them, then learn each ailment's α.

    A prior that is None is learned. With `keeps_width`, a joined topic
    stays with α = 0, and a joined ailment with weight 0.
    """

    num_ailments: int = static(default=1)
    patterns: tuple[Pattern, ...] = static(default=(), repr=False)
    references: Float[ArrayLike, "references 3V"] | None = None  # prior counts of the first ailments
    alpha: Float[ArrayLike, "*#A #K"] | None = None
    gamma: Float[ArrayLike, " 2"] | None = None
    foreground: ArrayLike | None = None
    weight_prior: ArrayLike = 1.0
    ailment_surplus: float = static(default=0.5)

    tolerance = 3e-4

    @property
    def model_settings(self) -> dict[str, Any]:
        """The rules that suit a schedule to the corpus are LDA's, so it takes the plain one."""
        return Schedule()._asdict()

    @property
    def widths(self) -> tuple[int, int]:
        """How many topics and ailments to explore with. Those with priors of their own have no surplus."""
        num_topics, free = self.priors.num_topics, self.num_ailments - self._num_references
        if self.alpha is not None and np.ndim(self.alpha):
            return num_topics, self.num_ailments
        spare = 0 if np.ndim(self.weight_prior) else round(free * self.ailment_surplus)
        return num_topics + round(num_topics * self.settings.surplus), self.num_ailments + spare

    @property
    def settled_widths(self) -> tuple[int, int]:
        return self.widths if self.keeps_width else (self.priors.num_topics, self.num_ailments)

    @property
    def width(self) -> int:
        return sum(self.widths) + 1

    def num_rows(self, num_words: int) -> int:
        return len(self._rows(num_words)) + 1

    @property
    def num_surplus(self) -> int:
        return sum(self.widths) - self.priors.num_topics - self.num_ailments

    def packing_key(self, corpus: Corpus) -> None:
        return None

    def pack(self, corpus: Corpus, layout: Layout | None = None) -> Packed:
        return super().pack(Corpus(self._marked_counts(corpus)), layout)

    def starting_rows(self, key: Key, topics: Float[Array, "K V"]) -> Float[Array, "W C"]:
        """The other sources share the topics' mean at random, or the ailments would stay alike."""
        others = random_counts(key, topics.mean(0), self.width - len(topics)).T
        return jnp.pad(jnp.vstack([topics, others]), ((0, 0), (0, 1 + sum(map(len, self._marked)))))

    def start(self, data: Packed, counts: Float[Array, "C W"]) -> AilmentState:
        num_topics, num_ailments = self.widths

        def given(value: ArrayLike | None, default: ArrayLike | tuple[float, float]) -> Array:
            return jnp.asarray(default if value is None else value, float_type())

        # A prior that outweighs a message's tokens would turn every topic into the unigram.
        alpha = given(self.alpha, jnp.minimum(START_ALPHA, data.num_tokens / data.num_documents / self.width))
        weights = jnp.full(num_ailments, 1 / num_ailments, float_type())
        gamma, foreground = given(self.gamma, START_GAMMA), given(self.foreground, START_FOREGROUND)
        mixing = Mixing(jnp.broadcast_to(alpha, (num_ailments, num_topics)), weights, gamma, foreground)
        return (
            super()
            .start(data, counts)
            .extended(AilmentState, steps=jnp.int32(FIRST_COUNT), **mixing._asdict())
        )

    def conclude(self, shared: AilmentState) -> AilmentParameters:
        return self._parameters(self.trimmed(shared))

    def trimmed(self, shared: AilmentState) -> AilmentState:
        """Without the columns that joining left empty."""
        alpha = shared.alpha[: self.num_ailments, : self.priors.num_topics]
        weights = shared.weights[: self.num_ailments]
        counts, momentum = self.in_use(shared.counts), self.in_use(shared.momentum)
        return replace(shared, counts=counts, momentum=momentum, alpha=alpha, weights=weights)

    def in_use(self, by_source: Float[Array, "... W"]) -> Float[Array, "... K+A+1"]:
        first = self.settled_widths[0]
        parts = slice(self.priors.num_topics), slice(first, first + self.num_ailments), slice(-1, None)
        return jnp.concatenate([by_source[..., part] for part in parts], -1)

    def fold_topics(
        self, shared: AilmentState, own: Float[Array, "C W"], data: Packed
    ) -> Float[Array, "C W"]:
        """Each column is scaled to sum to 1 afterwards. The spare row makes that 1/3 in every distribution."""
        others = super().fold_topics(replace(shared, eta=0 * shared.eta), own, data)
        general, marked = self._distributions(others, shared.eta, shared.alpha.shape[1])
        sums = sum_first(general)[None, :]
        spare = (NUM_ASPECTS - 1) - marked.sum(0, keepdims=True)
        return jnp.concatenate([general, marked * sums, spare * sums])

    def block_e_step(
        self,
        shared: AilmentState,
        data: Packed,
        likelihood: Float[Array, "R S W"],
        block: Blocks,
        local: Float[Array, "R W"],
    ) -> Visit:
        mixing, counts = shared.mixing, block.counts
        num_topics = mixing.alpha.shape[1]
        evidence = Evidence.of(NUM_ASPECTS * likelihood, num_topics, counts, block.documents)
        by_ailment = local[:, num_topics:-1]
        beliefs = kernel.resume(
            mixing, evidence, local[:, :num_topics], by_ailment.sum(1, keepdims=True), normalize(by_ailment)
        )
        for step in range(self.settings.inner_steps):
            beliefs = kernel.update_switches(mixing, evidence, beliefs) if step else beliefs
            beliefs = kernel.update_topics(mixing, evidence, beliefs)
        # Symptoms and treatments lead at first. Else an ailment is as likely to form around a general topic.
        progress = shared.steps.astype(counts.dtype) / max(self.settings.explore_steps, 1)
        left = jnp.where(shared.stage == EXPLORE, jnp.maximum(1 - progress, 0), 0)
        marked = block.words >= self._num_words(shared.counts)
        emphasis = jnp.where(marked, LOUD, QUIET) ** left
        beliefs, revision = kernel.update_ailments(mixing, evidence, beliefs, emphasis)

        by_topic, shares, scale = beliefs.topics
        background = jnp.maximum(1 - beliefs.from_topics - beliefs.from_ailment, 0)
        parts = shares * (scale * beliefs.from_topics)[..., None], revision.by_ailment, background[..., None]
        topical, ailing = by_topic.sum(1, keepdims=True), kernel.count(evidence, beliefs.from_ailment)
        length = kernel.count(evidence, 1 + 0 * counts)
        first = (first_rows(block.documents)[:, None] & (length > 0)).astype(counts.dtype)
        messages = first * beliefs.ailments
        totals = AilmentTotals(
            counts.sum(),
            messages.sum(0),
            matmul(messages.T, revision.tables),
            (messages * exposure(topical + 0 * messages, mixing.alpha.sum(1)[None, :])).sum(0),
            (first * tables(jnp.hstack([ailing, topical]), mixing.gamma[None, :] + TINY)).sum(0),
            (first * exposure(ailing + topical, mixing.gamma.sum())).sum(),
        )
        rest = jnp.maximum(length - topical - ailing, 0)
        # Ailments that are still alike would lose the random start, so the first count takes it as it is.
        chances, local = jax.lax.cond(
            shared.steps == FIRST_COUNT,
            lambda: (normalize(likelihood * local[:, None, :]), local),
            lambda: (
                jnp.concatenate(parts, -1),
                jnp.hstack([by_topic, beliefs.ailments * (ailing + TRACE), rest]),
            ),
        )
        return Visit(counts[..., None] * chances, revision.log_likelihood.sum(), totals, local)

    def m_step(
        self, before: AilmentState, counts: Float[Array, "C W"], totals: AilmentTotals
    ) -> AilmentState:
        after, settling = super().m_step(before, counts, totals), before.stage == SETTLE
        (alpha, weights, gamma, foreground), counts = before.mixing, after.counts
        if self.alpha is None:
            # Each ailment's α leans to the pooled one, by the weight of one table for each topic.
            alive = (alpha[0] > 0).astype(alpha.dtype)
            pooled = alive * update_prior(totals.tables.sum(0) + 1 / alive.sum(), totals.exposure.sum() + 1)
            lean = alive.sum() / pooled.sum()
            own = update_prior(totals.tables + lean * pooled[None, :], totals.exposure[:, None] + lean)
            exploring = (before.stage == EXPLORE) & (before.steps >= 4)
            alpha = jnp.where(settling, own * alive[None, :], jnp.where(exploring, 1 / lean, alpha))
        if self.gamma is None:
            gamma = jnp.where(settling, update_prior(totals.switch_tables, totals.switch_exposure), gamma)
        if self.foreground is None:
            background = counts[:, -1].sum() + FOREGROUND_TOKENS * (1 - START_FOREGROUND)
            foreground = jnp.where(settling, 1 - background / (counts.sum() + FOREGROUND_TOKENS), foreground)
        messages = jnp.where(weights > 0, totals.documents + self.weight_prior, 0)
        weights = jnp.where(settling, normalize(messages), weights)
        return replace(after, alpha=alpha, weights=weights, gamma=gamma, foreground=foreground)

    def merge(
        self, shared: AilmentState, overlaps: Sequence[Float[Array, "W W"]]
    ) -> tuple[Array, AilmentState]:
        """Join topics with topics, and ailments that have no reference with each other."""
        by_word, by_document, one = overlap(shared.counts), add(overlaps), jnp.ones((1, 1), float_type())
        wide, kept, (num_topics, num_ailments) = self.widths[0], self._num_references, self.settled_widths

        def joining(sources: slice, wanted: int, columns: int) -> Array:
            if len(by_word[sources]) == wanted:
                return jnp.eye(wanted, dtype=one.dtype)
            matrix = merge_matrix(by_word[sources, sources], by_document[sources, sources], wanted)
            return jnp.pad(matrix, ((0, 0), (0, columns - wanted)))

        topics = joining(slice(wide), self.priors.num_topics, num_topics)
        free = joining(slice(wide + kept, -1), self.num_ailments - kept, num_ailments - kept)
        matrix = block_diag(topics, jnp.eye(kept, dtype=one.dtype), free, one)
        alpha = shared.alpha[:num_ailments]  # While there is a surplus, the ailments share one α.
        given = jnp.where(topics.any(0, keepdims=True), alpha[:, :num_topics], 0)
        alpha = matmul(alpha, topics) if self.alpha is None else given
        counts, weights = (
            matmul(shared.counts, matrix),
            matmul(shared.weights, matrix[wide:-1, num_topics:-1]),
        )
        return matrix, replace(
            shared, counts=counts, momentum=jnp.ones_like(counts), alpha=alpha, weights=weights
        )

    @property
    def _num_references(self) -> int:
        return 0 if self.references is None else np.shape(self.references)[0]

    @property
    def _marked(self) -> tuple[Int[np.ndarray, " symptoms"], Int[np.ndarray, " treatments"]]:
        return marked_words(self.patterns, SYMPTOM), marked_words(self.patterns, TREATMENT)

    def _rows(self, num_words: int) -> Int[np.ndarray, " C-1"]:
        """The column of a marked corpus that each row of the counts stands for."""
        symptoms, treatments = self._marked
        return np.concatenate([np.arange(num_words), num_words + symptoms, 2 * num_words + treatments])

    def _marked_counts(self, corpus: Corpus) -> sparse.csr_array:
        """Documents by the C rows."""
        counts, rows = mark(corpus, self.patterns), self._rows(corpus.num_words)
        place = np.zeros(counts.shape[1], np.int32)
        place[rows] = np.arange(len(rows))
        return sparse.csr_array(
            (counts.data, place[counts.indices], counts.indptr), (len(corpus), len(rows) + 1)
        )

    def _num_words(self, counts: Float[Array, "C W"]) -> int:
        return len(counts) - 1 - sum(map(len, self._marked))

    def _with_references(self, counts: Float[Array, "C W"], num_topics: int) -> Float[Array, "C W"]:
        if self.references is None:
            return counts
        prior = jnp.asarray(self.references)[:, self._rows(self._num_words(counts))].T
        return counts + jnp.pad(prior, ((0, 1), (num_topics, counts.shape[1] - num_topics - prior.shape[1])))

    def _distributions(
        self, counts: Float[Array, "C W"], eta: Scalar, num_topics: int, key: Key | None = None
    ) -> tuple[Float[Array, "V W"], Float[Array, "M W"]]:
        """The general rows, unnormalised, and the probabilities of the marked ones. Topics ignore aspects.

        They are posterior means, or with a key a draw from the posterior.
        """
        counts, num_words = self._with_references(counts, num_topics), self._num_words(counts)
        words, boundary = np.concatenate(self._marked), len(self._marked[0])
        is_topic, marked = np.arange(counts.shape[1])[None, :] < num_topics, counts[num_words:-1]
        general = add_at(counts[:num_words] + eta, words, jnp.where(is_topic, marked, 0))
        by_aspect = jnp.split(marked + eta, [boundary])
        if key is not None:
            logs = loggamma(key, jnp.concatenate([general, *by_aspect]))
            parts = jnp.split(logs, [num_words, num_words + boundary])
            general, *by_aspect = (jax.nn.softmax(part, 0) for part in parts)
        by_aspect = [part / part.sum(0, keepdims=True) for part in by_aspect]
        as_topics = general[words] / sum_first(general)[None, :]
        return general, jnp.where(is_topic, as_topics, jnp.concatenate(by_aspect))

    def _parameters(self, shared: AilmentState) -> AilmentParameters:
        counts, num_topics = jnp.maximum(shared.counts, 0), self.priors.num_topics
        num_words = self._num_words(counts)

        def by_aspect(values: Array) -> Float[Array, "W 3 V"]:
            spread = jnp.zeros((NUM_ASPECTS * num_words, values.shape[1]), values.dtype)
            return spread.at[self._rows(num_words)].set(values).T.reshape(-1, NUM_ASPECTS, num_words)

        general, marked = self._distributions(counts, shared.eta, num_topics)
        sources = by_aspect(jnp.concatenate([general / general.sum(0, keepdims=True), marked]))
        sizes = by_aspect(self._with_references(counts, num_topics)[:-1]).sum(2)
        return AilmentParameters(
            sources[:num_topics, 0], sources[num_topics:-1], sources[-1], *shared.mixing, shared.eta,
            sizes[:num_topics].sum(1), sizes[num_topics:-1],
            normalize(by_aspect(counts[:-1].sum(1, keepdims=True))[0].sum(1)), sizes[-1],
        )  # fmt: skip
