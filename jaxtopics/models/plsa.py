"""Probabilistic latent semantic analysis: Hofmann (1999), "Probabilistic latent semantic indexing"."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms import EM, IN_PLACE, Algorithm, Phase, Runner, Statistics, Visit
from jaxtopics.algorithms.admixture import random_counts
from jaxtopics.algorithms.em import State
from jaxtopics.checks import check_count, check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.evaluation.marginal import mixture_log_likelihood
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.fitting.model import Model, check_priors
from jaxtopics.kernels.maximize import log_prior, m_step, posterior_mode, truncate
from jaxtopics.kernels.merge import merge_matrix, overlap
from jaxtopics.kernels.repeatable import add_at
from jaxtopics.kernels.rows import first_rows, matmul, normalize, over_slots, over_topics, pool
from jaxtopics.layout.blocks import Blocks, Packed
from jaxtopics.random import SampledCorpus, document_lengths, host_generator, sample_words
from jaxtopics.random.corpora import choose, sample_given
from jaxtopics.types import Key, Scalar, pytree, static

FOLD_IN_STEPS = 60
DENSE_STEPS = 20  # before negative smoothing begins, which would otherwise prune a random start
BACKGROUND = 1e-6  # the uniform distribution's weight in predictions, since an estimate may hold exact zeros
SURPLUS = 1.5  # topics to explore with, for each that is wanted
WARM_UP_STEPS, WORD_HEAT, MAX_HEAT = 15, 0.4, 4.0
LEAST_EVIDENCE = 1e-20


class Factors(NamedTuple):
    topics: Float[Array, "K V"]
    proportions: Float[Array, "D K"]  # of the training documents
    document_weights: Float[Array, " D"]  # p(d), each one's share of the tokens
    sizes: Float[Array, " K"]


@pytree
class PLSA(Model):
    """Pick a training document d ~ p(d); for each token z ~ θ_d and w ~ β_z. θ and β are point estimates.

    With Dirichlet priors they are posterior modes, ∝ max(n + prior − 1, 0). At 1 that is maximum likelihood,
    and below 1 it gives exact zeros.

    Args:
        num_topics: K.
        alpha: The prior on each θ_d: a number or (K,).
        eta: The prior on each β_k: a number, (V,) or (K, V).
    """

    num_topics: int = static()
    alpha: Float[ArrayLike, "*#K"] = 1.0
    eta: Float[ArrayLike, "*#K #V"] = 1.0

    Parameters = Factors

    def __post_init__(self) -> None:
        check_count("num_topics", self.num_topics)
        check_priors(self, required=("alpha", "eta"), arrays=True)

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {"em": partial(PLSAEM, self)}

    def bind(self, corpus: Corpus) -> PLSA:
        check_shape("alpha", self.alpha, 1, self.num_topics, "the topics")
        check_shape("eta", self.eta, self.num_topics, corpus.num_words, "topics by words")
        return self

    def infer(
        self, parameters: Factors, rows: Float[Array, "R S K"], block: Blocks, inputs: None
    ) -> Float[Array, "R K"]:
        """Folding in: EM on θ alone."""

        def update(step: Array, theta: Array) -> Array:
            return self.update(rows, block, theta, _pseudo_counts(self.alpha, step >= DENSE_STEPS))[0]

        return jax.lax.fori_loop(0, FOLD_IN_STEPS, update, 0 * rows[:, 0] + 1 / self.num_topics)

    def update(
        self, rows: Float[Array, "R S K"], block: Blocks, theta: Float[Array, "R K"], pseudo_counts: Array
    ) -> tuple[Float[Array, "R K"], Float[Array, "R S"]]:
        """The next θ, and p(w | d) under this one. A document with no usable word gets the prior mean."""
        evidence = over_topics(rows, theta) + LEAST_EVIDENCE
        counts = pool(theta * over_slots(rows, block.counts / evidence), block.documents)
        prior = jnp.broadcast_to(jnp.asarray(self.alpha, theta.dtype), theta.shape)
        mode = posterior_mode(counts, pseudo_counts)
        return jnp.where(counts.sum(1, keepdims=True) == 0, normalize(prior), mode), evidence

    def log_predictive(
        self,
        parameters: Factors,
        rows: Float[Array, "R S K"],
        block: Blocks,
        proportions: Float[Array, "R K"],
    ) -> Float[Array, "R S"]:
        return jnp.log(with_background(over_topics(rows, proportions), parameters.topics.shape[1]))

    def sample(self, key: Key, parameters: Factors, num_documents: int, length: ArrayLike) -> SampledCorpus:
        for_documents, for_topics, for_words = jax.random.split(key, 3)
        lengths = document_lengths(length, num_documents)
        chosen = choose(host_generator(for_documents), parameters.document_weights, num_documents)
        proportions = np.asarray(parameters.proportions)[chosen]
        distinct, rows = np.unique(chosen, return_index=True)
        owners = np.repeat(distinct.searchsorted(chosen), lengths)
        assignments = sample_words(for_topics, proportions[rows], owners)
        return sample_given(for_words, parameters.topics, assignments, lengths, proportions)


class _Topics(NamedTuple):
    by_word: Float[Array, "V K"]  # β, transposed
    sizes: Float[Array, " K"]
    heat: Scalar  # the extra pseudo-count of each word in each topic
    steps: Int[Array, ""]


class _Documents(NamedTuple):
    theta: Float[Array, "*B R K"]
    lengths: Float[Array, "*B R"]  # of the row alone
    documents: Int[Array, "*B R"]  # counted from 1, so that the zeros of an unused block are no document


@pytree
class PLSAEM(EM):
    """EM with a few updates of θ for each of β, since those cost little once a block is gathered.

    EM is slow to undo an early mistake, because a word or a document soon holds on to the topics that it has.
    So the warm-up adds pseudo-counts that fade to 0. The objective includes them, and so never falls.
    The start comes from such a warm-up with surplus topics, which are then joined.
    """

    model: PLSA
    inner_steps: int = static(default=3)
    explore_steps: int = static(default=20)
    warm_up_steps: int | None = static(default=None)  # this and the heat are 0 from starting topics
    word_heat: ArrayLike | None = None  # the first pseudo-counts of all topics, as a share of the tokens
    document_heat: ArrayLike = 4.0  # a document's pseudo-count for each topic, as a multiple of a word's
    num_documents: int | None = static(default=None)  # if unknown, the result has rows of zeros to spare

    objective = "log posterior"
    tolerance = 1e-5

    @property
    def warm_up(self) -> int:
        return WARM_UP_STEPS if self.warm_up_steps is None else self.warm_up_steps

    @property
    def phases(self) -> tuple[Phase, ...]:
        main = Phase(300, converges=True)
        return (Phase(self.warm_up), main) if self.warm_up else (main,)

    @property
    def width(self) -> int:
        return self.model.num_topics

    def adapt(self, corpus: Corpus, has_topics: bool = False) -> Self:
        adapted = self.with_defaults(num_documents=corpus.num_documents)
        if not has_topics:
            return adapted.with_defaults(warm_up_steps=WARM_UP_STEPS, word_heat=WORD_HEAT)
        prunes = isinstance(self.model.alpha, jax.core.Tracer) or np.min(self.model.alpha) < 1
        steps = WARM_UP_STEPS if prunes else 0  # θ still starts from nothing
        return adapted.with_defaults(warm_up_steps=steps, word_heat=0.0)

    def init(
        self, key: Key, data: Packed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> State:
        alike = np.ndim(self.model.alpha) == 0 and np.ndim(self.model.eta) < 2  # or topics cannot be joined
        if topics is None and self.explore_steps and alike and self.width > 1:
            model = PLSA(math.ceil(SURPLUS * self.width), self.model.alpha, self.model.eta)
            wide = dataclasses.replace(self, model=model, explore_steps=0, warm_up_steps=self.explore_steps)
            state = wide.init(key, data, run=run)
            for _ in range(self.explore_steps):
                state, _ = wide.step(key, state, data, run=run)
            topics = run.call(type(self).join, self, state)
        return super().init(key, data, topics, run=run)

    def join(self, wide: State) -> Float[Array, "K V"]:
        by_word = wide.parameters.by_word * (wide.parameters.sizes[None, :] + 1)
        theta, lengths, _ = _rows(wide)
        matrix = merge_matrix(overlap(by_word), overlap(theta * lengths[:, None]), self.width)
        return matmul(by_word, matrix).T

    def start(self, key: Key, data: Packed, topics: Float[Array, "K V"] | None) -> _Topics:
        share = WORD_HEAT if self.word_heat is None else self.word_heat
        heat = jnp.minimum(share * data.num_tokens / (self.width * data.num_words), MAX_HEAT)
        counts = random_counts(key, data.word_counts, self.width).T if topics is None else topics
        sizes = jnp.full(self.width, data.num_tokens / self.width)
        return _Topics(m_step(counts).T.astype(sizes.dtype), sizes, heat, jnp.int32(0))

    def start_local(self, parameters: _Topics, block: Blocks) -> _Documents:
        theta = jnp.full((len(block.counts), self.width), 1 / self.width, block.counts.dtype)
        return _Documents(theta, block.counts.sum(1), block.documents + 1)

    def advance(self, phase: int, state: State, data: Packed, *, run: Runner = IN_PLACE) -> State:
        return state._replace(parameters=state.parameters._replace(steps=np.int32(self.warm_up)))

    def table(self, parameters: _Topics) -> Float[Array, "V K"]:
        return parameters.by_word

    def visit(
        self, parameters: _Topics, rows: Float[Array, "R S K"], block: Blocks, local: _Documents | None
    ) -> Visit:
        alpha = self._smoothing(parameters, self.model.alpha, self.document_heat * parameters.heat)
        update = partial(self.model.update, rows, block, pseudo_counts=alpha)
        if local is None:
            theta = self.model.infer(parameters, rows, block, None)  # type: ignore[arg-type]
        else:
            theta = jax.lax.fori_loop(1, self.inner_steps, lambda _, theta: update(theta)[0], local.theta)
        following, evidence = update(theta)
        present = first_rows(block.documents)[:, None]
        prior = log_prior(jnp.where(present, theta, 0), alpha)
        return Visit(
            rows * theta[:, None, :] * (block.counts / evidence)[..., None],
            (block.counts * jnp.log(evidence)).sum() + prior,
            local=None if local is None else local._replace(theta=following),
        )

    def maximize(self, parameters: _Topics, statistics: Statistics) -> _Topics:
        counts = statistics.by_word
        kept = truncate(counts, self._eta(parameters))  # by word, so that every word keeps a topic
        kept = jnp.where(kept.sum(0, keepdims=True) == 0, counts, kept)
        totals = kept.sum(0, keepdims=True)
        by_word = jnp.where(totals == 0, 1 / len(kept), kept / jnp.where(totals == 0, 1, totals))
        return _Topics(by_word, counts.sum(0), parameters.heat, parameters.steps + 1)

    def score(self, parameters: _Topics, statistics: Statistics) -> Scalar:
        return statistics.objective + log_prior(parameters.by_word, self._eta(parameters))

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Factors:
        return run.call(type(self).gather_factors, self, state)

    def gather_factors(self, state: State) -> Factors:
        theta, lengths, documents = _rows(state)
        size = (self.num_documents or len(documents)) + 1
        proportions = jnp.zeros((size, self.width), theta.dtype).at[documents].max(theta)[1:]
        weights = normalize(add_at(jnp.zeros(size, theta.dtype), documents, lengths)[1:])
        return Factors(state.parameters.by_word.T, proportions, weights, state.parameters.sizes)

    def _eta(self, parameters: _Topics) -> Float[Array, "#V #K"]:
        return self._smoothing(parameters, jnp.atleast_2d(self.model.eta).T, parameters.heat)

    def _smoothing(self, parameters: _Topics, prior: ArrayLike, heat: ArrayLike) -> Array:
        left = jnp.maximum(self.warm_up - parameters.steps, 0).astype(parameters.heat.dtype)
        return _pseudo_counts(prior, left == 0) + heat * left / max(self.warm_up, 1)


def with_background(probabilities: ArrayLike, num_words: int) -> ArrayLike:
    """Word probabilities mixed with a trace of the uniform distribution."""
    return (1 - BACKGROUND) * probabilities + BACKGROUND / num_words


def _rows(state: State) -> _Documents:
    """The rows of all the blocks."""
    buckets = jax.tree.leaves(state.locals, is_leaf=lambda node: isinstance(node, _Documents))
    return jax.tree.map(
        lambda *parts: jnp.concatenate([x.reshape(-1, *x.shape[2:]) for x in parts]), *buckets
    )


def _pseudo_counts(prior: ArrayLike, prune: ArrayLike) -> Array:
    return jnp.where(prune, prior - 1, jnp.maximum(prior - 1, 0))


ENTRIES_AT_ONCE = 1 << 22


class FittedPLSA(Fitted, models=(PLSA,)):
    """Topics, with the training documents' `proportions` and `document_weights`. `transform` folds in."""

    def log_likelihood(self, documents: Any) -> Float[np.ndarray, " D"]:
        """log Σ_d p(d) Π_n p(w_n | d) over the training documents d, in time proportional to their number."""
        counts = self.encode(documents).counts
        words = np.unique(counts.indices)
        counts, topics = counts[:, words], np.asarray(self.topics, float)[:, words]
        proportions, weights = np.asarray(self.proportions), np.asarray(self.document_weights, float)
        result, step = np.full(counts.shape[0], -np.inf), ENTRIES_AT_ONCE // max(len(words), 1) + 1
        for first in range(0, len(weights), step):
            part = slice(first, first + step)
            unigrams = with_background(proportions[part] @ topics, self.num_words)
            result = np.logaddexp(
                result, mixture_log_likelihood(unigrams, weights[part] / weights.sum(), counts)
            )
        return result
