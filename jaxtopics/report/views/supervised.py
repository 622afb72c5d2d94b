"""The topics' effects on a response."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtopics.analysis.words import Lexicon
from jaxtopics.io.sheets import Sheet
from jaxtopics.metadata.cells import cell_text, unique_names
from jaxtopics.models.supervised.model import FittedSupervisedLDA
from jaxtopics.report.views.base import SHOWN, Card, View, heaviest, views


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
        Card(classes[row.argmax()], "", [("classes", heaviest(classes, row)), ("words", words[k])], topic=k)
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
