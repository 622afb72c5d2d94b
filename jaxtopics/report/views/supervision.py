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
    low, high = _intervals(fitted)
    # A file of format version 1 lacks the response's mean, which is close to an empty document's prediction.
    mean = float(fitted.predict([[]])[0] if fitted.response_mean is None else fitted.response_mean)

    def spread(k: int) -> str:
        return "" if np.isnan(low[k]) else f"{low[k]:,.4g} to {high[k]:,.4g}"

    def detail(k: int) -> str:
        clear = "a clear difference" if (low[k] > mean or high[k] < mean) else "which may be chance"
        return f"{effects[k] - mean:+,.3g} from the mean" + f", {clear} ({spread(k)})" * bool(spread(k))

    order, labels = np.argsort(-effects).tolist(), lexicon.labels(names)
    cards = [Card(f"{effects[k]:,.4g}", detail(k), [("words", words[k])], topic=k) for k in order]
    explanation = (
        "The response that is predicted for a document wholly on each topic, highest first. A document's "
        f"prediction averages these by its proportions. The mean response is {mean:,.4g}. {_accuracy(fitted)}"
    )
    sheet = Sheet.of(
        {"topic": np.arange(len(names)), "name": list(names), "effect": effects, "low": low, "high": high}
    )
    rows = (f"{effects[k]:10,.4g}  {spread(k):>20}  {labels[k]}" for k in order)
    summary = [f"    effect  {'interval':>20}  topic", *rows, f"The mean is {mean:,.4g}. {_accuracy(fitted)}"]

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

    ends = [f"{name}_{end}" for end in ("low", "high") for name in classes]
    logits = np.hstack([np.asarray(fitted.effects, float), *_intervals(fitted)])
    sheet = Sheet(
        unique_names(["topic", "name", *classes, *ends]), [np.arange(len(names)), list(names), *logits.T]
    )
    explanation = (
        "The classes' probabilities for a document wholly on each topic. The table has their logits, with "
        f"intervals. {_accuracy(fitted)}"
    )
    return View("effect", explanation, cards, sheet, predictions=predictions, summary=[_accuracy(fitted)])


def _intervals(fitted: FittedSupervisedLDA) -> tuple[np.ndarray, np.ndarray]:
    unknown = np.full(fitted.effects.shape, np.nan)
    ends = fitted.effects_low, fitted.effects_high
    low, high = (unknown if end is None else np.asarray(end, float) for end in ends)
    return low, high


def _accuracy(fitted: FittedSupervisedLDA) -> str:
    if (found := fitted.accuracy) is None:
        return "No responses were kept out of this fit, so its accuracy is not known and the effects may be chance."
    start = f"On {found.documents:,} documents whose responses it had not seen, the model"
    if fitted.classes:
        return f"{start} was right for {found.score:.1%}, and guessing the commonest class for {found.baseline:.1%}."
    return f"{start} erred by {found.score:,.3g}, and guessing the mean by {found.baseline:,.3g} (root mean square)."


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
