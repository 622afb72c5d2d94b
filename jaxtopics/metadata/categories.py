"""What is known about each document besides its words: a number or a category."""

from __future__ import annotations

import unicodedata
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxtopics.metadata.cells import as_list, cell_text, is_frame, is_missing, listed, parse_numbers
from jaxtopics.types import InputError

UNLABELLED = -1
Label = str | int | float

MAX_CATEGORIES = 2000  # more suggests a column of ids or of numbers


def one_each(name: str, values: Any, num_documents: int) -> list[Any]:
    """A list with a value for each document."""
    if isinstance(values, str | Mapping) or is_frame(values) or not isinstance(values, Iterable):
        raise InputError(f"{name} is {values!r:.60}; expected one value for each document.")
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    items = as_list(values)
    if len(items) != num_documents:
        raise InputError(
            f"{name} has {len(items):,} values for {num_documents:,} documents. "
            "Give one for each, with None where it is missing."
        )
    return items


def as_numbers(name: str, values: Sequence[Any]) -> Float[np.ndarray, " D"]:
    """NaN where a value is missing."""
    if set(map(type, values)) <= {int, float, bool, type(None)}:
        numbers = np.array(values, float)
    else:
        numbers = parse_numbers(list(map(cell_text, values)), name)
    for row in np.flatnonzero(np.isinf(numbers)):
        raise InputError(f"In {name}, document {row + 1} has {numbers[row]}; expected a finite number.")
    return numbers


def category_key(value: Any) -> str:
    """The same for values that differ only in letter case or spacing, and empty for a missing one."""
    return "" if is_missing(value) else unicodedata.normalize("NFKC", str(_spelling(value))).casefold()


def find_categories(
    name: str, values: Iterable[Any], most: int = MAX_CATEGORIES, key_of: Callable[[Any], str] = category_key
) -> tuple[Label, ...]:
    """The distinct values, sorted. Those with the same key take the first spelling."""
    spellings: dict[str, Label] = {}
    for value in _distinct(name, values):
        if key := key_of(value):
            spellings.setdefault(key, _spelling(value))
    if len(spellings) > most:
        raise InputError(
            f"There are {len(spellings):,} distinct values in {name}, and the limit is {most:,}. "
            "Join the rare ones, or leave them out."
        )
    return tuple(
        sorted(
            spellings.values(),
            key=lambda each: (1, category_key(each)) if isinstance(each, str) else (0, each),
        )
    )


def number_categories(
    name: str, values: Sequence[Any], categories: Sequence[Label], key_of: Callable[[Any], str] = category_key
) -> Int[np.ndarray, " D"]:
    """Each value's place among the categories. A missing one is UNLABELLED, and so, with a warning, is another."""
    known = {key_of(category): place for place, category in enumerate(categories)}
    keys = {value: key_of(value) for value in _distinct(name, values)}
    if unknown := [cell_text(value) for value, key in keys.items() if key and key not in known]:
        warnings.warn(f"In {name}, these are ignored, as training had none: {listed(unknown)}.", stacklevel=2)
    places = {value: known.get(key, UNLABELLED) for value, key in keys.items()}
    return np.fromiter(map(places.__getitem__, values), np.int32, len(values))


def label_array(labels: Sequence[Any]) -> np.ndarray:
    """An array in which a number stays a number, even among names."""
    return np.array(labels, None if len(set(map(type, labels))) == 1 else object)


def _distinct(name: str, values: Iterable[Any]) -> Iterable[Any]:
    try:
        return dict.fromkeys(values)
    except TypeError:
        raise InputError(f"There is a list in {name}, where one name or number was expected.") from None


def _spelling(value: Any) -> Label:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, int | float):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    return " ".join(cell_text(value).split())
