"""The unigram model."""

from jaxtopics.cli.options import Kind
from jaxtopics.models.unigram import Unigram

COMMAND_LINE = Kind(Unigram, ("smoothing",), sized=False)
