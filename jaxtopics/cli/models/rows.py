"""The rows of the tables of options and of models."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from jaxtopics.data.documents import Documents
from jaxtopics.models.base import Model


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
