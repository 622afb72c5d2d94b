"""One evaluator for every tool. It sees only a topics-by-words matrix."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from harness.corpora import Split
from jaxtopics import evaluation, kernels
from jaxtopics.runners.inference import map_documents

# Fixed here, so that stored rows stay comparable when the library's defaults change.
ALPHAS = (0.02, 0.05, 0.1, 0.2, 0.5)
FOLD_IN_STEPS, SIZE_STEPS = 31, 10
SIZE_TOKENS = 10_000  # for each topic, which is enough to measure the sizes
SMALL_SHARE = 1 / 20  # of the mean topic size


def score(topics: np.ndarray, split: Split) -> dict[str, Any]:
    """Perplexity under the symmetric prior that suits the topics best, NPMI, and the topics' sizes."""
    table = jax.device_put(_by_word(topics).astype(np.float32))
    by_alpha = {
        alpha: perplexity(
            alpha + _fold_in(table, split.observed, alpha, FOLD_IN_STEPS), topics, split.held_out
        )
        for alpha in ALPHAS
    }
    alpha = min(by_alpha, key=by_alpha.__getitem__)
    stride = max(int(split.train.sum()) // (SIZE_TOKENS * len(topics)), 1)  # the split has shuffled them
    sizes = _fold_in(table, split.train[::stride], alpha, SIZE_STEPS).sum(0, dtype=float)
    return {
        "perplexity": by_alpha[alpha],
        "npmi": npmi(topics, split.train),
        "smallest_topic": float(sizes.min() / sizes.mean()),
        "small_topics": int((sizes < SMALL_SHARE * sizes.mean()).sum()),
    }


def perplexity(proportions: Any, topics: np.ndarray, held_out: sparse.csr_array) -> float:
    """Of the held-out tokens, given their documents' topic weights. Neither need be normalised."""
    proportions, by_word = np.asarray(proportions, float), _by_word(topics)
    proportions = proportions / proportions.sum(1, keepdims=True)
    entries, total = held_out.tocoo(), 0.0
    for start in range(0, entries.nnz, 2048):
        part = slice(start, start + 2048)
        chances = np.einsum("nk,nk->n", proportions[entries.row[part]], by_word[entries.col[part]])
        total += entries.data[part] @ np.log(chances)
    return float(np.exp(-total / entries.data.sum()))


def npmi(topics: np.ndarray, counts: sparse.csr_array) -> float:
    """Over each topic's top ten words. A sampler's counts tie often, and ties must not favour early columns."""
    chosen = np.zeros(topics.shape, np.float32)
    np.put_along_axis(chosen, np.argsort(-topics, axis=1)[:, :10], 1, axis=1)
    return float(evaluation.coherence(chosen, counts).mean())


def _by_word(topics: np.ndarray) -> np.ndarray:
    topics = np.asarray(topics, float)
    return np.ascontiguousarray((topics / topics.sum(1, keepdims=True)).T)


def _fold_in(table: jax.Array, counts: sparse.csr_array, alpha: float, steps: int) -> np.ndarray:
    return map_documents(_block_function(steps), np.float32(alpha), table, counts)


@cache
def _block_function(steps: int) -> Callable[..., jax.Array]:
    def topic_counts(alpha: jax.Array, rows: jax.Array, block: Any, _: None) -> jax.Array:
        priors = jnp.full((len(rows), rows.shape[-1]), alpha)
        return kernels.fold_in(rows, block.counts, priors, block.documents, steps)

    return topic_counts
