"""A fitted model's words for a reader: ranked within topics, looked up across them, and topics' names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from jaxtopics.evaluation.words import largest
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.metadata.cells import cell_text
from jaxtopics.types import InputError

type Names = Mapping[int, str] | Sequence[str] | None

_CANDIDATES = 300  # further down, a word is distinctive only by being rare
_TINY = 1e-30


class Lexicon:
    """The topics of a fitted model, on the host, with their words."""

    def __init__(self, fitted: Fitted) -> None:
        self.topics: Float[np.ndarray, "K V"] = np.asarray(fitted.topics)
        self.words: Sequence[str] = fitted.vocabulary or [str(word) for word in range(fitted.num_words)]
        # Shares of the training tokens. A model such as ATAM has sources of words besides its topics.
        self.sizes, self.other_sources = fitted.token_shares()

    @cached_property
    def overall(self) -> Float[np.ndarray, " V"]:
        """Each word's probability in the whole corpus."""
        in_topics = self.sizes.astype(self.topics.dtype) @ self.topics
        return np.maximum(sum(self.other_sources.values(), in_topics), _TINY).astype(in_topics.dtype)

    @cached_property
    def _candidates(self) -> Int[np.ndarray, "K top"]:
        return largest(self.topics, _CANDIDATES)

    def ranked(self, count: int = 10, distinctive: float = 0.0) -> Int[np.ndarray, "K count"]:
        """Word ids by the relevance of Sievert and Shirley (2014), log p(w | k) − distinctive · log p(w)."""
        ids = self._candidates if count <= _CANDIDATES else largest(self.topics, count)
        own = np.maximum(np.take_along_axis(self.topics, ids, 1), _TINY).astype(np.float64)
        relevance = np.log(own) - distinctive * np.log(self.overall[ids])
        return np.take_along_axis(ids, np.argsort(-relevance, kind="stable")[:, :count], 1)

    def top(self, count: int = 10, distinctive: float = 0.0) -> list[list[str]]:
        return [[self.words[word] for word in row] for row in self.ranked(count, distinctive).tolist()]

    def weighted(
        self, count: int, topics: Float[np.ndarray, "K V"] | None = None
    ) -> list[list[tuple[str, float]]]:
        """The likeliest words with their probabilities, of the model's topics or of others over its words."""
        topics = self.topics if topics is None else topics
        return [
            [(self.words[word], float(row[word])) for word in ids if row[word]]
            for row, ids in zip(topics, largest(topics, count), strict=True)
        ]

    def keywords(self) -> list[str]:
        """One word for each topic, and if possible no word twice. Topics choose in order of their claim."""
        ids = self.ranked(10, 0.4)
        weights = np.take_along_axis(self.topics, ids[:, :1], 1)[:, 0] * self.sizes
        chosen, taken = ids[:, 0].copy(), set()
        for topic in np.argsort(-weights, kind="stable"):
            chosen[topic] = next((word for word in ids[topic] if word not in taken), ids[topic, 0])
            taken.add(chosen[topic])
        return [self.words[word] for word in chosen]

    def labels(self, names: Sequence[str]) -> list[str]:
        """Each topic's number with its name, or else with its first words."""
        pairs = enumerate(zip(names, self.top(3), strict=True))
        return [f"{topic} {name or ', '.join(words)}" for topic, (name, words) in pairs]


def topic_names(fitted: Fitted, names: Names = None) -> list[str]:
    """A name for each topic: the one given, or else the model's own, or else ""."""
    own = getattr(fitted, "names", None) or getattr(fitted.model, "classes", ())
    known = [*map(cell_text, own), *[""] * (fitted.num_topics - len(own))]
    if names is None:
        return known
    if isinstance(names, str) or (not isinstance(names, Mapping) and len(names) != len(known)):
        raise InputError(f"names is {names!r:.60}; expected {len(known)} names, or a dict by topic number.")
    for topic, name in names.items() if isinstance(names, Mapping) else enumerate(names):
        check_topic(topic, len(known))
        known[topic] = " ".join(str(name or "").split())
    return known


def check_topic(topic: int, num_topics: int) -> None:
    if not isinstance(topic, int | np.integer) or not 0 <= topic < num_topics:
        raise InputError(f"There is no topic {topic!r:.40}; they are numbered from 0 to {num_topics - 1}.")
