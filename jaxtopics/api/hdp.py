"""What a fitted HDP offers beyond a fitted LDA."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from jaxtopics.algorithms.hdp import CROWDED
from jaxtopics.api.lda import FittedLDA
from jaxtopics.models.hdp import HDP


class FittedHDP(FittedLDA, models=(HDP,)):
    """The topics in use, largest first. `num_topics` is their number, and `alpha` the prior of each."""

    model: HDP

    @property
    def weights(self) -> Float[np.ndarray, " K"]:
        """π, each topic's expected share of a new document."""
        return np.asarray(self.alpha) / self.concentration

    @property
    def concentration(self) -> float:
        """How closely documents follow the weights."""
        return float(np.sum(np.asarray(self.alpha)))

    @property
    def reached_truncation(self) -> bool:
        """Whether so few of `max_topics` are spare that the data may hold more topics."""
        return self.num_topics > CROWDED * self.model.max_topics
