"""The mixture of unigrams: one topic a document.

With labels it is naive Bayes, and with some labels the semi-supervised classifier of Nigam, McCallum, Thrun
and Mitchell (2000), "Text classification from labeled and unlabeled documents using EM".
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms import EM, IN_PLACE, Algorithm, Runner, Statistics, Visit
from jaxtopics.algorithms.admixture import random_counts
from jaxtopics.algorithms.em import State
from jaxtopics.algorithms.streamed import stream_whole_passes
from jaxtopics.checks import check_count, check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.evaluation.marginal import mixture_log_likelihood
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.fitting.model import Model, check_priors
from jaxtopics.kernels.maximize import floored_log, log_prior, m_step
from jaxtopics.kernels.merge import merge_matrix, overlap
from jaxtopics.kernels.rows import first_rows, matmul, over_slots, over_topics, pool
from jaxtopics.layout.blocks import Blocks, Packed
from jaxtopics.metadata.categories import Label, label_array
from jaxtopics.metadata.labels import number_labels
from jaxtopics.random import SampledCorpus, document_lengths, host_generator
from jaxtopics.random.corpora import choose, sample_given
from jaxtopics.types import Key, Scalar, for_training, pytree, static

FIRST_REACH, LAST_REACH = 2.5, 20.0  # tokens
SURPLUS = 2  # topics to explore with, for each that is wanted


class Mixture(NamedTuple):
    topics: Float[Array, "K V"]
    weights: Float[Array, " K"]
    sizes: Float[Array, " K"]


@pytree
class MixtureOfUnigrams(Model):
    """For each document z ~ weights, and for each of its tokens w ~ β_z.

    Args:
        num_topics: K.
        smoothing: Added to the topics' word counts: a number, (V,) or (K, V).
        weight_smoothing: Added to the topics' document counts: a number or (K,).
    """

    num_topics: int = static()
    smoothing: Float[ArrayLike, "*#K #V"] = 0.1
    weight_smoothing: Float[ArrayLike, "*#K"] = 0.0
    # `fit(labels=...)` sets these two.
    classes: tuple[Label, ...] = static(default=(), kw_only=True)
    labels: Int[ArrayLike, " D"] | None = for_training()

    Parameters = Mixture
    streamed_methods: ClassVar = {"em": stream_whole_passes}

    def __post_init__(self) -> None:
        check_count("num_topics", self.num_topics)
        check_priors(self, required=("smoothing", "weight_smoothing"), allow_zero=True, arrays=True)
        vars(self).update(classes=tuple(self.classes))

    @property
    def learns_from_metadata(self) -> bool:
        return bool(self.classes)

    def word_prior(self, parameters: Mixture) -> Float[ArrayLike, "*#K #V"]:
        return self.smoothing

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {"em": partial(MixtureEM, self)}

    def bind(self, corpus: Corpus, labels: Any = None) -> MixtureOfUnigrams:
        check_shape("smoothing", self.smoothing, self.num_topics, corpus.num_words, "topics by words")
        check_shape("weight_smoothing", self.weight_smoothing, 1, self.num_topics, "the topics")
        if labels is None:
            return dataclasses.replace(self, classes=(), labels=None)
        numbers, classes = number_labels(labels, corpus.num_documents, self.num_topics)
        return dataclasses.replace(self, classes=classes, labels=numbers if classes else None)

    def table(self, parameters: Mixture) -> Float[Array, "V K"]:
        return floored_log(parameters.topics.T)

    def infer(
        self, parameters: Mixture, rows: Float[Array, "R S K"], block: Blocks, inputs: None
    ) -> Float[Array, "R K"]:
        return jax.nn.softmax(_log_joint(parameters, rows, block))

    def log_predictive(
        self,
        parameters: Mixture,
        rows: Float[Array, "R S K"],
        block: Blocks,
        proportions: Float[Array, "R K"],
    ) -> Float[Array, "R S"]:
        return jnp.log(over_topics(jnp.exp(rows), proportions))

    def sample(self, key: Key, parameters: Mixture, num_documents: int, length: ArrayLike) -> SampledCorpus:
        for_topics, for_words = jax.random.split(key)
        lengths = document_lengths(length, num_documents)
        chosen = choose(host_generator(for_topics), parameters.weights, num_documents)
        proportions = np.eye(len(parameters.weights), dtype=np.float32)[chosen]
        return sample_given(for_words, parameters.topics, np.repeat(chosen, lengths), lengths, proportions)


@pytree
class MixtureEM(EM):
    """EM from an annealed start.

    Plain EM fixes a long document's topic at its first step, by chance. So the start comes from passes that
    weigh each document's evidence as if it had only `reach` tokens, with a growing reach. They use surplus
    topics, which are then joined. With labels, the start is naive Bayes on the labelled documents.
    """

    model: MixtureOfUnigrams
    warm_up_steps: int = static(default=20)
    reach: ArrayLike = math.inf  # at 0, unlabelled documents are passed over

    objective = "log posterior"
    tolerance = 1e-6

    @property
    def width(self) -> int:
        return self.model.num_topics

    def init(
        self, key: Key, data: Packed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> State:
        if topics is None and self.model.labels is None and self.warm_up_steps:
            topics = self._explore(key, data, run)
        state = super().init(key, data, topics, run=run)
        if topics is None and self.model.labels is not None:
            state, _ = dataclasses.replace(self, reach=0.0).step(key, state, data, run=run)
        return state

    def _explore(self, key: Key, data: Packed, run: Runner) -> Float[Array, "K V"] | None:
        if np.ndim(self.model.smoothing) == 2:  # the topics are not alike, so they cannot be joined
            return None
        wide = MixtureOfUnigrams(SURPLUS * self.model.num_topics, self.model.smoothing)
        state = EM.init(MixtureEM(wide), key, data, run=run)
        for reach in np.geomspace(FIRST_REACH, LAST_REACH, self.warm_up_steps).tolist():
            state, _ = MixtureEM(wide, reach=reach).step(key, state, data, run=run)
        return run.call(type(self).join, self, state.parameters)

    def join(self, wide: Mixture) -> Float[Array, "K V"]:
        by_word = wide.topics.T * (wide.sizes[None, :] + 1)
        apart = jnp.eye(by_word.shape[1], dtype=by_word.dtype)  # no two topics share documents
        matrix = merge_matrix(overlap(by_word), apart, self.model.num_topics)
        return m_step(matmul(by_word, matrix).T)

    def start(self, key: Key, data: Packed, topics: Float[Array, "K V"] | None) -> Mixture:
        if topics is None:
            topics = m_step(random_counts(key, data.word_counts, self.width).T, self.model.smoothing)
        weights = jnp.full(self.width, 1 / self.width, data.word_counts.dtype)
        return Mixture(m_step(topics).astype(weights.dtype), weights, weights * data.num_tokens)

    def table(self, parameters: Mixture) -> Float[Array, "V K"]:
        return self.model.table(parameters)

    def visit(self, parameters: Mixture, rows: Float[Array, "R S K"], block: Blocks, local: None) -> Visit:
        joint = _log_joint(parameters, rows, block)
        lengths = pool(block.counts.sum(1, keepdims=True), block.documents)
        posterior = jax.nn.softmax(joint * jnp.minimum(self.reach / jnp.maximum(lengths, 1), 1))
        posterior, evidence = jnp.where(self.reach != 0, posterior, 0), jax.nn.logsumexp(joint, 1)
        if self.model.labels is not None:
            labels = jnp.asarray(self.model.labels)[block.documents]
            given = jax.nn.one_hot(labels, self.width, dtype=joint.dtype)
            posterior = jnp.where(labels[:, None] >= 0, given, posterior)
            evidence = jnp.where(labels >= 0, (given * joint).sum(1), evidence)
        first = first_rows(block.documents)
        return Visit(
            block.counts[..., None] * posterior[:, None, :],
            jnp.where(first, evidence, 0).sum(),
            jnp.where(first[:, None], posterior, 0).sum(0),
        )

    def maximize(self, parameters: Mixture, statistics: Statistics) -> Mixture:
        sizes, warming = statistics.by_word.sum(0), jnp.isfinite(self.reach)
        topics = m_step(statistics.by_word.T, self.model.smoothing)
        weights = m_step(statistics.totals[None], self.model.weight_smoothing)[0]
        # Until the start is found, no topic may die: one with no documents yet stays as it is.
        topics = jnp.where(warming & (sizes[:, None] == 0), parameters.topics, topics)
        return Mixture(topics, jnp.where(warming, parameters.weights, weights), sizes)

    def score(self, parameters: Mixture, statistics: Statistics) -> Scalar:
        return (
            statistics.objective
            + log_prior(parameters.topics, self.model.smoothing)
            + log_prior(parameters.weights[None], self.model.weight_smoothing)
        )


def _log_joint(parameters: Mixture, logs: Float[Array, "R S K"], block: Blocks) -> Float[Array, "R K"]:
    """log weight_k + Σ count · log β_kw."""
    return floored_log(parameters.weights)[None, :] + pool(over_slots(logs, block.counts), block.documents)


class FittedMixture(Fitted, models=(MixtureOfUnigrams,)):
    """Topics and their `weights`. `transform` gives each document's posterior over the topics."""

    model: MixtureOfUnigrams

    @property
    def classes(self) -> tuple[Label | None, ...]:
        """Each topic's label: its number if the fit had no labels, and None for a topic beyond the classes."""
        classes = self.model.classes or tuple(range(self.num_topics))
        return classes + (None,) * (self.num_topics - len(classes))

    def predict(self, documents: Any) -> np.ndarray:
        """The label of each document's likeliest topic."""
        return label_array(self.classes)[self.transform(documents).argmax(1)]

    def log_likelihood(self, documents: Any) -> Float[np.ndarray, " D"]:
        """The exact log p(words) of each document."""
        return mixture_log_likelihood(self.topics, self.weights, self.encode(documents).counts)
