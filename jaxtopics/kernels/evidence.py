"""Whether two topics are one: the change in log p(words, assignments) + entropy(φ) if they are joined.

This is the collapsed variational bound, with each expectation taken at the expected counts.
"""

from __future__ import annotations

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxtopics.kernels.merge import likeness
from jaxtopics.kernels.rows import EXACT, TINY, normalize, sum_first
from jaxtopics.kernels.special import gammaln
from jaxtopics.types import Scalar

SMALL, LEAST_CORRELATION = 0.35, 0.1  # both were chosen on planted corpora


def log_rising(counts: Float[Array, "..."], prior: Float[Array, "..."]) -> Float[Array, "..."]:
    """log Γ(prior + n) − log Γ(prior). A count below 1 is read as the chance of one token."""
    rest = gammaln(prior + jnp.maximum(counts, 1)) - gammaln(prior + 1)
    return jnp.minimum(counts, 1) * jnp.log(prior + TINY) + rest


def word_gains(by_word: Float[Array, "V K"], eta: Scalar, partners: Int[Array, " K"]) -> Float[Array, " K"]:
    """The change in log p(words | assignments) if each topic alone joins its partner."""

    def evidence(counts: Array) -> Array:
        return sum_first(log_rising(counts, eta)) - log_rising(sum_first(counts), len(counts) * eta)

    apart = evidence(by_word)
    return evidence(by_word + by_word[:, partners]) - apart - apart[partners]


def document_gains(
    by_document: Float[Array, "D K"], alpha: Float[Array, " K"], partners: Int[Array, " K"]
) -> Float[Array, " K"]:
    """The same for log p(assignments | α), where the joined topic has the sum of the two α."""
    apart = sum_first(log_rising(by_document, alpha[None, :]))
    together = log_rising(by_document + by_document[:, partners], (alpha + alpha[partners])[None, :])
    return sum_first(together) - apart - apart[partners]


def entropy_losses(by_entry: Float[Array, "N K"], partners: Int[Array, " K"]) -> Float[Array, " K"]:
    """The entropy of tokens' choices between each topic and its partner, from count · φ."""
    chosen = (jnp.arange(len(partners), dtype=jnp.int32)[:, None] == partners[None, :]).astype(by_entry.dtype)
    together = by_entry + jnp.matmul(by_entry, chosen, precision=EXACT)  # quicker than a gather
    apart = sum_first(by_entry * jnp.log(by_entry + TINY))
    return sum_first(together * jnp.log(together + TINY)) - apart - apart[partners]


def process_gains(
    tables: Float[Array, " K"], gamma: Scalar, partners: Int[Array, " K"]
) -> Float[Array, " K"]:
    """What the Dirichlet process saves on a weight: ½ log(m m′ / 2π(m + m′)) − log γ, for m and m′ tables."""
    tables = jnp.maximum(tables, 1)
    return jnp.log(1 / (2 * jnp.pi * (1 / tables + 1 / tables[partners]))) / 2 - jnp.log(gamma)


def typical_size(sizes: Float[Array, " K"]) -> Scalar:
    """Half of the tokens are in topics no larger than this. Many tiny topics, or one huge one, hardly move it."""
    below = jnp.where(sizes[None, :] <= sizes[:, None], sizes[None, :], 0).sum(1)
    return jnp.where(below >= sizes.sum() / 2, sizes, jnp.inf).min()


def choose_partners(by_word: Float[Array, "K K"], by_document: Float[Array, "K K"]) -> Int[Array, " K"]:
    """For each topic, the larger one that is most like it in words and documents, or else itself.

    The arguments are `merge.overlap`s. Every topic is like a mixture of several, which would take in all those that
    have not yet formed. So all but the small ones go by what sets them apart from the mean topic.
    """
    sizes, itself = jnp.diagonal(by_word), jnp.eye(len(by_word), dtype=by_word.dtype)
    both = likeness(by_word), likeness(by_document)
    correlation = sum(_about_the_mean(each, normalize(sizes)) for each in both) / 2
    small = sizes < SMALL * typical_size(sizes)
    scores = jnp.where(small[:, None], both[0] + both[1], correlation - LEAST_CORRELATION)
    return (
        jnp.where((sizes[None, :] > sizes[:, None]) & (scores >= 0), scores, itself - 2)
        .argmax(1)
        .astype(jnp.int32)
    )


def _about_the_mean(cosines: Float[Array, "K K"], weights: Float[Array, " K"]) -> Float[Array, "K K"]:
    """The cosines of unit vectors once their weighted mean is taken from each."""
    with_mean = (cosines * weights[None, :]).sum(1)
    products = cosines - with_mean[:, None] - with_mean[None, :] + (with_mean * weights).sum()
    norms = jnp.sqrt(jnp.maximum(jnp.diagonal(products), 1e-6))
    return products / (norms[:, None] * norms[None, :])


def destinations(partners: Int[Array, " K"], joins: Bool[Array, " K"]) -> Int[Array, " K"]:
    """Where each topic ends up, if those marked join partners that may move on in turn."""
    targets = jnp.where(joins, partners, jnp.arange(len(partners), dtype=jnp.int32))
    for _ in range(len(partners).bit_length()):
        targets = targets[targets]
    return targets
