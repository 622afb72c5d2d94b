"""Topics' phrases, their words in each language, and their tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtopics.api.ngrams import FittedTopicalNGrams
from jaxtopics.api.polylingual import FittedPolylingualLDA
from jaxtopics.api.tree import FittedTopicTree
from jaxtopics.report.sheets import Sheet
from jaxtopics.report.views.base import Card, View, views
from jaxtopics.report.words import Lexicon


@views.register
def _phrases(fitted: FittedTopicalNGrams, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    phrases, sizes = fitted.top_phrases(20), np.asarray(fitted.sizes).tolist()
    cards = [
        Card(
            "Topic",
            lists=[
                ("phrases", [(text, uses / sizes[topic]) for text, uses in phrases[topic][:8]]),
                ("words", words),
            ],
            topic=topic,
        )
        for topic, words in enumerate(lexicon.weighted(8))
    ]
    rows = [(topic, *phrase) for topic, own in enumerate(phrases) for phrase in own]
    columns = {
        "topic": np.array([row[0] for row in rows], int),
        "phrase": [row[1] for row in rows],
        "uses": np.array([row[2] for row in rows], float),
    }
    explanation = "Neighbouring words that go together more often than their topics explain."
    summary = [f"{topic:5d}  {', '.join(text for text, _ in own[:5])}" for topic, own in enumerate(phrases)]
    return [View("phrase", explanation, cards, Sheet.of(columns), summary=["topic  phrases", *summary])]


@views.register
def _languages(fitted: FittedPolylingualLDA, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    languages, shares, topics = fitted.languages, fitted.language_shares.T, range(fitted.num_topics)
    words = [lexicon.weighted(10, fitted.topics_in(language)) for language in languages]
    cards = [
        Card(
            "Topic",
            lists=[
                (f"{language} · {share:.1%}", own[topic][:5])
                for language, share, own in zip(languages, shares[topic], words, strict=True)
            ],
            topic=topic,
        )
        for topic in topics
    ]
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


@views.register
def _tree(fitted: FittedTopicTree, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    words, within = lexicon.weighted(10), fitted.with_descendants(lexicon.sizes)

    def card(topic: int) -> Card:
        children = sorted(fitted.children(topic), key=lambda child: -within[child])
        below = f", and {within[topic]:.1%} with those below" if children else ""
        detail = f"{lexicon.sizes[topic]:.1%}{below}"
        return Card("", detail, [("words", words[topic])], topic, list(map(card, children)))

    def placement(proportions: Float[np.ndarray, "D K"]) -> dict[str, Any]:
        _, levels, shares, paths = fitted.place_proportions(proportions)
        return {
            "path": [" > ".join(map(str, path)) for path in paths.tolist()],
            "path_share": shares.max(1),
            **{f"level_{level}": column for level, column in enumerate(levels.T)},
        }

    columns = {
        "topic": np.arange(fitted.num_topics),
        "level": fitted.levels,
        "parent": np.asarray(fitted.parents),
        "size": lexicon.sizes,
        "size_with_descendants": within,
        "words": [" ".join(word for word, _ in own) for own in words],
    }
    explanation = "The tree of topics, from general to specific, with their shares of the tokens."
    return [
        View(
            "level",
            explanation,
            [card(0)],
            Sheet.of(columns),
            predictions=placement,
            summary=fitted.outline(6).splitlines(),
        )
    ]
