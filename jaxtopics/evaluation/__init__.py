"""Measures of a topics-by-words matrix, whichever tool fitted it."""

from jaxtopics.evaluation.coherence import coherence
from jaxtopics.evaluation.marginal import marginal_log_likelihood
from jaxtopics.evaluation.matching import Matching, Stability, match_topics, stability
from jaxtopics.evaluation.words import diversity, exclusivity, top_word_ids

__all__ = [
    "Matching",
    "Stability",
    "coherence",
    "diversity",
    "exclusivity",
    "marginal_log_likelihood",
    "match_topics",
    "stability",
    "top_word_ids",
]
