"""Documents' metadata as the features of a regression: categories, numbers and dates."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from jaxtopics.metadata.categories import as_numbers, find_categories, number_categories, one_each
from jaxtopics.metadata.cells import MISSING, as_list, cell_text, find_column, is_frame, parse_numbers
from jaxtopics.metadata.dates import parse_dates
from jaxtopics.types import InputError, float_type

CATEGORY, NUMBER, DATE = "category", "number", "date"
MAX_KNOTS, DOCUMENTS_PER_KNOT = 12, 100
FEW_VALUES = 7  # a number with no more is shown at each of them
_CELLS_TRIED = 60
_YEAR = re.compile(r"\d{4}|\d[-/.]\d+[-/.]\d")


class Design(NamedTuple):
    """A sparse matrix of documents by features. Feature 0 is the intercept; it is 0 where nothing is known."""

    features: Int[ArrayLike, "D N"]
    values: Float[ArrayLike, "D N"]


class Covariate(NamedTuple):
    """How one column becomes features. A missing value adds nothing to any of them.

    A category has an indicator for each level, a number is standardised, and a date is shared between the two
    knots around it, so that its effect is a broken line.
    """

    name: str
    kind: str
    # The categories; the mean, the standard deviation and, if it has few, a number's values; or the knots in seconds.
    levels: tuple[Any, ...]

    @property
    def features(self) -> list[str]:
        return [self.name] if self.kind == NUMBER else [f"{self.name}={each}" for each in self.grid()]

    def grid(self) -> list[Any]:
        """The values at which to show its effect."""
        if self.kind == NUMBER:
            return list(self.levels[2:]) or [self.levels[0] + steps * self.levels[1] for steps in (-1, 0, 1)]
        if self.kind == DATE:
            times = np.array(self.levels, "datetime64[s]")
            return [cell_text(time) for time in times.tolist()]
        return list(self.levels)

    def encode(self, cells: Sequence[Any]) -> tuple[Int[np.ndarray, "D N"], Float[np.ndarray, "D N"]]:
        """Features, counted from this covariate's first, and their values, which are NaN if missing."""
        if self.kind == CATEGORY:
            places = number_categories(_about(self.name), cells, self.levels)[:, None]
            return np.maximum(places, 0), np.where(places < 0, np.nan, 1)
        if self.kind == NUMBER:
            values = (as_numbers(_about(self.name), cells)[:, None] - self.levels[0]) / self.levels[1]
            return np.zeros(values.shape, int), values
        place = np.interp(_seconds(self.name, cells), self.levels, np.arange(len(self.levels)))
        before = np.minimum(np.nan_to_num(place), len(self.levels) - 2).astype(int)
        return np.stack([before, before + 1], 1), np.stack([before + 1 - place, place - before], 1)


def as_columns(covariates: Any, num_documents: int | None = None) -> dict[str, list[Any]]:
    """From a dict of columns, a data frame, a list of records or a matrix of numbers."""
    if is_frame(covariates):
        covariates = {name: covariates[name] for name in _column_names(covariates)}
    elif not isinstance(covariates, Mapping):
        if isinstance(covariates, str) or not isinstance(covariates, Iterable):
            raise InputError(
                f"covariates is {covariates!r:.60}; expected columns by name, such as {{'source': sources}}."
            )
        covariates = _columns_of_rows(covariates)
    if not covariates:
        raise InputError("covariates has no columns. Give some, such as {'source': sources}.")
    columns = {}
    for name, cells in covariates.items():
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            cells = cells.astype("datetime64[s]")  # finer ones would become integers
        if num_documents is None:
            num_documents = len(cells) if hasattr(cells, "__len__") else 1
        columns[str(name)] = one_each(_about(str(name)), cells, num_documents)
    return columns


def describe(columns: Mapping[str, Sequence[Any]], categorical: Iterable[str] = ()) -> tuple[Covariate, ...]:
    """Each column's kind and levels, from the training documents."""
    forced = {find_column(columns, name, "covariate") for name in categorical}
    return tuple(
        _describe(name, CATEGORY if name in forced else kind_of(cells), cells)
        for name, cells in columns.items()
    )


def design(covariates: Sequence[Covariate], columns: Mapping[str, Sequence[Any]]) -> Design:
    features, values, first = [], [], 1
    for covariate in covariates:
        own, weights = covariate.encode(columns[find_column(columns, covariate.name, "covariate")])
        features.append(first + own)
        values.append(weights)
        first += len(covariate.features)
    known = ~np.isnan(np.hstack(values)).all(1, keepdims=True)
    return Design(
        np.hstack([np.zeros(known.shape, int), *features]).astype(np.int32),
        np.nan_to_num(np.hstack([known, *values])).astype(float_type()),
    )


def kind_of(cells: Sequence[Any]) -> str:
    """What most of a sample of the cells are, so that one mistyped number is an error and not a category."""
    texts = [text for text in map(cell_text, dict.fromkeys(cells)) if text.strip().lower() not in MISSING]
    texts = texts[:: len(texts) // _CELLS_TRIED + 1]
    if 2 * sum(_reads(parse_numbers, text.replace(",", "")) for text in texts) > len(texts):
        return NUMBER
    dates = [text for text in texts if _YEAR.search(text)]
    readable = [any(_reads(parse_dates, text, order) for order in ("dmy", "mdy")) for text in dates]
    return DATE if 2 * sum(readable) > len(texts) else CATEGORY


def _reads(parse: Callable[..., Any], text: str, *options: Any) -> bool:
    try:
        parse([text], *options)
    except InputError:
        return False
    return True


def _describe(name: str, kind: str, cells: Sequence[Any]) -> Covariate:
    if kind == CATEGORY:
        levels: Any = find_categories(_about(name), cells)
    else:
        values = as_numbers(_about(name), cells) if kind == NUMBER else _seconds(name, cells)
        levels = np.unique(values := values[~np.isnan(values)])
    if len(levels) < 2:
        raise InputError(f"The covariate {name!r} never varies, so it can explain nothing. Leave it out.")
    if kind == NUMBER:
        levels = (
            float(values.mean()),
            float(values.std()),
            *levels[: FEW_VALUES * (len(levels) <= FEW_VALUES)].tolist(),
        )
    elif kind == DATE:
        shares = np.linspace(0, 1, np.clip(len(values) // DOCUMENTS_PER_KNOT, 2, MAX_KNOTS))
        levels = np.unique(np.quantile(values, shares, method="nearest")).astype(np.int64).tolist()
    return Covariate(name, kind, tuple(levels))


def _seconds(name: str, cells: Sequence[Any]) -> Float[np.ndarray, " D"]:
    times = parse_dates(list(map(cell_text, cells)), None, _about(name))
    return np.where(np.isnat(times), np.nan, times.astype(np.int64))


def _columns_of_rows(table: Any) -> dict[str, Any]:
    if getattr(table, "ndim", 0) == 1 and getattr(table.dtype, "kind", "O") != "O":
        return {getattr(table, "name", None) or "x0": table}
    rows = as_list(table)
    if all(isinstance(row, Mapping) for row in rows):
        return {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain.from_iterable(rows))}
    if not any(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return {getattr(table, "name", None) or "x0": rows}
    if len({np.shape(row) for row in rows}) > 1:
        raise InputError("The rows of covariates differ in length. Give None for a missing value.")
    return {f"x{place}": cells for place, cells in enumerate(zip(*rows, strict=True))}


def _column_names(frame: Any) -> Iterable[Any]:
    return frame.column_names if hasattr(type(frame), "column_names") else frame.columns


def _about(name: str) -> str:
    return f"the covariate {name!r}"
