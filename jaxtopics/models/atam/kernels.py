"""Inference for one block of messages under ATAM, with each token left out of its own message.

The model is that of Paul and Dredze, the Ailment Topic Aspect Model. A token has W = K + A + 1 possible
sources, in this order: the K topics, the A ailments and the background.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.kernels import leave_out
from jaxtopics.kernels.expected_priors import certain_counts, expected_tables
from jaxtopics.kernels.rows import TINY, check_block, matmul, over_slots, over_topics, pool, sum_last
from jaxtopics.kernels.special import gammaln
from jaxtopics.kernels.variational import log_beta_ratio
from jaxtopics.types import Scalar


class Mixing(NamedTuple):
    """How a message chooses among the sources."""

    alpha: Float[Array, "A K"]  # θ ~ Dir(α_a)
    weights: Float[Array, " A"]  # a ~ weights
    gamma: Float[Array, " 2"]  # π ~ Beta(γ0, γ1)
    foreground: Scalar  # λ

    def weigh_sources(
        self, proportions: Float[Array, "R K"], ailments: Float[Array, "R A"], switch: Float[Array, "R 1"]
    ) -> Float[Array, "R W"]:
        """The probability that a further token comes from each source."""
        share = self.foreground
        return jnp.hstack(
            [share * (1 - switch) * proportions, share * switch * ailments, 1 - share + 0 * switch]
        )


class Evidence(NamedTuple):
    """A block's tokens, with the probability of each under each source."""

    topics: Float[Array, "R S K"]
    ailments: Float[Array, "R S A"]
    background: Float[Array, "R S"]
    counts: Float[Array, "R S"]
    documents: Int[Array, " R"] | None

    @classmethod
    def of(
        cls, likelihood: Float[Array, "R S W"], num_topics: int, counts: Array, documents: Array | None
    ) -> Evidence:
        parts = likelihood[..., :num_topics], likelihood[..., num_topics:-1], likelihood[..., -1]
        return cls(*parts, counts, documents)


class Beliefs(NamedTuple):
    topics: leave_out.Beliefs  # which topic, if the token came from one
    ailments: Float[Array, "R A"]  # q(a)
    from_topics: Float[Array, "R S"]  # the probability that the token came from a topic
    from_ailment: Float[Array, "R S"]


class Revision(NamedTuple):
    """What `update_ailments` finds besides the beliefs."""

    by_ailment: Float[Array, "R S A"]  # the probability that the token came from each ailment
    tables: Float[Array, "R K"]
    log_likelihood: Float[Array, " R"]  # of the row's own tokens, each given the message's others


class Messages(NamedTuple):
    """Posterior means."""

    proportions: Float[Array, "R K"]  # θ
    ailments: Float[Array, "R A"]
    switch: Float[Array, " R"]  # π


def resume(
    mixing: Mixing, evidence: Evidence, by_topic: Float[Array, "R K"], ailing: Array, ailments: Array
) -> Beliefs:
    """Guess the beliefs behind a message's topic counts, its (R, 1) count of ailment tokens, and q(a)."""
    check_block(evidence.ailments, evidence.counts, ailments, mixing.weights)
    alpha = _alpha(mixing, ailments)
    topics = leave_out.resume(evidence.topics, by_topic, alpha)
    odds = _odds(mixing, evidence, topics, alpha, by_topic.sum(1, keepdims=True), ailing)
    return _split(evidence, topics, ailments, *odds)


def update_topics(mixing: Mixing, evidence: Evidence, beliefs: Beliefs) -> Beliefs:
    """LDA's leave-out update on the topics' share of each token, under α = Σ_a q(a) α_a."""
    removed = jnp.minimum(evidence.counts, 1) * beliefs.from_topics
    counts, alpha = evidence.counts * beliefs.from_topics, _alpha(mixing, beliefs.ailments)
    topics = leave_out.update(beliefs.topics, evidence.topics, counts, alpha, evidence.documents, removed)
    return beliefs._replace(topics=topics)


def update_switches(mixing: Mixing, evidence: Evidence, beliefs: Beliefs) -> Beliefs:
    """Share each token among the background, the topics and the mean ailment under q."""
    return _split(evidence, beliefs.topics, beliefs.ailments, *_odds_without_token(mixing, evidence, beliefs))


def update_ailments(
    mixing: Mixing, evidence: Evidence, beliefs: Beliefs, emphasis: ArrayLike = 1
) -> tuple[Beliefs, Revision]:
    """q(a) ∝ weight_a · Π_n (rest_n + λ π_n φ_a(w_n)) · DM(topic counts | α_a), then the switches.

    Each token's source is summed out, so a token is not held to the ailment that it has. `rest` is its
    probability through the background and the topics. `emphasis` is a power on each token's factor.
    """
    counts, documents = evidence.counts, evidence.documents
    rest, topical, odds = _odds_without_token(mixing, evidence, beliefs)
    ratios = odds[..., None] * evidence.ailments
    gains = over_slots(jnp.log(1 + ratios), counts * emphasis)
    by_topic, shares, scale = beliefs.topics
    chances = shares * (scale * beliefs.from_topics)[..., None]
    certain = certain_counts(chances, counts, documents)
    tables = expected_tables(by_topic, jnp.minimum(certain, by_topic), _alpha(mixing, beliefs.ailments))
    fit = pool(gains, documents) + dirichlet_multinomial_bound(mixing.alpha, tables, by_topic.sum(1))
    ailments = jax.nn.softmax(jnp.log(mixing.weights)[None, :] + fit)
    by_ailment = ailments[:, None, :] * (ratios / (1 + ratios))
    from_ailment = jnp.minimum(sum_last(by_ailment), 1)
    log_likelihood = (counts * jnp.log(rest)).sum(1) + (ailments * gains).sum(1)
    return (
        Beliefs(beliefs.topics, ailments, (1 - from_ailment) * topical, from_ailment),
        Revision(by_ailment, tables, log_likelihood),
    )


def dirichlet_multinomial_bound(
    alpha: Float[Array, "A K"], tables: Float[Array, "R K"], lengths: Float[Array, " R"]
) -> Float[Array, "R A"]:
    """log DM(n | α_a) up to a term without a: Σ_k t_k log α_ak + log Γ(Σα_a) − log Γ(Σα_a + N).

    log Γ(α + n) − log Γ(α) is convex in log α, with the expected number of tables t as its slope. This is
    its tangent where t was taken, and is exact for counts of 0 and 1. It is a matrix product, where the
    term itself takes A × K log-gammas a message.
    """
    totals = alpha.sum(1)[None, :]
    linear = matmul(tables, jnp.log(alpha + TINY).T)
    return linear + gammaln(totals) - gammaln(totals + lengths[:, None])


def ailment_conditional(
    mixing: Mixing, evidence: Evidence, by_topic: Float[Array, "R K"], switch: Float[Array, "R 1"]
) -> tuple[Float[Array, "R A"], Float[Array, "R S A"]]:
    """The exact p(a | topic counts, π) ∝ weight_a · DM(n | α_a) · Π_n ((1 − λ) B(w_n) + λ π φ_a(w_n)).

    `evidence` counts only the tokens that are not from topics. Also returns, for each token and ailment,
    the probability that it came from the ailment and not from the background.
    """
    check_block(evidence.topics, evidence.counts, by_topic)
    own = (mixing.foreground * switch)[..., None] * evidence.ailments
    either = own + (1 - mixing.foreground) * evidence.background[..., None] + TINY
    words = pool(over_slots(jnp.log(either), evidence.counts), evidence.documents)
    topics = log_beta_ratio(mixing.alpha[None] + by_topic[:, None, :], mixing.alpha[None])
    return jax.nn.softmax(jnp.log(mixing.weights)[None, :] + topics + words), own / either


def infer(mixing: Mixing, evidence: Evidence, steps: int = leave_out.FOLD_IN_STEPS) -> Messages:
    """Messages under fixed parameters, from the prior. A fixed number of steps keeps them independent."""

    def step(_: Array, beliefs: Beliefs) -> Beliefs:
        return update_ailments(mixing, evidence, update_topics(mixing, evidence, beliefs))[0]

    nothing = 0 * evidence.topics[:, 0]
    beliefs = resume(mixing, evidence, nothing, nothing[:, :1], nothing[:, :1] + mixing.weights[None, :])
    beliefs = jax.lax.fori_loop(0, steps, step, beliefs)
    by_topic, ailing = beliefs.topics.by_document, count(evidence, beliefs.from_ailment)
    length = by_topic.sum(1, keepdims=True)
    by_total = beliefs.ailments / (mixing.alpha.sum(1)[None, :] + length)
    proportions = by_topic * by_total.sum(1, keepdims=True) + _alpha(mixing, by_total)
    return Messages(proportions, beliefs.ailments, _switch(mixing, length, ailing)[:, 0])


def count(evidence: Evidence, shares: Float[Array, "R S"]) -> Float[Array, "R 1"]:
    """Σ count · share over each row's message."""
    return pool((evidence.counts * shares).sum(1, keepdims=True), evidence.documents)


def _alpha(mixing: Mixing, ailments: Float[Array, "R A"]) -> Float[Array, "R K"]:
    return matmul(ailments, mixing.alpha)


def _switch(mixing: Mixing, topical: Array, ailing: Array) -> Array:
    """E[π], given so many tokens from topics and from the ailment."""
    ailing = jnp.where(mixing.gamma[0] > 0, mixing.gamma[0] + ailing, 0)
    return ailing / (ailing + mixing.gamma[1] + topical)


def _odds(
    mixing: Mixing, evidence: Evidence, topics: leave_out.Beliefs, alpha: Array, topical: Array, ailing: Array
) -> tuple[Float[Array, "R S"], Float[Array, "R S"], Float[Array, "R S"]]:
    """rest = (1 − λ) B(w) + λ (1 − π) Σ_k θ_k β_k(w), the topics' share of it, and λ π / rest."""
    switch = _switch(mixing, topical, ailing)
    by_topics = mixing.foreground * (1 - switch) / (topics.scale * (topical + alpha.sum(1, keepdims=True)))
    rest = (1 - mixing.foreground) * evidence.background + by_topics + TINY
    return rest, by_topics / rest, mixing.foreground * switch / rest


def _odds_without_token(mixing: Mixing, evidence: Evidence, beliefs: Beliefs) -> tuple[Array, Array, Array]:
    removed = jnp.minimum(evidence.counts, 1)
    topical, ailing = (
        jnp.maximum(count(evidence, shares) - removed * shares, 0)
        for shares in (beliefs.from_topics, beliefs.from_ailment)
    )
    return _odds(mixing, evidence, beliefs.topics, _alpha(mixing, beliefs.ailments), topical, ailing)


def _split(
    evidence: Evidence, topics: leave_out.Beliefs, ailments: Array, _: Array, topical: Array, odds: Array
) -> Beliefs:
    ratio = odds * over_topics(evidence.ailments, ailments)
    return Beliefs(topics, ailments, topical / (1 + ratio), ratio / (1 + ratio))
