"""Topics' effects on a response, their seed words, and who talks about them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtopics.api.dmr import FittedDMR
from jaxtopics.api.seeded import FittedSeededLDA
from jaxtopics.api.supervised import FittedSupervisedLDA
from jaxtopics.data.columns import cell_text, unique_names
from jaxtopics.data.covariates import CATEGORY, NUMBER
from jaxtopics.report.sheets import Sheet
from jaxtopics.report.views.base import Card, View, views
from jaxtopics.report.words import Lexicon

SHOWN = 8  # rows of a list


@views.register
def _effects(fitted: FittedSupervisedLDA, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    if fitted.classes:
        return [_class_effects(fitted, lexicon, names)]
    effects, words = np.asarray(fitted.effects, float), lexicon.weighted(SHOWN)
    mean = lexicon.sizes @ effects
    cards = [
        Card(f"{effects[k]:,.4g}", f"{effects[k] - mean:+,.3g} from the mean", [("words", words[k])], topic=k)
        for k in np.argsort(-effects).tolist()
    ]
    explanation = (
        "The response that is predicted for a document wholly on each topic, highest first. A document's "
        f"prediction averages these by its proportions, and erred by about {float(fitted.noise):,.3g} in training."
    )
    sheet = Sheet.of({"topic": np.arange(len(names)), "name": list(names), "effect": effects})
    labels = lexicon.labels(names)
    summary = ["    effect  topic", *(f"{effects[k]:10,.4g}  {labels[k]}" for k in np.argsort(-effects))]

    def predictions(proportions: Float[np.ndarray, "D K"]) -> dict[str, Any]:
        return {"prediction": fitted.predict_from(proportions)}

    return [View("effect", explanation, cards, sheet, predictions=predictions, summary=summary)]


def _class_effects(fitted: FittedSupervisedLDA, lexicon: Lexicon, names: Sequence[str]) -> View:
    classes, words = list(map(cell_text, fitted.classes)), lexicon.weighted(SHOWN)
    chances = fitted.probabilities_from(np.eye(len(names)))
    cards = [
        Card(classes[row.argmax()], "", [("classes", _largest(classes, row)), ("words", words[k])], topic=k)
        for k, row in enumerate(chances)
    ]

    def predictions(proportions: Float[np.ndarray, "D K"]) -> dict[str, Any]:
        chances = fitted.probabilities_from(proportions)
        return {"prediction": [classes[place] for place in chances.argmax(1)], "probability": chances.max(1)}

    header = unique_names(["topic", "name", *classes])
    sheet = Sheet(header, [np.arange(len(names)), list(names), *np.asarray(fitted.effects, float).T])
    explanation = (
        "The classes' probabilities for a document wholly on each topic. The table has their logits."
    )
    return View("effect", explanation, cards, sheet, predictions=predictions)


@views.register
def _seeds(fitted: FittedSeededLDA, lexicon: Lexicon, names: Sequence[str]) -> list[View]:
    found, cards = lexicon.weighted(SHOWN), []
    columns: dict[str, list[str]] = {"seeds": [], "absent": []}
    for topic, (name, words) in enumerate(fitted.model.seeds):
        seeds = ", ".join(str(word) for word in words if word not in fitted.absent_seeds)
        absent = ", ".join(str(word) for word in words if word in fitted.absent_seeds)
        detail = f"Seeded with {seeds}." + f" Not in the vocabulary: {absent}." * bool(absent)
        if name in fitted.drifted:
            detail += " It drifted from its seeds, whose theme is too rare: try more topics or more seeds."
        cards.append(Card("Topic", detail, [("words", found[topic])], topic=topic))
        columns["seeds"].append(seeds)
        columns["absent"].append(absent)
    sheet = Sheet.of({"topic": np.arange(len(cards)), "name": list(names[: len(cards)]), **columns})
    return [View("seed", "The seeded topics, and the words that they drew in.", cards, sheet)]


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
            own.append((name, _largest(values, shares) if kind == CATEGORY else in_order))
    header = [*rows, *(f"topic_{topic}" for topic in range(len(names)))]
    explanation = (
        "Each topic's expected share of a document at each value of a covariate, apart from the other "
        f"covariates. Of a category, the {SHOWN} highest are shown."
    )
    cards = [Card("Who, and when", lists=own, topic=topic) for topic, own in enumerate(lists)]
    return [View("covariate", explanation, cards, Sheet(header, [*rows.values(), np.vstack(tables)]))]


def _largest(labels: Sequence[str], weights: Float[np.ndarray, " N"]) -> list[tuple[str, float]]:
    return [(labels[place], float(weights[place])) for place in np.argsort(-weights)[:SHOWN]]
