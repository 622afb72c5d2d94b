"""Operations on the rows of a block, where one document may span several rows."""

from __future__ import annotations

from functools import partial

import chex
import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, ArrayLike, Bool, Float, Int

EXACT = jax.lax.Precision.HIGHEST  # accelerators round the inputs of a product unless told not to
UNCHECKED = "promise_in_bounds"
TINY = 1e-30
PRODUCT_SLOTS = 32


def matmul(left: ArrayLike, right: ArrayLike) -> Array:
    """A matrix product at full precision on every device."""
    return jnp.matmul(left, right, precision=EXACT)


def check_block(by_slot: Array, counts: Array | None = None, *by_row: Array) -> None:
    """While tracing, checks the shapes (R, S, K), (R, S) and (R, K). One row may stand for all."""
    chex.assert_rank(by_slot, 3)
    if counts is not None:
        chex.assert_shape(counts, by_slot.shape[:2])
    for values in by_row:
        chex.assert_is_broadcastable(jnp.shape(values), (by_slot.shape[0], by_slot.shape[2]))


def gather(table: Float[Array, "V K"], words: Int[Array, "..."]) -> Float[Array, "... K"]:
    """The table's row for each word. The ids must be in range."""
    return table.at[words].get(mode=UNCHECKED, wrap_negative_indices=False)


def scatter(table: Float[Array, "V K"], words: Int[Array, "..."], values: Array) -> Float[Array, "V K"]:
    """The table, with the values added to each word's row. The ids must be in range."""
    return table.at[words].add(values, mode=UNCHECKED, wrap_negative_indices=False)


def pool(by_row: Float[Array, "R K"], documents: Int[Array, " R"] | None) -> Float[Array, "R K"]:
    """For each row, the sum over the rows of its document. With None, each row is a document."""
    if documents is None:
        return by_row
    chex.assert_shape(documents, by_row.shape[:1])
    same = (documents[:, None] == documents[None, :]).astype(by_row.dtype)
    return matmul(same, by_row)


def first_rows(documents: Int[Array, "*B R"]) -> Bool[Array, "*B R"]:
    """True once for each document, and never for padding (a negative document)."""
    before = jnp.concatenate([jnp.full_like(documents[..., :1], -1), documents[..., :-1]], axis=-1)
    return (documents >= 0) & (documents != before)


@jax.jit
def over_topics(by_slot: Float[Array, "R S K"], weights: Float[Array, "R K"]) -> Float[Array, "R S"]:
    """Σ_k by_slot · weights."""
    return jax.lax.platform_dependent(
        by_slot,
        weights,
        cpu=partial(jnp.einsum, "rsk,rk->rs"),
        default=lambda x, y: _sum(x * y[:, None, :], 2),
    )


@jax.jit
def over_slots(by_slot: Float[Array, "R S K"], weights: Float[Array, "R S"]) -> Float[Array, "R K"]:
    """Σ_s by_slot · weights."""
    return jax.lax.platform_dependent(
        by_slot, weights, cpu=_short_products, default=lambda x, y: _sum(x * y[..., None], 1)
    )


@jax.jit
def sum_last(values: Float[Array, "... K"]) -> Float[Array, "..."]:
    """The sum over the last axis, which a CPU does sooner as a product."""
    return jax.lax.platform_dependent(
        values,
        cpu=lambda x: jnp.einsum("...k,k->...", x, jnp.ones(x.shape[-1], x.dtype)),
        default=partial(_sum, axis=-1),
    )


def sum_first(values: Float[Array, "V K"]) -> Float[Array, " K"]:
    """The sum over the first axis, as a product."""
    return matmul(jnp.ones(len(values), values.dtype), values)


def normalize(values: Float[Array, "... K"]) -> Float[Array, "... K"]:
    """Scale the last axis to sum to 1. A row of zeros becomes uniform."""
    total = values.sum(-1, keepdims=True)
    return jnp.where(total == 0, 1 / values.shape[-1], values / jnp.where(total == 0, 1, total))


def _short_products(by_slot: Float[Array, "R S K"], weights: Float[Array, "R S"]) -> Float[Array, "R K"]:
    """A CPU takes several times as long over one long product."""
    rows, slots, size = by_slot.shape
    if slots > PRODUCT_SLOTS and slots % PRODUCT_SLOTS == 0:
        parts = _short_products(by_slot.reshape(-1, PRODUCT_SLOTS, size), weights.reshape(-1, PRODUCT_SLOTS))
        return parts.reshape(rows, slots // PRODUCT_SLOTS, size).sum(1)
    return jnp.einsum("rs,rsk->rk", weights, by_slot, precision=EXACT)


def _sum(values: Array, axis: int) -> Array:
    """A GPU's compiler would otherwise transpose the whole block, to sum along its last axis."""
    return with_layout_constraint(values, Layout(tuple(range(values.ndim)))).sum(axis)
