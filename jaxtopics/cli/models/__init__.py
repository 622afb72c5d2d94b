"""The models that `--model` reaches. Each file here adds a group of them, in its `MODELS` and `OPTIONS`.

A model may name any file's options. Its own tables and tabs come from `report/views/`.
"""

from __future__ import annotations

import argparse
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

from jaxtopics.cli.models.rows import Kind, Option
from jaxtopics.cli.options import given
from jaxtopics.data.documents import Documents
from jaxtopics.models.base import Model
from jaxtopics.types import InputError


def _gather(table: str) -> dict[str, Any]:
    groups = [importlib.import_module(f"{__name__}.{file.name}") for file in pkgutil.iter_modules(__path__)]
    return {name: row for group in groups for name, row in getattr(group, table, {}).items()}


OPTIONS: dict[str, Option] = _gather("OPTIONS")
MODELS: dict[str, Kind] = _gather("MODELS")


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
