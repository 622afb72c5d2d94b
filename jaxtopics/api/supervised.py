"""What a fitted supervised LDA offers beyond LDA."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float

from jaxtopics.api.lda import FittedLDA
from jaxtopics.api.responses import with_test_results
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.metadata import Label, label_array
from jaxtopics.models.supervised import SupervisedLDA
from jaxtopics.types import InputError


class Accuracy(NamedTuple):
    """On documents whose responses the fit had not seen. A score is a root mean square error, or the share right."""

    documents: int
    score: float
    baseline: float  # of always guessing the mean, or the commonest class


class FittedSupervisedLDA(FittedLDA, models=(SupervisedLDA,)):
    """Topics with their `effects`: the response, or the classes' logits, of a document wholly on each topic.

    `effects_low` and `effects_high` are 95% intervals that hold for all the effects at once.
    """

    model: SupervisedLDA

    @property
    def classes(self) -> tuple[Label, ...]:
        """The columns of `effects` and of `class_probabilities`. A numeric response has none."""
        return self.model.categories

    @property
    def accuracy(self) -> Accuracy | None:
        """None if there were too few responses to keep some out."""
        if self.test_scores is None:
            return None
        documents, score, baseline = np.asarray(self.test_scores).tolist()
        return Accuracy(int(documents), score, baseline)

    def tested(self, bound: Any, corpus: Corpus) -> Self:
        targets = jax.device_get(bound.targets)
        if not targets.tested.any():
            return self
        parameters = with_test_results(self.parameters, targets, self.transform(corpus[targets.tested]))
        return type(self)(self.model, jax.device_put(parameters), self.provenance)

    def predict(self, documents: Any) -> np.ndarray:
        """Each document's expected response, or its likeliest class, from its words alone."""
        return self.predict_from(self.transform(documents))

    def predict_from(self, proportions: Float[np.ndarray, "D K"]) -> np.ndarray:
        """The same from the result of `transform`."""
        scores = proportions @ np.asarray(self.effects, float)
        return label_array(self.classes)[scores.argmax(1)] if self.classes else scores

    def class_probabilities(self, documents: Any) -> Float[np.ndarray, "D C"]:
        return self.probabilities_from(self.transform(documents))

    def probabilities_from(self, proportions: Float[np.ndarray, "D K"]) -> Float[np.ndarray, "D C"]:
        """The same from the result of `transform`."""
        if not self.classes:
            raise InputError(
                "This model was fitted on a numeric response, so it has no classes. Use `predict`."
            )
        scores = proportions @ np.asarray(self.effects, float)
        weights = np.exp(scores - scores.max(1, keepdims=True))
        return weights / weights.sum(1, keepdims=True)
