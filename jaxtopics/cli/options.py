"""Kinds of argument that several commands take."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any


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


def add_checkpoint(parser: Any) -> None:
    parser.add_argument(
        "--checkpoint",
        metavar="FILE",
        help="keep the fit's position here each minute; if it exists, go on from it",
    )


def add_seed(parser: Any) -> None:
    parser.add_argument(
        "--seed",
        type=whole(0),
        default=0,
        metavar="N",
        help="the same seed gives the same result (default: 0)",
    )


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that were typed, so that the library's own defaults hold for the rest."""
    values = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}
