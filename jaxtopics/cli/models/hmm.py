"""The hidden Markov model."""

from jaxtopics.cli.options import Kind
from jaxtopics.models.hmm.model import HMM

COMMAND_LINE = Kind(HMM, ("smoothing",))
