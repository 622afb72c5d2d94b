"""Topical n-grams."""

from jaxtopics.cli.options import Kind
from jaxtopics.models.ngrams.model import TopicalNGrams

COMMAND_LINE = Kind(TopicalNGrams, ("alpha", "eta"))
