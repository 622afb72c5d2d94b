"""ATAM's ailments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxtopics.analysis.words import Lexicon
from jaxtopics.io.sheets import Sheet
from jaxtopics.models.atam.fitted import FittedATAM
from jaxtopics.report.views.base import Card, View, views


@views.register
def _ailments(fitted: FittedATAM, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    ailments, aspects = fitted.top_ailment_words(20), ("words", "symptoms", "treatments")
    place = {word: column for column, word in enumerate(lexicon.words)}

    def weighted(words: Sequence[Any], weights: np.ndarray) -> list[tuple[str, float]]:
        return [(str(word), float(weights[place[str(word)]])) for word in words[:8]]

    cards = []
    for ailment, rows in zip(ailments, np.asarray(fitted.parameters.ailments), strict=True):
        lists = [
            (name, weighted(getattr(ailment, name), row)) for name, row in zip(aspects, rows, strict=True)
        ]
        cards.append(Card(ailment.name, f"{ailment.weight:.1%} of the messages", lists))
    columns = {
        "ailment": np.arange(len(ailments)),
        "name": fitted.ailment_names,
        "size": np.array([ailment.weight for ailment in ailments]),
        **{aspect: [" ".join(map(str, getattr(each, aspect))) for each in ailments] for aspect in aspects},
    }
    explanation = "Each message is about one ailment. The topics take up what the messages say besides."
    summary = []
    for card in cards:
        summary.append(f"{card.title}: {card.detail}")
        summary += [f"  {aspect:11} {' '.join(word for word, _ in words)}" for aspect, words in card.lists]
    return [
        View("ailment", explanation, cards, Sheet.of(columns), fitted.ailment_probabilities, summary=summary)
    ]
