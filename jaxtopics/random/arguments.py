"""The rules for dtypes, shapes and parameters that all draws and densities share."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxtopics.checks import as_prior, check_shape
from jaxtopics.types import InputError

type Shape = int | Sequence[int]


def as_floats(*values: ArrayLike) -> list[Array]:
    """The values in the widest float dtype among them, at least float32, or else in JAX's default one."""
    arrays = [jnp.asarray(value) for value in values]
    sizes = [a.dtype.itemsize for a in arrays if jnp.issubdtype(a.dtype, jnp.floating) and not a.weak_type]
    dtype = np.float32 if sizes and max(sizes) <= 4 else jax.dtypes.canonicalize_dtype(float)
    return [array.astype(dtype) for array in arrays]


def check_non_negative(name: str, value: ArrayLike, *, whole: bool = False) -> None:
    """Checks NumPy and Python values. A JAX array may be traced or still being computed, so it passes."""
    if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value)):
        return
    values = np.asarray(value)
    valid = (values >= 0) & np.isfinite(values)
    if whole:
        valid &= (values < 2**31) & (values == np.floor(values))
    if not valid.all():
        expected = "whole numbers from 0 to 2^31 − 1" if whole else "finite numbers, none negative"
        raise InputError(f"{name} holds {values[~valid][0]}; expected {expected}.")


def as_shape(shape: Shape) -> tuple[int, ...]:
    return tuple(int(size) for size in np.atleast_1d(shape))


def draw_shape(shape: Shape | None, *batches: tuple[int, ...]) -> tuple[int, ...]:
    """The shape asked for, which the parameters' batch shapes must broadcast to; by default, theirs."""
    wanted = () if shape is None else as_shape(shape)
    try:
        common = np.broadcast_shapes(wanted, *batches)
    except ValueError:
        common = None
    if common is None or (shape is not None and common != wanted):
        raise InputError(
            f"Parameters of batch shape {' and '.join(map(str, batches))} do not broadcast to "
            f"{'one shape' if shape is None else wanted}. A shape leaves out the axis of categories."
        )
    return common


def batch_shape(name: str, vectors: Array) -> tuple[int, ...]:
    """The shape without its last axis, which holds the categories."""
    if vectors.ndim == 0 or vectors.shape[-1] == 0:
        raise InputError(f"{name} has shape {vectors.shape}; expected (..., K) with at least one category.")
    return vectors.shape[:-1]


def as_topics(topics: np.typing.ArrayLike) -> np.ndarray:
    """A checked topics-by-words matrix on the host, in float64, with its rows normalised."""
    try:
        rows = np.asarray(topics, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"topics is a {type(topics).__name__}; expected a dense (K, V) array of numbers."
        ) from error
    if rows.ndim != 2 or rows.size == 0:
        raise InputError(f"topics has shape {rows.shape}; expected (K, V), one row for each topic.")
    totals = rows.sum(1, keepdims=True)
    valid = (rows.min(1) >= 0) & np.isfinite(totals[:, 0]) & (totals[:, 0] > 0)
    if not valid.all():
        raise InputError(
            f"Topic {valid.argmin()} has a negative, NaN or infinite weight, or only zeros. "
            "Expected probabilities or counts; exponentiate log-probabilities first."
        )
    return rows / totals


def as_concentrations(name: str, value: np.typing.ArrayLike, rows: int, columns: int) -> np.ndarray:
    """Checked concentrations, as (1, columns) if all rows share them and (rows, columns) if not."""
    check_shape(name, value, rows, columns, "one in each row")
    as_prior(name, value, required=True)
    prior = np.asarray(value, np.float64)
    return prior if prior.ndim == 2 else np.broadcast_to(prior, (1, columns))
