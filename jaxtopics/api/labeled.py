"""What a fitted labelled LDA offers beyond LDA."""

from __future__ import annotations

from typing import Any

import numpy as np

from jaxtopics.api.lda import FittedLDA
from jaxtopics.data.metadata import Label, label_array
from jaxtopics.models.labeled import LabeledLDA


class FittedLabeledLDA(FittedLDA, models=(LabeledLDA,)):
    """A topic for each of the `classes`, then the free ones. `transform` and `perplexity` take `labels=`."""

    model: LabeledLDA

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.model.classes

    def predict(self, documents: Any) -> np.ndarray:
        """The label that has the largest share of each document."""
        return label_array(self.classes)[self.transform(documents)[:, : len(self.classes)].argmax(1)]
