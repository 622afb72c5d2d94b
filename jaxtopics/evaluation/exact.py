"""The marginal likelihood where it has a closed form."""

from __future__ import annotations

import numpy as np
from jaxtyping import ArrayLike, Float
from scipy import sparse

_ENTRIES_AT_ONCE = 1 << 22


def mixture_log_likelihood(
    topics: Float[ArrayLike, "K V"], weights: Float[ArrayLike, " K"], counts: sparse.csr_array
) -> Float[np.ndarray, " D"]:
    """log Σ_k weight_k Π_w topics_kw^count of each document, in float64."""
    from scipy.special import logsumexp  # slow to import

    with np.errstate(divide="ignore"):
        logs, log_weights = np.log(np.asarray(topics, float).T, order="C"), np.log(np.asarray(weights, float))
        step = _ENTRIES_AT_ONCE // len(log_weights) + 1
        parts = (counts[first : first + step] for first in range(0, counts.shape[0], step))
        return np.concatenate([np.zeros(0), *(logsumexp(part @ logs + log_weights, 1) for part in parts)])
