"""Topic counts of documents, with each token left out of its own document.

This is the document side of CVB0: Asuncion, Welling, Smyth and Teh (2009), "On smoothing and inference
for topic models".
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxtopics.kernels.arguments import public_kernel
from jaxtopics.kernels.rows import TINY, UNCHECKED, check_block, over_slots, over_topics, pool, sum_last

FOLD_IN_STEPS = 20
LEADING, RANKING_STEPS = 127, 3


class Beliefs(NamedTuple):
    """φ = shares · scale, kept apart because normalising would cost a pass over the block."""

    by_document: Float[Array, "R K"]  # n_d = Σ count · φ
    shares: Float[Array, "R S K"]
    scale: Float[Array, "R S"]


def resume(
    likelihood: Float[Array, "R S K"], by_document: Float[Array, "R K"], alpha: Float[Array, "R K"]
) -> Beliefs:
    """Guess the φ behind stored topic counts: φ_nk ∝ (α_k + n_dk) · β_{k,w_n}."""
    check_block(likelihood, None, by_document, alpha)
    weights = by_document + alpha
    return Beliefs(
        by_document, weights[:, None, :] * likelihood, 1 / (over_topics(likelihood, weights) + TINY)
    )


def update(
    beliefs: Beliefs,
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    alpha: Float[Array, "R K"],
    documents: Int[Array, " R"] | None,
    removed: Float[Array, "R S"],
) -> Beliefs:
    """φ_nk ∝ (α_k + max(n_dk − removed_n · φ_nk, 0)) · β_{k,w_n}, then n_d = Σ count · φ."""
    check_block(likelihood, counts, beliefs.by_document, alpha)
    others = beliefs.by_document[:, None, :] - beliefs.shares * (removed * beliefs.scale)[..., None]
    # `where` is quicker than `maximum`, which looks for NaN.
    shares = (jnp.where(others > 0, others, 0) + alpha[:, None, :]) * likelihood
    scale = 1 / (sum_last(shares) + TINY)
    return Beliefs(pool(over_slots(shares, counts * scale), documents), shares, scale)


def refine(
    beliefs: Beliefs,
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    alpha: Float[Array, "R K"],
    documents: Int[Array, " R"] | None,
    removed: Float[Array, "R S"],
    steps: int | Int[Array, ""],
) -> Beliefs:
    """`update`, so many times."""
    return jax.lax.fori_loop(
        0, steps, lambda _, old: update(old, likelihood, counts, alpha, documents, removed), beliefs
    )


@public_kernel
def fold_in(
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    alpha: Float[Array, "R K"],
    documents: Int[Array, " R"] | None = None,
    steps: int | Int[Array, ""] = FOLD_IN_STEPS,
) -> Float[Array, "R K"]:
    """Expected topic counts under fixed topics, by `update` from φ = 0. It removes one token, or a lesser weight.

    The number of steps is fixed, so a document's result depends on no other document.
    """
    check_block(likelihood, counts, alpha)
    start = Beliefs(0 * likelihood[:, 0], likelihood, 0 * counts)
    return refine(start, likelihood, counts, alpha, documents, jnp.minimum(counts, 1), steps).by_document


def fold_in_leading(
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    alpha: Float[Array, "R K"],
    documents: Int[Array, " R"],
) -> Float[Array, "R K"]:
    """`fold_in`, which among many topics spends its steps on each document's leading ones.

    A few steps of plain EM rank the topics. The others go on as one column, and then share its tokens by their α · β.
    """
    if likelihood.shape[2] < 4 * LEADING:
        return fold_in(likelihood, counts, alpha, documents)

    def shared_out(weights: Float[Array, "R K"], tokens: Float[Array, "R S"]) -> Float[Array, "R K"]:
        return pool(
            weights * over_slots(likelihood, tokens / (over_topics(likelihood, weights) + TINY)), documents
        )

    ranking = jax.lax.fori_loop(
        0, RANKING_STEPS, lambda _, n: shared_out(n + alpha, counts), 0 * likelihood[:, 0]
    )
    rows, leading = jnp.arange(len(alpha), dtype=jnp.int32)[:, None], jax.lax.top_k(ranking, LEADING)[1]
    others = alpha.at[rows, leading].set(0)
    rest = sum_last(others)[:, None]
    columns = jnp.take_along_axis(likelihood, leading[:, None, :], 2, mode=UNCHECKED)
    columns = jnp.concatenate([columns, (over_topics(likelihood, others) / (rest + TINY))[..., None]], 2)
    start, prior = Beliefs(0 * columns[:, 0], columns, 0 * counts), jnp.hstack([alpha[rows, leading], rest])
    found = refine(start, columns, counts, prior, documents, jnp.minimum(counts, 1), FOLD_IN_STEPS)
    return (
        shared_out(others, counts * found.scale * found.shares[..., -1])
        .at[rows, leading]
        .set(found.by_document[:, :-1])
    )
