"""The unigram model: one distribution over words for all documents."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.algorithms import EM, Algorithm, Statistics, Visit
from jaxtopics.algorithms.streamed import stream_whole_passes
from jaxtopics.checks import as_prior, check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.evaluation.marginal import mixture_log_likelihood
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.fitting.model import Model
from jaxtopics.kernels.maximize import floored_log, log_prior, m_step
from jaxtopics.layout.blocks import Blocks, Packed
from jaxtopics.random import SampledCorpus, sample_lda
from jaxtopics.types import Key, Scalar, pytree


class Frequencies(NamedTuple):
    topics: Float[Array, "1 V"]
    sizes: Float[Array, " 1"]


@pytree
class Unigram(Model):
    """Every token w ~ β, with β_w ∝ n_w + λ.

    Args:
        smoothing: λ, a number or (V,). 0 gives maximum likelihood.
    """

    smoothing: Float[ArrayLike, "*#V"] = 1.0

    Parameters = Frequencies
    streamed_methods: ClassVar = {"em": stream_whole_passes}
    num_topics = 1

    def __post_init__(self) -> None:
        vars(self).update(smoothing=as_prior("smoothing", self.smoothing, required=True, allow_zero=True))

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {"em": partial(UnigramEM, self)}

    def bind(self, corpus: Corpus) -> Unigram:
        check_shape("smoothing", self.smoothing, 1, corpus.num_words, "the one topic's words")
        return self

    def infer(
        self, parameters: Frequencies, rows: Float[Array, "R S 1"], block: Blocks, inputs: None
    ) -> Float[Array, "R 1"]:
        return jnp.ones_like(rows[:, 0])

    def sample(
        self, key: Key, parameters: Frequencies, num_documents: int, length: ArrayLike
    ) -> SampledCorpus:
        return sample_lda(
            key, num_documents=num_documents, num_words=np.size(parameters.topics), num_topics=1,
            length=length, topics=parameters.topics, keep_order=True,
        )  # fmt: skip


@pytree
class UnigramEM(EM):
    """Nothing is hidden, so it starts at the optimum, from the corpus's totals, and its steps only score it."""

    model: Unigram

    objective = "log posterior"

    @property
    def width(self) -> int:
        return 1

    def start(self, key: Key, data: Packed, topics: Float[Array, "1 V"] | None) -> Frequencies:
        return Frequencies(m_step(data.word_counts[None], self.model.smoothing), data.num_tokens[None])

    def table(self, parameters: Frequencies) -> Float[Array, "V 1"]:
        return floored_log(parameters.topics.T)

    def visit(
        self, parameters: Frequencies, rows: Float[Array, "R S 1"], block: Blocks, local: None
    ) -> Visit:
        return Visit(block.counts[..., None], (block.counts * rows[..., 0]).sum())

    def maximize(self, parameters: Frequencies, statistics: Statistics) -> Frequencies:
        return parameters

    def score(self, parameters: Frequencies, statistics: Statistics) -> Scalar:
        return statistics.objective + log_prior(parameters.topics, self.model.smoothing)


class FittedUnigram(Fitted, models=(Unigram,)):
    """One topic."""

    def log_likelihood(self, documents: Any) -> Float[np.ndarray, " D"]:
        """The exact log p(words) of each document."""
        return mixture_log_likelihood(self.topics, np.ones(1), self.encode(documents).counts)
