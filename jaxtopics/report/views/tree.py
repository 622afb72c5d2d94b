"""The tree of topics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtopics.analysis.words import Lexicon
from jaxtopics.io.sheets import Sheet
from jaxtopics.models.tree.model import FittedTopicTree
from jaxtopics.report.views.base import Card, View, views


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
    sheet, summary = Sheet.of(columns), fitted.outline(6).splitlines()
    return [View("level", explanation, [card(0)], sheet, predictions=placement, summary=summary)]
