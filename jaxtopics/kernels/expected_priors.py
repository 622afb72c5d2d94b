"""Priors learned from expected counts.

Minka's fixed points need sampled counts. Expected ones spread a little mass over topics and words that
a sample would leave at zero, and taking that mass at face value inflates the priors.
"""

from __future__ import annotations

import chex
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxtopics.kernels.maximize import MAX_PRIOR, limit_eta
from jaxtopics.kernels.rows import TINY, check_block, matmul, over_slots, pool, sum_first
from jaxtopics.kernels.special import digamma
from jaxtopics.types import Scalar

SHORT_DOCUMENT = 10  # tokens
DOUBT = 3.2


def certain_counts(
    chances: Float[Array, "R S K"], counts: Float[Array, "R S"], documents: Int[Array, " R"] | None
) -> Float[Array, "R K"]:
    """Σ count · φ² over each row's document."""
    check_block(chances, counts)
    return pool(over_slots(jnp.square(chances), counts), documents)


def expected_tables(
    mean: Float[Array, "R K"], certain: Float[Array, "R K"], alpha: Float[Array, "R K"]
) -> Float[Array, "R K"]:
    """An approximation to E[α (ψ(α + n) − ψ(α))], from mean = Σ count · φ and `certain_counts`.

    Counts that tokens are sure of take the exact formula. The rest is negative binomial when it comes from
    many doubtful tokens, and adds α log((α + mean) / (α + certain)). The weight between the two readings
    was calibrated on planted corpora.
    """
    chex.assert_equal_shape([mean, certain])
    length = mean.sum(-1, keepdims=True)
    doubt = 1 - certain.sum(-1, keepdims=True) / (length + TINY)
    weight = jnp.minimum(DOUBT * doubt, 1) * (length / (length + SHORT_DOCUMENT)) ** 2.5
    sure = mean - weight * (mean - certain)
    whole = jnp.minimum(sure, 1) + alpha * (digamma(alpha + jnp.maximum(sure, 1)) - digamma(alpha + 1))
    return whole + alpha * jnp.log((alpha + mean + TINY) / (alpha + sure + TINY))


def match_entropy(by_word: Float[Array, "V K"], eta: Scalar, row_words: Float[Array, " V"]) -> Scalar:
    """A step towards the η under which the topics' expected entropy is the same before and after the data.

    Under Dir(λ) it is ψ(Σλ + 1) − Σ_w λ_w ψ(λ_w + 1) / Σλ. Spread-out mass hardly moves it. A row holds the
    counts of so many words, in equal parts.
    """
    chex.assert_rank([by_word, eta, row_words], [2, 0, 1])
    num_words, sizes = row_words.sum(), sum_first(by_word)
    concentration, totals = by_word * (1 / jnp.maximum(row_words, 1))[:, None] + eta, sizes + num_words * eta
    entropies = digamma(totals + 1) - matmul(row_words, concentration * digamma(concentration + 1)) / totals
    entropy = (sizes * entropies).sum() / (sizes.sum() + TINY)
    prior_entropy = digamma(num_words * eta + 1) - digamma(eta + 1)
    growth = (eta + 0.5 / num_words) * jnp.expm1(entropy - prior_entropy)  # as exp ψ(x + 1) ≈ x + ½
    return limit_eta(jnp.clip(eta + growth, eta / 2, MAX_PRIOR), by_word, num_words)
