"""Posterior draws of one document's proportions under LDA, with the topics fixed."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.random import dirichlet, pick, uniform
from jaxtopics.types import Key


def draw_proportions(
    key: Key,
    likelihood: Float[Array, "N K"],
    length: Int[ArrayLike, ""],
    alpha: Float[Array, " K"],
    *,
    num_chains: int,
    num_sweeps: int,
    burn_in: Int[ArrayLike, ""],
) -> Float[Array, "sweeps chains K"]:
    """Gibbs sampling of z_n ∝ (α_k + n_k without the token) · β_{k,w_n}, and θ ~ Dir(α + n) after each sweep.

    The first `length` rows of `likelihood` are the tokens' β_{k,w_n}. The first sweep assigns them in turn.
    """
    for_topics, for_proportions = jax.random.split(key)
    topics, dtype = jnp.arange(len(alpha), dtype=jnp.int32)[None, :], likelihood.dtype

    def sweep(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        draws = uniform(for_topics, (len(likelihood), num_chains), dtype, stream=index)

        def visit(token: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            counts, assignments = state
            counts -= (assignments[token][:, None] == topics).astype(dtype)
            new = pick((counts + alpha[None, :]) * likelihood[token][None, :], draws[token])
            return counts + (new[:, None] == topics).astype(dtype), assignments.at[token].set(new)

        return jax.lax.fori_loop(0, length, visit, state)

    def record(index: Array, carry: tuple[tuple[Array, Array], Array]) -> tuple[tuple[Array, Array], Array]:
        state = sweep(index, carry[0])
        return state, carry[1].at[jnp.maximum(index - burn_in, 0)].set(state[0])

    kept = jnp.zeros((num_sweeps, num_chains, len(alpha)), dtype)
    start = kept[0], jnp.full((len(likelihood), num_chains), -1, jnp.int32)
    _, kept = jax.lax.fori_loop(0, burn_in + num_sweeps, record, (start, kept))
    return dirichlet(for_proportions, kept + alpha[None, None, :])
