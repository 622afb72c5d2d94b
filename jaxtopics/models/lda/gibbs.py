"""The partially collapsed Gibbs sampler for LDA.

Magnusson, Jonsson, Villani and Broman (2018), "Sparse partially collapsed MCMC for parallel inference in
topic models". Given drawn topics, documents are independent, so sampling them side by side is exact.
Given its drawn proportions too, so are a document's tokens, which lets an accelerator split a very long one.
"""

from __future__ import annotations

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxtopics.algorithms import IN_PLACE, Admixture, Algorithm, Info, Job, Phase, Priors, Runner, add
from jaxtopics.algorithms.admixture import conclude, counts_at, smooth
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.kernels.maximize import (
    even_out,
    exposure,
    limit_alpha,
    limit_eta,
    tables,
    update_eta,
    update_prior,
)
from jaxtopics.kernels.repeatable import add_at
from jaxtopics.kernels.rows import TINY, UNCHECKED, gather, sum_first
from jaxtopics.layout.blocks import Packed
from jaxtopics.layout.packing import Layout
from jaxtopics.layout.platform import current_layout
from jaxtopics.models.lda.token_blocks import TokenBlock, pack_tokens
from jaxtopics.random import loggamma, pick, uniform
from jaxtopics.types import Key, Scalar, on_host, pytree, static

BURN_IN, SAMPLES = 800, 200
FEWEST_SAMPLES, TOKENS_FOR_A_SAMPLE = 60, 3
START_ALPHA = 0.1
LEARN_EVERY = 4
UNASSIGNED = -1
STRIDE = 16


class Chain(NamedTuple):
    by_word: Float[Array, "V K"]  # the current sample's counts
    mean: Float[Array, "V K"]  # their mean since the burn-in
    alpha: Float[Array, "*D K"]
    eta: Float[Array, "*#K #V"]
    steps: Int[Array, ""]  # in this phase
    burning_in: Bool[Array, ""]


class State(NamedTuple):
    chain: Chain
    assignments: tuple[Int[Array, "T L"], ...]  # for each slice, each token's topic


class _Counts(NamedTuple):
    by_word: Int[Array, "V K"]
    tables: Float[Array, " K"]
    exposure: Scalar


@pytree
class Gibbs(Algorithm):
    """Draw β_k ~ Dir(η + n_k), then each token's z ∝ (α_k + n_dk without the token) · β_kw.

    Priors are learned during the burn-in only. After it the chain is exact, and its counts are averaged.
    """

    priors: Priors
    burn_in: int | None = static(default=None)
    num_samples: int | None = static(default=None)
    warm_start: bool | None = static(default=None, kw_only=True)

    objective = "log p(words | assignments, topics)"
    bytes_per_token = 40

    @property
    def phases(self) -> tuple[Phase, ...]:
        burn_in, samples = self.burn_in, self.num_samples
        return Phase(BURN_IN if burn_in is None else burn_in), Phase(SAMPLES if samples is None else samples)

    def adapt(self, corpus: Corpus, has_topics: bool = False) -> Self:
        """Under learned priors, topics of few tokens drift into each other, and a long average would blur them."""
        if self.priors.eta is not None or (self.burn_in, self.num_samples) != (None, None):
            return self.with_defaults(burn_in=BURN_IN, num_samples=SAMPLES)
        samples = int(np.clip(corpus.num_tokens / self.width / TOKENS_FOR_A_SAMPLE, FEWEST_SAMPLES, SAMPLES))
        return self.with_defaults(burn_in=BURN_IN + SAMPLES - samples, num_samples=samples)

    @property
    def width(self) -> int:
        return self.priors.num_topics

    def packing_key(self, corpus: Corpus) -> None:
        return None

    def pack(self, corpus: Corpus, layout: Layout | None = None) -> Packed:
        return pack_tokens(corpus.counts, self.width, layout or current_layout(self.width))

    def init(
        self, key: Key, data: Packed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> State:
        """Assign the tokens in turn, under the given topics or under uniform ones."""
        (fold,) = data.folds
        chain, table, assignments = run.call(_start, self, data, topics)
        [(counts, assignments)] = run.map(
            _resample, [Job((key, table, chain.alpha, False), fold, assignments)]
        )
        return State(run.call(_combine, self, chain, counts, table, False, data.totals)[0], assignments)

    def step(self, key: Key, state: State, data: Packed, *, run: Runner = IN_PLACE) -> tuple[State, Info]:
        (fold,) = data.folds
        table, key, learn = run.call(_draw_topics, key, state.chain)
        [(counts, assignments)] = run.map(
            _resample, [Job((key, table, state.chain.alpha, learn), fold, state.assignments)]
        )
        chain, info = run.call(_combine, self, state.chain, counts, table, learn, data.totals)
        return State(chain, assignments), info

    def advance(self, phase: int, state: State, data: Packed, *, run: Runner = IN_PLACE) -> State:
        return state._replace(chain=state.chain._replace(steps=on_host(0), burning_in=on_host(False)))

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Admixture:
        return run.call(conclude, state.chain.mean, state.chain.alpha, state.chain.eta)


def _start(gibbs: Gibbs, data: Packed, topics: Array | None) -> tuple[Chain, Array, tuple[Array, ...]]:
    alpha = gibbs.priors.start_alpha(START_ALPHA, gibbs.width)
    eta = gibbs.priors.start_eta(data.tokens_per_entry(gibbs.width))
    zeros = jnp.zeros((data.num_words, gibbs.width), eta.dtype)
    table = smooth(zeros if topics is None else counts_at(topics, data.word_counts), eta)
    assignments = tuple(jnp.full_like(lanes.words, UNASSIGNED) for lanes in data.folds[0])
    chain = Chain(zeros, zeros, alpha, eta, jnp.int32(0), jnp.bool_(True))
    return chain, table / table.sum(0, keepdims=True), assignments


def _draw_topics(key: Key, chain: Chain) -> tuple[Float[Array, "V K"], Key, Bool[Array, ""]]:
    for_topics, for_tokens = jax.random.split(key)
    logs = loggamma(for_topics, smooth(chain.by_word, chain.eta))
    weights = jnp.exp(logs - logs.max(0, keepdims=True))
    learn = chain.burning_in & (chain.steps > 20) & (chain.steps % LEARN_EVERY == 0)
    return weights * (1 / sum_first(weights))[None, :], for_tokens, learn


def _resample(
    shared: tuple[Key, Float[Array, "V K"], Float[Array, "*D K"], Bool[Array, ""]],
    lanes: TokenBlock,
    assignments: Int[Array, "T L"],
) -> tuple[_Counts, Int[Array, "T L"]]:
    key, table, alpha, learn = shared
    num_topics, dtype, small = table.shape[1], table.dtype, lanes.lengths.dtype
    real = lanes.owners < len(lanes.documents) - 1

    def add_tokens(counts: Array, rows: Array, topics: Array, amounts: Array) -> Array:
        """`counts` is a flat (rows, K) array, since one index scatters sooner than two."""
        return counts.at[rows * num_topics + jnp.maximum(topics, 0)].add(
            amounts.astype(counts.dtype), mode=UNCHECKED, wrap_negative_indices=False
        )

    def turn(by_document: Array, tokens: tuple[Array, ...]) -> tuple[Array, Array]:
        words, owners, old, draws = tokens
        is_old = old[:, None] == jnp.arange(num_topics, dtype=old.dtype)[None, :]
        others = gather(by_document.reshape(-1, num_topics), owners).astype(dtype) - is_old.astype(dtype)
        prior = alpha[lanes.documents[owners]] if alpha.ndim == 2 else alpha[None, :]
        weights = others + prior
        if lanes.split is not None:
            weights = jnp.where(
                lanes.split.at[owners].get(mode="fill", fill_value=False)[:, None], drawn[owners], weights
            )
        new = _pick_strided(weights * gather(table, words), draws)
        present = owners < len(lanes.documents) - 1
        moves = jnp.stack([-(present & (old >= 0)).astype(small), present.astype(small)])
        return add_tokens(by_document, owners[None, :], jnp.stack([old, new]), moves), jnp.where(
            present, new, old
        )

    by_document = jnp.zeros(len(lanes.documents) * num_topics, small)
    by_document = add_tokens(by_document, lanes.owners, assignments, assignments >= 0)
    if lanes.split is not None:
        key, for_proportions = jax.random.split(key)
        drawn = _draw_proportions(for_proportions, by_document.reshape(-1, num_topics), alpha, lanes)
    # No two slices share a document, so each has a stream of its own.
    draws = uniform(key, (len(real), 2, real.shape[1]), dtype, stream=jnp.maximum(lanes.documents[0], 0))
    by_document, assignments = jax.lax.scan(
        turn, by_document, (lanes.words, lanes.owners, assignments, draws)
    )
    by_document = by_document.reshape(-1, num_topics)

    def count_tables() -> tuple[Array, Array]:
        """Token by token, because a short document has fewer tokens than there are topics."""
        counts = jnp.maximum(by_document[lanes.owners, assignments], 1).astype(dtype)
        shares = jnp.where(real, tables(counts, alpha[assignments]) / counts, 0)
        total = exposure(lanes.lengths.astype(dtype), alpha.sum()).sum()
        return add_at(jnp.zeros(num_topics, dtype), assignments, shares), total

    nothing = jnp.zeros_like(by_document[0], dtype), jnp.zeros_like(draws[0, 0, 0])
    counts = _Counts(
        add_tokens(jnp.zeros(table.size, jnp.int32), lanes.words, assignments, real).reshape(table.shape),
        *(nothing if alpha.ndim == 2 else jax.lax.cond(learn, count_tables, lambda: nothing)),
    )
    return counts, assignments


def _draw_proportions(
    key: Key, by_document: Int[Array, "M K"], alpha: Float[Array, "*D K"], lanes: TokenBlock
) -> Float[Array, "J K"]:
    """θ ~ Dir(α + n) for the leading documents, up to a scale. Before any token has a topic, it is their mean."""
    assert lanes.split is not None
    documents, counts = (
        lanes.documents[: len(lanes.split)],
        by_document[: len(lanes.split)].astype(alpha.dtype),
    )
    posterior = counts + (alpha[documents] if alpha.ndim == 2 else alpha[None, :])
    logs = loggamma(jax.random.fold_in(key, jnp.maximum(documents[0], 0)), posterior)
    return jnp.where(counts.any(1, keepdims=True), jnp.exp(logs - logs.max(1, keepdims=True)), posterior)


def _pick_strided(weights: Float[Array, "L K"], draws: Float[Array, "2 L"]) -> Int[Array, " L"]:
    """Pick a topic's remainder modulo the stride, then its quotient. A CPU adds whole vectors for the first."""
    size = weights.shape[1]
    if not STRIDE < size <= STRIDE * STRIDE:
        return pick(weights, draws[0])
    parts = [weights[:, first : first + STRIDE] for first in range(0, size, STRIDE)]
    parts[-1] = jnp.pad(parts[-1], ((0, 0), (0, -size % STRIDE)))
    remainder = pick(add(parts), draws[0])
    members = remainder[:, None] + jnp.arange(0, size, STRIDE, dtype=remainder.dtype)[None, :]
    within = jnp.take_along_axis(weights, jnp.minimum(members, size - 1), 1, mode=UNCHECKED)
    return remainder + STRIDE * pick(jnp.where(members < size, within, 0), draws[1])


def _combine(
    gibbs: Gibbs, chain: Chain, counts: _Counts, table: Array, learn: Array, data: Packed
) -> tuple[Chain, Info]:
    priors, alpha, eta, dtype = gibbs.priors, chain.alpha, chain.eta, chain.mean.dtype
    by_word, steps = counts.by_word.astype(dtype), chain.steps + 1
    if priors.alpha is None:
        learned = update_prior(even_out(priors.tie(counts.tables), counts.tables.mean()), counts.exposure)
        alpha = jnp.where(learn, limit_alpha(learned, by_word, data.num_tokens / data.num_documents), alpha)
    if priors.eta is None:
        eta = jax.lax.cond(learn, lambda: limit_eta(update_eta(by_word.T, eta), by_word), lambda: eta)
    mean = chain.mean + (by_word - chain.mean) / jnp.where(chain.burning_in, 1, steps).astype(dtype)
    log_likelihood = sum_first(by_word * jnp.log(table + TINY)).sum()
    return Chain(by_word, mean, alpha, eta, steps, chain.burning_in), Info(log_likelihood / data.num_tokens)
