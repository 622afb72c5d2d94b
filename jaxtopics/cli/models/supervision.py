"""LDA with a response, labels, seed words or covariates."""

from __future__ import annotations

from typing import Any

from jaxtopics.api import dmr, labeled, seeded, supervised
from jaxtopics.cli.models.rows import Kind, Option
from jaxtopics.cli.options import whole
from jaxtopics.data.covariates import DATE, kind_of
from jaxtopics.data.documents import Documents
from jaxtopics.data.labels import split_labels
from jaxtopics.data.seeds import as_seeds
from jaxtopics.models.base import Model


def _label_sets(documents: Documents, column: str, label_separator: str | None = None) -> list[Any]:
    return split_labels(documents.column(column), label_separator)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _covariates(documents: Documents, text: str, date_order: str | None = None) -> dict[str, Any]:
    columns: dict[str, Any] = {
        name: documents.column(name) for name in ([text] if text in documents.columns else _names(text))
    }
    for name, cells in columns.items():
        if date_order is not None and kind_of(cells) == DATE:
            columns[name] = documents.dates(name, date_order).tolist()
    return columns


def _seeded(num_topics: int, seed_words: Any, **settings: Any) -> Model:
    return seeded.SeededLDA(num_topics, seeds=seed_words, **settings)


OPTIONS = {
    "response": Option("a number to predict; an empty cell is missing", "COLUMN", column=Documents.numbers),
    "response_weight": Option("how hard the response pulls on the topics (default: 0.2)", "X", float),
    "free_topics": Option("topics that every document may use (default: 0)", "K", whole(0)),
    "label_separator": Option(
        "between a cell's labels (default: ; or |, or else a comma)", "TEXT", for_model=False
    ),
    "seed_words": Option("a line for each topic, as in Ebola: ebola, outbreak", "FILE", read=as_seeds),
    "seed_weight": Option("a seed word's prior, as a share of its count (default: 0.1)", "X", float),
    "covariates": Option(
        "categories, numbers or dates: source,date", "COLUMNS", column=_covariates, uses=("date_order",)
    ),
    "categorical": Option("the covariates whose numbers or dates are categories", "COLUMNS", _names),
}

_PRIORS = "alpha", "eta"
MODELS = {
    "supervised": Kind(
        supervised.SupervisedLDA,
        ("response", "labels", "response_weight", *_PRIORS),
        needs=("response|labels",),
    ),
    "labeled": Kind(
        labeled.LabeledLDA,
        ("labels", "free_topics", "label_separator", *_PRIORS),
        sized=False,
        needs=("labels",),
        infers_with=("labels",),
        columns={"labels": Option("", column=_label_sets, uses=("label_separator",))},
    ),
    "seeded": Kind(_seeded, ("seed_words", "seed_weight", *_PRIORS), needs=("seed_words",)),
    "dmr": Kind(
        dmr.DMR, ("covariates", "categorical", *_PRIORS), needs=("covariates",), infers_with=("covariates",)
    ),
}
