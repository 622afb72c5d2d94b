"""What a view is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtopics.analysis.words import Lexicon
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.io.sheets import Sheet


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
    # If documents have shares of the cards, these get a table and prevalence.
    shares: Callable[[Corpus], Float[np.ndarray, "D cards"]] | None = None
    # Columns by name that it adds to the documents' table, from their topic proportions.
    predictions: Callable[[Float[np.ndarray, "D K"]], dict[str, Any]] | None = None
    summary: Sequence[str] = ()  # lines for the terminal, after the topics

    @property
    def columns(self) -> list[str]:
        return [f"{self.noun}_{number}" for number in range(len(self.cards))]


@singledispatch
def views(fitted: Fitted, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    """Register a function for a fitted class to give it views. `names` are the topics'."""
    return []


SHOWN = 8  # rows of a list


def heaviest(labels: Sequence[str], weights: Float[np.ndarray, " N"]) -> list[tuple[str, float]]:
    return [(labels[place], float(weights[place])) for place in np.argsort(-weights)[:SHOWN]]
