"""The polylingual topic model of Mimno, Wallach, Naradowsky, Smith and McCallum (2009)."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int
from scipy import sparse

from jaxtopics.algorithms import Algorithm, Priors
from jaxtopics.checks import check_count
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.evaluation.completion import HeldOut, complete, infer_proportions
from jaxtopics.evaluation.marginal import marginal_log_likelihood
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.fitting.model import check_priors
from jaxtopics.limits import check_topic_matrix
from jaxtopics.metadata.categories import UNLABELLED
from jaxtopics.metadata.cells import listed
from jaxtopics.models.admixture import AdmixtureModel
from jaxtopics.models.polylingual.em import Polylingual, PolylingualEM
from jaxtopics.models.polylingual.translations import (
    count_terms,
    find_terms,
    number_languages,
    number_links,
    pool_linked,
)
from jaxtopics.random import count_tokens, document_lengths, sample_assignments, sample_words
from jaxtopics.types import InputError, Key, for_training, pytree, static


class SampledTranslations(NamedTuple):
    """A corpus and the truth behind it. Document d is words[offsets[d] : offsets[d + 1]]."""

    counts: sparse.csr_array
    languages: list[str]
    links: Int[np.ndarray, " D"]
    words: Int[np.ndarray, " T"]
    assignments: Int[np.ndarray, " T"]
    offsets: Int[np.ndarray, " D+1"]


@pytree
class PolylingualLDA(AdmixtureModel):
    """Linked documents share θ ~ Dir(α). Each topic has a distribution ~ Dir(η) over each language's words.

    `fit` takes `languages=` and `links=`, with one value for each document. Documents with the same link are
    translations, or treat the same subject; one whose link is missing stands alone.

    Args:
        num_topics: K.
        alpha: A number. If None, one for each topic is learned.
        eta: A number. Learned if None.
    """

    num_topics: int = static()
    alpha: ArrayLike | None = None
    eta: ArrayLike | None = None
    # `bind` fills these in: the languages' names, and the fields of the algorithm that come from the corpus.
    languages: tuple[str, ...] = static(default=(), repr=False, kw_only=True)
    training: dict[str, Any] | None = for_training()

    Parameters = Polylingual

    def __post_init__(self) -> None:
        check_count("num_topics", self.num_topics)
        check_priors(self, learned=("alpha", "eta"))
        vars(self).update(languages=tuple(self.languages))

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        priors = Priors(self.num_topics, self.alpha, self.eta)
        return {
            "crossfit": partial(
                PolylingualEM, priors, num_languages=len(self.languages), **self.training or {}
            )
        }

    def bind(self, corpus: Corpus, languages: Any = None, links: Any = None) -> PolylingualLDA:
        if languages is None or links is None:
            raise InputError(
                "Polylingual LDA needs each document's language, and links that translations share. "
                "Pass languages= and links= to fit."
            )
        numbers, names = number_languages(languages, len(corpus))
        filled = corpus.lengths > 0
        if (missing := np.flatnonzero(filled & (numbers == UNLABELLED))).size:
            raise InputError(f"Row {missing[0]} has no language. Give one for each training document.")
        numbers = np.maximum(numbers, 0)
        groups = number_links(links, numbers, names)
        _check_linked(numbers[filled], groups[filled], names)
        terms = find_terms(corpus.counts, numbers)
        check_topic_matrix(self.num_topics, terms.shape[1])
        training = {"num_words": corpus.num_words, "terms": terms, "languages": numbers, "links": groups}
        return dataclasses.replace(self, languages=names, training=training)

    def table(self, parameters: Polylingual) -> Float[Array, "C K"]:
        return parameters.term_topics.T

    def sample(
        self, key: Key, parameters: Polylingual, num_documents: int, length: ArrayLike
    ) -> SampledTranslations:
        """The documents take the languages in turn, and each round of them is linked."""
        lengths = document_lengths(length, num_documents)
        links, languages = np.divmod(np.arange(num_documents), len(self.languages))
        for_topics, *keys = jax.random.split(key, 1 + len(self.languages))
        assignments = sample_assignments(
            for_topics, parameters.alpha, np.bincount(links, lengths).astype(int)
        )
        terms, table = np.asarray(parameters.terms), np.asarray(parameters.term_topics)
        words, spoken = np.zeros_like(assignments), np.repeat(languages, lengths)
        for language in np.unique(spoken):
            own, tokens = terms[0] == language, spoken == language
            words[tokens] = terms[1, own][sample_words(keys[language], table[:, own], assignments[tokens])]
        counts = count_tokens(words, lengths, parameters.topics.shape[1])
        names = [self.languages[language] for language in languages]
        return SampledTranslations(counts, names, links, words, assignments, np.append(0, lengths.cumsum()))


def _check_linked(
    languages: Int[np.ndarray, " D"], links: Int[np.ndarray, " D"], names: tuple[str, ...]
) -> None:
    """Nothing lines up the topics of languages that no chain of links connects."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    members = sparse.csr_array((np.ones(len(links)), (languages, links)), (len(names), links.max() + 1))
    _, parts = connected_components(members @ members.T)
    largest = np.bincount(parts).argmax()
    if apart := [name for name, part in zip(names, parts, strict=True) if part != largest]:
        raise InputError(
            f"No document with words in {listed(apart)} is linked to the other languages, so the topics cannot "
            "line up. Give translations the same link, or leave these documents out."
        )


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
        return sizes / sizes.sum(1, keepdims=True)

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
        return logs + corpus.lengths * np.log(len(self.languages))  # a row sums to L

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
