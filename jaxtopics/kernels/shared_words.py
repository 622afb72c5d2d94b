"""How far topics use the same words, and a factor that parts them."""

from __future__ import annotations

from typing import Any

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtopics.kernels.rows import TINY, sum_last

TOP_WORDS = 10
# The factor's power grows by 1 for each such shortfall of the distinct share.
SHORTFALL, MOST_STRENGTH = 0.1, 2.0


def word_sharing(by_word: Any) -> Any:
    """The chance that two tokens of different topics are the same word, times the number of words in use.

    Topics drawn from a symmetric prior give about 1. Those of real text share its common words, and give more.
    `by_word` is (V, K), in JAX or in NumPy.
    """
    words, topics = by_word.sum(1), by_word.sum(0)
    total = topics.sum() + TINY
    same_word = ((words / total) ** 2).sum() - ((by_word / total) ** 2).sum()
    in_use = (words > 1e-2).sum(dtype=words.dtype)  # an unused word's sum may not round to 0
    return in_use * same_word / (1 - ((topics / total) ** 2).sum()).clip(1e-3)


def separation(by_word: Float[Array, "V K"], distinct_share: float) -> Float[Array, "V K"]:
    """A factor on the counts that moves a word, if it leads several topics, to the one that has most of it.

    It is 1 everywhere once that share of all the topics' top words is distinct.
    """
    chex.assert_rank(by_word, 2)
    least = jax.lax.top_k(by_word.T, min(TOP_WORDS, len(by_word)))[0][:, -1]
    leading = ((by_word >= least[None, :]) & (by_word > 0)).astype(by_word.dtype)
    leads = sum_last(leading)
    shortfall = distinct_share - jnp.minimum(leads, 1).sum() / jnp.maximum(leads.sum(), 1)
    strength = jnp.clip(shortfall / SHORTFALL, 0, MOST_STRENGTH)
    factor = ((by_word + TINY) / (by_word.max(1, keepdims=True) + TINY)) ** strength
    return jnp.where(leads[:, None] > 1, factor, 1)
