"""The hierarchical Dirichlet process of Teh, Jordan, Beal and Blei (2006), truncated."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from jaxtyping import ArrayLike, Float

from jaxtopics.algorithms import Algorithm, Priors
from jaxtopics.checks import check_count
from jaxtopics.fitting.model import check_priors
from jaxtopics.models.admixture import AdmixtureModel
from jaxtopics.models.hdp.em import CROWDED, PruningEM
from jaxtopics.models.lda.fitted import FittedLDA
from jaxtopics.types import pytree, static


@pytree
class HDP(AdmixtureModel):
    """Weights π ~ Dir(γ / T) over T topics, of which the data uses a few; for each document θ ~ Dir(α π).

    The result is an LDA with the topics in use.

    Args:
        max_topics: The truncation T. Give about twice the number of topics that you expect.
        alpha: How closely documents follow the weights, a number. Learned if None.
        gamma: The readiness to use another topic. On all but tiny corpora the data outweighs it.
        eta: The prior of a topic's words, a number. Learned if None.
    """

    max_topics: int = static(default=100)
    alpha: ArrayLike | None = None
    gamma: ArrayLike = 1.0
    eta: ArrayLike | None = None

    def __post_init__(self) -> None:
        check_count("max_topics", self.max_topics)
        check_priors(self, learned=("alpha", "eta"), required=("gamma",))

    @property
    def num_topics(self) -> int:  # type: ignore[override]
        return self.max_topics

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        priors = Priors(self.max_topics, None, self.eta)
        return {"crossfit": partial(PruningEM, priors, concentration=self.alpha, gamma=self.gamma)}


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
