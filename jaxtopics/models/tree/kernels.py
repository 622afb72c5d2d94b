"""Proportions on a tree of K topics, numbered level by level, of which the first I have children.

A token walks down from the root. At each topic it stops with the document's own probability ~ Beta(a, b), or goes
on to a child by the document's own proportions ~ Dir(γ). With both integrated out, and counts n at a topic, t at
or below it, and g below it, the next token is at topic k with probability

    (a_k + n_k) · Π_{j at or above k} (γ_j + t_j) / (a_j + b_j + t_j) · Π_{j above k} (b_j + g_j) / (Γ_j + g_j),

where j has children, whose γ sum to Γ_j. A leaf has γ_k in place of a_k, and the root has 1 in place of γ + t.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxtopics.kernels import leave_out
from jaxtopics.kernels.leave_out import Beliefs
from jaxtopics.kernels.repeatable import add_at
from jaxtopics.kernels.rows import check_block, matmul, normalize


class Branching(NamedTuple):
    """The prior of a document's proportions."""

    parents: Int[Array, " K"]  # −1 for the root
    branches: Float[Array, " K"]  # γ, the prior of entering each topic from its parent; 1 for the root
    stops: Float[Array, "I 2"]  # (a, b)


class Factors(NamedTuple):
    """The formula above as (own + n) · Π ((top + counts) / (bottom + counts)), with counts = n · members."""

    own: Float[Array, " K"]
    members: Float[Array, "K 2I"]
    top: Float[Array, " 2I"]
    bottom: Float[Array, " 2I"]


def lineage(parents: Int[Array, " K"], depth: int) -> Float[Array, "K K"]:
    """1 where the column's topic is the row's or above it."""
    index = jnp.arange(len(parents), dtype=jnp.int32)
    above, members = index, index[:, None] == index[None, :]
    for _ in range(depth - 1):
        above = jnp.maximum(jnp.asarray(parents)[above], 0)
        members |= above[:, None] == index[None, :]
    return members.astype(float)


def factors(prior: Branching, depth: int) -> Factors:
    parents, branches, stops = prior
    inner = len(stops)
    within = lineage(parents, depth)[:, :inner].astype(branches.dtype)
    below = within - jnp.eye(len(within), inner, dtype=within.dtype)
    children = add_at(jnp.zeros(inner, branches.dtype), parents[1:], branches[1:])
    return Factors(
        jnp.concatenate([stops[:, 0], branches[inner:]]),
        jnp.hstack([within, below]),
        jnp.concatenate([branches[:inner], stops[:, 1]]),
        jnp.concatenate([stops.sum(1), children]),
    )


def tilt(prior: Factors, counts: Float[Array, "N K"]) -> Float[Array, "N K"]:
    """The products, up to a factor that all the topics share."""
    sums = matmul(counts, prior.members)
    logs = jnp.log((prior.top[None, :] + sums) / (prior.bottom[None, :] + sums))
    return jnp.exp(matmul(logs, prior.members.T))


def proportions(prior: Factors, counts: Float[Array, "R K"]) -> Float[Array, "R K"]:
    """The posterior mean of θ."""
    return normalize((prior.own[None, :] + counts) * tilt(prior, counts))


def update(
    beliefs: Beliefs,
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    prior: Factors,
    documents: Int[Array, " R"] | None,
    removed: Float[Array, "R S"],
) -> Beliefs:
    """`leave_out.update` under the tree's prior. The token is left out at every level."""
    check_block(likelihood, counts, beliefs.by_document, prior.own)
    others = beliefs.by_document[:, None, :] - beliefs.shares * (removed * beliefs.scale)[..., None]
    others = jnp.where(others > 0, others, 0).reshape(-1, len(prior.own))
    tilted = likelihood * tilt(prior, others).reshape(likelihood.shape)
    return leave_out.update(beliefs, tilted, counts, prior.own[None, :], documents, removed)


def fold_in(
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    prior: Factors,
    documents: Int[Array, " R"] | None = None,
    steps: int = leave_out.FOLD_IN_STEPS,
) -> Float[Array, "R K"]:
    """Expected topic counts under fixed topics, by `update` from φ = 0."""

    def step(_: Array, beliefs: Beliefs) -> Beliefs:
        return update(beliefs, likelihood, counts, prior, documents, jnp.minimum(counts, 1))

    start = Beliefs(0 * likelihood[:, 0], likelihood, 0 * counts)
    return jax.lax.fori_loop(0, steps, step, start).by_document
