"""A long scan as short ones side by side, for recursions that forget where they began."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxtopics.types import InputError, Tree

OVERLAP = 64  # steps from which each piece's carry is first guessed
ROUNDINGS = 64  # carries agree if they differ by no more than this many


def scan_in_pieces(
    step: Callable[[Array, Tree], tuple[Array, Tree]],
    start: Array,
    inputs: Tree,
    pieces: int,
    *,
    reverse: bool = False,
    logarithmic: bool = False,
) -> Tree:
    """The outputs of `lax.scan`, for a `step` that also takes arrays with a further leading axis.

    Each piece starts from a guess, and all are run again until each starts where the one before it ends.
    Every round makes one more piece exact, so a recursion that never forgets takes `pieces` rounds.
    """
    if pieces == 1:
        return jax.lax.scan(step, start, inputs, reverse=reverse)[1]
    length = len(jax.tree.leaves(inputs)[0])
    if pieces < 1 or length % pieces:
        raise InputError(f"pieces is {pieces}; expected a divisor of the length, {length}.")
    inputs = jax.tree.map(lambda x: x.reshape(pieces, -1, *x.shape[1:]).swapaxes(0, 1), inputs)

    def run(carries: Array, inputs: Tree) -> tuple[Array, Tree]:
        ends, outputs = jax.lax.scan(step, carries, inputs, reverse=reverse)
        return jnp.roll(ends, -1 if reverse else 1, 0).at[-1 if reverse else 0].set(start), outputs

    def again(state: tuple) -> tuple:
        rounds, _, carries, _ = state
        following, outputs = run(carries, inputs)
        return rounds + 1, _agree(following, carries, logarithmic), following, outputs

    overlap = jax.tree.map(lambda x: x[:OVERLAP] if reverse else x[-OVERLAP:], inputs)
    guess, outputs = run(jnp.broadcast_to(start, (pieces, *start.shape)), overlap)
    outputs = jax.tree.map(lambda x: jnp.broadcast_to(x[0], (length // pieces, *x.shape[1:])), outputs)
    state = jnp.int32(0), jnp.zeros_like(guess.ravel()[0], bool), guess, outputs
    outputs = jax.lax.while_loop(lambda state: (state[0] < pieces) & ~state[1], again, state)[3]
    return jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(length, *x.shape[2:]), outputs)


def _agree(first: Array, second: Array, logarithmic: bool) -> Array:
    """Probabilities must agree in relative terms, since later words can make a tiny one large."""
    if not jnp.issubdtype(first.dtype, jnp.floating):
        return (first == second).all()
    tolerance = ROUNDINGS * float(jnp.finfo(first.dtype).eps)
    return jnp.isclose(first, second, rtol=tolerance, atol=tolerance if logarithmic else 0).all()
