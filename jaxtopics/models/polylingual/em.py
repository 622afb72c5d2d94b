"""Cross-fitted EM for polylingual LDA: LDA on linked documents pooled, over C terms, each a language's word."""

from __future__ import annotations

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxtopics.algorithms.crossfit import CrossFittedEM, GlobalState
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.kernels.repeatable import add_at
from jaxtopics.kernels.rows import gather, matmul, normalize
from jaxtopics.layout.blocks import Packed
from jaxtopics.layout.packing import Layout
from jaxtopics.models.polylingual.translations import count_terms, pool_linked
from jaxtopics.types import Key, Scalar, pytree, static


class Polylingual(NamedTuple):
    """What a fit of polylingual LDA ends with."""

    topics: Float[Array, "K V"]  # over all the languages, weighted by their tokens
    alpha: Float[Array, " K"]
    eta: Scalar
    sizes: Float[Array, " K"]  # each topic's expected number of training tokens
    language_sizes: Float[Array, "L K"]  # the same in each language
    terms: Int[Array, "2 C"]  # the language and the word of each
    term_topics: Float[Array, "K C"]  # p(word | topic, language)


@pytree
class PolylingualEM(CrossFittedEM):
    """`languages` and `links` have a number for each training document."""

    num_languages: int = static(default=1)
    num_words: int = static(default=1)
    terms: Int[np.ndarray, "2 C"] = None  # type: ignore[assignment]
    languages: Int[np.ndarray, " D"] = None  # type: ignore[assignment]
    links: Int[np.ndarray, " D"] = None  # type: ignore[assignment]

    def num_rows(self, num_words: int) -> int:
        return self.terms.shape[1]

    def adapt(self, corpus: Corpus, has_topics: bool = False) -> Self:
        return super().adapt(self._pooled(corpus), has_topics)

    def packing_key(self, corpus: Corpus) -> None:
        return None

    def pack(self, corpus: Corpus, layout: Layout | None = None) -> Packed:
        return super().pack(self._pooled(corpus), layout)

    def starting_rows(self, key: Key, topics: Float[Array, "K V"]) -> Float[Array, "K C"]:
        return topics[:, self.terms[1]]

    def word_factors(
        self, shared: GlobalState, own: Float[Array, "C K"], data: Packed
    ) -> Float[Array, "C K"]:
        return self._within_languages(self.fold_topics(shared, own, data))

    def conclude(self, shared: GlobalState) -> Polylingual:
        flat, terms = super().conclude(shared), jnp.asarray(self.terms)
        counts = jnp.maximum(shared.counts[:, : self.priors.num_topics], 0)
        by_word = add_at(jnp.zeros((self.num_words, counts.shape[1]), counts.dtype), terms[1], counts)
        return Polylingual(
            normalize(by_word.T + flat.eta), flat.alpha, flat.eta, flat.sizes,
            self._by_language(counts), terms, self._within_languages(counts + flat.eta).T,
        )  # fmt: skip

    def _pooled(self, corpus: Corpus) -> Corpus:
        return Corpus(pool_linked(count_terms(corpus.counts, self.languages, self.terms), self.links))

    def _by_language(self, counts: Float[Array, "C K"]) -> Float[Array, "L K"]:
        members = jnp.arange(self.num_languages, dtype=jnp.int32)[:, None] == self.terms[0][None, :]
        return matmul(members.astype(counts.dtype), counts)

    def _within_languages(self, weights: Float[Array, "C K"]) -> Float[Array, "C K"]:
        return weights * gather(1 / self._by_language(weights), self.terms[0])
