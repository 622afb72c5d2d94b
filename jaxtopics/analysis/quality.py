"""A fit's held-out perplexity, and its stability across seeds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxtopics.evaluation import stability
from jaxtopics.fitting.fitted import Fitted


def quality(fitted: Fitted, held_out: Any, other_fits: Sequence[Fitted], **side_info: Any) -> dict[str, Any]:
    """The measures that need more than the model, as JSON that can be saved among its settings."""
    found: dict[str, Any] = {}
    if held_out is not None:
        corpus = fitted.encode(held_out)
        score = fitted.held_out(corpus, **side_info)
        found["held_out"] = {
            "perplexity": score.perplexity if np.isfinite(score.perplexity) else None,
            "documents": len(corpus),
            "tokens": float(score.num_tokens),
        }
    if other_fits:
        scores = stability([np.asarray(each.topics) for each in (fitted, *other_fits)])
        found["stability"] = {"seeds": 1 + len(other_fits), "topics": scores.per_topic.tolist()}
    return found
