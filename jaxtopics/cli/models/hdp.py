"""The hierarchical Dirichlet process."""

from jaxtopics.cli.options import Kind, Option, whole
from jaxtopics.models.hdp.model import HDP

OPTIONS = {"max_topics": Option("the most topics to use (default: 100)", "T", whole())}
COMMAND_LINE = Kind(HDP, ("max_topics", "alpha", "eta"), sized=False)
