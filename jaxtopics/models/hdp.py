"""The hierarchical Dirichlet process of Teh, Jordan, Beal and Blei (2006), truncated."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from jaxtyping import ArrayLike

from jaxtopics.algorithms.admixture import Priors
from jaxtopics.algorithms.base import Algorithm
from jaxtopics.algorithms.hdp import PruningEM
from jaxtopics.models.admixture import AdmixtureModel
from jaxtopics.models.base import check_count, check_numbers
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
        check_numbers(self, learned=("alpha", "eta"), required=("gamma",))

    @property
    def num_topics(self) -> int:  # type: ignore[override]
        return self.max_topics

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        priors = Priors(self.max_topics, None, self.eta)
        return {"crossfit": partial(PruningEM, priors, concentration=self.alpha, gamma=self.gamma)}
