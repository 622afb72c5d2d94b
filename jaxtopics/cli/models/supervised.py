"""Supervised LDA."""

from jaxtopics.cli.options import Kind, Option
from jaxtopics.io.documents import Documents
from jaxtopics.models.supervised.model import SupervisedLDA

OPTIONS = {
    "response": Option("a number to predict; an empty cell is missing", "COLUMN", column=Documents.numbers),
    "response_weight": Option("how hard the response pulls on the topics (default: 0.2)", "X", float),
}
COMMAND_LINE = Kind(
    SupervisedLDA, ("response", "labels", "response_weight", "alpha", "eta"), needs=("response|labels",)
)
