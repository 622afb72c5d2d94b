"""An exact, partially collapsed Gibbs sampler for ATAM.

A sampler seldom moves a message to another ailment, so it starts where cross-fitted EM ends, and keeps the
priors learned there. Given drawn word distributions and weights, messages are independent.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse

from jaxtopics.algorithms import IN_PLACE, Info, Phase, Runner, Statistics, Visit, add
from jaxtopics.algorithms.crossfit.state import DocumentCounts
from jaxtopics.algorithms.sweep import sweep
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sequences import Sequences
from jaxtopics.kernels.rows import TINY, first_rows, normalize, over_slots, over_topics, pool
from jaxtopics.layout.blocks import Blocks, Packed, WorkerSlice
from jaxtopics.limits import MAX_TOKENS
from jaxtopics.models.atam.em import AilmentEM, AilmentParameters, AilmentState
from jaxtopics.models.atam.kernels import Evidence, Mixing, ailment_conditional, count
from jaxtopics.random import dirichlet, loggamma, pick, uniform
from jaxtopics.types import InputError, Key, on_host, pytree, static


class Sample(NamedTuple):
    by_word: Float[Array, "C W"]
    messages: Float[Array, " A"]


class Chain(NamedTuple):
    shared: AilmentState  # as EM left it
    current: Sample
    mean: Sample  # over this phase
    steps: Int[Array, ""]


class State(NamedTuple):
    chain: Chain
    locals: tuple[tuple[DocumentCounts, ...], ...]  # each message's probabilities of the W sources


@pytree
class AilmentGibbs(AilmentEM):
    """After EM's phases come a burn-in and a run whose counts are averaged."""

    burn_in: int = static(default=20)
    num_samples: int = static(default=80)

    objective = "log-likelihood"
    bytes_per_token = 60

    @property
    def phases(self) -> tuple[Phase, ...]:
        return *super().phases, Phase(self.burn_in), Phase(self.num_samples)

    def step(self, key: Key, state: Any, data: Packed, *, run: Runner = IN_PLACE) -> tuple[Any, Info]:
        if not isinstance(state, State):
            return super().step(key, state, data, run=run)
        shared = run.call(type(self)._draw_parameters, self, key, state.chain)
        statistics, states = run.map_corpus(_resample, shared, data, state.locals)
        chain, info = run.call(_combine, state.chain, statistics, data.totals)
        return State(chain, states), info

    def advance(self, phase: int, state: Any, data: Packed, *, run: Runner = IN_PLACE) -> Any:
        if phase < len(self.phases) - 2:
            return super().advance(phase, state, data, run=run)
        if isinstance(state, State):
            return state._replace(chain=state.chain._replace(steps=on_host(0)))
        locals = jax.tree.map(partial(run.call, type(self).in_use, self), state.locals)
        return State(run.call(_start, self, state.shared, data.totals), locals)

    def result(self, state: Any, *, run: Runner = IN_PLACE) -> AilmentParameters:
        return run.call(type(self)._conclude_chain, self, state.chain)

    def _marked_counts(self, corpus: Corpus) -> sparse.csr_array:
        """An entry for each token, because each has a draw of its own."""
        counts = super()._marked_counts(corpus)
        if np.any(counts.data % 1) or corpus.num_tokens > MAX_TOKENS:
            raise InputError(
                f"A sampler needs whole counts that add up to {MAX_TOKENS:,} at most. Use the default method."
            )
        tokens = Sequences.of_counts(counts)
        return sparse.csr_array(
            (np.ones(len(tokens.words), np.int8), tokens.words, tokens.offsets), counts.shape
        )

    def _draw_parameters(self, key: Key, chain: Chain) -> tuple[Key, Float[Array, "C W"], Mixing]:
        for_words, for_weights, for_messages = jax.random.split(key, 3)
        by_word, mixing = jnp.maximum(chain.current.by_word, 0), chain.shared.mixing
        general, marked = self._distributions(by_word, chain.shared.eta, self.priors.num_topics, for_words)
        weights = dirichlet(for_weights, chain.current.messages + self.weight_prior)
        return (
            for_messages,
            jnp.concatenate([general, marked, 0 * general[:1]]),
            mixing._replace(weights=weights),
        )

    def _conclude_chain(self, chain: Chain) -> AilmentParameters:
        parameters = self._parameters(replace(chain.shared, counts=chain.mean.by_word))
        return parameters._replace(weights=normalize(chain.mean.messages + self.weight_prior))


def _start(em: AilmentEM, shared: AilmentState, data: Packed) -> Chain:
    shared = em.trimmed(shared)
    sample = Sample(shared.counts, shared.weights * data.num_documents)
    return Chain(shared, sample, sample, jnp.int32(0))


def _resample(
    shared: tuple[Key, Array, Mixing], worker_slice: WorkerSlice, local: DocumentCounts
) -> tuple[Statistics, DocumentCounts]:
    key, table, mixing = shared
    return sweep(partial(_visit, key, mixing), table, worker_slice, local)


def _visit(
    key: Key, mixing: Mixing, likelihood: Float[Array, "R S W"], block: Blocks, local: Float[Array, "R W"]
) -> Visit:
    """Draw the tokens' sources; π; the ailment with its tokens, θ being integrated out; and θ."""
    (num_ailments, num_topics), (_, counts, documents) = mixing.alpha.shape, block
    first, dtype = first_rows(documents)[:, None], counts.dtype
    key = jax.random.fold_in(key, jnp.maximum(documents[0], 0))  # blocks' documents differ
    for_choices, for_switch, for_topics = jax.random.split(key, 3)
    draws = uniform(for_choices, (3, *counts.shape), dtype)

    def of_first_row(values: Array) -> Array:
        """Every row draws, and a message keeps the draw of its first."""
        return pool(jnp.where(first, values, 0), documents)

    sources = pick(likelihood * local[:, None, :], draws[0])
    topics = jax.nn.one_hot(sources, num_topics, dtype=dtype)
    by_topic = pool(over_slots(topics, counts), documents)
    others = Evidence.of(likelihood, num_topics, jnp.where(sources < num_topics, 0, counts), documents)
    ailing = count(others, (sources < num_topics + num_ailments).astype(dtype))
    tallies = jnp.hstack([ailing, by_topic.sum(1, keepdims=True)]) + mixing.gamma[None, :]
    switch = of_first_row(jax.nn.softmax(loggamma(for_switch, tallies))[:, :1])
    switch = jnp.where(mixing.gamma[0] > 0, switch, 0)

    conditional, chances = ailment_conditional(mixing, others, by_topic, switch)
    ailment = of_first_row(jax.nn.one_hot(pick(conditional, draws[1, :, 0]), num_ailments, dtype=dtype))
    from_ailment = jnp.where(draws[2] < over_topics(chances, ailment), others.counts, 0)[..., None]
    proportions = of_first_row(dirichlet(for_topics, mixing.alpha[ailment.argmax(1)] + by_topic))

    by_slot = (
        topics * counts[..., None],
        from_ailment * ailment[:, None, :],
        others.counts[..., None] - from_ailment,
    )
    local = mixing.weigh_sources(proportions, ailment, switch)
    objective = (counts * jnp.log(over_topics(likelihood, local) + TINY)).sum()
    messages = jnp.where(first & (pool(counts.sum(1, keepdims=True), documents) > 0), ailment, 0).sum(0)
    return Visit(jnp.concatenate(by_slot, -1), objective, messages, local)


def _combine(chain: Chain, by_fold: tuple[Statistics, ...], data: Packed) -> tuple[Chain, Info]:
    statistics, steps = add(by_fold), chain.steps + 1
    sample = Sample(statistics.by_word, statistics.totals)
    mean = jax.tree.map(lambda old, new: old + (new - old) / steps.astype(new.dtype), chain.mean, sample)
    return Chain(chain.shared, sample, mean, steps), Info(statistics.objective / data.num_tokens)
