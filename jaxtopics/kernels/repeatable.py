"""Adding values into a table's rows, with the same result in whatever order the device adds them."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

GOLDEN = np.uint32(2654435769)  # 2^32 over the golden ratio, whose multiples fill an interval most evenly
LEAST_BOUND = 1e-20  # so that the number of units in 1 stays finite


def add_at(
    table: Float[Array, "V *K"], rows: Int[ArrayLike, "*N"], values: Float[Array, "*N *K"]
) -> Float[Array, "V *K"]:
    """`table.at[rows].add(values)`, which a CPU does in a fixed order and an accelerator does not."""
    return jax.lax.platform_dependent(
        table, jnp.asarray(rows), values, cpu=_add_floats, default=add_in_fixed_point
    )


def _add_floats(table: Array, rows: Array, values: Array) -> Array:
    return table.at[rows].add(values)


@jax.custom_jvp
def add_in_fixed_point(
    table: Float[Array, "V *K"], rows: Int[Array, "*N"], values: Float[Array, "*N *K"]
) -> Float[Array, "V *K"]:
    """The sums in integers, whose order does not matter. A row that is given a NaN or an infinity becomes NaN.

    Each row's unit is the power of two that fits its largest possible sum in 30 bits, or 62 for float64. Values are
    rounded up or down by their position, so that many which are below one unit still add up to what they should.
    """
    size, dtype = len(table), values.dtype
    whole, bits = (jnp.int64, 62) if dtype == jnp.float64 else (jnp.int32, 30)
    rows, values = rows.ravel(), values.reshape(rows.size, table[0].size)
    largest = jnp.nan_to_num(jnp.abs(values).max(1, initial=0), nan=jnp.inf, posinf=jnp.inf)
    # Padding would send all of its zeros to one row, where they would queue. Past the end they are dropped.
    rows = jnp.where(largest > 0, rows.astype(jnp.int32), size)
    tops = jnp.full(size, LEAST_BOUND, dtype).at[rows].max(largest)
    bounds = tops * jnp.maximum(jnp.zeros(size, jnp.int32).at[rows].add(1), 1).astype(dtype)
    scale = jnp.ldexp(jnp.ones_like(bounds), bits - jnp.frexp(bounds)[1])
    scaled = values * scale.at[rows].get(mode="clip")[:, None]
    below = jnp.floor(scaled)
    thresholds = ((jnp.arange(len(rows), dtype=jnp.uint32) * GOLDEN) >> 8).astype(dtype) * 2.0**-24
    units = below.astype(whole) + (scaled - below > thresholds[:, None]).astype(whole)
    sums = jnp.zeros((size, values.shape[1]), whole).at[rows].add(units).astype(dtype)
    return table + (sums * jnp.where(jnp.isfinite(bounds), 1 / scale, jnp.nan)[:, None]).reshape(table.shape)


@add_in_fixed_point.defjvp
def _as_a_plain_sum(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    return add_in_fixed_point(*primals), _add_floats(tangents[0], primals[1], tangents[2])
