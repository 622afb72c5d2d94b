"""The Ailment Topic Aspect Model."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from jaxtopics.cli.options import Kind, Option, whole
from jaxtopics.cli.reading import read_list
from jaxtopics.fitting.model import Model
from jaxtopics.io.documents import read_documents
from jaxtopics.models.atam.model import ATAM


def _read_references(path: str) -> dict[str, str]:
    """From a folder, under the files' names, or from a table of names and texts."""
    table = read_documents(path)
    if os.path.isdir(path):
        names = [Path(name).stem for name in table.ids]
    else:
        names = table.columns.get("name") or next(iter(table.columns.values()), table.ids)
    texts: dict[str, list[str]] = {}
    for name, text in zip(names, table.texts or (), strict=False):
        texts.setdefault(name.strip(), []).append(text)
    return {name: "\n".join(parts) for name, parts in texts.items()}


def _atam(num_topics: int, ailments: int | None = None, **settings: Any) -> Model:
    return ATAM(ailments or max(20, len(settings.get("references", ()))), num_topics, **settings)


OPTIONS = {
    "ailments": Option("the number of ailments (default: 20)", "A", whole()),
    "symptoms": Option("phrases, one a line", "FILE", read=read_list),
    "treatments": Option("phrases, one a line", "FILE", read=read_list),
    "references": Option(
        "texts on ailments: a folder, or a table of name and text", "PATH", read=_read_references
    ),
}

COMMAND_LINE = Kind(_atam, ("ailments", "symptoms", "treatments", "references", "alpha", "eta"))
