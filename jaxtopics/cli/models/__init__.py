"""The models that `--model` reaches, each by the name of its file here.

A file has the model's `COMMAND_LINE`, and any `OPTIONS` of its own. Its tables and tabs come from `report/views/`.
"""

from __future__ import annotations

import argparse
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

from jaxtopics.cli.options import SHARED_OPTIONS, Kind, Option, given
from jaxtopics.cli.terminal import tell
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.fitting.model import Model
from jaxtopics.io.documents import Documents
from jaxtopics.metadata.cells import listed, plain
from jaxtopics.types import InputError

_FILES = {
    file.name: importlib.import_module(f"{__name__}.{file.name}") for file in pkgutil.iter_modules(__path__)
}
MODELS: dict[str, Kind] = {name: file.COMMAND_LINE for name, file in _FILES.items()}
OPTIONS: dict[str, Option] = SHARED_OPTIONS | {
    name: option for file in _FILES.values() for name, option in getattr(file, "OPTIONS", {}).items()
}


def add_models(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    names = f"{', '.join(MODELS)} (default: lda)"
    add("--model", type=_name, choices=MODELS, default="lda", metavar="NAME", help=names)
    for name, option in OPTIONS.items():
        users = ", ".join(model for model, kind in MODELS.items() if name in kind.options)
        value: dict[str, Any] = {"metavar": option.metavar, "type": option.type}
        value = value if option.metavar else {"action": "store_true"}
        add(_flag(name), default=None, help=f"{users}: {option.help}", **value)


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


def side_info_columns(arguments: argparse.Namespace, documents: Documents) -> dict[str, Any]:
    """What the model learns from besides the words, with one value for each document."""
    options = OPTIONS | dict(MODELS[arguments.model].columns)
    return {
        name: read(documents, text, **given(arguments, *options[name].uses))
        for name, text in given(arguments, *options).items()
        if (read := options[name].column) is not None
    }


def inference_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """To save among a model's settings, for `side_info_for`: the arguments that name the columns it infers with."""
    kind = MODELS[arguments.model]
    uses = [used for name in kind.infers_with for used in kind.columns.get(name, OPTIONS[name]).uses]
    return {"known": given(arguments, "model", *kind.infers_with, *uses)} if kind.infers_with else {}


def side_info_for(fitted: Fitted, documents: Documents) -> dict[str, Any]:
    """The keywords of `transform` for these documents: the columns that the model was fitted with."""
    saved = fitted.provenance.settings.get("known")
    if saved is None:
        return {}
    names = [saved[name] for name in MODELS[saved["model"]].infers_with]
    present = {plain(name) for name in (*documents.columns, documents.id_column or "")}
    if not any(plain(part) in present for name in names for part in (name, *name.split(","))):
        tell(f"Note: the file has no column {listed(names)}, so its topics come from its words alone.")
        return {}
    return side_info_columns(argparse.Namespace(**saved), documents)
