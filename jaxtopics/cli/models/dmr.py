"""Dirichlet-multinomial regression."""

from __future__ import annotations

from typing import Any

from jaxtopics.cli.options import Kind, Option
from jaxtopics.io.documents import Documents
from jaxtopics.metadata.covariates import DATE, kind_of
from jaxtopics.models.dmr import DMR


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


OPTIONS = {
    "covariates": Option(
        "categories, numbers or dates: source,date", "COLUMNS", column=_covariates, uses=("date_order",)
    ),
    "categorical": Option("the covariates whose numbers or dates are categories", "COLUMNS", _names),
}
COMMAND_LINE = Kind(
    DMR, ("covariates", "categorical", "alpha", "eta"), needs=("covariates",), infers_with=("covariates",)
)
