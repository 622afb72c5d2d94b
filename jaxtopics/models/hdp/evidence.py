"""Whether a topic is needed: the change in log p(words, assignments) + entropy(φ) if it goes.

This is the collapsed variational bound, with each expectation taken at the expected counts. A topic is joined to
a partner, or dissolved into all the others. To first order in their counts, dissolving it gains
`token_gains` + `prior_gains` − `word_evidence` − `document_evidence`.
"""

from __future__ import annotations

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.kernels.merge import likeness
from jaxtopics.kernels.rows import TINY, check_block, matmul, normalize, over_slots, sum_first
from jaxtopics.kernels.special import gammaln
from jaxtopics.types import Scalar

SMALL = 0.35  # of the typical size; chosen on planted corpora


def log_rising(counts: Float[Array, "..."], prior: Float[Array, "..."]) -> Float[Array, "..."]:
    """log Γ(prior + n) − log Γ(prior). A count below 1 is read as the chance of one token."""
    rest = gammaln(prior + jnp.maximum(counts, 1)) - gammaln(prior + 1)
    return jnp.minimum(counts, 1) * jnp.log(prior + TINY) + rest


def word_evidence(by_word: Float[Array, "V K"], eta: Scalar) -> Float[Array, " K"]:
    """Each topic's log p(words | assignments)."""
    return sum_first(log_rising(by_word, eta)) - log_rising(sum_first(by_word), len(by_word) * eta)


def word_gains(by_word: Float[Array, "V K"], eta: Scalar, partners: Int[Array, " K"]) -> Float[Array, " K"]:
    """The change in log p(words | assignments) if each topic alone joins its partner."""
    apart = word_evidence(by_word, eta)
    return word_evidence(by_word + by_word[:, partners], eta) - apart - apart[partners]


def document_evidence(by_document: Float[Array, "D K"], alpha: Float[Array, " K"]) -> Float[Array, " K"]:
    """Each topic's term of log p(assignments | α)."""
    return sum_first(log_rising(by_document, alpha[None, :]))


def document_gains(
    by_document: Float[Array, "D K"], alpha: Float[Array, " K"], partners: Int[Array, " K"]
) -> Float[Array, " K"]:
    """The change in log p(assignments | α), where the joined topic has the sum of the two α."""
    apart = document_evidence(by_document, alpha)
    together = document_evidence(by_document + by_document[:, partners], alpha + alpha[partners])
    return together - apart - apart[partners]


def entropy_losses(
    chances: Float[Array, "R S K"], counts: Float[Array, "R S"], partners: Int[Array, " K"]
) -> Float[Array, " K"]:
    """The entropy of tokens' choices between each topic and its partner."""
    check_block(chances, counts, partners)
    chosen = (jnp.arange(len(partners), dtype=jnp.int32)[:, None] == partners[None, :]).astype(chances.dtype)
    together = chances + matmul(chances, chosen)  # quicker than a gather
    apart = _entropies(chances, counts)
    return apart + apart[partners] - _entropies(together, counts)


def _entropies(chances: Float[Array, "R S K"], counts: Float[Array, "R S"]) -> Float[Array, " K"]:
    return -sum_first(over_slots(chances * jnp.log(chances + TINY), counts))


def process_gains(
    tables: Float[Array, " K"], gamma: Scalar, partners: Int[Array, " K"]
) -> Float[Array, " K"]:
    """What the Dirichlet process saves on a weight: ½ log(m m′ / 2π(m + m′)) − log γ, for m and m′ tables."""
    tables = jnp.maximum(tables, 1)
    return jnp.log(1 / (2 * jnp.pi * (1 / tables + 1 / tables[partners]))) / 2 - jnp.log(gamma)


def token_gains(
    chances: Float[Array, "R S K"], counts: Float[Array, "R S"], scale: Float[Array, "R S"]
) -> Float[Array, " K"]:
    """What the other topics and the entropy gain when each token shares out its φ_k among them, in proportion.

    With φ = (α + n_d) · β · scale, it is Σ count · (φ log(φ / scale) + log(1 − φ)).
    """
    check_block(chances, counts)
    rest = over_slots(jnp.log(jnp.maximum(1 - chances, 1e-6)), counts)
    return sum_first(rest - over_slots(chances, counts * jnp.log(scale))) - _entropies(chances, counts)


def prior_gains(tables: Float[Array, " K"], alpha: Float[Array, " K"]) -> Float[Array, " K"]:
    """What the other topics gain when they share out one's α, in proportion."""
    return (tables - tables.sum()) * jnp.log(jnp.maximum(1 - normalize(alpha), 1e-6))


def typical_size(sizes: Float[Array, " K"]) -> Scalar:
    """Half of the tokens are in topics no larger than this. Many tiny topics, or one huge one, hardly move it."""
    below = jnp.where(sizes[None, :] <= sizes[:, None], sizes[None, :], 0).sum(1)
    return jnp.where(below >= sizes.sum() / 2, sizes, jnp.inf).min()


def choose_partners(
    by_word: Float[Array, "K K"], by_document: Float[Array, "K K"], least_correlation: Float[ArrayLike, ""]
) -> Int[Array, " K"]:
    """For each topic, the larger one that is most like it in words and documents, or else itself.

    The arguments are `merge.overlap`s. Every topic is like a mixture of several, which would take in all those that
    have not yet formed. So all but the small ones go by what sets them apart from the mean topic.
    """
    sizes, itself = jnp.diagonal(by_word), jnp.eye(len(by_word), dtype=by_word.dtype)
    both = likeness(by_word), likeness(by_document)
    correlation = sum(_about_the_mean(each, normalize(sizes)) for each in both) / 2
    small = sizes < SMALL * typical_size(sizes)
    scores = jnp.where(small[:, None], both[0] + both[1], correlation - least_correlation)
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
