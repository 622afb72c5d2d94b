"""Labelled LDA."""

from __future__ import annotations

from typing import Any

from jaxtopics.cli.options import Kind, Option, whole
from jaxtopics.io.documents import Documents
from jaxtopics.metadata.labels import split_labels
from jaxtopics.models.labeled import LabeledLDA


def _label_sets(documents: Documents, column: str, label_separator: str | None = None) -> list[Any]:
    return split_labels(documents.column(column), label_separator)


OPTIONS = {
    "free_topics": Option("topics that every document may use (default: 0)", "K", whole(0)),
    "label_separator": Option(
        "between a cell's labels (default: ; or |, or else a comma)", "TEXT", for_model=False
    ),
}
COMMAND_LINE = Kind(
    LabeledLDA,
    ("labels", "free_topics", "label_separator", "alpha", "eta"),
    sized=False,
    needs=("labels",),
    infers_with=("labels",),
    columns={"labels": Option("", column=_label_sets, uses=("label_separator",))},
)
