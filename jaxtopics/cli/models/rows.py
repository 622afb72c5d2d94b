"""The rows of the tables of options and of models."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from jaxtopics.models.base import Model


class Option(NamedTuple):
    """`--NAME`. It is the model's keyword NAME, or that of `fit` if it names a column."""

    help: str
    metavar: str | None = None  # None makes it a switch
    type: Callable[[str], Any] = str
    read: Callable[[str], Any] | None = None  # turns a path into the value
    column: Callable[..., Any] | None = None  # from the `Documents` and the text, a value for each document
    uses: tuple[str, ...] = ()  # other arguments that `column` takes as keywords
    for_model: bool = True  # False if it only tells how to read a column


class Kind(NamedTuple):
    model: Callable[..., Model]
    options: tuple[str, ...] = ()
    sized: bool = True  # whether it takes --topics
    needs: tuple[str, ...] = ()  # options that must be given; "a|b" is either
    infers_with: tuple[str, ...] = ()  # options whose columns `transform` takes too
    columns: Mapping[str, Option] = MappingProxyType({})  # options whose columns it reads in a way of its own
