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
KEPT_ITERATES = 8


def iterate(
    update: Callable[[Array], Array], start: Float[Array, "R K"], max_steps: int | Array, tolerance: Scalar
) -> Float[Array, "R K"]:
    """Update each row until its mean absolute change is at most `tolerance`.

    A row that has converged is frozen, so its result does not depend on the others.
    """
    return _counted(update, start, max_steps, tolerance)[0]


def _counted(
    update: Callable[[Array], Array], start: Array, max_steps: int | Array, tolerance: Scalar
) -> tuple[Float[Array, "R K"], Int[Array, " R"]]:
    """`iterate`, with the number of updates that each row took."""

    def advance(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        value, taken, moving, steps = carry
        new = jnp.where(moving[:, None], update(value), value)
        return new, jnp.where(moving, steps + 1, taken), jnp.abs(new - value).mean(-1) > tolerance, steps + 1

    rows = start[:, 0]
    carry: tuple[Array, ...] = start, jnp.zeros_like(rows, jnp.int32), jnp.ones_like(rows, bool), jnp.int32(0)
    carry = jax.lax.while_loop(lambda carry: carry[2].any() & (carry[3] < max_steps), advance, carry)
    return carry[0], carry[1]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def replayed(
    update: Update, inputs: Tree, start: Float[Array, "R K"], max_steps: int | Array, tolerance: Scalar
) -> Float[Array, "R K"]:
    """`iterate`, with the gradient of the updates that it made, however far from the fixed point they ended."""
    return iterate(partial(update, inputs), start, max_steps, tolerance)


def _count_updates(
    update: Update, inputs: Tree, start: Array, max_steps: Array, tolerance: Scalar
) -> tuple[Array, tuple[Tree, Array, Array]]:
    result, taken = _counted(partial(update, inputs), start, max_steps, tolerance)
    return result, (inputs, start, taken)


def _replay(
    update: Update, saved: tuple[Tree, Array, Array], cotangent: Array
) -> tuple[Tree, Array, None, None]:
    """The number of updates is traced, so a few iterates are kept and each other is recomputed from the nearest."""
    inputs, start, taken = saved
    leaves, structure = jax.tree.flatten(inputs)
    floats = {place: leaf for place, leaf in enumerate(leaves) if jnp.issubdtype(leaf.dtype, jnp.floating)}
    total = taken.max()
    stride = jnp.maximum(-(-total // KEPT_ITERATES), 1)

    def advance(step: Array, value: Array, floats: dict[int, Array] = floats) -> Array:
        inputs = jax.tree.unflatten(structure, [floats.get(*each) for each in enumerate(leaves)])
        return jnp.where((step < taken)[:, None], update(inputs, value), value)

    def keep(value: Array, first: Array) -> tuple[Array, Array]:
        return jax.lax.fori_loop(first, jnp.minimum(first + stride, total), advance, value), value

    kept = jax.lax.scan(keep, start, stride * jnp.arange(KEPT_ITERATES, dtype=jnp.int32))[1]

    def retreat(done: Array, carry: tuple[Array, dict[int, Array]]) -> tuple[Array, dict[int, Array]]:
        step = total - 1 - done
        value = jax.lax.fori_loop(step - step % stride, step, advance, kept[step // stride])
        for_value, for_floats = jax.vjp(partial(advance, step), value, floats)[1](carry[0])
        return for_value, jax.tree.map(jnp.add, carry[1], for_floats)

    carry = cotangent, jax.tree.map(jnp.zeros_like, floats)
    for_start, sums = jax.lax.fori_loop(jnp.int32(0), total, retreat, carry)
    return (
        jax.tree.unflatten(structure, [sums.get(place) for place in range(len(leaves))]),
        for_start,
        None,
        None,
    )


replayed.defvjp(_count_updates, _replay)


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
