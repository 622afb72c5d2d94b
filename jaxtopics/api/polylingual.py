"""What a fitted polylingual LDA offers beyond other models."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxtopics.api.fitted import Fitted
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.metadata import UNLABELLED
from jaxtopics.data.translations import count_terms, number_languages, number_links, pool_linked
from jaxtopics.evaluation.completion import HeldOut, complete, infer_proportions
from jaxtopics.evaluation.marginal import marginal_log_likelihood
from jaxtopics.models.polylingual import PolylingualLDA


class FittedPolylingualLDA(Fitted, models=(PolylingualLDA,)):
    """Topics that line up across languages. `topics` pools the languages.

    Where a method takes `languages`, that is one name or one for each document. A document without one gets
    the language in which its words are likeliest. Words that its language never had in training are unseen.
    """

    model: PolylingualLDA

    @property
    def languages(self) -> tuple[str, ...]:
        return self.model.languages

    @property
    def language_shares(self) -> Float[np.ndarray, "L K"]:
        """The share of each language's training tokens that each topic has."""
        sizes = np.asarray(self.parameters.language_sizes)
        return sizes / sizes.sum(1, keepdims=True)  # type: ignore[no-any-return]

    def topics_in(self, language: str) -> Float[np.ndarray, "K V"]:
        """Each topic's distribution over the words in one language."""
        terms, topics = np.asarray(self.parameters.terms), np.zeros(self.topics.shape, self.topics.dtype)
        own = terms[0] == number_languages([language], 1, self.languages)[0][0]
        topics[:, terms[1, own]] = np.asarray(self.parameters.term_topics)[:, own]
        return topics

    def top_words(self, count: int = 10, language: str | None = None) -> list[list[str]] | list[list[int]]:
        """Each topic's most probable words in one language, or in all together."""
        if language is None:
            return super().top_words(count)
        topics = self.topics_in(language)
        return self.name_top(topics, min(count, int(np.count_nonzero(topics[0]))))

    def detect_languages(self, documents: Any) -> list[str]:
        """The likeliest language of each document."""
        return [self.languages[number] for number in self._languages(self.encode(documents), None)]

    def transform(  # type: ignore[override]
        self, documents: Any, *, languages: Any = None, links: Any = None
    ) -> Float[np.ndarray, "D K"]:
        """Each document's topic proportions. With `links`, linked documents are inferred together."""
        corpus, numbers = self._in_terms(documents, languages)
        if links is None:
            return infer_proportions(self.model, self.parameters, self.table, corpus.counts)
        groups = number_links(links, numbers, self.languages)
        pooled = pool_linked(corpus.counts, groups)
        return infer_proportions(self.model, self.parameters, self.table, pooled)[groups]

    def held_out(self, documents: Any, *, seed: int = 0, languages: Any = None) -> HeldOut:  # type: ignore[override]
        """Document completion within each document's language, with no help from its translations."""
        corpus, _ = self._in_terms(documents, languages)
        return complete(self.model, self.parameters, self.table, corpus, None, seed)

    def log_likelihood(
        self, documents: Any, *, languages: Any = None, num_particles: int = 128, seed: int = 0
    ) -> Float[np.ndarray, " D"]:
        """An estimate of each document's log p(words | language), which converges as the particles grow."""
        corpus, _ = self._in_terms(documents, languages)
        logs = marginal_log_likelihood(
            self.parameters.term_topics, self.alpha, corpus, num_particles=num_particles, seed=seed
        )
        return logs + corpus.lengths * np.log(len(self.languages))  # type: ignore[no-any-return]  # a row sums to L

    def _in_terms(self, documents: Any, languages: Any) -> tuple[Corpus, Int[np.ndarray, " D"]]:
        corpus = self.encode(documents)
        numbers = self._languages(corpus, languages)
        counts = count_terms(corpus.counts, numbers, np.asarray(self.parameters.terms))
        return Corpus(counts, unseen=corpus.unseen + corpus.lengths - Corpus(counts).lengths), numbers

    def _languages(self, corpus: Corpus, given: Any) -> Int[np.ndarray, " D"]:
        numbers = np.full(len(corpus), UNLABELLED, np.int32)
        if given is not None:
            numbers = number_languages(given, len(corpus), self.languages)[0]
        if (open_rows := np.flatnonzero(numbers == UNLABELLED)).size:
            languages, words = np.asarray(self.parameters.terms)
            table = np.asarray(self.parameters.term_topics)
            chances = np.einsum("ck,kc->c", self.language_shares[languages], table)
            lifts = np.log(chances / chances.min()) + 1  # over a word that the language lacks
            scores = sparse.csr_array((lifts, (words, languages)), (self.num_words, len(self.languages)))
            numbers[open_rows] = (corpus.counts[open_rows] @ scores).toarray().argmax(1)
        return numbers
