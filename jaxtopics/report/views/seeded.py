"""The seeded topics and their seed words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jaxtopics.analysis.words import Lexicon
from jaxtopics.io.sheets import Sheet
from jaxtopics.models.seeded.model import FittedSeededLDA
from jaxtopics.report.views.base import SHOWN, Card, View, views


@views.register
def _seeds(fitted: FittedSeededLDA, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    found, cards = lexicon.weighted(SHOWN), []
    shares, drifted = fitted.seed_shares.diagonal(), fitted.drifted
    columns: dict[str, list[str]] = {"seeds": [], "absent": []}
    for topic, (name, words) in enumerate(fitted.model.seeds):
        seeds = ", ".join(str(word) for word in words if word not in fitted.absent_seeds)
        absent = ", ".join(str(word) for word in words if word in fitted.absent_seeds)
        detail = f"Seeded with {seeds}." + f" Not in the vocabulary: {absent}." * bool(absent)
        detail += (
            f" It holds {shares[topic]:.0%} of their tokens" + ", and has drifted" * (name in drifted) + "."
        )
        cards.append(Card("Topic", detail, [("words", found[topic])], topic=topic))
        columns["seeds"].append(seeds)
        columns["absent"].append(absent)
    sheet = Sheet.of(
        {"topic": np.arange(len(cards)), "name": list(names[: len(cards)]), **columns, "share": shares}
    )
    return [View("seed", "The seeded topics, and the words that they drew in.", cards, sheet)]
