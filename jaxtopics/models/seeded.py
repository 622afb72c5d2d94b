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
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.algorithms.admixture import Admixture
from jaxtopics.algorithms.base import Algorithm
from jaxtopics.algorithms.crossfit import EXPLORE, Common, CrossFittedEM
from jaxtopics.data.aspects import Phrase
from jaxtopics.data.blocks import Packed
from jaxtopics.data.columns import listed
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.seeds import as_seeds, seed_columns
from jaxtopics.models.admixture import AdmixtureWithPriors
from jaxtopics.models.base import check_numbers
from jaxtopics.types import InputError, float_type, for_training, pytree, static

ENRICHMENT = 2.0  # how many times its expected count a word needs, to be in the company of the seeds
FADING = 0.85  # of that company, in each exploring pass


class SeedCounts(NamedTuple):
    """What steers the S seeded topics."""

    words: Float[ArrayLike, "V S"]  # the prior on the seed words
    company: Float[ArrayLike, "V S"]  # what the topics start from
    affinity: Float[ArrayLike, "V S"]  # a factor on their counts while exploring, to keep other themes out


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
        counts = self.seed_weight * marks * totals[:, None], *_company(corpus, marks, totals, self.num_topics)
        counts = jax.device_put(SeedCounts(*(np.asarray(each, float_type()) for each in counts)))
        found = tuple(tuple(np.flatnonzero(own).tolist()) for own in marks.T)
        return dataclasses.replace(self, columns=found, absent=tuple(absent), counts=counts)


def _company(
    corpus: Corpus, marks: Float[np.ndarray, "V S"], totals: Float[np.ndarray, " V"], num_topics: int
) -> tuple[Float[np.ndarray, "V S"], Float[np.ndarray, "V S"]]:
    """The tokens that documents with seed words have beyond chance, up to the size of a mean topic.

    Also each word's affinity, which grows with the share of its tokens that are among those.
    """
    hits = corpus.counts @ marks
    # In long documents one stray seed word says little, so documents count by their density of seeds.
    density = hits / np.maximum(corpus.lengths, 1)[:, None]
    typical = (density * hits).sum(0) / hits.sum(0)
    seen = corpus.counts.T @ np.minimum(density / typical, 1)
    excess = np.maximum(seen - ENRICHMENT * np.outer(totals, seen.sum(0)) / totals.sum(), 0)
    excess = np.maximum(excess, marks * totals[:, None])
    affinity = np.maximum(excess / (totals[:, None] + 1), seen.sum(0) / totals.sum() / 4)
    return excess * np.minimum(totals.sum() / num_topics / excess.sum(0), 1), np.sqrt(affinity)


@pytree
class SeededEM(CrossFittedEM):
    """A seeded topic starts from the words that keep company with its seeds, and keeps its place in the merge."""

    priors: SeededLDA

    def smoothed(self, common: Common, own: Float[Array, "V K"], data: Packed) -> Float[Array, "V K"]:
        assert self.priors.counts is not None
        words, company, affinity = self.priors.counts
        exploring, width = common.phase == EXPLORE, own.shape[1]
        start = jnp.where(exploring, FADING ** common.steps.astype(own.dtype), 0)
        seeds = (words + start * company) * self.share(common, data)
        damping = jnp.where(exploring, 1 - affinity, 0)
        return super().smoothed(common, own, data) * (1 - _widen(damping, width)) + _widen(seeds, width)

    def conclude(self, common: Common) -> Admixture:
        assert self.priors.counts is not None
        seeds = _widen(self.priors.counts.words, self.priors.num_topics).T
        return super().conclude(common._replace(eta=jnp.broadcast_to(common.eta, seeds.shape) + seeds))


def _widen(counts: Float[ArrayLike, "V S"], width: int) -> Float[Array, "V K"]:
    return jnp.pad(counts, ((0, 0), (0, width - jnp.shape(counts)[1])))
