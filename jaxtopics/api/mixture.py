"""What a fitted mixture of unigrams offers beyond other models."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtopics.api.fitted import Fitted
from jaxtopics.data.metadata import Label, label_array
from jaxtopics.evaluation.exact import mixture_log_likelihood
from jaxtopics.models.mixture import MixtureOfUnigrams


class FittedMixture(Fitted, models=(MixtureOfUnigrams,)):
    """Topics and their `weights`. `transform` gives each document's posterior over the topics."""

    model: MixtureOfUnigrams

    @property
    def classes(self) -> tuple[Label | None, ...]:
        """Each topic's label: its number if the fit had no labels, and None for a topic beyond the classes."""
        classes = self.model.classes or tuple(range(self.num_topics))
        return classes + (None,) * (self.num_topics - len(classes))

    def predict(self, documents: Any) -> np.ndarray:
        """The label of each document's likeliest topic."""
        return label_array(self.classes)[self.transform(documents).argmax(1)]

    def log_likelihood(self, documents: Any) -> Float[np.ndarray, " D"]:
        """The exact log p(words) of each document."""
        return mixture_log_likelihood(self.topics, self.weights, self.encode(documents).counts)
