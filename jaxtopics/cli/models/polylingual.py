"""Polylingual LDA."""

from jaxtopics.cli.options import Kind, Option
from jaxtopics.io.documents import Documents
from jaxtopics.models.polylingual.model import PolylingualLDA

OPTIONS = {
    "languages": Option("each document's language", "COLUMN", column=Documents.column),
    "links": Option(
        "ids that translations share, apart from the language", "COLUMN", column=Documents.column
    ),
}
COMMAND_LINE = Kind(
    PolylingualLDA,
    ("languages", "links", "alpha", "eta"),
    needs=("languages", "links"),
    infers_with=("languages",),
)
