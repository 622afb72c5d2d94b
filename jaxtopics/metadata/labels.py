"""Class labels as people give them, turned into topics."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxtopics.metadata.categories import (
    UNLABELLED,
    Label,
    category_key,
    find_categories,
    number_categories,
    one_each,
)
from jaxtopics.metadata.cells import as_list, cell_text, listed
from jaxtopics.types import InputError


def number_labels(
    labels: Any, num_documents: int, num_topics: int
) -> tuple[Int[np.ndarray, " D"], tuple[Label, ...]]:
    """Each document's topic or UNLABELLED, and the label of each leading topic.

    None, NaN, "" and −1 mean no label. Numbers from 0 to K − 1 are topics; other labels take the topics in
    sorted order.
    """
    values = one_each("labels", labels, num_documents)
    found = find_categories("labels", values, most=num_documents)
    classes, none = tuple(each for each in found if each != UNLABELLED), [UNLABELLED] * (UNLABELLED in found)
    if none and len(classes) == num_topics - 1 and not any(isinstance(each, str) for each in classes):
        raise InputError(
            "The label -1 could be the missing class or mean no label. "
            "Give None for no label, and another number or a name for a class."
        )
    if classes and all(isinstance(each, int) and 0 <= each < num_topics for each in classes):
        spellings = {each: each for each in classes}  # True stays True
        classes = tuple(spellings.get(topic, topic) for topic in range(num_topics))
    if len(classes) > num_topics:
        raise InputError(
            f"The labels have {len(classes):,} classes ({listed(map(str, classes))}), but the model has "
            f"{num_topics} topics. Give it a topic for each class."
        )
    topics = number_categories("labels", values, [*classes, *none])
    topics[topics == len(classes)] = UNLABELLED
    return topics, classes


def as_label_sets(labels: Any, num_documents: int) -> list[list[Any] | None]:
    """Each document's labels, from one label or several. None where they are not known."""
    sets: list[list[Any] | None] = []
    for value in one_each("labels", labels, num_documents):
        if isinstance(value, Iterable) and not isinstance(value, str | bytes):
            sets.append(as_list(value))
        else:
            sets.append([value] if category_key(value) else None)
    return sets


def split_labels(cells: Sequence[str], separator: str | None = None) -> list[list[str] | None]:
    """A column's cells as lists of labels. Commas separate them only if no cell has a semicolon, bar or line break."""
    marks = ";|\n" if any(mark in cell for cell in cells for mark in ";|\n") else ","
    pattern = re.compile(re.escape(separator) if separator else f"[{marks}]")

    def split(cell: str) -> list[str] | None:
        if cell.startswith("[") and cell.endswith("]"):  # a list, as JSON or Python writes it
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return list(map(cell_text, ast.literal_eval(cell)))
        return list(filter(str.strip, pattern.split(cell))) or None

    return list(map(split, cells))


def all_labels(sets: Sequence[list[Any] | None]) -> list[Any]:
    return list(chain.from_iterable(filter(None, sets)))


def allowed_topics(
    sets: Sequence[list[Any] | None], classes: Sequence[Label], free_topics: int
) -> Bool[np.ndarray, "D K"]:
    """Each document's labels, then the free topics. A row is all False if the labels say nothing."""
    rows = np.repeat(np.arange(len(sets)), [len(labels or ()) for labels in sets])
    topics = number_categories("labels", all_labels(sets), classes)
    allowed = np.zeros((len(sets), len(classes) + free_topics), bool)
    allowed[rows[topics >= 0], topics[topics >= 0]] = True
    allowed[:, len(classes) :] = (allowed.any(1) | np.array([labels == [] for labels in sets], bool))[:, None]
    return allowed
