"""The variational E-step of Blei, Ng and Jordan (2003), "Latent Dirichlet allocation", section 5.2."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.kernels import fixed_point
from jaxtopics.kernels.arguments import public_kernel
from jaxtopics.kernels.rows import TINY, check_block, first_rows, over_slots, over_topics, pool
from jaxtopics.kernels.special import digamma, gammaln

LOG_FLOOR = -40.0  # keeps a word's probability from underflowing under priors as small as 1e-4

_Inputs = tuple[Array, Array, Array, Array | None]  # rescaled likelihoods, counts, α and documents


class EStep(NamedTuple):
    """The variational posterior of documents. Every row of a document holds its γ."""

    gamma: Float[Array, "*R K"]
    phi: Float[Array, "*R S K"]
    elbo: Float[Array, "*R"]  # a document's rows add up to its bound on log p(words)


def expected_log(concentration: Float[Array, "... K"]) -> Float[Array, "... K"]:
    """E[log θ] under Dirichlet(concentration): ψ(γ_k) − ψ(Σ γ)."""
    return digamma(concentration) - digamma(concentration.sum(-1, keepdims=True))


@public_kernel
def update_phi(likelihood: Float[Array, "R S K"], gamma: Float[Array, "R K"]) -> Float[Array, "R S K"]:
    """φ_nk ∝ β_{k,w_n} · exp ψ(γ_k)."""
    check_block(likelihood, None, gamma)
    return _phi(_rescale(likelihood)[0], gamma)


@public_kernel
def update_gamma(
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    alpha: Float[Array, "R K"],
    documents: Int[Array, " R"] | None,
    gamma: Float[Array, "R K"],
) -> Float[Array, "R K"]:
    """γ_k = α_k + Σ_n count_n · φ_nk, with φ from the given γ but never formed."""
    check_block(likelihood, counts, alpha, gamma)
    return _update((_rescale(likelihood)[0], counts, alpha, documents), gamma)


@public_kernel
def document_elbo(
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    alpha: Float[Array, "R K"],
    documents: Int[Array, " R"] | None,
    gamma: Float[Array, "R K"],
) -> Float[Array, " R"]:
    """Σ_n count_n · log Σ_k β_{k,w_n} exp E[log θ_k] − KL(γ ‖ α): the bound at the best φ for this γ.

    A word that no topic can make costs a little more than the least probability that the type holds.
    """
    check_block(likelihood, counts, alpha, gamma)
    likelihood, log_scales = _rescale(likelihood)
    return _elbo((likelihood, counts, alpha, documents), log_scales, gamma)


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
    gradient: Literal["implicit", "unrolled", "replayed"] = "implicit",
) -> EStep:
    """`e_step` on a block whose likelihoods, β_{k,w_n} for each slot, are already gathered."""
    check_block(likelihood, counts, alpha)
    if gamma is None:
        gamma = alpha + pool(counts.sum(-1, keepdims=True), documents) / alpha.shape[-1]
    # Inside `shard_map`, the loop's carry must vary over every mesh axis that its inputs do.
    gamma = sum(map(jnp.zeros_like, (likelihood[:, 0], counts[:, :1], alpha)), gamma)
    likelihood, log_scales = _rescale(likelihood)
    inputs = likelihood, counts, alpha, documents
    if gradient == "unrolled":
        gamma = fixed_point.unrolled(_update, inputs, gamma, int(max_steps))
    elif gradient == "replayed":
        gamma = fixed_point.replayed(_update, inputs, gamma, max_steps, jnp.asarray(tolerance, gamma.dtype))
    else:
        gamma = fixed_point.implicit(
            _update, _norm, inputs, gamma, max_steps, jnp.asarray(tolerance, gamma.dtype)
        )
    return EStep(gamma, _phi(likelihood, gamma), _elbo(inputs, log_scales, gamma))


def _rescale(likelihood: Float[Array, "R S K"]) -> tuple[Float[Array, "R S K"], Float[Array, "R S"]]:
    """Each slot's likelihoods over their largest, and its logarithm, so that no word's evidence underflows.

    A word that no topic can make, as padding may be, says nothing about the topics of its document.
    """
    top, least = jax.lax.stop_gradient(likelihood.max(-1)), float(jnp.finfo(likelihood.dtype).tiny)
    impossible = top < least
    scaled = (
        likelihood / jnp.where(impossible, TINY, top)[..., None] + impossible.astype(top.dtype)[..., None]
    )
    return scaled, jnp.where(impossible, math.log(least) - 1, jnp.log(top))


@jax.custom_jvp
def _divide(top: Array, bottom: Array) -> Array:
    """A quotient whose gradient does not square the divisor, which would overflow below 1e-19."""
    return top / bottom


@_divide.defjvp
def _divide_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    quotient = _divide(*primals)
    return quotient, (tangents[0] - quotient * tangents[1]) / primals[1]


def _phi(likelihood: Float[Array, "R S K"], gamma: Float[Array, "R K"]) -> Float[Array, "R S K"]:
    weights, _, evidence = _weigh(likelihood, gamma)
    return _divide(likelihood * weights[:, None, :], evidence[..., None])


def _update(inputs: _Inputs, gamma: Float[Array, "R K"]) -> Float[Array, "R K"]:
    likelihood, counts, alpha, documents = inputs
    weights, _, evidence = _weigh(likelihood, gamma)
    return alpha + pool(weights * over_slots(likelihood, _divide(counts, evidence)), documents)


def _elbo(inputs: _Inputs, log_scales: Float[Array, "R S"], gamma: Float[Array, "R K"]) -> Float[Array, " R"]:
    likelihood, counts, alpha, documents = inputs
    _, log_weight, evidence = _weigh(likelihood, gamma)
    words = (counts * (jnp.log(evidence) + log_scales + log_weight)).sum(-1)
    divergence = ((gamma - alpha) * expected_log(gamma)).sum(-1) - log_beta_ratio(gamma, alpha)
    return words - (divergence if documents is None else jnp.where(first_rows(documents), divergence, 0))


def _norm(inputs: _Inputs, gamma: Array, cotangent: Array) -> Array:
    """Σ_k cotangent_k² / ψ′(γ_k). In it the update's Jacobian, a covariance times diag ψ′(γ), is symmetric."""
    trigamma = jax.jvp(digamma, (gamma,), (jnp.ones_like(gamma),))[1]
    return (jnp.square(pool(cotangent, inputs[3])) / trigamma).sum(-1)


def _weigh(
    likelihood: Float[Array, "R S K"], gamma: Float[Array, "R K"]
) -> tuple[Float[Array, "R K"], Float[Array, "R 1"], Float[Array, "R S"]]:
    """exp E[log θ] up to a scale, the log of that scale, and the normaliser of each slot's φ."""
    top = jax.lax.stop_gradient(digamma(gamma.max(-1, keepdims=True)))
    weights = jnp.exp(jnp.maximum(digamma(gamma) - top, LOG_FLOOR))
    return weights, top - digamma(gamma.sum(-1, keepdims=True)), over_topics(likelihood, weights)
