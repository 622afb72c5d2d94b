"""A hidden Markov model over words. Its states are the topics."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.algorithms import EM, Algorithm, Phase, Statistics, Visit
from jaxtopics.algorithms.admixture import random_counts
from jaxtopics.checks import check_count, check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.fitting.model import Model, check_priors
from jaxtopics.io.as_corpus import as_corpus
from jaxtopics.kernels.markov import forward_backward
from jaxtopics.kernels.maximize import log_prior, m_step
from jaxtopics.layout.blocks import Blocks, Packed
from jaxtopics.layout.packing import Layout, round_up
from jaxtopics.layout.platform import current_layout
from jaxtopics.models.hmm.sequence_blocks import LANES, pack_sequences, starts
from jaxtopics.programs import compiled
from jaxtopics.random import SampledCorpus, document_lengths, pick, uniform
from jaxtopics.random.corpora import sample_given
from jaxtopics.types import Key, Scalar, pytree, static

MIN_CHUNK = 1024  # tokens; cutting shorter ones does not repay its compilation


class Chain(NamedTuple):
    topics: Float[Array, "K V"]  # each state's emissions
    initial: Float[Array, " K"]
    transitions: Float[Array, "K K"]  # from the row's state to the column's
    sizes: Float[Array, " K"]


@pytree
class HMM(Model):
    """In each document z_1 ~ initial and z_t ~ transitions[z_{t−1}], and w_t ~ β_{z_t}.

    Args:
        num_topics: K, the number of states.
        smoothing: Added to the states' word counts: a number, (V,) or (K, V).
        transition_smoothing: Added to the transition counts: a number, (K,) or (K, K). Its mean over the
            rows is added to the counts of first states.
    """

    num_topics: int = static()
    smoothing: Float[ArrayLike, "*#K #V"] = 0.01
    transition_smoothing: Float[ArrayLike, "*#K #K"] = 0.01

    Parameters = Chain
    keep_order = True

    def __post_init__(self) -> None:
        check_count("num_topics", self.num_topics)
        check_priors(self, required=("smoothing", "transition_smoothing"), allow_zero=True, arrays=True)

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {"em": partial(BaumWelch, self)}

    def bind(self, corpus: Corpus) -> HMM:
        size = self.num_topics
        check_shape("smoothing", self.smoothing, size, corpus.num_words, "states by words")
        check_shape("transition_smoothing", self.transition_smoothing, size, size, "states by states")
        return self

    def sample(self, key: Key, parameters: Chain, num_documents: int, length: ArrayLike) -> SampledCorpus:
        for_states, for_words = jax.random.split(key)
        lengths = document_lengths(length, num_documents)
        first = np.zeros(round_up(lengths.sum() + 1, bits=2), bool)
        first[np.cumsum(lengths) - lengths] = True
        states = np.asarray(_walk(for_states, parameters.initial, parameters.transitions, first))
        return sample_given(for_words, parameters.topics, states[: lengths.sum()], lengths)


@pytree
class BaumWelch(EM):
    """EM with forward–backward as its E-step."""

    model: HMM

    objective = "log posterior"
    tolerance = 1e-5

    @property
    def phases(self) -> tuple[Phase, ...]:
        return (Phase(300, converges=True),)

    @property
    def width(self) -> int:
        return self.model.num_topics

    def working_bytes(self, corpus: Corpus) -> float:
        """A document is visited whole, with several arrays of its tokens × states."""
        return 40 * corpus.num_tokens + 24 * self.width * float(corpus.lengths.max(initial=0))

    def pack(self, corpus: Corpus, layout: Layout | None = None) -> Packed:
        sequences = as_corpus(corpus, keep_order=True).sequences
        assert sequences is not None
        return pack_sequences(sequences, corpus.num_words, layout or current_layout(self.width))

    def start(self, key: Key, data: Packed, topics: Float[Array, "K V"] | None) -> Chain:
        for_topics, for_transitions = jax.random.split(key)
        initial = jnp.full(self.width, 1 / self.width, data.word_counts.dtype)
        transitions = jnp.ones((self.width, self.width), initial.dtype)
        if topics is None:
            topics = m_step(random_counts(for_topics, data.word_counts, self.width).T, self.model.smoothing)
            # Under even transitions the words are independent, which is a saddle point that EM is slow to leave.
            transitions = random_counts(for_transitions, initial, self.width)
        return Chain(
            m_step(topics).astype(initial.dtype), initial, m_step(transitions), initial * data.num_tokens
        )

    def table(self, parameters: Chain) -> Float[Array, "V K"]:
        return parameters.topics.T

    def visit(self, parameters: Chain, rows: Float[Array, "T L K"], block: Blocks, local: None) -> Visit:
        posteriors, pairs, log_evidence = on_block(forward_backward, parameters, rows, block)
        by_slot = block.counts[..., None] * posteriors
        firsts = jnp.einsum("tl,tlk->k", starts(block).astype(rows.dtype), by_slot, precision="highest")
        # Starting topics may give a word no probability; the objective must stay finite for EM to go on.
        objective = (block.counts * jnp.maximum(log_evidence, jnp.log(jnp.finfo(rows.dtype).tiny))).sum()
        return Visit(by_slot, objective, (firsts, pairs))

    def maximize(self, parameters: Chain, statistics: Statistics) -> Chain:
        firsts, pairs = statistics.totals
        return Chain(
            m_step(statistics.by_word.T, self.model.smoothing),
            m_step(firsts[None], self._initial_smoothing)[0],
            m_step(pairs, self.model.transition_smoothing),
            statistics.by_word.sum(0),
        )

    def score(self, parameters: Chain, statistics: Statistics) -> Scalar:
        return (
            statistics.objective
            + log_prior(parameters.topics, self.model.smoothing)
            + log_prior(parameters.initial, self._initial_smoothing)
            + log_prior(parameters.transitions, self.model.transition_smoothing)
        )

    @property
    def _initial_smoothing(self) -> Float[Array, " #K"]:
        return jnp.atleast_2d(self.model.transition_smoothing).mean(0)


def on_block[T](kernel: Callable[..., T], parameters: Chain, rows: Float[Array, "T L K"], block: Blocks) -> T:
    """One of the Markov kernels, on a block. A token of count 0 is unobserved."""
    turns, lanes = block.counts.shape
    chunks = math.gcd(turns, round_up(max(min(LANES // lanes, turns // MIN_CHUNK), 1)))
    likelihood = jnp.where(block.counts[..., None] == 0, 1, rows)
    return kernel(parameters.initial, parameters.transitions, likelihood, starts(block), pieces=chunks)


@compiled
def _walk(key: Key, initial: Array, transitions: Array, first: Bool[Array, " T"]) -> Int[Array, " T"]:
    def step(state: Array, token: tuple[Array, Array]) -> tuple[Array, Array]:
        state = pick(jnp.where(token[0], initial, transitions[state]), token[1])
        return state, state

    return jax.lax.scan(step, jnp.int32(0), (first, uniform(key, first.shape, transitions.dtype)))[1]
