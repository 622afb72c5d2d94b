"""The variational E-step of Blei, Ng and Jordan (2003), "Latent Dirichlet allocation", section 5.2."""

from __future__ import annotations

from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.kernels import fixed_point
from jaxtopics.kernels.rows import TINY, first_rows, gather, over_slots, over_topics, pool
from jaxtopics.kernels.special import digamma, gammaln
from jaxtopics.types import InputError, Scalar, Tree

LOG_FLOOR = -40.0  # keeps a word's probability from underflowing under priors as small as 1e-4
CACHED_SLOTS = 512


class EStep(NamedTuple):
    """The variational posterior of documents. Every row of a document holds its γ."""

    gamma: Float[Array, "*R K"]
    phi: Float[Array, "*R S K"]
    elbo: Float[Array, "*R"]  # a document's rows add up to its bound on log p(words)


def expected_log(concentration: Float[Array, "... K"]) -> Float[Array, "... K"]:
    """E[log θ] under Dirichlet(concentration): ψ(γ_k) − ψ(Σ γ)."""
    return digamma(concentration) - digamma(concentration.sum(-1, keepdims=True))


def update_phi(likelihood: Float[Array, "R S K"], gamma: Float[Array, "R K"]) -> Float[Array, "R S K"]:
    """φ_nk ∝ β_{k,w_n} · exp ψ(γ_k)."""
    weights, _, evidence = _weigh(likelihood, gamma)
    return _divide(likelihood * weights[:, None, :], evidence[..., None])


def update_gamma(
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    alpha: Float[Array, "R K"],
    documents: Int[Array, " R"] | None,
    gamma: Float[Array, "R K"],
) -> Float[Array, "R K"]:
    """γ_k = α_k + Σ_n count_n · φ_nk, with φ from the given γ but never formed."""
    weights, _, evidence = _weigh(likelihood, gamma)
    return alpha + pool(weights * over_slots(likelihood, _divide(counts, evidence)), documents)


def document_elbo(
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    alpha: Float[Array, "R K"],
    documents: Int[Array, " R"] | None,
    gamma: Float[Array, "R K"],
) -> Float[Array, " R"]:
    """Σ_n count_n · log Σ_k β_{k,w_n} exp E[log θ_k] − KL(γ ‖ α): the bound at the best φ for this γ."""
    _, log_scale, evidence = _weigh(likelihood, gamma)
    words = (counts * (jnp.log(evidence) + log_scale)).sum(-1)
    divergence = ((gamma - alpha) * expected_log(gamma)).sum(-1) - log_beta_ratio(gamma, alpha)
    return words - (divergence if documents is None else jnp.where(first_rows(documents), divergence, 0))


def log_beta_ratio(posterior: Float[Array, "... K"], prior: Float[Array, "... K"]) -> Float[Array, "..."]:
    """log B(posterior) − log B(prior), subtracted term by term to keep float32's digits."""
    return (gammaln(posterior) - gammaln(prior)).sum(-1) - gammaln(posterior.sum(-1)) + gammaln(prior.sum(-1))


def infer(
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    alpha: Float[Array, "R K"],
    documents: Int[Array, " R"] | None = None,
    gamma: Float[Array, "R K"] | None = None,
    *,
    max_steps: int | Int[Array, ""] = 100,
    tolerance: ArrayLike = 1e-3,
    unroll: bool = False,
) -> EStep:
    """`e_step` on a block whose likelihoods, β_{k,w_n} for each slot, are already gathered."""
    if gamma is None:
        gamma = alpha + pool(counts.sum(-1, keepdims=True), documents) / alpha.shape[-1]
    # Inside `shard_map`, the loop's carry must vary over every mesh axis that its inputs do.
    gamma = sum(map(jnp.zeros_like, (likelihood[:, 0], counts[:, :1], alpha)), gamma)
    inputs = likelihood, counts, alpha, documents
    if unroll:
        gamma = fixed_point.unrolled(_update, inputs, gamma, int(max_steps))
    else:
        gamma = fixed_point.implicit(_update, inputs, gamma, max_steps, jnp.asarray(tolerance, gamma.dtype))
    return EStep(gamma, update_phi(likelihood, gamma), document_elbo(*inputs, gamma))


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
    topics, words = jnp.asarray(topics), jnp.asarray(words)
    counts, alpha = jnp.asarray(counts, topics.dtype), jnp.asarray(alpha, topics.dtype)
    if topics.ndim != 2 or words.ndim not in (1, 2) or words.shape != counts.shape:
        raise InputError(
            f"topics has shape {topics.shape}, words {words.shape} and counts {counts.shape}; expected "
            "(topics, words), and either (entries,) or (documents, entries) for both of the others."
        )
    if gradient not in ("implicit", "unrolled"):
        raise InputError(f"gradient is {gradient!r}; expected 'implicit' or 'unrolled'.")
    if alpha.shape not in ((), (len(topics),), (*words.shape[:-1], len(topics))):
        raise InputError(
            f"alpha has shape {alpha.shape}; expected a number, ({len(topics)},), or that for each document."
        )
    if not jnp.issubdtype(words.dtype, jnp.integer):
        raise InputError(f"words has the type {words.dtype}; expected integer ids.")
    gamma = None if gamma is None else jnp.asarray(gamma, topics.dtype)
    inputs = topics, alpha, words, counts, documents, gamma
    if gradient == "unrolled":
        return _e_step(*inputs, 0, 0.0, unrolled_steps=int(max_steps))
    return _e_step(*inputs, max_steps, tolerance)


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
    inputs = topics, alpha, words, counts
    gamma = e_step(*jax.lax.stop_gradient(inputs), max_steps=max_steps, tolerance=tolerance).gamma
    elbo = e_step(*inputs, gamma=gamma, max_steps=0, gradient="unrolled").elbo
    num_tokens = jnp.asarray(counts, elbo.dtype).sum()
    return -elbo.sum() / jnp.where(num_tokens > 0, num_tokens, 1)


@partial(jax.jit, static_argnames="unrolled_steps")
def _e_step(
    topics: Array,
    alpha: Array,
    words: Array,
    counts: Array,
    documents: Array | None,
    gamma: Array | None,
    max_steps: Array,
    tolerance: Array,
    unrolled_steps: int | None = None,
) -> EStep:
    single = words.ndim == 1
    words, counts = jnp.atleast_2d(words, counts)
    known = (words >= 0) & (words < topics.shape[1])
    words, counts = jnp.where(known, words, 0), jnp.where(known | (counts == 0), counts, jnp.nan)
    alpha, gamma = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(words), len(topics))), (alpha, gamma))
    if unrolled_steps is None and documents is None and jax.default_backend() == "cpu":
        result = _infer_in_cache(topics.T, counts, alpha, words, gamma, max_steps, tolerance)
    else:
        result = infer(
            gather(topics.T, words), counts, alpha, documents, gamma, tolerance=tolerance,
            max_steps=max_steps if unrolled_steps is None else unrolled_steps, unroll=unrolled_steps is not None,
        )  # fmt: skip
    return jax.tree.map(lambda values: values[0], result) if single else result


@jax.custom_vjp
def _infer_in_cache(
    table: Array, counts: Array, alpha: Array, words: Array, gamma: Tree, max_steps: Array, tolerance: Array
) -> EStep:
    """`infer` on a few documents at a time, so that their likelihoods stay in a CPU's cache while it iterates."""
    size = max(min(CACHED_SLOTS // max(words.shape[1], 1), len(words)), 1)
    num_blocks = -(-len(words) // size)

    def cut(rows: Array) -> Array:
        padding = (0, num_blocks * size - len(rows)), (0, 0)
        return jnp.pad(rows, padding, mode="edge").reshape(num_blocks, size, rows.shape[1])

    def on_block(block: tuple[Array, ...]) -> EStep:
        words, counts, alpha, gamma = block
        return infer(
            gather(table, words), counts, alpha, None, gamma, max_steps=max_steps, tolerance=tolerance
        )

    blocks = jax.lax.map(on_block, jax.tree.map(cut, (words, counts, alpha, gamma)))
    return jax.tree.map(lambda x: x.reshape(num_blocks * size, *x.shape[2:])[: len(words)], blocks)


def _in_cache_forward(*inputs: Array) -> tuple[EStep, tuple[Array, ...]]:
    result = _infer_in_cache(*inputs)
    return result, (*inputs[:4], result.gamma)


def _in_cache_backward(saved: tuple[Array, ...], cotangent: EStep) -> tuple[Array | None, ...]:
    """All documents at once, because each block would otherwise add up a gradient the size of the topics."""
    *inputs, words, gamma = saved

    def at_solution(table: Array, counts: Array, alpha: Array) -> EStep:
        return infer(gather(table, words), counts, alpha, None, gamma, max_steps=0)

    return *jax.vjp(at_solution, *inputs)[1](cotangent), None, None, None, None


_infer_in_cache.defvjp(_in_cache_forward, _in_cache_backward)


@jax.custom_jvp
def _divide(top: Array, bottom: Array) -> Array:
    """A quotient whose gradient does not square the divisor, which would overflow below 1e-19."""
    return top / bottom


@_divide.defjvp
def _divide_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    quotient = _divide(*primals)
    return quotient, (tangents[0] - quotient * tangents[1]) / primals[1]


def _update(inputs: tuple[Array, Array, Array, Array | None], gamma: Array) -> Array:
    return update_gamma(*inputs, gamma)


def _weigh(
    likelihood: Float[Array, "R S K"], gamma: Float[Array, "R K"]
) -> tuple[Float[Array, "R K"], Float[Array, "R 1"], Float[Array, "R S"]]:
    """exp E[log θ] up to a scale, the log of that scale, and the normaliser of each slot's φ."""
    top = jax.lax.stop_gradient(digamma(gamma.max(-1, keepdims=True)))
    weights = jnp.exp(jnp.maximum(digamma(gamma) - top, LOG_FLOOR))
    evidence = over_topics(likelihood, weights)
    # A word that no topic can make, as padding may be, is passed over.
    evidence = jnp.where(evidence < TINY, 1, evidence)
    return weights, top - digamma(gamma.sum(-1, keepdims=True)), evidence
