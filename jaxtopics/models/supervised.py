"""Supervised LDA: topics that predict a number or a class.

The model follows Blei and McAuliffe (2007), "Supervised topic models".
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float
from scipy import sparse

from jaxtopics.algorithms.base import Algorithm, add
from jaxtopics.algorithms.crossfit import Common, CrossFittedEM, Totals
from jaxtopics.algorithms.sweep import Visit
from jaxtopics.data.blocks import Blocks, Packed
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.duplicates import group_copies
from jaxtopics.data.metadata import (
    Label,
    as_numbers,
    find_categories,
    label_array,
    number_categories,
    one_each,
)
from jaxtopics.kernels.regression import Regression, ascend, slope, tilt
from jaxtopics.kernels.rows import EXACT, first_rows, normalize, sum_first
from jaxtopics.models.admixture import AdmixtureWithPriors
from jaxtopics.models.base import check_numbers, check_shape
from jaxtopics.random import SampledCorpus, host_generator
from jaxtopics.types import InputError, Key, Scalar, float_type, for_training, pytree, static

# The prior's standard deviations of an effect: in those of a numeric response, and in log odds.
NUMBER_SPREAD, CLASS_SPREAD = 1.5, 5.0
TEST_EVERY, FEWEST_TESTED = 5, 20
ENOUGH_TESTED, ENOUGH_FOR_A_TOPIC = 400, 20  # hiding more responses costs accuracy
LEAST_NOISE = 1e-3  # of the response's variance


class Supervised(NamedTuple):
    topics: Float[Array, "K V"]
    alpha: Float[Array, " K"]
    eta: Float[Array, "*#K #V"]
    sizes: Float[Array, " K"]
    effects: Float[Array, "K *C"]  # the response, or the classes' logits, of a document wholly on the topic
    noise: Scalar  # the root mean square of the errors in training; for classes, of their probabilities
    response_mean: Scalar | None = None  # of a number
    # `fit` adds these, if it had enough responses to keep some out.
    effects_low: Float[Array, "K *C"] | None = None
    effects_high: Float[Array, "K *C"] | None = None
    test_scores: Float[Array, " 3"] | None = None  # the fields of an `Accuracy`


class Targets(NamedTuple):
    """The training documents' responses. Scores are centre + scale · (proportions @ weights)."""

    values: Float[ArrayLike, " D"]  # standardised numbers, or the places of classes; NaN if missing
    centre: Float[ArrayLike, " C"]
    scale: Float[ArrayLike, ""]
    tested: Bool[ArrayLike, " D"]  # those that the passes do not see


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

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, required=("response_weight",), allow_zero=True)
        vars(self).update(categories=tuple(self.categories))

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {"crossfit": partial(SupervisedEM, self)}

    def bind(self, corpus: Corpus, response: Any = None, labels: Any = None) -> SupervisedLDA:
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


def _tested(corpus: Corpus, values: Float[np.ndarray, " D"], num_topics: int) -> Bool[np.ndarray, " D"]:
    """Up to a fifth of the documents, spread over the responses. A copy left in training would give one away."""
    rng, tested = np.random.default_rng(0), np.zeros(len(corpus), bool)
    copies = group_copies(corpus, rng)
    rows = rng.permutation(np.flatnonzero(~np.isnan(values) & (np.bincount(copies)[copies] == 1)))
    step = max(TEST_EVERY, len(rows) // max(ENOUGH_TESTED, ENOUGH_FOR_A_TOPIC * num_topics))
    chosen = rows[np.argsort(values[rows], kind="stable")][step // 2 :: step]
    tested[chosen] = len(chosen) >= FEWEST_TESTED
    return tested


class Predictor(NamedTuple):
    regression: Regression
    variance: Scalar  # of the errors


@pytree
class SupervisedEM(CrossFittedEM):
    """Each document is first inferred from its words alone, under the other folds' topics.

    The regression learns from those proportions, so it meets in training what it will meet in `predict`. The
    error then tilts the counts that the document adds to the topics.
    """

    priors: SupervisedLDA

    @property
    def targets(self) -> Targets:
        assert self.priors.targets is not None
        return self.priors.targets

    @property
    def classifies(self) -> bool:
        return jnp.size(self.targets.centre) > 1

    def start(self, data: Packed, topics: Float[Array, "K V"] | None) -> tuple[Common, Float[Array, "V K"]]:
        common, zeros = super().start(data, topics)
        weights = jnp.zeros((self.width, jnp.size(self.targets.centre)), zeros.dtype)
        return common._replace(extra=Predictor(Regression.at(weights), jnp.ones((), zeros.dtype))), zeros

    def visit(
        self,
        common: Common,
        data: Packed,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"],
    ) -> Visit:
        visit = super().visit(common, data, likelihood, block, local)
        weights = common.extra.regression.weights
        proportions = normalize(visit.local + self.prior(common, block.documents))
        scores = jnp.matmul(proportions, weights, precision=EXACT)
        values, tested = (
            jnp.asarray(each)[block.documents] for each in (self.targets.values, self.targets.tested)
        )
        values = jnp.where(tested, jnp.nan, values)[:, None]
        if self.classifies:
            chances = jax.nn.softmax(scores + jnp.asarray(self.targets.centre)[None, :])
            truth = values == jnp.arange(weights.shape[1], dtype=values.dtype)[None, :]
            # Twice the variance bounds the Hessian across the classes.
            errors, variances = truth.astype(values.dtype) - chances, 2 * chances * (1 - chances)
        else:
            errors, variances = values - scores, jnp.ones_like(scores)
        errors = jnp.where(jnp.isnan(values), 0, errors)
        pull = jnp.matmul(errors, weights.T, precision=EXACT) - (errors * scores).sum(1, keepdims=True)
        counted = (first_rows(block.documents)[:, None] & ~jnp.isnan(values)).astype(values.dtype)
        sums = (
            slope(proportions, counted * errors, counted * variances),
            (counted * errors**2).sum(),
            counted.sum(),
        )
        return visit._replace(
            by_slot=tilt(visit.by_slot, block.counts, pull * self.priors.response_weight),
            totals=visit.totals._replace(extra=sums),
        )

    def learn(self, before: Common, sums: list[tuple[Scalar, Totals]]) -> Predictor:
        total_slope, squares, count = add([totals.extra for _, totals in sums])
        variance = jnp.maximum(squares / jnp.maximum(count, 1), LEAST_NOISE)
        penalty = CLASS_SPREAD**-2 if self.classifies else variance / NUMBER_SPREAD**2
        return Predictor(ascend(before.extra.regression, total_slope, penalty), variance)

    def merge(
        self, common: Common, overlaps: list[Float[Array, "W W"]]
    ) -> tuple[Float[Array, "W K"], Common]:
        """A joined topic's effect is the mean of its parts', by their sizes."""
        matrix, merged = super().merge(common, overlaps)
        parts = matrix.T * jnp.maximum(sum_first(common.total), 0)[None, :]
        weights = jnp.matmul(parts, common.extra.regression.weights, precision=EXACT)
        regression = Regression.at(weights / (parts.sum(1, keepdims=True) + 1))
        return matrix, merged._replace(extra=common.extra._replace(regression=regression))

    def conclude(self, common: Common) -> Any:
        (regression, variance), (_, centre, scale, _) = common.extra, self.targets
        effects = jnp.asarray(centre)[None, :] + scale * regression.weights[: self.priors.num_topics]
        effects = effects if self.classifies else effects[:, 0]
        mean = None if self.classifies else jnp.asarray(centre)[0]
        return Supervised(*super().conclude(common), effects, jnp.sqrt(variance) * scale, mean)
