"""The HMM's transitions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jaxtopics.analysis.words import Lexicon
from jaxtopics.io.sheets import Sheet
from jaxtopics.models.hmm.fitted import FittedHMM
from jaxtopics.report.views.base import Card, View, views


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
