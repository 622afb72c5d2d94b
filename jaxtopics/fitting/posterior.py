"""LDA's posterior for new documents, beyond its mean: draws of the proportions, and single words' topics."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse

from jaxtopics.algorithms.sweep import map_blocks
from jaxtopics.data.blocks import Blocks, Tier
from jaxtopics.fitting.backend import Backend
from jaxtopics.fitting.inference import batches, pieces
from jaxtopics.kernels import leave_out
from jaxtopics.kernels.proportions import draw_proportions
from jaxtopics.kernels.rows import gather, normalize
from jaxtopics.programs import compiled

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
        padded = np.zeros(4 ** max(((len(words) - 1).bit_length() + 1) // 2, 4), np.int32)  # few shapes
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
    cells = np.repeat(np.arange(counts.shape[0]) * num_words, np.diff(counts.indptr)) + counts.indices
    result = (
        np.empty(counts.nnz, np.int32) if likeliest else np.empty((counts.nnz, table.shape[1]), table.dtype)
    )
    for first, batch in batches(counts):
        for tier in pieces(batch, backend, table.shape[1]):
            words, weights, documents = map(np.asarray, tier.blocks)
            values = _topics_of_slots(table, tier, alpha[first + np.maximum(documents, 0)], likeliest)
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


@partial(compiled, static_argnums=3)
def _topics_of_slots(table: Array, tier: Tier, alpha: Float[Array, "B R K"], likeliest: bool) -> Array:
    def of(block: Blocks, alpha: Array) -> Array:
        rows, counts = gather(table, block.words), block.counts
        inputs = rows, counts, alpha, block.documents, jnp.minimum(counts, 1)
        start, steps = leave_out.resume(rows, 0 * alpha, alpha), leave_out.FOLD_IN_STEPS
        shares = leave_out.refine(start, *inputs, steps).shares
        return shares.argmax(-1).astype(jnp.int32) if likeliest else normalize(shares)

    return map_blocks(of, tier, alpha)
