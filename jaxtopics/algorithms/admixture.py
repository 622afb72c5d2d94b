"""What the algorithms share about admixtures: models in which each document mixes the topics."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.kernels.maximize import m_step
from jaxtopics.random import uniform
from jaxtopics.types import Key, Scalar, float_type, pytree, static

START_ETA = 0.03


class Admixture(NamedTuple):
    """The parameters that a fit ends with."""

    topics: Float[Array, "K V"]
    alpha: Float[Array, " K"]
    eta: Float[Array, "*#K #V"]
    sizes: Float[Array, " K"]  # each topic's expected number of training tokens

    @property
    def concentration(self) -> Float[Array, "K V"]:
        """λ = expected counts + η, of which the topics are the normalised rows."""
        return self.topics * (self.sizes + jnp.broadcast_to(self.eta, self.topics.shape).sum(1))[:, None]


@pytree
class Priors:
    """Dirichlet priors on documents' topics and on topics' words. One that is None is learned."""

    num_topics: int = static()
    alpha: Float[ArrayLike, "*#D #K"] | None = None
    eta: Float[ArrayLike, "*#K #V"] | None = None
    symmetric_alpha: bool = static(default=False)

    @property
    def exchangeable(self) -> bool:
        """Whether the priors treat all topics alike, so that topics can be added and joined."""
        return (self.alpha is None or jnp.ndim(self.alpha) == 0) and (
            self.eta is None or jnp.ndim(self.eta) < 2
        )

    def start_alpha(self, learned_from: ArrayLike, num_topics: int) -> Float[Array, "*D K"]:
        alpha = jnp.asarray(learned_from if self.alpha is None else self.alpha, float_type())
        return jnp.broadcast_to(alpha, (*alpha.shape[:-1], num_topics))

    def start_eta(self, tokens_per_entry: Scalar, learned_from: float = START_ETA) -> Float[Array, "*#K #V"]:
        """A learned η starts at an eighth of a word's mean count in a topic at most, or small topics would die."""
        eta = jnp.minimum(learned_from, tokens_per_entry / 8) if self.eta is None else self.eta
        return jnp.asarray(eta, float_type())

    def tie(self, by_topic: Float[Array, " K"]) -> Float[Array, " K"]:
        """Share a statistic of α among the topics, if α is symmetric."""
        return jnp.full_like(by_topic, by_topic.mean()) if self.symmetric_alpha else by_topic


def alpha_by_row(alpha: Float[Array, "*D K"], documents: Int[Array, " R"]) -> Float[Array, "R K"]:
    """The prior of each row's document."""
    return alpha[documents] if alpha.ndim == 2 else jnp.broadcast_to(alpha, (len(documents), len(alpha)))


def smooth(by_word: Float[Array, "V K"], eta: Float[Array, "*#K #V"]) -> Float[Array, "V K"]:
    """Counts + η, in the words-by-topics layout that blocks gather from."""
    return by_word + jnp.atleast_2d(eta).T


def random_counts(key: Key, word_counts: Float[Array, " V"], num_topics: int) -> Float[Array, "V K"]:
    """Each word's tokens, shared among the topics in Dirichlet(1) proportions."""
    shares = -jnp.log(uniform(key, (len(word_counts), num_topics)))
    return shares * (word_counts / shares.sum(1))[:, None]


def counts_at(topics: Float[Array, "K V"], word_counts: Float[Array, " V"]) -> Float[Array, "V K"]:
    """The counts of topics of equal size that hold all the tokens between them."""
    return m_step(topics).T.astype(word_counts.dtype) * (word_counts.sum() / len(topics))


def conclude(
    by_word: Float[Array, "V K"], alpha: Float[Array, "*D K"], eta: Float[Array, "*#K #V"]
) -> Admixture:
    """Posterior-mean topics. Per-document priors leave their mean as the prior of new documents."""
    by_word = jnp.maximum(by_word, 0)  # a running total can round below zero
    return Admixture(m_step(by_word.T, eta), alpha.mean(0) if alpha.ndim == 2 else alpha, eta, by_word.sum(0))
