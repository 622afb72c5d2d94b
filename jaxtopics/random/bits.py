"""Cheap uniform draws: a keyed hash of each entry's position.

On a CPU, XLA runs threefry as a loop over whole arrays. This hash is some thirty integer operations that
fuse into whatever uses them. It is a statistical generator, not a cryptographic one.
"""

from __future__ import annotations

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, UInt32

from jaxtopics.random.arguments import Shape, as_shape
from jaxtopics.types import InputError, Key

_GOLDEN_RATIO = np.uint32(0x9E3779B9)


def uniform(
    key: Key, shape: Shape = (), dtype: DTypeLike = float, *, stream: ArrayLike = 0
) -> Float[Array, "..."]:
    """Uniform draws strictly between 0 and 1, in float32 (23 random bits) or float64 (52).

    Each integer `stream` from 0 to 2^31 − 1 gives independent draws from the same key. It may be traced,
    so a loop can pass its counter and split no keys.
    """
    shape, dtype = as_shape(shape), jax.dtypes.canonicalize_dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise InputError(f"Uniform draws are float32 or float64, not {dtype}.")
    if math.prod(shape) >= 2**32:
        raise InputError(
            f"One call makes fewer than 2^32 draws, not {shape}. Split the key and draw in parts."
        )
    return _uniform(key, stream, shape, dtype)


@partial(jax.jit, static_argnames=("shape", "dtype"))
def _uniform(key: Key, stream: ArrayLike, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    seed = jax.random.key_data(key)
    if seed.shape != (2,):  # another generator's key; this call also refuses an array of keys
        seed = jax.random.bits(key, (2,), np.uint32)
    position = lax.iota(np.uint32, math.prod(shape)).reshape(shape)
    stream = 2 * jnp.asarray(stream).astype(np.uint32)

    def leading_bits(count: int, stream: Array) -> Array:
        hashed = _mix(_mix(_mix(position ^ seed[0]) + (seed[1] + stream * _GOLDEN_RATIO)) ^ seed[0])
        return (hashed >> (32 - count)).astype(np.int32).astype(dtype)  # signed integers convert faster

    if dtype == np.float32:
        return (leading_bits(23, stream) + 0.5) * 2.0**-23
    return (leading_bits(26, stream) * 2.0**26 + leading_bits(26, stream + 1) + 0.5) * 2.0**-52


def _mix(x: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """A bijection in which every input bit moves every output bit. The constants are Wellons's lowbias32."""
    x = lax.mul(lax.bitwise_xor(x, lax.shift_right_logical(x, np.uint32(16))), np.uint32(0x7FEB352D))
    x = lax.mul(lax.bitwise_xor(x, lax.shift_right_logical(x, np.uint32(15))), np.uint32(0x846CA68B))
    return lax.bitwise_xor(x, lax.shift_right_logical(x, np.uint32(16)))
