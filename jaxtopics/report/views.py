"""What a model adds to the results that all models share. A model with nothing to add needs nothing here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtopics.api.atam import FittedATAM
from jaxtopics.api.fitted import Fitted
from jaxtopics.api.hmm import FittedHMM
from jaxtopics.data.corpus import Corpus
from jaxtopics.report.sheets import Sheet
from jaxtopics.report.words import Lexicon


class Card(NamedTuple):
    """A box on the page: titled lists of weighted words, and perhaps boxes within it, which makes a tree."""

    title: str
    detail: str = ""
    lists: Sequence[tuple[str, Sequence[tuple[str, float]]]] = ()
    topic: int | None = None  # that the title links to
    children: Sequence[Any] = ()


class View(NamedTuple):
    """A tab of the page, and the table `NOUNs.csv`."""

    noun: str
    explanation: str
    cards: Sequence[Card]
    sheet: Sheet
    # If documents have shares of the cards, these get a table, prevalence, and a place in the terminal.
    shares: Callable[[Corpus], Float[np.ndarray, "D cards"]] | None = None

    @property
    def columns(self) -> list[str]:
        return [f"{self.noun}_{number}" for number in range(len(self.cards))]


@singledispatch
def views(fitted: Fitted, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    """Register a function for a fitted class to give it views. `names` are the topics'."""
    return []


@views.register
def _ailments(fitted: FittedATAM, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    ailments, aspects = fitted.top_ailment_words(20), ("words", "symptoms", "treatments")
    place = {word: column for column, word in enumerate(lexicon.words)}

    def weighted(words: Sequence[Any], weights: np.ndarray) -> list[tuple[str, float]]:
        return [(str(word), float(weights[place[str(word)]])) for word in words[:8]]

    cards = [
        Card(
            ailment.name,
            f"{ailment.weight:.1%} of the messages",
            [
                (aspect, weighted(getattr(ailment, aspect), row))
                for aspect, row in zip(aspects, rows, strict=True)
            ],
        )
        for ailment, rows in zip(ailments, np.asarray(fitted.parameters.ailments), strict=True)
    ]
    columns = {
        "ailment": np.arange(len(ailments)),
        "name": fitted.ailment_names,
        "size": np.array([ailment.weight for ailment in ailments]),
        **{aspect: [" ".join(map(str, getattr(each, aspect))) for each in ailments] for aspect in aspects},
    }
    explanation = "Each message is about one ailment. The topics take up what the messages say besides."
    return [View("ailment", explanation, cards, Sheet.of(columns), fitted.ailment_probabilities)]


@views.register
def _transitions(fitted: FittedHMM, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    transitions, labels = np.asarray(fitted.transitions), lexicon.labels(names)
    cards = [
        Card(
            "After", lists=[("next", [(labels[k], float(row[k])) for k in np.argsort(-row)[:5]])], topic=state
        )
        for state, row in enumerate(transitions)
    ]
    header = ["topic", *(f"to_{state}" for state in range(len(labels)))]
    sheet = Sheet(header, [np.arange(len(labels)), transitions])
    return [View("transition", "The likeliest topics of the next word.", cards, sheet)]
