"""LDA with seeded topics: the user names a topic and gives a few of its words."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms.admixture import Admixture
from jaxtopics.algorithms.base import Algorithm
from jaxtopics.algorithms.crossfit import EXPLORE, FINISH, Common, CrossFittedEM
from jaxtopics.data.aspects import Phrase
from jaxtopics.data.blocks import Packed
from jaxtopics.data.columns import listed
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.seeds import as_seeds, seed_columns
from jaxtopics.kernels.merge import likeness, overlap
from jaxtopics.models.admixture import AdmixtureWithPriors
from jaxtopics.models.base import check_numbers
from jaxtopics.types import InputError, float_type, for_training, pytree, static

FADING, ANCHOR = 0.85, 0.3  # of the seeds' company: its factor in each exploring pass, and what stays of it
MOST_CLAIMED, SEEDS_CLAIMED = (
    0.99,
    0.7,
)  # of a word's likelihood in the free topics: while exploring, and after


class SeedCounts(NamedTuple):
    """What steers the S seeded topics."""

    words: Float[ArrayLike, "V S"]  # the prior on the seed words
    company: Float[ArrayLike, "V S"]  # the tokens that documents with seed words have beyond chance
    affinity: Float[ArrayLike, "V S"]  # a factor on their likelihoods, which keeps other themes out
    claim: Float[ArrayLike, " V"]  # the share of a word that the free topics leave to them while exploring
    rarity: Float[ArrayLike, " S"]  # from 0, for a theme that fills a topic of the mean size, to 1


@pytree
class SeededLDA(AdmixtureWithPriors):
    """LDA whose first topics have a larger prior on their seed words. The others are free.

    A seed word outside the vocabulary is left out with a warning, and listed in the fitted model's
    `absent_seeds`. A topic with no seed word left is an error.

    Args:
        seeds: A dict from each topic's name to its words, or the path of a file of lines `name: word, word`.
        seed_weight: A seed word's prior in its topic is η + seed_weight × the word's count in the corpus.
    """

    seeds: Any = static(kw_only=True, repr=False)
    seed_weight: Float[ArrayLike, ""] = dataclasses.field(default=0.1, kw_only=True)
    # `fit` sets these three. The columns are those of each topic's seeds.
    columns: tuple[tuple[int, ...], ...] = static(default=(), kw_only=True, repr=False)
    absent: tuple[Phrase, ...] = static(default=(), kw_only=True)
    counts: SeedCounts | None = for_training()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, required=("seed_weight",))
        columns = tuple(map(tuple, self.columns))
        vars(self).update(seeds=as_seeds(self.seeds), absent=tuple(self.absent), columns=columns)
        if len(self.seeds) > self.num_topics:
            raise InputError(
                f"There are {len(self.seeds)} seeded topics, but num_topics is {self.num_topics}. "
                "It counts the seeded topics and the free ones together."
            )

    @property
    def fewest_topics(self) -> int:
        return len(self.seeds)

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {"crossfit": partial(SeededEM, self, pinned=len(self.seeds))}

    def bind(self, corpus: Corpus) -> SeededLDA:
        super().bind(corpus)
        totals, absent = corpus.counts.T @ np.ones(len(corpus)), []
        marks = np.zeros((corpus.num_words, len(self.seeds)))
        for topic, (name, words) in enumerate(self.seeds):
            columns, lacking = seed_columns(words, corpus)
            if not totals[columns].any():
                raise InputError(
                    f"The documents' vocabulary has none of the seed words of {name!r}: {listed(map(str, words))}. "
                    "Stop words and very rare or common words are not in it. Give other words."
                )
            marks[columns, topic] = 1
            absent += lacking
        if absent := list(dict.fromkeys(absent)):
            warnings.warn(
                f"These seed words are not in the vocabulary, and are left out: {listed(map(str, absent))}.",
                stacklevel=2,
            )
        counts = (
            self.seed_weight * marks * totals[:, None],
            *_steering(corpus, marks, totals, self.num_topics),
        )
        counts = jax.device_put(SeedCounts(*(np.asarray(each, float_type()) for each in counts)))
        found = tuple(tuple(np.flatnonzero(own).tolist()) for own in marks.T)
        return dataclasses.replace(self, columns=found, absent=tuple(absent), counts=counts)


def _steering(
    corpus: Corpus, marks: Float[np.ndarray, "V S"], totals: Float[np.ndarray, " V"], num_topics: int
) -> tuple[np.ndarray, ...]:
    """The fields of `SeedCounts` after the first. They follow each word's share in documents with seed words."""
    hits = corpus.counts @ marks
    # In long documents one stray seed word says little, so documents count by their density of seeds.
    density = hits / np.maximum(corpus.lengths, 1)[:, None]
    typical = (density * hits).sum(0) / hits.sum(0)
    seen = corpus.counts.T @ np.minimum(density / typical, 1)
    chance, tokens = seen.sum(0) / totals.sum(), totals[:, None]
    excess = np.maximum(seen - chance * tokens, marks * tokens)
    company = excess * np.minimum(totals.sum() / num_topics / excess.sum(0), 1)
    affinity = np.clip(num_topics * np.maximum(seen / (tokens + 1), chance / 4), marks, 1)
    claim = MOST_CLAIMED * np.maximum(excess / (tokens + 1), marks).max(1)
    return company, affinity, claim, np.maximum(1 - num_topics * chance, 0)


@pytree
class SeededEM(CrossFittedEM):
    """A seeded topic is anchored to the words that keep company with its seeds, and other words are damped in it.

    Left alone, a topic on a rare theme would take in others, so it is steered to the end. One on a common theme
    is let go for the finishing passes.
    """

    priors: SeededLDA

    @property
    def steering(self) -> SeedCounts:
        assert self.priors.counts is not None
        return self.priors.counts

    def grip(self, common: Common) -> Float[Array, "1 S"]:
        return jnp.where(common.phase >= FINISH, self.steering.rarity, 1)[None, :]

    def smoothed(self, common: Common, own: Float[Array, "V K"], data: Packed) -> Float[Array, "V K"]:
        fading = jnp.where(common.phase == EXPLORE, FADING ** common.steps.astype(own.dtype), 0)
        anchor = self.grip(common) * jnp.maximum(fading, ANCHOR) * self.steering.company
        seeds = (self.steering.words + anchor) * self.share(common, data)
        return super().smoothed(common, own, data) + _widen(seeds, own.shape[1])

    def likelihoods(self, common: Common, own: Float[Array, "V K"], data: Packed) -> Float[Array, "V K"]:
        """The factors come after normalising, or a topic that had only foreign words would not feel them."""
        steering, grip = self.steering, self.grip(common)
        seeds = SEEDS_CLAIMED * jnp.where(jnp.asarray(steering.words) > 0, grip, 0).max(1)
        free = 1 - jnp.where(common.phase == EXPLORE, steering.claim, seeds)
        factors = steering.affinity**grip, jnp.tile(free[:, None], (1, own.shape[1] - self.pinned))
        return super().likelihoods(common, own, data) * jnp.hstack(factors)

    def merge(
        self, common: Common, overlaps: list[Float[Array, "W W"]]
    ) -> tuple[Float[Array, "W K"], Common]:
        """A free topic that has caught a seeded theme better than its own topic takes that topic's place."""
        width, pinned = common.total.shape[1], self.pinned
        scores = likeness(overlap(jnp.hstack([common.total, self.steering.company])))[width:, :width]
        places = jnp.arange(width, dtype=jnp.int32)

        def swap(topic: Array, order: Int[Array, " W"]) -> Int[Array, " W"]:
            rival = jnp.where(
                (places >= self.num_kept) | (places == topic), scores[topic, order], -1
            ).argmax()
            return order.at[topic].set(order[rival]).at[rival].set(order[topic])

        order = jax.lax.fori_loop(0, pinned, swap, places)
        swapped = common._replace(total=common.total[:, order], alpha=common.alpha[order])
        matrix, merged = super().merge(swapped, [each[order][:, order] for each in overlaps])
        return jnp.zeros_like(matrix).at[order].set(matrix), merged

    def conclude(self, common: Common) -> Admixture:
        seeds = _widen(self.steering.words, self.priors.num_topics).T
        return super().conclude(common._replace(eta=jnp.broadcast_to(common.eta, seeds.shape) + seeds))


def _widen(counts: Float[ArrayLike, "V S"], width: int) -> Float[Array, "V K"]:
    return jnp.pad(counts, ((0, 0), (0, width - jnp.shape(counts)[1])))
