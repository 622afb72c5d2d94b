"""What a public kernel does to its arguments first, so that it takes any float type and any sharding."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax
import numpy as np


def public_kernel[**P, T](kernel: Callable[P, T]) -> Callable[P, T]:
    """The kernel, on any mesh, with narrower floats made float32 first. bfloat16 cannot count past 256."""
    on_mesh = on_any_mesh(kernel)

    def widen(value: Any) -> Any:
        narrow = hasattr(value, "astype") and jax.dtypes.issubdtype(value.dtype, np.floating)
        return value.astype(np.float32) if narrow and value.dtype.itemsize < 4 else value

    @wraps(kernel)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        return on_mesh(*map(widen, arguments), **{name: widen(value) for name, value in keywords.items()})

    return call


def on_any_mesh[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Under explicit mesh axes, the compiler shards the function, since a gather has no sharding of its own.

    A result whose first axis is as long as an argument's sharded first axis is sharded like it. The rest are whole.
    """

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        leaves, structure = jax.tree.flatten((arguments, keywords))
        arrays = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}
        sharded = [kind for kind in map(jax.typeof, arrays.values()) if any(kind.sharding.spec)]
        if not sharded:
            return function(*arguments, **keywords)

        def of_arrays(arrays: dict[int, jax.Array]) -> T:
            arguments, keywords = jax.tree.unflatten(
                structure, [arrays.get(*each) for each in enumerate(leaves)]
            )
            return function(*arguments, **keywords)

        mesh, axes = sharded[0].sharding.mesh, {kind.shape[:1]: kind.sharding.spec[0] for kind in sharded}
        shapes = {place: jax.ShapeDtypeStruct(each.shape, each.dtype) for place, each in arrays.items()}
        shardings = jax.tree.map(
            lambda result: jax.NamedSharding(mesh, jax.P(*filter(None, [axes.get(result.shape[:1])]))),
            jax.eval_shape(of_arrays, shapes),
        )
        automatic: Any = jax.sharding.auto_axes(of_arrays, axes=mesh.explicit_axes, out_sharding=shardings)
        return jax.jit(automatic)(arrays)

    return call
