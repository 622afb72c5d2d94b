"""What a fitted LDA with seeded topics offers beyond LDA."""

from __future__ import annotations

import numpy as np

from jaxtopics.api.lda import FittedLDA
from jaxtopics.data.aspects import Phrase
from jaxtopics.models.seeded import SeededLDA

TOP_WORDS = 100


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
    def drifted(self) -> tuple[str, ...]:
        """The seeded topics that have no seed among their 100 top words: their theme is too rare for this K."""
        seeded = zip(self.names, self.model.columns, np.asarray(self.topics), strict=False)
        return tuple(
            name for name, seeds, topic in seeded if (topic > topic[list(seeds)].max()).sum() >= TOP_WORDS
        )
