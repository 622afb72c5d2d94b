"""What a fitted unigram offers beyond other models."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtopics.api.fitted import Fitted
from jaxtopics.evaluation.exact import mixture_log_likelihood
from jaxtopics.models.unigram import Unigram


class FittedUnigram(Fitted, models=(Unigram,)):
    """One topic."""

    def log_likelihood(self, documents: Any) -> Float[np.ndarray, " D"]:
        """The exact log p(words) of each document."""
        return mixture_log_likelihood(self.topics, np.ones(1), self.encode(documents).counts)
