"""LDA's posterior for new documents, beyond its mean: draws of the proportions, and single words' topics."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int
from scipy import sparse

from jaxtopics.kernels import leave_out
from jaxtopics.kernels.rows import gather, normalize
from jaxtopics.layout.batching import fixed_batches, power_of_four
from jaxtopics.layout.blocks import Blocks
from jaxtopics.random import dirichlet, pick, uniform
from jaxtopics.runners.backend import Backend
from jaxtopics.runners.inference import batches, block_program
from jaxtopics.types import Key

NUM_CHAINS = 32
DOCUMENTS_AT_ONCE = 16


def proportion_draws(
    table: Float[Array, "V K"],
    alpha: Float[np.ndarray, "D K"],
    documents: list[Int[np.ndarray, " N"]],
    num_draws: int,
    burn_in: int,
    seed: int,
) -> Iterator[Float[np.ndarray, "draws K"]]:
    """Each document's draws. Its random numbers follow from the seed and its words, not from its place."""
    backend, program = Backend(), _sampler(-(-num_draws // NUM_CHAINS))

    def arguments(row: int) -> tuple:
        words = np.sort(documents[row]).astype(np.int32)
        rng = np.random.default_rng([seed, zlib.crc32(words.tobytes())])
        padded = np.zeros(power_of_four(len(words), 256), np.int32)
        padded[: len(words)] = rng.permutation(words)
        return rng.integers(2**32, size=2, dtype=np.uint32), table, padded, len(words), alpha[row], burn_in

    for first in range(0, len(documents), DOCUMENTS_AT_ONCE):
        rows = range(first, min(first + DOCUMENTS_AT_ONCE, len(documents)))
        for draws in backend.spread(program, [arguments(row) for row in rows]):
            yield np.asarray(draws).reshape(-1, table.shape[1])[:num_draws]


def entry_topics(
    table: Float[Array, "V K"], alpha: Float[np.ndarray, "D K"], counts: sparse.csr_array, likeliest: bool
) -> np.ndarray:
    """For each non-zero count, in order, its topic probabilities, or only the likeliest topic."""
    backend, num_words = Backend(), counts.shape[1]
    program = block_program(_slot_topics if likeliest else _slot_probabilities)
    cells = np.repeat(np.arange(counts.shape[0]) * num_words, np.diff(counts.indptr)) + counts.indices
    result = (
        np.empty(counts.nnz, np.int32) if likeliest else np.empty((counts.nnz, table.shape[1]), table.dtype)
    )
    for first, batch in batches(counts):
        for bucket in fixed_batches(batch, backend.layout(batch.nnz, table.shape[1])):
            words, weights, documents = map(np.asarray, bucket.blocks)
            values = backend.call(program, None, table, bucket, alpha[first + np.maximum(documents, 0)])
            real = (weights > 0) & (documents >= 0)[..., None]
            wanted = (first + documents.astype(np.int64))[..., None] * num_words + words
            result[cells.searchsorted(wanted[real])] = np.asarray(values)[real]
    return result


@cache
def _sampler(num_sweeps: int) -> Callable[..., Array]:
    def sampler(
        seed: Array, table: Array, words: Array, length: Array, alpha: Array, burn_in: Array
    ) -> Array:
        key = jax.random.wrap_key_data(seed, impl="threefry2x32")
        likelihood = normalize(gather(table, words))  # a word that no topic has then says nothing
        return draw_proportions(
            key, likelihood, length, alpha, num_chains=NUM_CHAINS, num_sweeps=num_sweeps, burn_in=burn_in
        )

    return sampler


def _slot_probabilities(
    _: None, rows: Array, block: Blocks, alpha: Float[Array, "R K"]
) -> Float[Array, "R S K"]:
    inputs = rows, block.counts, alpha, block.documents, jnp.minimum(block.counts, 1)
    return normalize(
        leave_out.refine(leave_out.resume(rows, 0 * alpha, alpha), *inputs, leave_out.FOLD_IN_STEPS).shares
    )


def _slot_topics(*arguments: Any) -> Int[Array, "R S"]:
    return _slot_probabilities(*arguments).argmax(-1).astype(jnp.int32)


def draw_proportions(
    key: Key,
    likelihood: Float[Array, "N K"],
    length: Int[ArrayLike, ""],
    alpha: Float[Array, " K"],
    *,
    num_chains: int,
    num_sweeps: int,
    burn_in: Int[ArrayLike, ""],
) -> Float[Array, "sweeps chains K"]:
    """Gibbs sampling of z_n ∝ (α_k + n_k without the token) · β_{k,w_n}, and θ ~ Dir(α + n) after each sweep.

    The first `length` rows of `likelihood` are the tokens' β_{k,w_n}. The first sweep assigns them in turn.
    """
    chex.assert_shape(likelihood, (None, len(alpha)))
    for_topics, for_proportions = jax.random.split(key)
    topics, dtype = jnp.arange(len(alpha), dtype=jnp.int32)[None, :], likelihood.dtype

    def sweep(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        draws = uniform(for_topics, (len(likelihood), num_chains), dtype, stream=index)

        def visit(token: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            counts, assignments = state
            counts -= (assignments[token][:, None] == topics).astype(dtype)
            new = pick((counts + alpha[None, :]) * likelihood[token][None, :], draws[token])
            return counts + (new[:, None] == topics).astype(dtype), assignments.at[token].set(new)

        return jax.lax.fori_loop(0, length, visit, state)

    def record(index: Array, carry: tuple[tuple[Array, Array], Array]) -> tuple[tuple[Array, Array], Array]:
        state = sweep(index, carry[0])
        return state, carry[1].at[jnp.maximum(index - burn_in, 0)].set(state[0])

    kept = jnp.zeros((num_sweeps, num_chains, len(alpha)), dtype)
    start = kept[0], jnp.full((len(likelihood), num_chains), -1, jnp.int32)
    _, kept = jax.lax.fori_loop(0, burn_in + num_sweeps, record, (start, kept))
    return dirichlet(for_proportions, kept + alpha[None, None, :])
