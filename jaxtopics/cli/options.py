"""Kinds of argument that several commands and models take."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from jaxtopics.fitting.model import Model
from jaxtopics.io.documents import Documents


def whole(least: int = 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number, at least {least}, but got {text!r}")
        return int(text)

    return parse


def share(text: str) -> float:
    """From 0 to 1, or a percentage."""
    try:
        if 0 <= (value := float(text[:-1]) / 100 if text.endswith("%") else float(text)) <= 1:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a share from 0 to 1, but got {text!r}")


def add_model_file(parser: Any, **more: Any) -> None:
    parser.add_argument("saved", metavar="MODEL", help="the folder that fit wrote, or a model file", **more)


def add_overwrite(parser: Any) -> None:
    parser.add_argument("--overwrite", "--force", action="store_true", help="replace earlier results")


def add_json(parser: Any, what: str = "print JSON for a script") -> None:
    parser.add_argument("--json", action="store_true", help=what)


def add_top_topics(parser: Any) -> None:
    about = "list each document's N largest topics, in place of a column for every topic"
    parser.add_argument("--top-topics", type=whole(), metavar="N", help=about)


def add_checkpoint(parser: Any) -> None:
    parser.add_argument(
        "--checkpoint",
        metavar="FILE",
        help="keep the fit's position here each minute; if it exists, go on from it",
    )


def add_seed(parser: Any) -> None:
    about = "the same seed gives the same result (default: 0)"
    parser.add_argument("--seed", type=whole(0), default=0, metavar="N", help=about)


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that were typed, so that the library's own defaults hold for the rest."""
    values = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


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


SHARED_OPTIONS = {
    "alpha": Option("the prior on a document's topics (for lda, learned by default)", "X", float),
    "eta": Option("the prior on a topic's words (for lda, learned by default)", "X", float),
    "smoothing": Option("added to each word's count", "X", float),
    "labels": Option("documents' classes; an empty cell is unlabelled", "COLUMN", column=Documents.column),
}
