"""Latent Dirichlet allocation."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.algorithms.admixture import Admixture, Priors, alpha_by_row
from jaxtopics.algorithms.base import Algorithm
from jaxtopics.algorithms.crossfit import CrossFittedEM
from jaxtopics.algorithms.gibbs import Gibbs
from jaxtopics.algorithms.online import MiniBatchVariationalEM, Online
from jaxtopics.algorithms.variational import VariationalEM
from jaxtopics.data.blocks import Blocks
from jaxtopics.data.corpus import Corpus
from jaxtopics.kernels.leave_out import fold_in
from jaxtopics.kernels.rows import normalize
from jaxtopics.models.base import Model, as_prior, check_count, check_shape
from jaxtopics.random import SampledCorpus, sample_lda
from jaxtopics.types import Key, pytree


@pytree
class LDA(Priors, Model):
    """Topics β_k ~ Dir(η); for each document θ ~ Dir(α); for each token z ~ θ and w ~ β_z.

    Args:
        num_topics: K.
        alpha: A number, (K,), or (D, K) for a prior of each training document's own. Learned if None.
        eta: A number, (V,) or (K, V). If None, one number is learned.
        symmetric_alpha: Learn one α for all topics, not one for each.
    """

    Parameters = Admixture

    def __post_init__(self) -> None:
        check_count("num_topics", self.num_topics)
        vars(self).update(alpha=as_prior("alpha", self.alpha), eta=as_prior("eta", self.eta))

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {
            "crossfit": partial(CrossFittedEM, self),
            "variational": partial(VariationalEM, self),
            "gibbs": partial(Gibbs, self),
            "online": self.online,
        }

    def online(self, **options: Any) -> Online:
        """Stochastic variational inference. The options are fields of `Online` or `MiniBatchVariationalEM`."""
        inner = {field.name for field in dataclasses.fields(MiniBatchVariationalEM)} & set(options)
        return Online(MiniBatchVariationalEM(self, **{name: options.pop(name) for name in inner}), **options)

    def bind(self, corpus: Corpus) -> LDA:
        check_shape("alpha", self.alpha, corpus.num_documents, self.num_topics, "documents by topics")
        check_shape("eta", self.eta, self.num_topics, corpus.num_words, "topics by words")
        return self

    def document_inputs(
        self, parameters: Admixture, corpus: Corpus, alpha: ArrayLike | None = None
    ) -> Float[np.ndarray, "D K"] | None:
        if alpha is None:
            return None
        check_shape("alpha", alpha, corpus.num_documents, self.num_topics, "documents by topics")
        return np.broadcast_to(as_prior("alpha", alpha), (corpus.num_documents, self.num_topics))

    def infer(
        self,
        parameters: Admixture,
        rows: Float[Array, "R S K"],
        block: Blocks,
        inputs: Float[Array, "R K"] | None,
    ) -> Float[Array, "R K"]:
        alpha = alpha_by_row(parameters.alpha, block.documents) if inputs is None else inputs
        return normalize(alpha + fold_in(rows, block.counts, alpha, block.documents))

    def sample(self, key: Key, parameters: Admixture, num_documents: int, length: ArrayLike) -> SampledCorpus:
        num_topics, num_words = parameters.topics.shape
        return sample_lda(
            key, num_documents=num_documents, num_words=num_words, num_topics=num_topics,
            length=length, alpha=parameters.alpha, topics=parameters.topics, keep_order=True,
        )  # fmt: skip
