"""Measures of a topics-by-words matrix, whichever tool fitted it."""

from jaxtopics.evaluation.coherence import coherence
from jaxtopics.evaluation.completion import HeldOut, halve, perplexity
from jaxtopics.evaluation.marginal import marginal_log_likelihood, mixture_log_likelihood
from jaxtopics.evaluation.matching import Matching, Stability, match_topics, stability
from jaxtopics.evaluation.words import diversity, exclusivity, top_word_ids

__all__ = [
    "HeldOut",
    "Matching",
    "Stability",
    "coherence",
    "diversity",
    "exclusivity",
    "halve",
    "marginal_log_likelihood",
    "match_topics",
    "mixture_log_likelihood",
    "perplexity",
    "stability",
    "top_word_ids",
]
