"""The mixture of unigrams."""

from jaxtopics.cli.options import Kind
from jaxtopics.models.mixture import MixtureOfUnigrams

COMMAND_LINE = Kind(MixtureOfUnigrams, ("smoothing", "labels"))
