"""Clocks, peak memory and fresh processes."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import multiprocessing
import os
import pickle
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the seconds until it was ready."""
    started = time.perf_counter()
    result = work()
    if "jax" in sys.modules:
        sys.modules["jax"].block_until_ready(result)
    return result, time.perf_counter() - started


def first_and_steady(work: Callable[[], Any], repeats: int = 3) -> tuple[float, float]:
    """The seconds of a first call, which compiles, and of the quickest later one."""
    first, *later = (timed(work)[1] for _ in range(1 + repeats))
    return first, min(later)


def peak_megabytes(with_workers: bool = False) -> float:
    """This process's peak resident memory. Workers add those alive, or else the largest that has ended."""
    unit = 1e-6 if sys.platform == "darwin" else 1024e-6
    # On Linux, `ru_maxrss` starts from the parent's peak.
    own = _high_water("self") or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    if not with_workers:
        return own
    alive = sum(_high_water(child.pid) for child in multiprocessing.active_children())
    return own + (alive or resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)


def _high_water(process: int | str | None) -> float:
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text()):
            return int(found[1]) * 1024e-6
    return 0.0


def run_python(*arguments: Any, **options: Any) -> None:
    """A new interpreter that sees the benchmarks, and no cache of compiled programs."""
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {"JAX_ENABLE_COMPILATION_CACHE": "false", "PYTHONPATH": os.pathsep.join(paths)}
    subprocess.run([sys.executable, *map(str, arguments)], env=os.environ | settings, check=True, **options)


def in_fresh_process[T](function: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
    """Call a module-level function in a new interpreter."""
    module = function.__module__
    module = Path(inspect.getfile(function)).stem if module == "__main__" else module
    with tempfile.TemporaryDirectory() as folder:
        letter = Path(folder, "call")
        letter.write_bytes(pickle.dumps((module, function.__name__, arguments)))
        run_python("-m", __name__, letter, timeout=timeout)
        return pickle.loads(letter.read_bytes())


def _answer(letter: Path) -> None:
    module, name, arguments = pickle.loads(letter.read_bytes())
    letter.write_bytes(pickle.dumps(getattr(importlib.import_module(module), name)(*arguments)))


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
