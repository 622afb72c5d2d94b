"""What a fitted ATAM offers beyond other models."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtopics.api.fitted import Fitted
from jaxtopics.data.aspects import NUM_ASPECTS, mark
from jaxtopics.data.corpus import Corpus
from jaxtopics.evaluation.completion import HeldOut, complete, infer_proportions
from jaxtopics.kernels.ailments import Messages
from jaxtopics.models.atam import ATAM


class Ailment(NamedTuple):
    """An ailment's most probable words of each aspect, or their columns if there is no vocabulary."""

    name: str  # that of its reference, or else "ailment_" and its number
    weight: float  # its share of the messages
    words: list[str] | list[int]
    symptoms: list[str] | list[int]
    treatments: list[str] | list[int]


class FittedATAM(Fitted, models=(ATAM,)):
    """Ailments, beside the `topics` that take up the rest of the messages."""

    model: ATAM

    @property
    def num_ailments(self) -> int:
        return self.model.num_ailments

    @property
    def ailment_names(self) -> list[str]:
        named = [name for name, _ in self.model.references]
        return named + [f"ailment_{number}" for number in range(len(named), self.num_ailments)]

    @property
    def absent_phrases(self) -> tuple[str, ...]:
        """The listed phrases that mark nothing, because the vocabulary lacks a word of theirs."""
        return self.model.absent_phrases

    def top_ailment_words(self, count: int = 10) -> list[Ailment]:
        """Each ailment's general words, symptoms and treatments. Words that only η gives it are left out."""
        rows = np.asarray(self.parameters.ailments).reshape(-1, self.num_words)
        used = rows * np.asarray(self.parameters.ailment_sizes).reshape(-1, 1) > float(self.parameters.eta)
        lists: list[Any] = [top[:n] for top, n in zip(self.name_top(rows, count), used.sum(1), strict=True)]
        weights = np.asarray(self.parameters.weights).tolist()
        return [
            Ailment(name, weights[a], *lists[NUM_ASPECTS * a : NUM_ASPECTS * (a + 1)])
            for a, name in enumerate(self.ailment_names)
        ]

    def infer(self, documents: Any) -> Messages:
        """Each message's topic `proportions` (D, K), `ailments` (D, A) and `switch` (D,), as NumPy arrays."""
        messages: Any = infer_proportions(
            self.model, self.parameters, self.table, self._mark(documents).counts
        )
        return messages

    def ailment_probabilities(self, documents: Any) -> Float[np.ndarray, "D A"]:
        """The probability that each message is about each ailment. An empty one gets the `weights`."""
        return np.asarray(self.infer(documents).ailments)

    def transform(self, documents: Any) -> Float[np.ndarray, "D K"]:  # type: ignore[override]
        """Each message's proportions of the topics. For the ailments, see `ailment_probabilities`."""
        return np.asarray(self.infer(documents).proportions)

    def held_out(self, documents: Any, *, seed: int = 0) -> HeldOut:  # type: ignore[override]
        """Document completion. The held-out words are predicted without their aspects."""
        return complete(self.model, self.parameters, self.table, self._mark(documents), seed=seed)

    def _mark(self, documents: Any) -> Corpus:
        return mark(self.encode(documents), self.model.patterns)
