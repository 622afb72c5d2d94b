"""LDA with seeded topics: the user names a topic and gives a few of its words."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, cast

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from jaxtopics.algorithms import Algorithm
from jaxtopics.algorithms.crossfit.streamed import stream_crossfit
from jaxtopics.corpus.sharded import AnyCorpus, as_sharded
from jaxtopics.fitting.model import check_priors
from jaxtopics.io.phrase_lists import Phrase
from jaxtopics.metadata.cells import listed
from jaxtopics.models.admixture import AdmixtureWithPriors
from jaxtopics.models.lda.fitted import FittedLDA
from jaxtopics.models.seeded.em import SeedCounts, SeededEM, steering_for
from jaxtopics.models.seeded.seeds import as_seeds, seed_columns
from jaxtopics.types import InputError, float_type, for_training, pytree, static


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

    streamed_methods: ClassVar = {"crossfit": stream_crossfit}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_priors(self, required=("seed_weight",))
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
        return {"crossfit": partial(SeededEM, self, cast(SeedCounts, self.counts), pinned=len(self.seeds))}

    def bind(self, corpus: AnyCorpus) -> SeededLDA:
        super().bind(corpus)
        corpus = as_sharded(corpus)
        totals, absent = corpus.word_counts, []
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
            *steering_for(corpus, marks, totals, self.num_topics),
        )
        counts = jax.device_put(SeedCounts(*(np.asarray(each, float_type()) for each in counts)))
        found = tuple(tuple(np.flatnonzero(own).tolist()) for own in marks.T)
        return dataclasses.replace(self, columns=found, absent=tuple(absent), counts=counts)


TOP_WORDS, LEAST_SHARE = 100, 1 / 3


class FittedSeededLDA(FittedLDA, models=(SeededLDA,)):
    """The seeded topics, in the order given, then the free ones. `eta` is (K, V), and holds the seeds' prior."""

    model: SeededLDA

    @property
    def names(self) -> tuple[str, ...]:
        """Of the seeded topics."""
        return tuple(name for name, _ in self.model.seeds)

    @property
    def absent_seeds(self) -> tuple[Phrase, ...]:
        """The seed words that were left out, because the vocabulary lacks them."""
        return self.model.absent

    @property
    def seed_shares(self) -> Float[np.ndarray, "S K"]:
        """For each seeded topic, the share of its seeds' training tokens that each topic holds."""
        counts = np.maximum(np.asarray(self.parameters.concentration - self.eta, np.float64), 0)
        held = np.array([counts[:, list(seeds)].sum(1) for seeds in self.model.columns])
        return held / np.maximum(held.sum(1, keepdims=True), 1e-30)

    @property
    def drifted(self) -> tuple[str, ...]:
        """The seeded topics that are not on their seeds' theme.

        Such a topic holds under a third of its seeds' tokens, or less than another topic does, or it has no seed
        among its 100 top words.
        """
        seeded = zip(self.names, self.model.columns, self.seed_shares, np.asarray(self.topics), strict=False)
        return tuple(
            name
            for place, (name, seeds, shares, topic) in enumerate(seeded)
            if shares[place] < max(LEAST_SHARE, shares.max())
            or (topic > topic[list(seeds)].max()).sum() >= TOP_WORDS
        )

    def cautions(self) -> list[str]:
        shares = dict(zip(self.names, self.seed_shares.diagonal(), strict=True))
        return super().cautions() + [
            f"The topic {name!r} has drifted from its seeds, and holds {shares[name]:.0%} of their tokens. "
            "Give seeds that belong to one theme alone, or more topics."
            for name in self.drifted
        ]
