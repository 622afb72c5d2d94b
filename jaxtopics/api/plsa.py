"""What a fitted pLSA offers beyond other models."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtopics.api.fitted import Fitted
from jaxtopics.evaluation.exact import mixture_log_likelihood
from jaxtopics.models.plsa import PLSA, with_background

ENTRIES_AT_ONCE = 1 << 22


class FittedPLSA(Fitted, models=(PLSA,)):
    """Topics, with the training documents' `proportions` and `document_weights`. `transform` folds in."""

    def log_likelihood(self, documents: Any) -> Float[np.ndarray, " D"]:
        """log Σ_d p(d) Π_n p(w_n | d) over the training documents d, in time proportional to their number."""
        counts = self.encode(documents).counts
        words = np.unique(counts.indices)
        counts, topics = counts[:, words], np.asarray(self.topics, float)[:, words]
        proportions, weights = np.asarray(self.proportions), np.asarray(self.document_weights, float)
        result, step = np.full(counts.shape[0], -np.inf), ENTRIES_AT_ONCE // max(len(words), 1) + 1
        for first in range(0, len(weights), step):
            part = slice(first, first + step)
            unigrams = with_background(proportions[part] @ topics, self.num_words)
            result = np.logaddexp(
                result, mixture_log_likelihood(unigrams, weights[part] / weights.sum(), counts)
            )
        return result
