"""Cross-fitted EM that steers the seeded topics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms import Admixture
from jaxtopics.algorithms.crossfit import EXPLORE, FINISH, CrossFittedEM, GlobalState
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sharded import ShardedCorpus
from jaxtopics.kernels.merge import likeness, overlap
from jaxtopics.kernels.rows import sum_first
from jaxtopics.layout.blocks import Packed
from jaxtopics.types import pytree

FADING, ANCHOR = 0.85, 0.3  # of the seeds' company: its factor in each exploring pass, and what stays of it
# Of a word's likelihood in the free topics: while exploring, and after.
MOST_CLAIMED, SEEDS_CLAIMED = 0.99, 0.7


class SeedCounts(NamedTuple):
    """What steers the S seeded topics."""

    words: Float[ArrayLike, "V S"]  # the prior on the seed words
    company: Float[ArrayLike, "V S"]  # the tokens that documents with seed words have beyond chance
    affinity: Float[ArrayLike, "V S"]  # a factor on their likelihoods, which keeps other themes out
    claim: Float[ArrayLike, " V"]  # the share of a word that the free topics leave to them while exploring
    rarity: Float[ArrayLike, " S"]  # from 0, for a theme that fills a topic of the mean size, to 1
    tokens: Float[ArrayLike, ""]  # of the corpus that these are counted in


def steering_for(
    corpus: ShardedCorpus, marks: Float[np.ndarray, "V S"], totals: Float[np.ndarray, " V"], num_topics: int
) -> tuple[np.ndarray, ...]:
    """The fields of `SeedCounts` after the first. They follow each word's share in documents with seed words."""

    def densities() -> Iterator[tuple[Corpus, np.ndarray]]:
        """In long documents one stray seed word says little, so documents count by their density of seeds."""
        for piece in corpus.pieces():
            yield piece, piece.counts @ marks / np.maximum(piece.lengths, 1)[:, None]

    typical = np.sum([piece.lengths @ density**2 for piece, density in densities()], 0) / (totals @ marks)
    seen = np.zeros_like(marks)
    for piece, density in densities():
        seen += piece.counts.T @ np.minimum(density / typical, 1)
    chance, tokens = seen.sum(0) / totals.sum(), totals[:, None]
    excess = np.maximum(seen - chance * tokens, marks * tokens)
    company = excess * np.minimum(totals.sum() / num_topics / excess.sum(0), 1)
    affinity = np.clip(num_topics * np.maximum(seen / (tokens + 1), chance / 4), marks, 1)
    claim = MOST_CLAIMED * np.maximum(excess / (tokens + 1), marks).max(1)
    return company, affinity, claim, np.maximum(1 - num_topics * chance, 0), totals.sum()


@pytree
class SeededEM(CrossFittedEM):
    """A seeded topic is anchored to the words that keep company with its seeds, and other words are damped in it.

    Left alone, a topic on a rare theme would take in others, so it is steered to the end. One on a common theme
    is let go for the finishing passes.
    """

    steering: SeedCounts

    def grip(self, shared: GlobalState) -> Float[Array, "1 S"]:
        return jnp.where(shared.stage >= FINISH, self.steering.rarity, 1)[None, :]

    def fold_topics(self, shared: GlobalState, own: Float[Array, "V K"], data: Packed) -> Float[Array, "V K"]:
        fading = jnp.where(shared.stage == EXPLORE, FADING ** shared.steps.astype(own.dtype), 0)
        anchor = self.grip(shared) * jnp.maximum(fading, ANCHOR) * self.steering.company
        # The counts may be those of a sample, or of a part of a stream, and at the start there are none.
        counted = sum_first(shared.counts).sum()
        counted = jnp.where(counted > 0, counted, self.sampled_share(shared, data) * data.num_tokens)
        seeds = (self.steering.words + anchor) * (counted / self.steering.tokens)
        return super().fold_topics(shared, own, data) + _widen(seeds, own.shape[1])

    def word_factors(
        self, shared: GlobalState, own: Float[Array, "V K"], data: Packed
    ) -> Float[Array, "V K"]:
        """The factors come after normalising, or a topic that had only foreign words would not feel them."""
        steering, grip = self.steering, self.grip(shared)
        seeds = SEEDS_CLAIMED * jnp.where(jnp.asarray(steering.words) > 0, grip, 0).max(1)
        free = 1 - jnp.where(shared.stage == EXPLORE, steering.claim, seeds)
        factors = steering.affinity**grip, jnp.tile(free[:, None], (1, own.shape[1] - self.pinned))
        return super().word_factors(shared, own, data) * jnp.hstack(factors)

    def merge(
        self, shared: GlobalState, overlaps: Sequence[Float[Array, "W W"]]
    ) -> tuple[Float[Array, "W K"], GlobalState]:
        """A free topic that has caught a seeded theme better than its own topic takes that topic's place."""
        width, pinned = shared.counts.shape[1], self.pinned
        scores = likeness(overlap(jnp.hstack([shared.counts, self.steering.company])))[width:, :width]
        places = jnp.arange(width, dtype=jnp.int32)

        def swap(topic: Array, order: Int[Array, " W"]) -> Int[Array, " W"]:
            rival = jnp.where(
                (places >= self.num_kept) | (places == topic), scores[topic, order], -1
            ).argmax()
            return order.at[topic].set(order[rival]).at[rival].set(order[topic])

        order = jax.lax.fori_loop(0, pinned, swap, places)
        swapped = replace(shared, counts=shared.counts[:, order], alpha=shared.alpha[order])
        matrix, merged = super().merge(swapped, [each[order][:, order] for each in overlaps])
        return jnp.zeros_like(matrix).at[order].set(matrix), merged

    def conclude(self, shared: GlobalState) -> Admixture:
        seeds = _widen(self.steering.words, self.priors.num_topics).T
        return super().conclude(replace(shared, eta=jnp.broadcast_to(shared.eta, seeds.shape) + seeds))


def _widen(counts: Float[ArrayLike, "V S"], width: int) -> Float[Array, "V K"]:
    return jnp.pad(counts, ((0, 0), (0, width - jnp.shape(counts)[1])))
