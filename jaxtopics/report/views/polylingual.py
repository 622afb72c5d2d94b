"""The topics' words in each language."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jaxtopics.analysis.words import Lexicon
from jaxtopics.io.sheets import Sheet
from jaxtopics.models.polylingual.model import FittedPolylingualLDA
from jaxtopics.report.views.base import Card, View, views


@views.register
def _languages(fitted: FittedPolylingualLDA, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    languages, shares, topics = fitted.languages, fitted.language_shares.T, range(fitted.num_topics)
    words = [lexicon.weighted(10, fitted.topics_in(language)) for language in languages]
    cards = []
    for topic in topics:
        titles = [
            f"{language} · {share:.1%}" for language, share in zip(languages, shares[topic], strict=True)
        ]
        lists = [(title, own[topic][:5]) for title, own in zip(titles, words, strict=True)]
        cards.append(Card("Topic", lists=lists, topic=topic))
    columns = {
        "topic": np.repeat(topics, len(languages)),
        "language": list(languages) * len(topics),
        "share": shares.ravel(),
        "words": [" ".join(word for word, _ in own[topic]) for topic in topics for own in words],
    }
    explanation = "Each topic's words in each language, with its share of that language's tokens."
    tokens = np.asarray(fitted.language_sizes).sum(1)
    # English is the one language that this program's reader is known to have.
    shown = np.lexsort((-tokens, [name.lower() not in ("en", "eng", "english") for name in languages]))[:3]
    summary = [
        f"{topic:5d}  "
        + "  ".join(f"[{languages[i]}] {' '.join(w for w, _ in words[i][topic][:4])}" for i in shown)
        for topic in topics
    ]
    header = f"topic  words in {len(shown)} of {len(languages)} languages"
    return [View("language", explanation, cards, Sheet.of(columns), summary=[header, *summary])]
