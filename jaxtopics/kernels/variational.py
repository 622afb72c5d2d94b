"""The variational E-step of Blei, Ng and Jordan (2003), "Latent Dirichlet allocation", section 5.2."""

from __future__ import annotations

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.kernels import fixed_point
from jaxtopics.kernels.rows import TINY, first_rows, over_slots, over_topics, pool
from jaxtopics.kernels.special import digamma, gammaln
from jaxtopics.types import InputError

LOG_FLOOR = -40.0  # keeps a word's probability from underflowing under priors as small as 1e-4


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
    return likelihood * weights[:, None, :] / evidence[..., None]


def update_gamma(
    likelihood: Float[Array, "R S K"],
    counts: Float[Array, "R S"],
    alpha: Float[Array, "R K"],
    documents: Int[Array, " R"] | None,
    gamma: Float[Array, "R K"],
) -> Float[Array, "R K"]:
    """γ_k = α_k + Σ_n count_n · φ_nk, with φ from the given γ but never formed."""
    weights, _, evidence = _weigh(likelihood, gamma)
    return alpha + pool(weights * over_slots(likelihood, counts / evidence), documents)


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
    single = words.ndim == 1
    words, counts = jnp.atleast_2d(words, counts)
    shape = len(words), len(topics)
    known = (words >= 0) & (words < topics.shape[1])
    result = infer(
        topics.T[jnp.where(known, words, 0)],
        jnp.where(known | (counts == 0), counts, jnp.nan),
        jnp.broadcast_to(alpha, shape),
        documents,
        None if gamma is None else jnp.broadcast_to(jnp.asarray(gamma, topics.dtype), shape),
        max_steps=max_steps,
        tolerance=tolerance,
        unroll=gradient == "unrolled",
    )
    return jax.tree.map(lambda values: values[0], result) if single else result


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
