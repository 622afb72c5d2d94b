"""The topics' phrases."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jaxtopics.analysis.words import Lexicon
from jaxtopics.io.sheets import Sheet
from jaxtopics.models.ngrams.model import FittedTopicalNGrams
from jaxtopics.report.views.base import Card, View, views


@views.register
def _phrases(fitted: FittedTopicalNGrams, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    phrases, sizes = fitted.top_phrases(20), np.asarray(fitted.sizes).tolist()
    cards = []
    for topic, words in enumerate(lexicon.weighted(8)):
        own = [(text, uses / sizes[topic]) for text, uses in phrases[topic][:8]]
        cards.append(Card("Topic", lists=[("phrases", own), ("words", words)], topic=topic))
    rows = [(topic, *phrase) for topic, own in enumerate(phrases) for phrase in own]
    columns = {
        "topic": np.array([row[0] for row in rows], int),
        "phrase": [row[1] for row in rows],
        "uses": np.array([row[2] for row in rows], float),
    }
    explanation = "Neighbouring words that go together more often than their topics explain."
    summary = [f"{topic:5d}  {', '.join(text for text, _ in own[:5])}" for topic, own in enumerate(phrases)]
    return [View("phrase", explanation, cards, Sheet.of(columns), summary=["topic  phrases", *summary])]
