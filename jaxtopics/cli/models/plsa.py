"""pLSA."""

from jaxtopics.cli.options import Kind
from jaxtopics.models.plsa import PLSA

COMMAND_LINE = Kind(PLSA, ("alpha", "eta"))
