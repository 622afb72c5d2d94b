"""Labelled LDA: a topic for each label.

Ramage, Hall, Nallapati and Manning (2009), "Labeled LDA: a supervised topic model for credit attribution in
multi-labeled corpora".
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.algorithms import Admixture, Algorithm, Priors, Visit
from jaxtopics.algorithms.crossfit import CrossFittedEM, GlobalState
from jaxtopics.algorithms.crossfit.streamed import stream_crossfit
from jaxtopics.checks import as_prior, check_count, check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sharded import AnyCorpus
from jaxtopics.layout.blocks import Blocks, Packed
from jaxtopics.metadata.categories import Label, find_categories, label_array
from jaxtopics.metadata.labels import all_labels, allowed_topics, as_label_sets
from jaxtopics.models.admixture import AdmixtureWithPriors
from jaxtopics.models.lda.fitted import FittedLDA
from jaxtopics.types import InputError, for_training, pytree, static

EXPLORE_STEPS = 4  # without free topics, the labels leave little to explore


@pytree
class LabeledLDA(AdmixtureWithPriors):
    """LDA in which a document uses only its labels' topics and the free ones. Fit it with `labels=`.

    A document whose labels are not known may use any topic, under the labelled documents' mean prior.

    Args:
        free_topics: Topics that every document may use. They come after the labels' topics.
        alpha: The prior on each topic that a document may use: a number or (K,).
        eta: As for LDA.
    """

    free_topics: int = static(default=0)
    alpha: Float[ArrayLike, "*#K"] = dataclasses.field(default=0.1, kw_only=True)
    eta: Float[ArrayLike, "*#K #V"] | None = dataclasses.field(default=None, kw_only=True)
    symmetric_alpha: bool = static(default=False, kw_only=True, repr=False)
    # `fit` sets these three.
    num_topics: int = static(default=1, kw_only=True)
    classes: tuple[Label, ...] = static(default=(), kw_only=True)
    allowed: Bool[ArrayLike, "D K"] | None = for_training()

    learns_from_metadata = True
    streamed_methods: ClassVar = {"crossfit": stream_crossfit}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("free_topics", self.free_topics, least=0)
        vars(self).update(alpha=as_prior("alpha", self.alpha, required=True), classes=tuple(self.classes))

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        # The algorithm's α is that of a document whose labels are not known.
        priors = Priors(self.num_topics, self.alpha * self._shares(), self.eta)
        return {
            "crossfit": partial(
                LabeledEM,
                priors,
                allowed=self.allowed,
                alpha=self.alpha,
                plain_rows=True,
                explores=self.free_topics > 0,
            )
        }

    def _shares(self) -> Float[np.ndarray, " K"]:
        """Of the labelled documents, those that may use each topic."""
        if self.allowed is None:
            return np.ones(self.num_topics, np.float32)
        allowed = np.asarray(self.allowed)
        return (allowed.sum(0) / allowed.any(1).sum()).astype(np.asarray(self.alpha).dtype)

    def bind(self, corpus: AnyCorpus, labels: Any = None) -> LabeledLDA:
        sets = [] if labels is None else as_label_sets(labels, len(corpus))
        classes = find_categories("labels", all_labels(sets))
        if not classes:
            raise InputError("LabeledLDA needs labels=, with a label or a list of them for some documents.")
        allowed = jax.device_put(allowed_topics(sets, classes, self.free_topics))
        bound = dataclasses.replace(self, num_topics=allowed.shape[1], classes=classes, allowed=allowed)
        check_shape("alpha", self.alpha, 1, bound.num_topics, "the labels and the free topics")
        AdmixtureWithPriors.bind(bound, corpus)
        return bound

    def document_inputs(
        self, parameters: Admixture, corpus: Corpus, alpha: ArrayLike | None = None, labels: Any = None
    ) -> Float[np.ndarray, "D K"] | None:
        if labels is None:
            return super().document_inputs(parameters, corpus, alpha)
        if alpha is not None:
            raise InputError("labels and alpha each set the documents' priors. Give one of them.")
        allowed = allowed_topics(as_label_sets(labels, len(corpus)), self.classes, self.free_topics)
        return np.where(allowed.any(1, keepdims=True), allowed * np.asarray(self.alpha), parameters.alpha)


@pytree
class LabeledEM(CrossFittedEM):
    """A topic that a document may not use has α = 0 there, and so gets none of its tokens."""

    allowed: Bool[ArrayLike, "D K"] | None = dataclasses.field(kw_only=True)  # None until the model is bound
    alpha: Float[ArrayLike, "*#K"] = dataclasses.field(kw_only=True)
    explores: bool = static(kw_only=True)

    @property
    def model_settings(self) -> dict[str, Any]:
        """The labels say what the topics are."""
        return {"surplus": 0, "distinct_share": 0.0} | (
            {} if self.explores else {"explore_steps": EXPLORE_STEPS}
        )

    def document_prior(self, shared: GlobalState, documents: Int[Array, " R"]) -> Float[Array, "R K"]:
        allowed = jnp.asarray(self.allowed)[documents]
        own = jnp.where(allowed, jnp.broadcast_to(self.alpha, allowed.shape), 0)
        return jnp.where(allowed.any(1, keepdims=True), own, super().document_prior(shared, documents))

    def block_e_step(
        self,
        shared: GlobalState,
        data: Packed,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"],
    ) -> Visit:
        # The random start uses every topic.
        local = jnp.where(self.document_prior(shared, block.documents) > 0, local, 0)
        return super().block_e_step(shared, data, likelihood, block, local)


class FittedLabeledLDA(FittedLDA, models=(LabeledLDA,)):
    """A topic for each of the `classes`, then the free ones. `transform` and `perplexity` take `labels=`."""

    model: LabeledLDA

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.model.classes

    def predict(self, documents: Any) -> np.ndarray:
        """The label that has the largest share of each document."""
        return label_array(self.classes)[self.transform(documents)[:, : len(self.classes)].argmax(1)]
