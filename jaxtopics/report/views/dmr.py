"""Who talks about each topic, and when."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxtopics.analysis.words import Lexicon
from jaxtopics.io.sheets import Sheet
from jaxtopics.metadata.cells import cell_text
from jaxtopics.metadata.covariates import CATEGORY, NUMBER
from jaxtopics.models.dmr import FittedDMR
from jaxtopics.report.views.base import SHOWN, Card, View, heaviest, views


@views.register
def _covariates(fitted: FittedDMR, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    lists: list[list[Any]] = [[] for _ in names]
    rows: dict[str, list[str]] = {"covariate": [], "value": []}
    tables = []
    for name, kind, _ in fitted.model.covariates:
        prevalence = fitted.prevalence(name)
        values = [f"{value:.6g}" if kind == NUMBER else cell_text(value) for value in prevalence]
        tables.append(np.array(list(prevalence.values())))
        rows["covariate"] += [name] * len(values)
        rows["value"] += values
        for own, shares in zip(lists, tables[-1].T, strict=True):
            in_order = list(zip(values, shares.tolist(), strict=True))
            own.append((name, heaviest(values, shares) if kind == CATEGORY else in_order))
    header = [*rows, *(f"topic_{topic}" for topic in range(len(names)))]
    explanation = (
        "Each topic's expected share of a document at each value of a covariate, apart from the other "
        f"covariates. Of a category, the {SHOWN} highest are shown."
    )
    cards = [Card("Who, and when", lists=own, topic=topic) for topic, own in enumerate(lists)]
    return [View("covariate", explanation, cards, Sheet(header, [*rows.values(), np.vstack(tables)]))]
