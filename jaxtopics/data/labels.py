"""Class labels as people give them, turned into topic numbers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxtopics.data.columns import as_list, is_missing, listed
from jaxtopics.types import InputError

UNLABELLED = -1
Label = str | int | float


def number_labels(
    labels: Any, num_documents: int, num_topics: int
) -> tuple[Int[np.ndarray, " D"], tuple[Label, ...]]:
    """Each document's topic or UNLABELLED, and the label of each leading topic.

    None, NaN, "" and −1 mean no label. Numbers from 0 to K − 1 are topics; other labels take the topics in
    sorted order. Names that differ only in letter case or spacing are one class.
    """
    values = as_list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    if len(values) != num_documents:
        raise InputError(
            f"There are {len(values):,} labels for {num_documents:,} documents. "
            "Give one for each, with None for an unlabelled document."
        )
    values = [_tidy(value, row) for row, value in enumerate(values)]
    keys = [value.casefold() if isinstance(value, str) else value for value in values]
    spellings = dict(zip(reversed(keys), reversed(values), strict=True))  # the first of each
    spellings.pop(None, None)
    if (
        spellings.pop(UNLABELLED, None) is not None
        and len(spellings) == num_topics - 1
        and all(not isinstance(key, str) for key in spellings)
    ):
        raise InputError(
            "The label -1 could be the missing class or mean no label. "
            "Give None for no label, and another number or a name for a class."
        )
    order = sorted(spellings, key=lambda key: (isinstance(key, str), key))
    if order and all(isinstance(key, int) and 0 <= key < num_topics for key in order):
        order = list(range(num_topics))
    classes = tuple(spellings.get(key, key) for key in order)
    if len(classes) > num_topics:
        raise InputError(
            f"The labels have {len(classes):,} classes ({listed(map(str, classes))}), but the model has "
            f"{num_topics} topics. Give it a topic for each class."
        )
    topics = {key: topic for topic, key in enumerate(order)}
    return np.array([topics.get(key, UNLABELLED) for key in keys], np.int32), classes


def _tidy(value: Any, row: int) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if is_missing(value):
        return None
    if isinstance(value, str):
        return " ".join(value.split()) or None
    if not isinstance(value, int | float):
        raise InputError(f"The label of row {row} is {value!r:.40}; expected a name, a number or None.")
    return int(value) if isinstance(value, float) and value.is_integer() else value
