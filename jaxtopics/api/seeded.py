"""What a fitted LDA with seeded topics offers beyond LDA."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from jaxtopics.api.lda import FittedLDA
from jaxtopics.data.aspects import Phrase
from jaxtopics.models.seeded import SeededLDA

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
        return held / np.maximum(held.sum(1, keepdims=True), 1e-30)  # type: ignore[no-any-return]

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
