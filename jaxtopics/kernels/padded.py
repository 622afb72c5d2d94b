"""The variational E-step on padded documents, as a caller's own program uses it."""

from __future__ import annotations

from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.kernels.arguments import public_kernel
from jaxtopics.kernels.leave_out import fold_in
from jaxtopics.kernels.rows import PRODUCT_SLOTS, gather, normalize, over_topics
from jaxtopics.kernels.variational import EStep, infer
from jaxtopics.types import InputError, Scalar, Tree

CACHED_SLOTS = 1024


class _Rows(NamedTuple):
    words: Int[Array, "*B R S"]
    counts: Float[Array, "*B R S"]
    alpha: Float[Array, "*B R K"]
    gamma: Float[Array, "*B R K"] | None


@public_kernel
def e_step(
    topics: Float[ArrayLike, "K V"],
    alpha: Float[ArrayLike, "*#R #K"],
    words: Int[ArrayLike, "*R S"],
    counts: Float[ArrayLike, "*R S"],
    *,
    documents: Int[Array, " R"] | None = None,
    gamma: Float[ArrayLike, "*R K"] | None = None,
    max_steps: int = 100,
    tolerance: ArrayLike = 1e-3,
    gradient: Literal["implicit", "unrolled"] = "implicit",
) -> EStep:
    """Alternate `update_phi` and `update_gamma` until γ's mean absolute change is at most `tolerance`.

    `words` and `counts` are one document's entries, or a block with a document a row, padded with
    count 0. If documents span several adjacent rows, `documents` names each row's. `topics` holds
    β, or exp E[log β] in the smoothed model. `gamma` is where to start; by default, α + length / K.
    Traced ids cannot be checked, so one outside the vocabulary makes its document's result NaN.

    With `gradient="implicit"`, the gradient is that of the fixed point, in memory that does not
    depend on the steps. With `"unrolled"`, exactly `max_steps` updates run and are differentiated,
    in forward mode too.
    """
    if gradient not in ("implicit", "unrolled"):
        raise InputError(f"gradient is {gradient!r}; expected 'implicit' or 'unrolled'.")
    topics, rows = _check(topics, alpha, words, counts, gamma)
    if gradient == "unrolled":
        return _e_step(topics, rows, documents, 0, 0.0, unrolled_steps=int(max_steps))
    return _e_step(topics, rows, documents, max_steps, tolerance)


@public_kernel
def elbo_loss(
    topics: Float[ArrayLike, "K V"],
    alpha: Float[ArrayLike, "*#R #K"],
    words: Int[ArrayLike, "*R S"],
    counts: Float[ArrayLike, "*R S"],
    *,
    max_steps: int = 100,
    tolerance: ArrayLike = 1e-3,
) -> Scalar:
    """The negative ELBO per token: a loss for any optimiser. The arguments are those of `e_step`.

    The best γ leaves the bound stationary, so the gradient is taken with γ held fixed and costs one update.
    For second derivatives, use `e_step(..., gradient="unrolled").elbo`.
    """
    topics, rows = _check(topics, alpha, words, counts, None)
    gamma = _e_step(*jax.lax.stop_gradient((topics, rows)), None, max_steps, tolerance).gamma
    elbo = _e_step(topics, rows._replace(gamma=gamma), None, 0, 0.0, unrolled_steps=0).elbo
    num_tokens = rows.counts.sum()
    return -elbo.sum() / jnp.where(num_tokens > 0, num_tokens, 1)


@public_kernel
def held_out_log_likelihood(
    topics: Float[ArrayLike, "K V"],
    alpha: Float[ArrayLike, "*#R #K"],
    words: Int[ArrayLike, "*R S"],
    observed: Float[ArrayLike, "*R S"],
    held_out: Float[ArrayLike, "*R S"],
) -> Float[Array, "*R"]:
    """For each document, the log probability of its `held_out` counts of `words`, given its `observed` ones.

    This is document completion, as `Fitted.perplexity` does it: exp(−sum / held-out tokens) is the perplexity.
    It is differentiable in `topics` and `alpha`.
    """
    topics, rows = _check(topics, alpha, words, observed, None)
    seen, unseen = (
        _as_block(topics, each) for each in (rows, _check(topics, alpha, words, held_out, None)[1])
    )
    likelihood = gather(topics.T, seen.words)
    proportions = normalize(seen.alpha + fold_in(likelihood, seen.counts, seen.alpha))
    logs = jnp.log(jnp.where(unseen.counts == 0, 1, over_topics(likelihood, proportions)))
    return (unseen.counts * logs).sum(1).reshape(rows.words.shape[:-1])


def _check(
    topics: ArrayLike, alpha: ArrayLike, words: ArrayLike, counts: ArrayLike, gamma: ArrayLike | None
) -> tuple[Array, _Rows]:
    topics, words = jnp.asarray(topics), jnp.asarray(words)
    counts, alpha = jnp.asarray(counts, topics.dtype), jnp.asarray(alpha, topics.dtype)
    if topics.ndim != 2 or words.ndim not in (1, 2) or words.shape != counts.shape:
        raise InputError(
            f"topics has shape {topics.shape}, words {words.shape} and counts {counts.shape}; expected "
            "(topics, words), and either (entries,) or (documents, entries) for both of the others."
        )
    if alpha.shape not in ((), (len(topics),), (*words.shape[:-1], len(topics))):
        raise InputError(
            f"alpha has shape {alpha.shape}; expected a number, ({len(topics)},), or that for each document."
        )
    if not (jnp.issubdtype(topics.dtype, jnp.floating) and jnp.issubdtype(words.dtype, jnp.integer)):
        raise InputError(
            f"topics has the type {topics.dtype} and words {words.dtype}; expected floats and integer ids."
        )
    return topics, _Rows(words, counts, alpha, None if gamma is None else jnp.asarray(gamma, topics.dtype))


def _as_block(topics: Array, rows: _Rows) -> _Rows:
    """Two axes for every array, and ids that are safe to gather."""
    words, counts = jnp.atleast_2d(rows.words, rows.counts)
    known = (words >= 0) & (words < topics.shape[1])
    alpha, gamma = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(words), len(topics))), rows[2:])
    return _Rows(jnp.where(known, words, 0), jnp.where(known | (counts == 0), counts, jnp.nan), alpha, gamma)


def _infer(table: Array, rows: _Rows, documents: Array | None = None, **options: Tree) -> EStep:
    return infer(gather(table, rows.words), rows.counts, rows.alpha, documents, rows.gamma, **options)


def _cut(rows: _Rows) -> _Rows:
    """Blocks whose likelihoods stay in a CPU's cache while it iterates. An accelerator takes all rows at once."""
    total, width = rows.words.shape
    extra = -width % PRODUCT_SLOTS if width > PRODUCT_SLOTS else 0
    size = max(
        min(CACHED_SLOTS // max(width + extra, 1), total) if jax.default_backend() == "cpu" else total, 1
    )
    num_blocks = -(-total // size)

    def cut(values: Array, fill: int, columns: int = 0) -> Array:
        padding = (0, num_blocks * size - total), (0, columns)
        return jnp.pad(values, padding, constant_values=fill).reshape(
            num_blocks, size, values.shape[1] + columns
        )

    gamma = None if rows.gamma is None else cut(rows.gamma, 1)
    return _Rows(cut(rows.words, 0, extra), cut(rows.counts, 0, extra), cut(rows.alpha, 1), gamma)


@partial(jax.jit, static_argnames="unrolled_steps")
def _e_step(
    topics: Array,
    rows: _Rows,
    documents: Array | None,
    max_steps: Array,
    tolerance: Array,
    unrolled_steps: int | None = None,
) -> EStep:
    block = _as_block(topics, rows)
    if unrolled_steps is not None:
        result = _infer(topics.T, block, documents, max_steps=unrolled_steps, gradient="unrolled")
    elif documents is not None:
        result = _infer(topics.T, block, documents, max_steps=max_steps, tolerance=tolerance)
    else:
        result = _infer_in_blocks(topics.T, block, max_steps, tolerance)
    return jax.tree.map(lambda values: values[0], result) if rows.words.ndim == 1 else result


@jax.custom_vjp
def _infer_in_blocks(table: Array, rows: _Rows, max_steps: Array, tolerance: Array) -> EStep:
    blocks = jax.lax.map(partial(_infer, table, max_steps=max_steps, tolerance=tolerance), _cut(rows))
    gamma, phi, elbo = (jax.lax.collapse(values, 0, 2)[: len(rows.words)] for values in blocks)
    return EStep(gamma, phi[:, : rows.words.shape[1]], elbo)


def _forward(table: Array, rows: _Rows, max_steps: Array, tolerance: Array) -> tuple[EStep, Tree]:
    result = _infer_in_blocks(table, rows, max_steps, tolerance)
    return result, (table, rows, result.gamma, max_steps)


def _backward(saved: Tree, cotangent: EStep) -> tuple[Array, _Rows, None, None]:
    """All documents at once, because each block would otherwise add up a gradient the size of the topics."""
    *inputs, solution, max_steps = saved

    def from_solution(table: Array, rows: _Rows) -> EStep:
        return _infer(table, rows._replace(gamma=solution), max_steps=max_steps, tolerance=jnp.inf)

    for_table, for_rows = jax.vjp(from_solution, *inputs)[1](cotangent)
    return for_table, for_rows, None, None


_infer_in_blocks.defvjp(_forward, _backward)
