"""What LDA and its extensions share: a document mixes the topics in proportions θ ~ Dir(α)."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import ArrayLike, Float

from jaxtopics.algorithms import Admixture, Priors
from jaxtopics.checks import as_prior, check_count, check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sharded import AnyCorpus
from jaxtopics.fitting.model import Model
from jaxtopics.random import sample_lda
from jaxtopics.types import Key, Tree, pytree


class AdmixtureModel(Model):
    """Its parameters have `alpha` too."""

    Parameters: ClassVar[type] = Admixture

    def sample(self, key: Key, parameters: Tree, num_documents: int, length: ArrayLike) -> Any:
        num_topics, num_words = parameters.topics.shape
        return sample_lda(
            key, num_documents=num_documents, num_words=num_words, num_topics=num_topics,
            length=length, alpha=parameters.alpha, topics=parameters.topics, keep_order=True,
        )  # fmt: skip


@pytree
class AdmixtureWithPriors(Priors, AdmixtureModel):
    """Its α and η may be arrays, and new documents may bring an α of their own."""

    def __post_init__(self) -> None:
        check_count("num_topics", self.num_topics)
        vars(self).update(alpha=as_prior("alpha", self.alpha), eta=as_prior("eta", self.eta))

    def bind(self, corpus: AnyCorpus) -> Self:
        check_shape("alpha", self.alpha, corpus.num_documents, self.num_topics, "documents by topics")
        check_shape("eta", self.eta, self.num_topics, corpus.num_words, "topics by words")
        return self

    def document_inputs(
        self, parameters: Tree, corpus: Corpus, alpha: ArrayLike | None = None
    ) -> Float[np.ndarray, "D K"] | None:
        if alpha is None:
            return None
        check_shape("alpha", alpha, corpus.num_documents, self.num_topics, "documents by topics")
        return np.broadcast_to(as_prior("alpha", alpha), (corpus.num_documents, self.num_topics))
