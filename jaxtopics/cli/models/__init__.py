"""The models that `--model` reaches. Each file here adds a group of them, in its `MODELS` and `OPTIONS`.

A model may name any file's options. Its own tables and tabs come from `report/views/`.
"""

from __future__ import annotations

import argparse
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

from jaxtopics.api.fitted import Fitted
from jaxtopics.cli.models.rows import Kind, Option
from jaxtopics.cli.options import given
from jaxtopics.cli.terminal import tell
from jaxtopics.data.columns import listed, plain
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
    for choices in (need.split("|") for need in kind.needs):
        if not typed.keys() & choices:
            raise InputError(f"--model {arguments.model} needs {' or '.join(map(_flag, choices))}.")
    settings = {
        name: value if (read := OPTIONS[name].read) is None else read(value)
        for name, value in typed.items()
        if OPTIONS[name].column is None and OPTIONS[name].for_model
    }
    return lambda num_topics: kind.model(**{"num_topics": num_topics} if kind.sized else {}, **settings)


def known_columns(arguments: argparse.Namespace, documents: Documents) -> dict[str, Any]:
    """What the model learns from besides the words, with one value for each document."""
    options = OPTIONS | dict(MODELS[arguments.model].columns)
    return {
        name: read(documents, text, **given(arguments, *options[name].uses))
        for name, text in given(arguments, *options).items()
        if (read := options[name].column) is not None
    }


def inference_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """To save among a model's settings, for `known_for`: the arguments that name the columns it infers with."""
    kind = MODELS[arguments.model]
    uses = [used for name in kind.infers_with for used in kind.columns.get(name, OPTIONS[name]).uses]
    return {"known": given(arguments, "model", *kind.infers_with, *uses)} if kind.infers_with else {}


def known_for(fitted: Fitted, documents: Documents) -> dict[str, Any]:
    """The keywords of `transform` for these documents: the columns that the model was fitted with."""
    saved = fitted.provenance.settings.get("known")
    if saved is None:
        return {}
    names = [saved[name] for name in MODELS[saved["model"]].infers_with]
    present = {plain(name) for name in (*documents.columns, documents.id_column or "")}
    if not any(plain(part) in present for name in names for part in (name, *name.split(","))):
        tell(f"Note: the file has no column {listed(names)}, so its topics come from its words alone.")
        return {}
    return known_columns(argparse.Namespace(**saved), documents)
