"""Patterns with Unicode's classes of characters, such as `\\p{L}`, which the standard library lacks."""

from __future__ import annotations

from typing import Any


class UnicodePattern:
    """A pattern of the `regex` package. It is compiled at its first use, so fitting counts does not need that."""

    def __init__(self, source: str) -> None:
        self.source = source

    def __getattr__(self, name: str) -> Any:
        import regex

        vars(self)[name] = value = getattr(regex.compile(self.source), name)
        return value
