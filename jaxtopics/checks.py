"""Checks of the numbers that users pass, with errors that say what to do."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from jaxtopics.types import InputError, float_type


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}; expected a whole number, at least {least}.")


def as_prior(name: str, value: Any, *, allow_zero: bool = False, required: bool = False) -> Any:
    """A checked array. None stays None unless one is `required`, and a traced value is taken on trust."""
    if value is None and required:
        raise InputError(f"{name} is None, but this model cannot learn it; expected a number or an array.")
    if value is None or isinstance(value, jax.core.Tracer):
        return value
    try:
        prior = np.asarray(value, float_type())
    except (TypeError, ValueError):
        raise InputError(f"{name} is {value!r:.60}; expected a number or an array of numbers.") from None
    valid = np.isfinite(prior) & (prior >= 0 if allow_zero else prior > 0)
    if not valid.all():
        wanted = "zero or more" if allow_zero else "positive"
        raise InputError(f"{name} holds {prior[~valid][0]:g}; a prior must be {wanted} and finite.")
    return prior


def check_shape(name: str, value: Any, rows: int, columns: int, meaning: str) -> None:
    """A prior is one number, one for each column, or one for each row and column."""
    if value is not None and np.shape(value) not in ((), (columns,), (rows, columns)):
        raise InputError(
            f"{name} has shape {np.shape(value)}; expected a number, ({columns},), "
            f"or ({rows}, {columns}) for {meaning}."
        )
