"""Variational EM for smoothed LDA: Blei, Ng and Jordan (2003), sections 5.3 and 5.4."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.algorithms import admixture
from jaxtopics.algorithms.admixture import Admixture, Priors, alpha_by_row, smooth
from jaxtopics.algorithms.em import EM
from jaxtopics.algorithms.sweep import Statistics, Visit
from jaxtopics.data.blocks import Blocks, Packed
from jaxtopics.kernels.maximize import MAX_PRIOR, MIN_PRIOR, update_eta
from jaxtopics.kernels.rows import first_rows, pool
from jaxtopics.kernels.special import digamma, gammaln
from jaxtopics.kernels.variational import LOG_FLOOR, expected_log, infer
from jaxtopics.random import fit_dirichlet
from jaxtopics.types import Key, Scalar, pytree


class Posterior(NamedTuple):
    """The topics' variational posterior, λ = by_word + η, and the priors."""

    by_word: Float[Array, "V K"]
    alpha: Float[Array, "*D K"]
    eta: Float[Array, "*#K #V"]


class _Proportions(NamedTuple):
    log_sum: Float[Array, " K"]  # Σ_d E[log θ_d]
    num_documents: Scalar


@pytree
class VariationalEM(EM):
    """Coordinate ascent on the ELBO. Each document's γ starts where the last step left it, so it never falls."""

    priors: Priors
    inner_steps: ArrayLike = 5
    inner_tolerance: ArrayLike = 1e-3

    objective = "ELBO"

    @property
    def width(self) -> int:
        return self.priors.num_topics

    def start(self, key: Key, data: Packed, topics: Float[Array, "K V"] | None) -> Posterior:
        if topics is None:
            by_word = admixture.random_counts(key, data.word_counts, self.width)
        else:
            by_word = admixture.counts_at(topics, data.word_counts)
        alpha = jnp.minimum(data.num_tokens / data.num_documents / self.width, 1)
        return Posterior(by_word, self.priors.start_alpha(alpha, self.width), self.priors.start_eta())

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
        gamma, phi, elbo = infer(
            rows, block.counts, alpha, block.documents, local,
            max_steps=jnp.asarray(self.inner_steps), tolerance=self.inner_tolerance,
        )  # fmt: skip
        first = first_rows(block.documents).astype(gamma.dtype)
        totals = _Proportions((first[:, None] * expected_log(gamma)).sum(0), first.sum())
        return Visit(block.counts[..., None] * phi, elbo.sum(), totals, None if local is None else gamma)

    def maximize(self, parameters: Posterior, statistics: Statistics) -> Posterior:
        _, alpha, eta = parameters
        if self.priors.alpha is None:
            mean_log = self.priors.tie(statistics.totals.log_sum) / statistics.totals.num_documents
            alpha = jnp.clip(fit_dirichlet(mean_log, alpha), MIN_PRIOR, MAX_PRIOR)
        if self.priors.eta is None:
            eta = update_eta(statistics.by_word.T, eta)
        return Posterior(statistics.by_word, alpha, eta)

    def score(self, parameters: Posterior, statistics: Statistics) -> Scalar:
        by_word, _, eta = parameters
        logs = _expected_log_topics(parameters)
        scaling = (statistics.by_word.sum(1) * logs.max(1)).sum()  # what `table` took out
        prior = smooth(jnp.zeros_like(by_word), eta)
        by_entry = by_word * logs - gammaln(by_word + prior) + gammaln(jnp.atleast_2d(eta).T)
        by_topic = gammaln((by_word + prior).sum(0)) - gammaln(prior.sum(0))
        return statistics.objective + scaling - by_entry.sum() - by_topic.sum()

    def conclude(self, parameters: Posterior) -> Admixture:
        return admixture.conclude(*parameters)


def _expected_log_topics(posterior: Posterior) -> Float[Array, "V K"]:
    concentration = smooth(posterior.by_word, posterior.eta)
    return digamma(concentration) - digamma(concentration.sum(0, keepdims=True))
