"""A command as it can be shown to others. The names of folders tell of people, clients and projects."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

# The values of these are the user's own words, in which a slash means no folder.
_WORDS = re.compile(
    r"--(title|name|text|id|sheet|split|time|group|cluster|labels|label-separator|response|covariates)"
)
_OPTION = re.compile(r"(--[\w-]+=|-o=?(?=.))?(.*)", re.DOTALL)


def without_folders(typed: Sequence[str]) -> str:
    """Files keep their own names, and the folder of the results is DIR."""
    shown = []
    for before, argument in zip(["", *typed], typed, strict=False):
        option, value = _OPTION.fullmatch(argument).groups("")  # type: ignore[union-attr]
        owner = option.rstrip("=") or before
        if owner in ("--out", "-o"):
            value = "DIR"
        elif not _WORDS.fullmatch(owner):
            value = re.split(r"[/\\]", value.rstrip("/\\"))[-1]
        shown.append(option + value)
    return shlex.join(shown)
