"""Iterating an update to its fixed point, differentiably."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxtopics.types import Scalar, Tree

Update = Callable[[Tree, Array], Array]
Norm = Callable[[Tree, Array, Array], Float[Array, " R"]]
MIN_ADJOINT_STEPS = 20


def iterate(
    update: Callable[[Array], Array], start: Float[Array, "R K"], max_steps: int | Array, tolerance: Scalar
) -> Float[Array, "R K"]:
    """Update each row until its mean absolute change is at most `tolerance`.

    A row that has converged is frozen, so its result does not depend on the others.
    """

    def advance(carry: tuple[Array, Array, Int[Array, ""]]) -> tuple[Array, Array, Array]:
        value, moving, steps = carry
        new = jnp.where(moving[:, None], update(value), value)
        return new, jnp.abs(new - value).mean(-1) > tolerance, steps + 1

    carry = start, jnp.ones_like(start[:, 0], bool), jnp.int32(0)
    return jax.lax.while_loop(lambda carry: carry[1].any() & (carry[2] < max_steps), advance, carry)[0]


def unrolled(update: Update, inputs: Tree, start: Float[Array, "R K"], steps: int) -> Float[Array, "R K"]:
    """Exactly `steps` updates. The gradient keeps one iterate a step and recomputes the rest."""
    return jax.lax.fori_loop(0, steps, lambda _, value: jax.checkpoint(update)(inputs, value), start)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def implicit(
    update: Update,
    norm: Norm,
    inputs: Tree,
    start: Float[Array, "R K"],
    max_steps: int | Array,
    tolerance: Scalar,
) -> Float[Array, "R K"]:
    """`iterate`, with the gradient of the fixed point itself, which keeps no iterate.

    `norm(inputs, solution, cotangent)` is a squared norm for each row, which the update's transposed
    Jacobian shrinks wherever the solution attracts.
    """
    return iterate(partial(update, inputs), start, max_steps, tolerance)


def _forward(
    update: Update, norm: Norm, inputs: Tree, start: Array, max_steps: Array, tolerance: Scalar
) -> tuple[Array, tuple[Tree, Array, Array]]:
    solution = implicit(update, norm, inputs, start, max_steps, tolerance)
    return solution, (inputs, solution, jnp.maximum(max_steps, MIN_ADJOINT_STEPS))


def _backward(
    update: Update, norm: Norm, saved: tuple[Tree, Array, Array], cotangent: Array
) -> tuple[Tree, None, None, None]:
    """Sum the series Σ_t (Jᵀ)^t cotangent, which converges as fast as the iteration does, so gets as many steps.

    A row that stopped short of its fixed point may lie where the series diverges. Its sum ends at the
    first term that grows, so that one such row cannot swamp the gradient of the rest.
    """
    inputs, solution, max_steps = saved
    pull_back, size_of = jax.vjp(update, inputs, solution)[1], partial(norm, inputs, solution)
    first = size_of(cotangent)
    negligible = float(jnp.finfo(first.dtype).eps) * first

    def add_term(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        total, term, before, steps = carry
        term = pull_back(term)[1]
        size = size_of(term)
        term = jnp.where((size < before)[:, None], term, 0)
        return total + term, term, jnp.where((size < before) & (size > negligible), size, 0), steps + 1

    carry: tuple[Array, ...] = cotangent, cotangent, first, jnp.int32(0)
    total = jax.lax.while_loop(lambda carry: (carry[2] > 0).any() & (carry[3] < max_steps), add_term, carry)[
        0
    ]
    return pull_back(total)[0], None, None, None


implicit.defvjp(_forward, _backward)
