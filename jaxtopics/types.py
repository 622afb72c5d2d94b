"""Names shared by every layer.

Shapes use these axes: D documents, V words, K topics, N entries of one document, and, in a packed
corpus, B blocks of R rows of S slots.
"""

from __future__ import annotations

import dataclasses
from typing import Any, dataclass_transform

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

type Key = PRNGKeyArray
type Scalar = Float[Array, ""]
type Tree = Any  # a pytree of arrays


class InputError(ValueError):
    """What the user gave cannot be used. The message says what was given, what was expected and what to do."""


class TopicWarning(UserWarning):
    """A fit or an update has ended with topics that are not what they seem."""


def float_type() -> np.dtype:
    """float32, or float64 when the caller has turned it on."""
    return np.dtype(jax.dtypes.canonicalize_dtype(np.float64))


def on_host(value: int | bool) -> Any:
    """A counter or flag for a pytree of arrays. Making it on the device would cost a compilation."""
    return np.bool_(value) if isinstance(value, bool) else np.int32(value)


def static(**options: Any) -> Any:
    """A field of a `pytree` that shapes the program, so that changing it recompiles."""
    return dataclasses.field(metadata={"static": True}, **options)


def for_training() -> Any:
    """A field of a model that `bind` fills from the training documents. The fitted model does not keep it."""
    return dataclasses.field(default=None, kw_only=True, repr=False, metadata={"for_training": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static, dataclasses.field))
def pytree[T](cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass whose fields are traced, except the `static` ones."""
    cls = dataclasses.dataclass(frozen=True, eq=False)(cls)
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    fixed = [field.name for field in fields if field.metadata.get("static")]
    traced = [field.name for field in fields if field.name not in fixed]
    keys = [jax.tree_util.GetAttrKey(name) for name in traced]

    def flatten(node: T) -> tuple[list[Any], tuple[Any, ...]]:
        values = vars(node)
        return [values[name] for name in traced], tuple([values[name] for name in fixed])

    def flatten_with_keys(node: T) -> tuple[list[Any], tuple[Any, ...]]:
        children, settings = flatten(node)
        return list(zip(keys, children, strict=True)), settings

    def unflatten(settings: tuple[Any, ...], children: Any) -> T:
        # Gradients and placeholders pass through here, so the constructor's checks must not run.
        node = object.__new__(cls)
        vars(node).update(zip(fixed + traced, (*settings, *children), strict=True))
        return node

    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)
    return cls
