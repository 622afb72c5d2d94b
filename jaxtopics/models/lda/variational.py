"""Variational EM for smoothed LDA: Blei, Ng and Jordan (2003), sections 5.3 and 5.4."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.algorithms import EM, Admixture, Phase, Priors, Statistics, Visit, admixture
from jaxtopics.algorithms.admixture import alpha_by_row, smooth
from jaxtopics.kernels.maximize import MAX_PRIOR, MIN_PRIOR, limit_eta, tokens_per_entry, update_eta
from jaxtopics.kernels.rows import first_rows, pool
from jaxtopics.kernels.special import digamma, gammaln
from jaxtopics.kernels.variational import (
    LOG_FLOOR,
    document_elbo,
    expected_log,
    infer,
    log_beta_ratio,
    update_gamma,
    update_phi,
)
from jaxtopics.layout.blocks import Blocks, Packed
from jaxtopics.random import fit_dirichlet, uniform
from jaxtopics.types import Key, Scalar, pytree, static

START_ALPHA, START_ETA, START_NOISE = 0.15, 0.12, 0.2
LEAST_TOTAL = 1.0  # of α while tokens are scarce, when the bound would give each document a single topic
LEAST_SHARE = 0.2  # of the mean α
WAIT = 15  # while the topics are alike, so are the documents, and learned priors would grow and keep them so


class Posterior(NamedTuple):
    """The topics' variational posterior, λ = by_word + η, and the priors."""

    by_word: Float[Array, "V K"]
    alpha: Float[Array, "*D K"]
    eta: Float[Array, "*#K #V"]
    wait: Int[Array, ""]  # M-steps left before the priors are learned


class _Proportions(NamedTuple):
    log_sum: Float[Array, " K"]  # Σ_d E[log θ_d]
    num_documents: Scalar


@pytree
class VariationalEM(EM):
    """Coordinate ascent on the ELBO.

    A γ that only ever continues keeps its first topics for good. So each visit also infers it afresh, in at most
    `inner_steps`, and keeps the better of the two: the ELBO never falls.
    """

    priors: Priors
    inner_steps: ArrayLike = 7
    inner_tolerance: ArrayLike = 1e-3
    warm_start: bool | None = static(default=None, kw_only=True)

    objective = "ELBO"
    tolerance = 2e-4

    @property
    def phases(self) -> tuple[Phase, ...]:
        return Phase(WAIT), Phase(100, converges=True)

    @property
    def width(self) -> int:
        return self.priors.num_topics

    def start(self, key: Key, data: Packed, topics: Float[Array, "K V"] | None) -> Posterior:
        if topics is None:  # nearly alike, because a word that starts in one topic never leaves it
            noise = uniform(key, (data.num_words, self.width))
            by_word = (data.word_counts[:, None] / self.width + 1) * (1 + START_NOISE * (2 * noise - 1))
        else:
            by_word = admixture.counts_at(topics, data.word_counts)
        alpha = jnp.minimum(data.num_tokens / data.num_documents / self.width, START_ALPHA)
        alpha = jnp.maximum(alpha, LEAST_TOTAL / self.width)
        most = START_ETA if topics is None else admixture.START_ETA
        eta = self.priors.start_eta(data.tokens_per_entry(self.width), most)
        return Posterior(
            by_word, self.priors.start_alpha(alpha, self.width), eta, jnp.int32(WAIT * (topics is None))
        )

    def start_local(self, parameters: Posterior, block: Blocks) -> Float[Array, "R K"]:
        lengths = pool(block.counts.sum(1, keepdims=True), block.documents)
        return alpha_by_row(parameters.alpha, block.documents) + lengths / self.width

    def table(self, parameters: Posterior) -> Float[Array, "V K"]:
        """exp E[log β], with each word's largest scaled to 1, or a small η would underflow."""
        logs = _expected_log_topics(parameters)
        return jnp.exp(jnp.maximum(logs - logs.max(1, keepdims=True), LOG_FLOOR))

    def visit(
        self,
        parameters: Posterior,
        rows: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"] | None,
    ) -> Visit:
        alpha = alpha_by_row(parameters.alpha, block.documents)
        inputs = rows, block.counts, alpha, block.documents
        gamma, _, elbo = infer(
            *inputs,
            max_steps=jnp.asarray(self.inner_steps),
            tolerance=self.inner_tolerance,
            gradient="replayed",
        )
        if local is not None:
            continued = update_gamma(*inputs, local)
            other = document_elbo(*inputs, continued)
            better = pool((other - elbo)[:, None], block.documents) > 0
            gamma, elbo = jnp.where(better, continued, gamma), jnp.where(better[:, 0], other, elbo)
        phi = update_phi(rows, gamma)
        first = first_rows(block.documents).astype(gamma.dtype)
        totals = _Proportions((first[:, None] * expected_log(gamma)).sum(0), first.sum())
        return Visit(block.counts[..., None] * phi, elbo.sum(), totals, None if local is None else gamma)

    def maximize(self, parameters: Posterior, statistics: Statistics) -> Posterior:
        _, alpha, eta, wait = parameters
        if self.priors.alpha is None:
            mean_log = self.priors.tie(statistics.totals.log_sum) / statistics.totals.num_documents
            best = _next_alpha(alpha, mean_log, tokens_per_entry(statistics.by_word) < 1)
            alpha = jnp.where(wait > 0, alpha, best)
        if self.priors.eta is None:
            eta = jnp.where(
                wait > 0, eta, limit_eta(update_eta(statistics.by_word.T, eta), statistics.by_word)
            )
        return Posterior(statistics.by_word, alpha, eta, jnp.maximum(wait - 1, 0))

    def score(self, parameters: Posterior, statistics: Statistics) -> Scalar:
        by_word, eta = parameters.by_word, parameters.eta
        logs = _expected_log_topics(parameters)
        scaling = (statistics.by_word.sum(1) * logs.max(1)).sum()  # what `table` took out
        prior = smooth(jnp.zeros_like(by_word), eta)
        by_entry = by_word * logs - gammaln(by_word + prior) + gammaln(jnp.atleast_2d(eta).T)
        by_topic = gammaln((by_word + prior).sum(0)) - gammaln(prior.sum(0))
        return statistics.objective + scaling - by_entry.sum() - by_topic.sum()

    def conclude(self, parameters: Posterior) -> Admixture:
        return admixture.conclude(parameters.by_word, parameters.alpha, parameters.eta)


def _next_alpha(
    alpha: Float[Array, " K"], mean_log: Float[Array, " K"], scarce: Bool[Array, ""]
) -> Float[Array, " K"]:
    """Newton's estimate, raised where the bound would starve a topic. It is taken only if the bound still rises."""
    best = jnp.clip(fit_dirichlet(mean_log, alpha), MIN_PRIOR, MAX_PRIOR)
    best *= jnp.where(scarce, jnp.maximum(LEAST_TOTAL / best.sum(), 1), 1)
    best = jnp.maximum(best, LEAST_SHARE * best.mean())
    return jnp.where(((best - alpha) * mean_log).sum() >= log_beta_ratio(best, alpha), best, alpha)


def _expected_log_topics(posterior: Posterior) -> Float[Array, "V K"]:
    concentration = smooth(posterior.by_word, posterior.eta)
    return digamma(concentration) - digamma(concentration.sum(0, keepdims=True))


@pytree
class MiniBatchVariationalEM(VariationalEM):
    """Variational EM as `Online` needs it for stochastic variational inference.

    A document starts afresh at each visit, so it takes more inner steps. A learned α starts larger, because
    the first mini-batches would otherwise commit to whatever they see.
    """

    inner_steps: ArrayLike = 20
    wait: ArrayLike | None = None  # updates before the priors are learned: 15, or from starting topics none
    start_alpha: ArrayLike | None = None

    def start(self, key: Key, data: Packed, topics: Float[Array, "K V"] | None) -> Posterior:
        posterior = super().start(key, data, topics)
        if self.wait is not None:
            posterior = posterior._replace(wait=jnp.asarray(self.wait, posterior.wait.dtype))
        if self.start_alpha is None and topics is not None:
            return posterior
        vague = jnp.minimum(data.num_tokens / data.num_documents / self.width, 1.0)
        alpha = vague if self.start_alpha is None else self.start_alpha
        return posterior._replace(alpha=self.priors.start_alpha(alpha, self.width))
