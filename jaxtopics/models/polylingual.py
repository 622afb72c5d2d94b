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

from jaxtopics.algorithms.admixture import Priors
from jaxtopics.algorithms.base import Algorithm
from jaxtopics.algorithms.polylingual import Polylingual, PolylingualEM
from jaxtopics.data.columns import listed
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.limits import check_topic_matrix
from jaxtopics.data.metadata import UNLABELLED
from jaxtopics.data.translations import find_terms, number_languages, number_links
from jaxtopics.models.admixture import AdmixtureModel
from jaxtopics.models.base import check_count, check_numbers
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
        check_numbers(self, learned=("alpha", "eta"))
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
