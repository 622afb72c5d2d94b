"""How the current back end wants its work cut, and the runner that gives it that work."""

from __future__ import annotations

import ctypes
import os
import platform
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import islice
from typing import Any

import jax
import numpy as np

from jaxtopics.algorithms import Job, Runner
from jaxtopics.algorithms.base import SliceFunction
from jaxtopics.layout.blocks import Fold
from jaxtopics.layout.packing import Layout
from jaxtopics.layout.platform import accelerator_layout, current_device, device_memory
from jaxtopics.types import Tree

MIN_SLICE_ENTRIES = 4096  # less work does not repay a thread
LARGE_STATE = 250_000_000  # bytes


def num_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _has_glibc() -> bool:
    """Asked once, because without glibc the answer comes from scanning the interpreter's file."""
    return platform.libc_ver()[0] == "glibc"


def release_free_memory(state: Tree) -> None:
    """glibc keeps what each thread has freed, which with a large state adds a quarter to the peak."""
    if _has_glibc() and sum(getattr(x, "nbytes", 0) for x in jax.tree.leaves(state)) > LARGE_STATE:
        ctypes.CDLL(None).malloc_trim(0)


def reuse_freed_memory() -> None:
    """Else glibc returns each pass's tables to the system, and faulting them in again takes up to a tenth of a fit.

    It keeps twice the size of the largest block that was freed, for blocks of under 32 MB (see mallopt(3)).
    """
    np.empty(31 << 20, np.uint8)


def in_this_context[T](function: Callable[..., T]) -> Callable[..., T]:
    """The function, for another thread to call with this one's JAX settings."""
    wide, device = jax.config.jax_enable_x64, jax.config.jax_default_device

    def call(*arguments: Any) -> T:
        with jax.enable_x64(wide), jax.default_device(device):
            return function(*arguments)

    return call


class Backend(Runner):
    """On a CPU each shard runs on a thread; an accelerator queues them."""

    num_hosts = 1
    shape = 1, 1  # how many devices share the documents, and the topics
    resident = 0.0  # the bytes of a fit's tables and documents on one device, which its calls cannot use

    def __init__(self, num_threads: int | None = None, device: Any = None) -> None:
        self.device = device or current_device()
        self.on_cpu = self.device.platform == "cpu"
        self.num_threads = (num_threads or num_cores()) if self.on_cpu else 1

    @property
    def memory(self) -> int:
        """Of one device."""
        return device_memory(self.device)

    def layout(self, num_entries: int, width: int, folds_at_once: int = 1, num_folds: int = 1) -> Layout:
        if not self.on_cpu:
            return accelerator_layout(width, self.memory, self.resident)
        worthwhile = max(num_entries // (num_folds * MIN_SLICE_ENTRIES), 1)
        return Layout(num_slices=min(-(-self.num_threads // folds_at_once), worthwhile), shares_programs=True)

    def put(self, data: Tree) -> Tree:
        return jax.device_put(data)

    def put_fold(self, fold: Fold) -> Fold:
        return jax.device_put(fold)

    def put_like(self, values: np.ndarray, like: Any) -> Any:
        """Stored values, held as `like` is."""
        return jax.device_put(values) if isinstance(like, jax.Array) else values[()]

    def first_hosts(self, flag: bool) -> bool:
        """The first host's value of a flag, among hosts that must act together. The others wait for it."""
        if self.num_hosts == 1:
            return flag
        from jax.experimental.multihost_utils import broadcast_one_to_all

        return bool(broadcast_one_to_all(np.int32(flag)))

    def close(self) -> None:
        """Ends any work done ahead."""

    def map(self, function: SliceFunction, jobs: Sequence[Job]) -> list[tuple[Tree, tuple[Tree, ...]]]:
        results = iter(self.spread(function, [each for job in jobs for each in job.arguments()]))
        return [self.collect(list(islice(results, len(job.fold)))) for job in jobs]

    def spread[T](self, function: Callable[..., T], calls: Sequence[Sequence[Tree]]) -> Iterable[T]:
        """`call` with each list of arguments, side by side."""
        if self.num_threads == 1 or len(calls) == 1:
            return [self.call(function, *arguments) for arguments in calls]
        return list(_threads(self.num_threads).map(in_this_context(partial(self._finish, function)), calls))

    def _finish[T](self, function: Callable[..., T], arguments: Sequence[Tree]) -> T:
        return jax.block_until_ready(self.call(function, *arguments))


@cache
def _threads(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="jaxtopics")
