"""Digamma and log-gamma for positive arguments.

JAX's own also handle negative ones, which makes them several times slower to compile and to run.
These shift the argument by four and sum the asymptotic series, which is exact to float32 rounding.
Wider types go to JAX.
"""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


@jax.jit
def digamma(x: Float[Array, "..."]) -> Float[Array, "..."]:
    """ψ(x), for x > 0."""
    if x.dtype != jnp.float32:
        return jax.lax.digamma(x)
    y = x + 4
    r = 1 / (y * y)
    outer = x * (x + 3)  # 1/x + 1/(x + 3) and 1/(x + 1) + 1/(x + 2) share a numerator
    shift = (2 * x + 3) * (1 / outer + 1 / (outer + 2))
    return jnp.log(y) - 0.5 / y - r * (1 / 12 - r * (1 / 120 - r / 252)) - shift


@jax.jit
def gammaln(x: Float[Array, "..."]) -> Float[Array, "..."]:
    """log Γ(x), for x > 0."""
    if x.dtype != jnp.float32:
        return jax.lax.lgamma(x)
    y = x + 4
    r = 1 / (y * y)
    shift = (x / y) * ((x + 1) / y) * ((x + 2) / y) * ((x + 3) / y)  # scaled so that it cannot overflow
    series = (1 / 12 - r * (1 / 360 - r / 1260)) / y
    return (x - 0.5) * jnp.log(y) - y + 0.5 * math.log(2 * math.pi) + series - jnp.log(shift)
