"""The M-step: topics from expected counts, and priors from the data.

Point estimates are written in pseudo-counts, which are the Dirichlet prior minus 1.
The priors' updates are the fixed points of Minka (2000), "Estimating a Dirichlet distribution", section 3.
"""

from __future__ import annotations

import chex
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxtopics.kernels.arguments import public_kernel
from jaxtopics.kernels.repeatable import add_at
from jaxtopics.kernels.rows import normalize, sum_first
from jaxtopics.kernels.special import digamma
from jaxtopics.types import Scalar

MIN_PRIOR, MAX_PRIOR = 1e-4, 1e4
SPARE_TABLES = 10
# The most that a learned prior weighs, beside a topic's or a document's tokens.
ETA_SHARE, ALPHA_SHARE = 0.25, 0.5


@public_kernel
def m_step(
    expected_counts: Float[ArrayLike, "K V"], eta: Float[ArrayLike, "*#K #V"] = 0.0
) -> Float[Array, "K V"]:
    """β_kw ∝ n_kw + η_kw: maximum likelihood at η = 0, else the posterior mean. An empty topic is uniform."""
    counts = jnp.asarray(expected_counts)
    counts = counts if jnp.issubdtype(counts.dtype, jnp.floating) else counts.astype(float)
    return normalize(counts + jnp.broadcast_to(jnp.asarray(eta, counts.dtype), counts.shape))


@public_kernel
def expected_counts(
    words: Array, counts: Float[Array, "..."], phi: Float[Array, "... K"], num_words: int
) -> Float[Array, "K V"]:
    """n_kw = Σ count · φ_k over the entries of word w."""
    chex.assert_shape([jnp.asarray(words), jnp.asarray(counts)], phi.shape[:-1])
    by_word = jnp.zeros((num_words, phi.shape[-1]), phi.dtype)
    return add_at(by_word, words, jnp.asarray(counts, phi.dtype)[..., None] * phi).T


def tables(counts: Float[Array, "..."], prior: Float[ArrayLike, "..."]) -> Float[Array, "..."]:
    """prior · (ψ(prior + n) − ψ(prior)): how many of n draws are expected to have come from the prior itself."""
    prior = jnp.broadcast_to(jnp.asarray(prior, counts.dtype), counts.shape)
    # ψ(x) = ψ(x + 1) − 1/x takes out the two large terms that would cancel.
    return counts / (prior + counts) + prior * (digamma(prior + counts + 1) - digamma(prior + 1))


def exposure(lengths: Float[Array, "..."], total_prior: Float[ArrayLike, "..."]) -> Float[Array, "..."]:
    """ψ(Σ prior + length) − ψ(Σ prior): the tables that a row of counts opens for each unit of prior."""
    return tables(lengths, total_prior) / total_prior


def update_prior(num_tables: Float[Array, "..."], total_exposure: Scalar) -> Float[Array, "..."]:
    """One fixed-point step, kept within the range where float32 is safe."""
    return jnp.clip(num_tables / jnp.maximum(total_exposure, MIN_PRIOR), MIN_PRIOR, MAX_PRIOR)


@public_kernel
def update_alpha(by_document: Float[Array, "D K"], alpha: Float[Array, " K"]) -> Float[Array, " K"]:
    """α_k ← α_k Σ_d [ψ(α_k + n_dk) − ψ(α_k)] / Σ_d [ψ(Σα + n_d) − ψ(Σα)], from topic counts by document."""
    chex.assert_shape(by_document, (None, alpha.shape[-1] if alpha.ndim else None))
    return update_prior(tables(by_document, alpha).sum(0), exposure(by_document.sum(1), alpha.sum()).sum())


@public_kernel
def update_eta(by_topic: Float[Array, "K V"], eta: Scalar) -> Scalar:
    """The same step for one η shared by every topic and word, from word counts by topic."""
    chex.assert_rank(by_topic, 2)
    num_words = by_topic.shape[1]
    return update_prior(
        tables(by_topic, eta).sum() / num_words, exposure(by_topic.sum(1), num_words * eta).sum()
    )


def even_out(by_topic: Float[Array, " K"], mean: Scalar) -> Float[Array, " K"]:
    """Topics' tables, with the same mean. A few for every topic keep a small one's α from falling until it dies."""
    return (by_topic + SPARE_TABLES) * mean / (mean + SPARE_TABLES)


def limit_eta(eta: Scalar, by_word: Float[Array, "V K"], num_words: Scalar | None = None) -> Scalar:
    """A learned η, kept from outweighing the topics' own tokens.

    Where tokens are scarce, a larger η makes the topics more alike, which calls for a larger η again.
    """
    return jnp.maximum(jnp.minimum(eta, ETA_SHARE * tokens_per_entry(by_word, num_words)), MIN_PRIOR)


def limit_alpha(
    alpha: Float[Array, " K"],
    by_word: Float[Array, "V K"],
    mean_length: Scalar,
    num_words: Scalar | None = None,
) -> Float[Array, " K"]:
    """The same for α, which makes the documents more alike. The limit lifts as the topics gain tokens."""
    most = mean_length * jnp.maximum(tokens_per_entry(by_word, num_words), ALPHA_SHARE)
    return alpha * jnp.minimum(most / jnp.maximum(alpha.sum(), MIN_PRIOR), 1)


def tokens_per_entry(by_word: Float[Array, "V K"], num_words: Scalar | None = None) -> Scalar:
    """The mean count of a word in a topic. Empty columns are no topics."""
    sizes = sum_first(by_word)
    words = len(by_word) if num_words is None else num_words
    return sizes.sum() / (words * jnp.maximum((sizes > 0).sum(dtype=sizes.dtype), 1))


LOG_ZERO = -1e3  # finite, so that a count of 0 cancels it; its exponential is 0 in float64 too


@public_kernel
def posterior_mode(
    counts: Float[Array, "... K"], pseudo_counts: Float[ArrayLike, "*#R #K"]
) -> Float[Array, "... K"]:
    """p_k ∝ max(n_k + pseudo-count_k, 0). A row left with nothing puts all its mass on its largest count."""
    return normalize(truncate(counts, pseudo_counts))


def truncate(
    counts: Float[Array, "... K"], pseudo_counts: Float[ArrayLike, "*#R #K"]
) -> Float[Array, "... K"]:
    """max(n + pseudo-count, 0), but a row that would lose everything keeps its largest count as it is."""
    kept = jnp.maximum(counts + jnp.broadcast_to(jnp.asarray(pseudo_counts, counts.dtype), counts.shape), 0)
    return jnp.where((kept.sum(-1, keepdims=True) == 0) & _largest(counts), counts, kept)


def floored_log(probabilities: Float[Array, "..."]) -> Float[Array, "..."]:
    """The logarithm, with LOG_ZERO for that of 0."""
    zero = probabilities == 0
    return jnp.where(zero, LOG_ZERO, jnp.log(jnp.where(zero, 1, probabilities)))


def log_prior(probabilities: Float[Array, "..."], pseudo_counts: Float[ArrayLike, "..."]) -> Scalar:
    """Σ pseudo-count · log p over the entries that are not 0: a Dirichlet's log density, less its constant."""
    weights = jnp.broadcast_to(jnp.asarray(pseudo_counts, probabilities.dtype), probabilities.shape)
    return (weights * jnp.log(jnp.where(probabilities == 0, 1, probabilities))).sum()


def _largest(values: Float[Array, "... K"]) -> Bool[Array, "... K"]:
    return values == values.max(-1, keepdims=True)
