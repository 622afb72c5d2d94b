"""Results to standard output and progress to standard error. No text of a user's can steer the terminal."""

from __future__ import annotations

import json
import math
import re
import shutil
import sys
from collections.abc import Iterable
from typing import Any

from jaxtopics.io.sheets import Sheet
from jaxtopics.report.views import View

# Control codes, the marks that reverse the direction of writing, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def show(line: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def fail(message: str) -> None:
    tell(f"jaxtopics: error: {' '.join(message.splitlines())}")


def show_json(value: Any) -> None:
    """One line of ASCII, with null for a number that is not finite."""
    print(json.dumps(finite(value)))


def finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def show_topics(sheet: Sheet, words: list[list[str]], *, fit_width: bool = False) -> None:
    width = shutil.get_terminal_size().columns if fit_width and sys.stdout.isatty() else math.inf
    show("topic   size  words")
    for row, own in zip(sheet.records(), words, strict=True):
        start = f"{row['topic']:5d} {row['size']:6.1%}  " + (f"[{row['name']}] " if row["name"] else "")
        while len(own) > 3 and len(start + " ".join(own)) > width:
            own = own[:-1]
        show(start + " ".join(own))


def show_views(views: Iterable[View]) -> None:
    for view in views:
        for line in ("", *view.summary) if view.summary else ():
            show(line)


def view_records(views: Iterable[View]) -> dict[str, Any]:
    return {f"{view.noun}s": list(view.sheet.records()) for view in views}


def topic_records(sheet: Sheet, words: list[list[str]]) -> list[dict[str, Any]]:
    """The rows of `topics.csv` for a script, with the words as a list."""
    records = [row | {"words": own} for row, own in zip(sheet.records(), words, strict=True)]
    return [{name: value for name, value in row.items() if name != "distinctive_words"} for row in records]


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
