"""A word given its topic k and the word v before it: (1 − ψ_v) β_kw + ψ_v σ_kvw, with σ on known pairs alone.

Counts have a row for each of V words, then for each of P pairs. `phrases` is how many of each pair's tokens
came from σ, less one, so that no token is the evidence for its own phrase.
"""

from __future__ import annotations

import chex
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.kernels.repeatable import add_at
from jaxtopics.kernels.rows import TINY, gather, sum_first
from jaxtopics.models.ngrams.pairs import Pairs
from jaxtopics.types import Scalar

REVISIONS = 3


def split(
    counts: Float[Array, "C K"], phrases: Float[Array, " P"], pairs: Pairs
) -> tuple[Float[Array, "V K"], Float[Array, "P K"]]:
    """The counts of β and of σ."""
    chex.assert_shape(counts, (len(pairs.followed) + len(phrases), None))
    by_word, by_pair = jnp.split(counts, [len(pairs.followed)])
    paired = by_pair * (phrases / pairs.counts)[:, None]
    return add_at(by_word, pairs.words[1], by_pair - paired), paired


def unigrams(single: Float[Array, "V K"], eta: Scalar) -> Float[Array, "V K"]:
    """β_kw ∝ count + η."""
    return (single + eta) * (1 / (sum_first(single) + len(single) * eta))[None, :]


def continuation(phrases: Float[Array, " P"], pairs: Pairs) -> Float[Array, " V"]:
    """ψ_v = Σ_w phrases_vw / the tokens that follow v."""
    return _by_first(phrases, pairs) / jnp.maximum(pairs.followed, 1)


def successors(
    paired: Float[Array, "P K"], phrases: Float[Array, " P"], sharing: ArrayLike, pairs: Pairs
) -> Float[Array, "P K"]:
    """σ_kvw ∝ count_kvw + sharing · phrases_vw / Σ_w phrases_vw."""
    pooled = phrases / (gather(_by_first(phrases, pairs), pairs.words[0]) + TINY)
    totals = gather(_by_first(paired, pairs), pairs.words[0])
    return (paired + (sharing * pooled)[:, None]) / (totals + sharing)


def likelihoods(
    topics: Float[Array, "V K"],
    continuation: Float[Array, " V"],
    successors: Float[Array, "P K"],
    words: Int[Array, "2 P"] | Int[np.ndarray, "2 P"],
) -> Float[Array, "C K"]:
    """β for a word, and the whole mixture for a pair."""
    chance = continuation[words[0]][:, None]
    return jnp.concatenate([topics, (1 - chance) * topics[words[1]] + chance * successors])


def revise(
    counts: Float[Array, "C K"], phrases: Float[Array, " P"], eta: Scalar, pairs: Pairs
) -> Float[Array, " P"]:
    """phrases_vw ← max(n_vw · a / (a + (1 − ψ_v) b) − 1, 0), where a = phrases_vw / the tokens that follow v.

    b is β_kw averaged over the topics of v, so a pair that shared topics explain ends at 0. Here β_kw counts the
    tokens of w in phrases too, or a common word's chance pairs would grow on each other. An estimate starts at 1
    or more, from which a pair that was dropped can return.
    """
    (first, second), (by_word, by_pair) = pairs.words, jnp.split(counts, [len(pairs.followed)])
    single, by_word = split(counts, phrases, pairs)[0], add_at(by_word, second, by_pair)
    others = sum_first(single)[None, :] - single + len(single) * eta
    topics, before = (by_word + eta) / (by_word + others), by_word[first]
    expected = (before * topics[second]).sum(1) / (before.sum(1) + TINY) * jnp.asarray(pairs.followed)[first]
    phrases = jnp.maximum(phrases, 1)
    for _ in range(REVISIONS):
        chance = (1 - continuation(phrases, pairs)[first]) * expected
        phrases = jnp.maximum(pairs.counts * phrases / (phrases + chance + TINY) - 1, 0)
    return phrases


def _by_first(values: Float[Array, "P ..."], pairs: Pairs) -> Float[Array, "V ..."]:
    sums = jnp.zeros((len(pairs.followed), *values.shape[1:]), values.dtype)
    return add_at(sums, pairs.words[0], values)
