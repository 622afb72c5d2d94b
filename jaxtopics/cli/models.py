"""The models that `--model` reaches: one row each. Their own tables and tabs come from `report/views.py`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from jaxtopics.api import atam, hmm, lda, mixture, plsa, unigram
from jaxtopics.cli.options import given, whole
from jaxtopics.cli.reading import read_list
from jaxtopics.data.documents import Documents, read_documents
from jaxtopics.models.base import Model
from jaxtopics.types import InputError


class Option(NamedTuple):
    """`--NAME`. It is the model's keyword NAME, or that of `fit` if it names a column."""

    help: str
    metavar: str | None = None  # None makes it a switch
    type: Callable[[str], Any] = str
    read: Callable[[str], Any] | None = None  # turns a path into the value
    column: Callable[[Documents, str], Any] | None = None  # gives a value for each document


class Kind(NamedTuple):
    model: Callable[..., Model]
    options: tuple[str, ...] = ()
    sized: bool = True  # whether it takes --topics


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
    return atam.ATAM(ailments or max(20, len(settings.get("references", ()))), num_topics, **settings)


OPTIONS = {
    "alpha": Option("the prior on a document's topics (for lda, learned by default)", "X", float),
    "eta": Option("the prior on a topic's words (for lda, learned by default)", "X", float),
    "symmetric_alpha": Option("learn one alpha for all topics"),
    "smoothing": Option("added to each word's count", "X", float),
    "labels": Option("documents' classes; an empty cell is unlabelled", "COLUMN", column=Documents.column),
    "ailments": Option("the number of ailments (default: 20)", "A", whole()),
    "symptoms": Option("phrases, one a line", "FILE", read=read_list),
    "treatments": Option("phrases, one a line", "FILE", read=read_list),
    "references": Option(
        "texts on ailments: a folder, or a table of name and text", "PATH", read=_read_references
    ),
}

MODELS = {
    "lda": Kind(lda.LDA, ("alpha", "eta", "symmetric_alpha")),
    "unigram": Kind(unigram.Unigram, ("smoothing",), sized=False),
    "mixture": Kind(mixture.MixtureOfUnigrams, ("smoothing", "labels")),
    "plsa": Kind(plsa.PLSA, ("alpha", "eta")),
    "hmm": Kind(hmm.HMM, ("smoothing",)),
    "atam": Kind(_atam, ("ailments", "symptoms", "treatments", "references", "alpha", "eta")),
}


def add_models(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        type=_name,
        choices=MODELS,
        default="lda",
        metavar="NAME",
        help=f"{', '.join(MODELS)} (default: lda)",
    )
    for name, option in OPTIONS.items():
        users = ", ".join(model for model, kind in MODELS.items() if name in kind.options)
        value: dict[str, Any] = {"metavar": option.metavar, "type": option.type}
        add(
            _flag(name),
            default=None,
            help=f"{users}: {option.help}",
            **value if option.metavar else {"action": "store_true"},
        )


def _name(text: str) -> str:
    """A model's name here, or that of its class, in any letter case."""
    wanted = text.lower().replace("-", "").replace("_", "")
    return next(
        (name for name, kind in MODELS.items() if kind.model.__name__.lower() == wanted), text.lower()
    )


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def model_builder(arguments: argparse.Namespace) -> Callable[[int], Model]:
    """A function from K to the model that the arguments ask for."""
    kind, typed = MODELS[arguments.model], given(arguments, *OPTIONS)
    for name in typed.keys() - kind.options:
        raise InputError(f"{_flag(name)} does not apply to --model {arguments.model}.")
    settings = {
        name: value if (read := OPTIONS[name].read) is None else read(value)
        for name, value in typed.items()
        if OPTIONS[name].column is None
    }
    return lambda num_topics: kind.model(**{"num_topics": num_topics} if kind.sized else {}, **settings)


def known_columns(arguments: argparse.Namespace, documents: Documents) -> dict[str, Any]:
    """What the model learns from besides the words, with one value for each document."""
    readers = {name: option.column for name, option in OPTIONS.items() if option.column is not None}
    return {name: readers[name](documents, column) for name, column in given(arguments, *readers).items()}
