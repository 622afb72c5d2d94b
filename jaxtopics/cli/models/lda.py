"""LDA."""

from jaxtopics.cli.options import Kind, Option
from jaxtopics.models.lda.model import LDA

OPTIONS = {"symmetric_alpha": Option("learn one alpha for all topics")}
COMMAND_LINE = Kind(LDA, ("alpha", "eta", "symmetric_alpha"))
