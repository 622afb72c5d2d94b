"""Latent Dirichlet allocation."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from jaxtopics.algorithms import Algorithm
from jaxtopics.algorithms.crossfit import CrossFittedEM
from jaxtopics.algorithms.crossfit.streamed import stream_crossfit
from jaxtopics.algorithms.online import Online
from jaxtopics.algorithms.streamed import stream_online
from jaxtopics.models.admixture import AdmixtureWithPriors
from jaxtopics.models.lda.gibbs import Gibbs
from jaxtopics.models.lda.variational import MiniBatchVariationalEM, VariationalEM
from jaxtopics.types import pytree


@pytree
class LDA(AdmixtureWithPriors):
    """Topics β_k ~ Dir(η); for each document θ ~ Dir(α); for each token z ~ θ and w ~ β_z.

    Args:
        num_topics: K.
        alpha: A number, (K,), or (D, K) for a prior of each training document's own. Learned if None.
        eta: A number, (V,) or (K, V). If None, one number is learned.
        symmetric_alpha: Learn one α for all topics, not one for each.
    """

    streamed_methods: ClassVar = {"crossfit": stream_crossfit, "online": stream_online}

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {
            "crossfit": partial(CrossFittedEM, self, plain_rows=True),
            "variational": partial(VariationalEM, self),
            "gibbs": partial(Gibbs, self),
            "online": self.online,
        }

    def online(self, **options: Any) -> Online:
        """Stochastic variational inference. The options are fields of `Online` or `MiniBatchVariationalEM`."""
        inner = {field.name for field in dataclasses.fields(MiniBatchVariationalEM)} & set(options)
        return Online(MiniBatchVariationalEM(self, **{name: options.pop(name) for name in inner}), **options)
