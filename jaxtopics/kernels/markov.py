"""Inference in hidden Markov models: Rabiner (1989), "A tutorial on hidden Markov models".

Time is the first axis of `likelihood`, which holds p(w_t | state k). An optional second axis holds lanes that
run side by side. Where `starts` is true a new sequence begins, so a lane may hold many end to end.

Long sequences in few lanes are quicker with `pieces` above 1, which gives the same result by `chunked_scan`
but has no reverse-mode gradient.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.kernels.arguments import public_kernel
from jaxtopics.kernels.rows import TINY, matmul
from jaxtopics.types import InputError, Tree


class Smoothed(NamedTuple):
    posteriors: Float[Array, "T *L K"]  # p(z_t | the whole sequence)
    transition_counts: Float[Array, "K K"]  # Σ_t p(z_{t−1} = j, z_t = k | the whole sequence)
    log_evidence: Float[Array, "T *L"]  # log p(w_t | the words before); a sequence's add up to log p(words)


@public_kernel
def forward(
    initial: Float[ArrayLike, " K"],
    transitions: Float[ArrayLike, "K K"],
    likelihood: Float[ArrayLike, "T *L K"],
    starts: Bool[ArrayLike, "T *L"] | None = None,
    *,
    pieces: int = 1,
) -> tuple[Float[Array, "T *L K"], Float[Array, "T *L"]]:
    """f_t = p(z_t | words to t) ∝ (f_{t−1} A) · likelihood_t, and the log of each normaliser.

    Normalising at every step keeps sequences of any length stable. A word that no reachable state can emit
    has log evidence −∞, and is passed over.
    """
    initial, transitions, likelihood, starts = _arguments(initial, transitions, likelihood, starts)

    def step(before: Array, token: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        emitted, start = token
        predicted = _restart(start, initial, matmul(before, transitions))
        joint = predicted * emitted
        evidence = joint.sum(-1)
        impossible = evidence[..., None] == 0
        filtered = jnp.where(impossible, predicted, joint / jnp.where(impossible, 1, evidence[..., None]))
        return filtered, (filtered, evidence)

    filtered, evidence = chunked_scan(step, 0 * likelihood[0] + 1, (likelihood, starts), pieces)
    return filtered, jnp.log(evidence)


@public_kernel
def forward_backward(
    initial: Float[ArrayLike, " K"],
    transitions: Float[ArrayLike, "K K"],
    likelihood: Float[ArrayLike, "T *L K"],
    starts: Bool[ArrayLike, "T *L"] | None = None,
    *,
    pieces: int = 1,
) -> Smoothed:
    """γ_t = f_t · A r_{t+1}, where r_{t+1} = γ_{t+1} / (f_t A). Unlike a backward message, r cannot overflow."""
    initial, transitions, likelihood, starts = _arguments(initial, transitions, likelihood, starts)
    filtered, log_evidence = forward(initial, transitions, likelihood, starts, pieces=pieces)
    ends = jnp.roll(starts, -1, 0)

    def step(after: Array, token: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        own, end = token
        ratio = jnp.where(end[..., None], 0, after / (matmul(own, transitions) + TINY))
        posterior = own * jnp.where(end[..., None], 1, matmul(ratio, transitions.T))
        posterior /= posterior.sum(-1, keepdims=True)  # or rounding would build up along the sequence
        return posterior, (posterior, ratio)

    posteriors, ratios = chunked_scan(step, 0 * filtered[0] + 1, (filtered, ends), pieces, reverse=True)
    size = len(transitions)
    pairs = matmul(filtered.reshape(-1, size).T, ratios.reshape(-1, size))
    return Smoothed(posteriors, transitions * pairs, log_evidence)


@public_kernel
def viterbi(
    initial: Float[ArrayLike, " K"],
    transitions: Float[ArrayLike, "K K"],
    likelihood: Float[ArrayLike, "T *L K"],
    starts: Bool[ArrayLike, "T *L"] | None = None,
    *,
    pieces: int = 1,
) -> Int[Array, "T *L"]:
    """The likeliest sequence of states, by δ_tk = max_j (δ_{t−1,j} + log A_jk) + log likelihood_tk."""
    initial, transitions, likelihood, starts = _arguments(initial, transitions, likelihood, starts)
    log_initial, logs = jnp.log(initial), jnp.log(transitions)

    def advance(before: Array, token: tuple[Array, Array]) -> tuple[Array, Array]:
        emitted, start = token
        steps = before[..., None] + jnp.broadcast_to(logs, (*before.shape, len(logs)))
        predicted = _restart(start, log_initial, steps.max(-2))
        scores = predicted + jnp.log(emitted)
        scores = jnp.where(jnp.isneginf(scores).all(-1, keepdims=True), predicted, scores)
        scores -= scores.max(-1, keepdims=True)  # a running total would lose its digits
        return scores, scores

    def retrace(after: Array, token: tuple[Array, Array]) -> tuple[Array, Array]:
        scores, end = token
        state = jax.lax.argmax(scores + jnp.where(end[..., None], 0, logs.T[after]), end.ndim, jnp.int32)
        return state, state

    scores = chunked_scan(advance, 0 * likelihood[0], (likelihood, starts), pieces, logarithmic=True)
    last = jnp.zeros_like(likelihood[0, ..., 0], jnp.int32)
    return chunked_scan(retrace, last, (scores, jnp.roll(starts, -1, 0)), pieces, reverse=True)


def _restart(start: Bool[Array, "*L"], first: Float[Array, " K"], following: Float[Array, "*L K"]) -> Array:
    return jnp.where(start[..., None], jnp.broadcast_to(first, following.shape), following)


def _arguments(
    initial: ArrayLike, transitions: ArrayLike, likelihood: ArrayLike, starts: ArrayLike | None
) -> tuple[Array, Array, Array, Array]:
    """Checked arrays. Every lane starts at its first token."""
    likelihood = jnp.asarray(likelihood)
    likelihood = likelihood if jnp.issubdtype(likelihood.dtype, jnp.floating) else likelihood.astype(float)
    initial, transitions = jnp.asarray(initial, likelihood.dtype), jnp.asarray(transitions, likelihood.dtype)
    states = likelihood.shape[-1:]
    if (
        likelihood.ndim < 2
        or not len(likelihood)
        or (initial.shape, transitions.shape) != (states, states * 2)
    ):
        raise InputError(
            f"initial has shape {initial.shape}, transitions {transitions.shape} and likelihood "
            f"{likelihood.shape}; expected (K,), (K, K) and (tokens, K) or (tokens, lanes, K)."
        )
    starts = jnp.broadcast_to(jnp.asarray(False if starts is None else starts, bool), likelihood.shape[:-1])
    return initial, transitions, likelihood, starts.at[0].set(True)


OVERLAP = 64  # steps from which each chunk's carry is first guessed
ROUNDINGS = 64  # carries agree if they differ by no more than this many


def chunked_scan(
    step: Callable[[Array, Tree], tuple[Array, Tree]],
    start: Array,
    inputs: Tree,
    chunks: int,
    *,
    reverse: bool = False,
    logarithmic: bool = False,
) -> Tree:
    """The outputs of `lax.scan`, for a `step` that also takes arrays with a further leading axis.

    Each chunk starts from a guess, and all are run again until each starts where the one before it ends.
    Every round makes one more chunk exact, so a recursion that never forgets takes `chunks` rounds.
    """
    if chunks == 1:
        return jax.lax.scan(step, start, inputs, reverse=reverse)[1]
    length = len(jax.tree.leaves(inputs)[0])
    if chunks < 1 or length % chunks:
        raise InputError(f"pieces is {chunks}; expected a divisor of the length, {length}.")
    inputs = jax.tree.map(lambda x: x.reshape(chunks, -1, *x.shape[1:]).swapaxes(0, 1), inputs)

    def run(carries: Array, inputs: Tree) -> tuple[Array, Tree]:
        ends, outputs = jax.lax.scan(step, carries, inputs, reverse=reverse)
        return jnp.roll(ends, -1 if reverse else 1, 0).at[-1 if reverse else 0].set(start), outputs

    def again(state: tuple) -> tuple:
        rounds, _, carries, _ = state
        following, outputs = run(carries, inputs)
        return rounds + 1, _agree(following, carries, logarithmic), following, outputs

    overlap = jax.tree.map(lambda x: x[:OVERLAP] if reverse else x[-OVERLAP:], inputs)
    guess, outputs = run(jnp.broadcast_to(start, (chunks, *start.shape)), overlap)
    outputs = jax.tree.map(lambda x: jnp.broadcast_to(x[0], (length // chunks, *x.shape[1:])), outputs)
    state = jnp.int32(0), jnp.zeros_like(guess.ravel()[0], bool), guess, outputs
    outputs = jax.lax.while_loop(lambda state: (state[0] < chunks) & ~state[1], again, state)[3]
    return jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(length, *x.shape[2:]), outputs)


def _agree(first: Array, second: Array, logarithmic: bool) -> Array:
    """Probabilities must agree in relative terms, since later words can make a tiny one large."""
    if not jnp.issubdtype(first.dtype, jnp.floating):
        return (first == second).all()
    tolerance = ROUNDINGS * float(jnp.finfo(first.dtype).eps)
    return jnp.isclose(first, second, rtol=tolerance, atol=tolerance if logarithmic else 0).all()
