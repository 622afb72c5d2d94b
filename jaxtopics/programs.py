"""Compiled programs, of which a process keeps only the latest.

A corpus of another shape compiles about fifteen, and `jax.jit` would keep them all. Each holds a megabyte and
some twenty memory maps, and XLA crashes at Linux's usual limit of 65,530 maps.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from threading import Lock
from typing import Any, TypeVar

import jax

from jaxtopics.types import Tree

T = TypeVar("T")

MOST_PROGRAMS = 256
_lock = Lock()  # or two threads could each make a program for the same shapes


def compiled(function: Callable[..., T], **options: Hashable) -> Callable[..., T]:
    """As `jax.jit`, for positional arguments."""

    def call(*arguments: Tree) -> T:
        leaves, structure = jax.tree.flatten(arguments)
        shapes = tuple([getattr(leaf, "shape", ()) for leaf in leaves])
        with _lock:
            program = _program(function, structure, shapes, **options)
        return program(*arguments)  # type: ignore[no-any-return]

    return call


@lru_cache(MOST_PROGRAMS)
def _program(function: Callable[..., T], *_signature: Hashable, **options: Any) -> Any:
    # JAX keeps what it compiled for as long as the function lives, so each signature has a function of its own.
    return jax.jit(wraps(function)(lambda *arguments: function(*arguments)), **options)
