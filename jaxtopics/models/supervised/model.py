"""Supervised LDA: topics that predict a number or a class.

The model follows Blei and McAuliffe (2007), "Supervised topic models".
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self, cast

import jax
import numpy as np
from jaxtyping import ArrayLike, Bool, Float
from scipy import sparse

from jaxtopics.algorithms import Algorithm
from jaxtopics.algorithms.crossfit.streamed import stream_crossfit
from jaxtopics.checks import check_shape
from jaxtopics.corpus.duplicates import group_copies
from jaxtopics.corpus.sharded import AnyCorpus, ShardedCorpus
from jaxtopics.fitting.model import check_priors
from jaxtopics.metadata.categories import (
    Label,
    as_numbers,
    find_categories,
    label_array,
    number_categories,
    one_each,
)
from jaxtopics.models.admixture import AdmixtureWithPriors
from jaxtopics.models.lda.fitted import FittedLDA
from jaxtopics.models.supervised.em import Supervised, SupervisedEM, Targets
from jaxtopics.models.supervised.intervals import with_test_results
from jaxtopics.random import SampledCorpus, host_generator
from jaxtopics.types import InputError, Key, float_type, for_training, pytree, static

TEST_EVERY, FEWEST_TESTED = 5, 20
ENOUGH_TESTED, ENOUGH_FOR_A_TOPIC = 400, 20  # hiding more responses costs accuracy


class SampledResponses(NamedTuple):
    """A corpus with each document's number or class, and the truth behind its words."""

    counts: sparse.csr_array
    response: np.ndarray
    truth: SampledCorpus


@pytree
class SupervisedLDA(AdmixtureWithPriors):
    """LDA in which a document's response depends on its proportions θ̂ = (α + n) / (Σα + N).

    Fit it with `response=`, for numbers y ~ Normal(θ̂ · effects, noise), or with `labels=`, for classes
    y ~ softmax(θ̂ · effects). A document whose value is missing shapes the topics by its words alone.

    Args:
        response_weight: How hard the response pulls on each token's topic. At 0 the topics are LDA's.
    """

    response_weight: Float[ArrayLike, ""] = dataclasses.field(default=0.2, kw_only=True)
    # `fit` sets these two.
    categories: tuple[Label, ...] = static(default=(), kw_only=True)
    targets: Targets | None = for_training()

    Parameters = Supervised
    learns_from_metadata = True
    streamed_methods: ClassVar = {"crossfit": stream_crossfit}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_priors(self, required=("response_weight",), allow_zero=True)
        vars(self).update(categories=tuple(self.categories))

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {
            "crossfit": partial(
                SupervisedEM, self, cast(Targets, self.targets), self.response_weight, plain_rows=True
            )
        }

    def bind(self, corpus: AnyCorpus, response: Any = None, labels: Any = None) -> SupervisedLDA:
        super().bind(corpus)
        check_shape("alpha", self.alpha, 1, self.num_topics, "the topics")
        if (response is None) == (labels is None):
            raise InputError("SupervisedLDA needs either response=, for numbers, or labels=, for classes.")
        categories: tuple[Label, ...] = ()
        if labels is None:
            values = as_numbers("the response", one_each("response", response, len(corpus)))
        else:
            labels = one_each("labels", labels, len(corpus))
            categories = find_categories("labels", labels)
            places = number_categories("labels", labels, categories)
            values = np.where(places < 0, np.nan, places)
        values[corpus.lengths == 0] = np.nan
        known = values[~np.isnan(values)]
        if len(np.unique(known)) < 2:
            raise InputError(
                f"There is nothing to predict: the {len(known):,} documents that have words and a "
                f"{'response' if labels is None else 'label'} do not differ in it."
            )
        if categories:
            centre, scale = np.log(np.bincount(known.astype(int), minlength=len(categories)) + 0.5), 1.0
            centre -= centre.mean()
        else:
            centre, scale = known.mean(keepdims=True), known.std()
            values = (values - centre) / scale
        numbers = [np.asarray(each, float_type()) for each in (values, centre, scale)]
        targets = Targets._make([*numbers, _tested(corpus, values, self.num_topics)])
        return dataclasses.replace(self, categories=categories, targets=jax.device_put(targets))

    def sample(self, key: Key, parameters: Any, num_documents: int, length: ArrayLike) -> Any:
        """A corpus with a `response` for each document: a number, or a class."""
        for_words, for_response = jax.random.split(key)
        corpus = super().sample(for_words, parameters, num_documents, length)
        counts = np.tile(np.asarray(parameters.alpha, float), (num_documents, 1))
        np.add.at(
            counts, (np.repeat(np.arange(num_documents), np.diff(corpus.offsets)), corpus.assignments), 1
        )
        scores = counts / counts.sum(1, keepdims=True) @ np.asarray(parameters.effects)
        rng = host_generator(for_response)
        if not self.categories:
            return SampledResponses(corpus.counts, rng.normal(scores, float(parameters.noise)), corpus)
        chosen = (scores + rng.gumbel(size=scores.shape)).argmax(1)
        return SampledResponses(corpus.counts, label_array(self.categories)[chosen], corpus)


def _tested(corpus: AnyCorpus, values: Float[np.ndarray, " D"], num_topics: int) -> Bool[np.ndarray, " D"]:
    """Up to a fifth of the documents, spread over the responses. A copy left in training would give one away."""
    rng, tested = np.random.default_rng(0), np.zeros(len(corpus), bool)
    copies = group_copies(corpus, rng)
    rows = rng.permutation(np.flatnonzero(~np.isnan(values) & (np.bincount(copies)[copies] == 1)))
    step = max(TEST_EVERY, len(rows) // max(ENOUGH_TESTED, ENOUGH_FOR_A_TOPIC * num_topics))
    chosen = rows[np.argsort(values[rows], kind="stable")][step // 2 :: step]
    tested[chosen] = len(chosen) >= FEWEST_TESTED
    return tested


class Accuracy(NamedTuple):
    """On documents whose responses the fit had not seen. A score is a root mean square error, or the share right."""

    documents: int
    score: float
    baseline: float  # of always guessing the mean, or the commonest class


class FittedSupervisedLDA(FittedLDA, models=(SupervisedLDA,)):
    """Topics with their `effects`: the response, or the classes' logits, of a document wholly on each topic.

    `effects_low` and `effects_high` are 95% intervals that hold for all the effects at once.
    """

    model: SupervisedLDA

    @property
    def classes(self) -> tuple[Label, ...]:
        """The columns of `effects` and of `class_probabilities`. A numeric response has none."""
        return self.model.categories

    @property
    def accuracy(self) -> Accuracy | None:
        """None if there were too few responses to keep some out."""
        if self.test_scores is None:
            return None
        documents, score, baseline = np.asarray(self.test_scores).tolist()
        return Accuracy(int(documents), score, baseline)

    def tested(self, bound: Any, corpus: ShardedCorpus) -> Self:
        targets = jax.device_get(bound.targets)
        if not targets.tested.any():
            return self
        parameters = with_test_results(
            self.parameters, targets, self.transform(corpus.take(np.flatnonzero(targets.tested)))
        )
        return type(self)(self.model, jax.device_put(parameters), self.provenance)

    def predict(self, documents: Any) -> np.ndarray:
        """Each document's expected response, or its likeliest class, from its words alone."""
        return self.predict_from(self.transform(documents))

    def predict_from(self, proportions: Float[np.ndarray, "D K"]) -> np.ndarray:
        """The same from the result of `transform`."""
        scores = proportions @ np.asarray(self.effects, float)
        return label_array(self.classes)[scores.argmax(1)] if self.classes else scores

    def class_probabilities(self, documents: Any) -> Float[np.ndarray, "D C"]:
        return self.probabilities_from(self.transform(documents))

    def probabilities_from(self, proportions: Float[np.ndarray, "D K"]) -> Float[np.ndarray, "D C"]:
        """The same from the result of `transform`."""
        if not self.classes:
            raise InputError(
                "This model was fitted on a numeric response, so it has no classes. Use `predict`."
            )
        scores = proportions @ np.asarray(self.effects, float)
        weights = np.exp(scores - scores.max(1, keepdims=True))
        return weights / weights.sum(1, keepdims=True)
