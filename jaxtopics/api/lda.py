"""What a fitted LDA offers beyond other models."""

from __future__ import annotations

from jaxtopics.api.fitted import Fitted
from jaxtopics.models.lda import LDA


class FittedLDA(Fitted, models=(LDA,)):
    """Topics, with the priors `alpha` and `eta`."""
