"""Iterating an update to its fixed point, differentiably."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxtopics.types import Scalar, Tree

Update = Callable[[Tree, Array], Array]
ADJOINT_STEPS, ADJOINT_TOLERANCE = 500, 1e-6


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


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def implicit(
    update: Update, inputs: Tree, start: Float[Array, "R K"], max_steps: int | Array, tolerance: Scalar
) -> Float[Array, "R K"]:
    """`iterate`, with the gradient of the fixed point itself, which keeps no iterate."""
    return iterate(partial(update, inputs), start, max_steps, tolerance)


def _forward(
    update: Update, inputs: Tree, start: Array, max_steps: Array, tolerance: Scalar
) -> tuple[Array, tuple[Tree, Array]]:
    solution = implicit(update, inputs, start, max_steps, tolerance)
    return solution, (inputs, solution)


def _backward(update: Update, saved: tuple[Tree, Array], cotangent: Array) -> tuple[Tree, None, None, None]:
    """Solve u = cotangent + Jᵀu by iteration, which converges where the fixed point attracts."""
    pull_back = jax.vjp(update, *saved)[1]

    def advance(adjoint: Array) -> Array:  # as one row, because the rows of a document exchange cotangents
        return (cotangent + pull_back(adjoint.reshape(cotangent.shape))[1]).reshape(1, -1)

    tolerance = ADJOINT_TOLERANCE * jnp.abs(cotangent).mean()
    adjoint = iterate(advance, cotangent.reshape(1, -1), ADJOINT_STEPS, tolerance)
    return pull_back(adjoint.reshape(cotangent.shape))[0], None, None, None


implicit.defvjp(_forward, _backward)
