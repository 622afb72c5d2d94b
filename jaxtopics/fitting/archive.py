"""A fitted model as named arrays and JSON. The names of models and of their fields are part of the format."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxtopics import storage
from jaxtopics.fitting.driver import History
from jaxtopics.fitting.model import Model
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.text.vocabulary import as_vocabulary
from jaxtopics.types import InputError, Tree


def write(
    path: str | os.PathLike[str], model: Model, parameters: Tree, provenance: Mapping[str, Any]
) -> None:
    arrays: dict[str, np.ndarray] = {}

    def split(group: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """Move the arrays out, and return the rest."""
        rest = {
            name: value for name, value in values.items() if not isinstance(value, np.ndarray | jax.Array)
        }
        arrays.update({f"{group}.{name}": np.asarray(values[name]) for name in values if name not in rest})
        return {
            name: value.item() if isinstance(value, np.generic) else value for name, value in rest.items()
        }

    tokenizer, history = provenance["tokenizer"], provenance["history"]
    fields = dataclasses.fields(model)  # type: ignore[arg-type]
    metadata = {
        "name": type(model).__name__,
        "model": split("model", {field.name: getattr(model, field.name) for field in fields}),
        "parameters": split("parameters", parameters._asdict()),
        "history": None if history is None else split("history", vars(history)),
        "vocabulary": provenance["vocabulary"],
        "tokenizer": None if tokenizer is None else tokenizer.to_settings(),
        "settings": provenance["settings"],
    }
    storage.save(path, arrays, metadata, kind="model")


def read(
    path: str | os.PathLike[str], models: Mapping[str, type[Model]]
) -> tuple[Model, Tree, dict[str, Any]]:
    arrays, metadata = storage.load(path, kind="model")

    def join(group: str) -> dict[str, Any]:
        own = {
            name.partition(".")[2]: value for name, value in arrays.items() if name.startswith(f"{group}.")
        }
        return {**metadata[group], **own}

    if metadata.get("name") not in models:
        raise InputError(
            f"{path} holds a model, {metadata.get('name')!r:.40}, that this jaxtopics lacks. Upgrade it."
        )
    try:
        model = models[metadata["name"]](**join("model"))
        parameters = jax.device_put(model.Parameters(**join("parameters")))
        vocabulary, tokenizer = metadata["vocabulary"], metadata["tokenizer"]
        if vocabulary is not None and len(vocabulary) != parameters.topics.shape[1]:
            raise ValueError("its vocabulary and its topics differ in size")
        provenance = {
            "vocabulary": None if vocabulary is None else as_vocabulary(vocabulary),
            "tokenizer": None if tokenizer is None else Tokenizer.from_settings(tokenizer),
            "history": None if metadata["history"] is None else History(**join("history")),
            "settings": metadata["settings"],
        }
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{path} is a damaged model file: {error}") from None
    return model, parameters, provenance
