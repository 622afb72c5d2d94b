"""What a model adds to the results that all models share. A model with nothing to add needs nothing here."""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatch
from typing import Any, NamedTuple

from jaxtopics.api.fitted import Fitted
from jaxtopics.data.corpus import Corpus
from jaxtopics.report.sheets import Sheet


class Card(NamedTuple):
    """A box on the page: lists of weighted words, and perhaps boxes within it, which makes a tree."""

    title: str
    detail: str = ""
    lists: Sequence[tuple[str, Sequence[tuple[str, float]]]] = ()
    topic: int | None = None  # that the title links to
    children: Sequence[Any] = ()


class View(NamedTuple):
    """A tab of the page, and the tables that go with it, by the stem of their file's name."""

    title: str
    explanation: str
    cards: Sequence[Card]
    sheets: dict[str, Sheet]


@singledispatch
def views(fitted: Fitted, corpus: Corpus, ids: list[str], id_name: str) -> list[View]:
    """Register a function for a fitted class to give it views."""
    return []
