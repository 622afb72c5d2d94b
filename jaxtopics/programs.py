"""Compiled programs, of which a process keeps only the latest.

A corpus of another shape compiles about fifteen, and `jax.jit` would keep them all. Each holds a megabyte and
some twenty memory maps, and XLA crashes at Linux's usual limit of 65,530 maps.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from threading import Lock
from typing import Any

import jax
from jax._src import xla_bridge  # JAX has no public way to ask whether it has started without starting it

from jaxtopics.types import Tree

MOST_PROGRAMS = 256
_lock = Lock()  # or two threads could each make a program for the same shapes
_process = {"started": False, "forked": False}


def compiled[T](function: Callable[..., T], **options: Hashable) -> Callable[..., T]:
    """As `jax.jit`, for positional arguments."""

    def call(*arguments: Tree) -> T:
        require_own_runtime()
        leaves, structure = jax.tree.flatten(arguments)
        shapes = tuple([getattr(leaf, "shape", ()) for leaf in leaves])
        with _lock:
            program = _program(function, structure, shapes, **options)
        return program(*arguments)

    return call


def require_own_runtime() -> None:
    """A forked process has JAX's state but not its threads, so its first program would wait for ever."""
    if _process["forked"]:
        raise RuntimeError(
            "This process was forked after JAX had started, and JAX cannot run in it. Start workers with spawn: "
            "multiprocessing.get_context('spawn'). In a server that forks, load the model in each worker."
        )


def _before_fork() -> None:
    """The parent asks, because in the child a lock of JAX's may be held for good."""
    _process["started"] = xla_bridge.backends_are_initialized()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_child=lambda: _process.update(forked=_process["started"])
    )


@lru_cache(MOST_PROGRAMS)
def _program[T](function: Callable[..., T], *_signature: Hashable, **options: Any) -> Any:
    # JAX keeps what it compiled for as long as the function lives, so each signature has a function of its own.
    return jax.jit(wraps(function)(lambda *arguments: function(*arguments)), **options)
