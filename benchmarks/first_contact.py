"""Check an accelerator against its own host, in under nine minutes and with no network.

    python benchmarks first-contact
    python benchmarks first-contact --rehearse     # a CPU in the accelerator's layout, at small sizes

Each part runs in a process of its own and saves its rows at once, so one failure loses nothing else. It exits with
an error if a part fails, a seed does not repeat, or a perplexity differs from the CPU's by more than 3%.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Several processes share the device.

import breadth
import jax
import numpy as np
import throughput
from harness.measuring import CORES, first_and_steady, in_fresh_process, timed
from harness.records import Results, Row, command_line, line

import jaxtopics as jt
from jaxtopics.layout.platform import accelerator_layout
from jaxtopics.runners.backend import Backend

PARTS = "models", "candidate", "quality", "streams", "grid"
REHEARSAL = "rehearsal"
MODEL_STEPS = 24
LARGE, SMALL = (200_000, 30_000, 200), (2000, 2000, 50)  # documents, words and their length
GRID = "E-step", "crossfit", "variational", "gibbs"


@contextlib.contextmanager
def on(platform: str) -> Iterator[None]:
    def layout(self: Backend, num_entries: int, width: int, *_: int) -> Any:
        return accelerator_layout(width, 1 << 30)

    rehearsing = (
        mock.patch.object(Backend, "layout", layout) if platform == REHEARSAL else contextlib.nullcontext()
    )
    with rehearsing, jax.default_device(jax.devices("cpu" if platform == REHEARSAL else platform)[0]):
        yield


def against_cpu(platform: str, fit: Callable[[], Any], score: Callable[[Any], float]) -> tuple[Any, Row]:
    """Two fits on the accelerator, and one on the CPU. The first of each includes compilation."""
    with on(platform):
        (first, first_s), (second, again_s) = timed(fit), timed(fit)
        perplexity = score(first)
    with on("cpu"):
        reference, cpu_s = timed(fit)
        ratio = perplexity / score(reference)
    leaves = zip(*map(jax.tree.leaves, (first.parameters, second.parameters)), strict=True)
    repeats = all(np.array_equal(*pair, equal_nan=True) for pair in leaves)
    times = {"first_s": first_s, "again_s": again_s, "cpu_s": cpu_s}
    checks = {"repeats": repeats, "agrees": abs(ratio - 1) <= throughput.AGREEMENT}
    return second, times | {"perplexity": perplexity, "over_cpus": ratio} | checks


def model(platform: str, name: str, method: str) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        with on("cpu"):
            inputs = breadth.Inputs("small" if platform == REHEARSAL else "large", Path(folder))
            fit = partial(inputs.prepare(name), method=method, max_steps=MODEL_STEPS, num_threads=1)
        return against_cpu(platform, fit, lambda fitted: fitted.perplexity(inputs.corpus[:200]))[1]


def candidate(platform: str, slots: int) -> Row:
    """The fused kernel against the library's, on words of Zipf's frequencies."""
    from harness import fused_kernel

    documents, words, rng = (
        2 if platform == REHEARSAL else (1 << 22) // slots,
        LARGE[1],
        np.random.default_rng(0),
    )
    frequencies = 1 / np.arange(30, 30 + words)
    arguments = (
        rng.gamma(0.3, 1, (words, fused_kernel.TOPICS)),
        np.full(fused_kernel.TOPICS, 0.05),
        rng.choice(words, (documents, slots), p=frequencies / frequencies.sum()),
        rng.integers(0, 4, (documents, slots)).astype(float),
        rng.random((documents, fused_kernel.TOPICS)),
    )
    with on(platform):
        kernels = partial(fused_kernel.fused, interpret=platform == REHEARSAL), fused_kernel.unfused
        fused, unfused = (partial(jax.jit(kernel), *jax.device_put(arguments)) for kernel in kernels)
        pairs = zip(fused(), unfused(), strict=True)
        error = max(float(np.linalg.norm(found - right) / np.linalg.norm(right)) for found, right in pairs)
        row = {"error": error, "agrees": error < 1e-4, "repeats": np.array_equal(fused()[0], fused()[0])}
        if platform == REHEARSAL:
            return row
        seconds = [first_and_steady(kernel, 10)[1] for kernel in (fused, unfused)]
    return row | {
        "fused_slots_per_s": documents * slots / seconds[0],
        "library_slots_per_s": documents * slots / seconds[1],
    }


def large_case(platform: str, topics: int) -> throughput.Case:
    documents, words, length = SMALL if platform == REHEARSAL else LARGE
    with on("cpu"):
        return throughput.planted_case((documents, words, topics, length))


def quality(platform: str, topics: int, bandwidth_gb_s: float) -> Row:
    """A default fit. Its last passes visit every token, and give the rate of a pass."""
    case = large_case(platform, topics)
    fit = partial(jt.fit, jt.LDA(topics), case.train, progress=False)
    fitted, row = against_cpu(platform, fit, lambda fitted: fitted.perplexity(case.test))
    a_pass = float(np.diff(fitted.history.seconds)[-2:].mean())
    row |= {
        "tokens": int(case.train.sum()),
        "pass_s": a_pass,
        "tokens_per_s": float(case.train.sum() / a_pass),
    }
    # Groups do not read the K numbers that the model of the bytes counts.
    if not fitted.schedule.active_groups:
        row["roofline_share"] = case.sweep_bytes / a_pass / (bandwidth_gb_s * 1e9)
    return row


def streams(platform: str, packed: bool) -> Row:
    """The last pass of a streamed fit, which reads every token from disk."""
    case = large_case(platform, 128)
    with tempfile.TemporaryDirectory() as folder, on(platform):
        corpus = jt.prepare([case.train] * 5, Path(folder, "corpus"), packed=packed)
        fit = partial(
            jt.fit, jt.LDA(128), corpus, stream=True, topics=case.topics, max_steps=2, progress=False
        )
        fitted = [fit(), fit()][1]
        a_pass = float(np.diff(fitted.history.seconds)[-1])
        rate = {"pass_s": a_pass, "tokens_per_s": corpus.num_tokens / a_pass}
        return {"tokens": int(corpus.num_tokens)} | rate | {"perplexity": fitted.perplexity(case.test)}


def jobs(part: str, platform: str, bandwidth_gb_s: float) -> dict[str, tuple[Any, ...]]:
    """Each case's function, with its arguments after the platform."""
    if part == "models":
        names = [
            name.split("/")[1:]
            for name in breadth.ENTRIES
            if name.startswith("fit/") and name.count("/") == 2
        ]
        return {f"{name}, {method}": (model, name, method) for name, method in names}
    if part == "candidate":
        return {f"{slots} slots": (candidate, slots) for slots in (64, 128)}
    if part == "quality":
        sizes = (16, 256) if platform == REHEARSAL else (128, 1000)
        return {f"K = {topics}": (quality, topics, bandwidth_gb_s) for topics in sizes}
    return {"rows": (streams, False), "packed": (streams, True)}


def attempt(deadline: float, function: Callable[..., Row], *arguments: Any) -> Row:
    try:
        return in_fresh_process(function, *arguments, timeout=deadline - time.perf_counter())
    except subprocess.CalledProcessError as error:
        return {"failure": f"exit status {error.returncode}"}
    except subprocess.TimeoutExpired:
        return {"failure": "out of time; raise --budget"}


def main() -> None:
    parser = command_line(__doc__, "first_contact")
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--budget", type=float, default=520, help="seconds")
    arguments = parser.parse_args()
    deadline, backends = time.perf_counter() + arguments.budget, in_fresh_process(throughput.find_backends)
    platform = REHEARSAL if arguments.rehearse else next((name for name in backends if name != "cpu"), None)
    if platform is None:
        raise SystemExit("JAX finds no accelerator. Pass --rehearse to run its layout on the CPU.")
    backend = backends.get(platform, backends["cpu"] | {"device": REHEARSAL})
    results, rows = Results(arguments.results, ("device", "part", "case")), []
    for part in (each for each in PARTS[:-1] if each in arguments.only):
        cases = jobs(part, platform, backend["bandwidth_gb_s"])
        # The models mostly compile, so they go side by side. The parts that are timed have the machine alone.
        with ThreadPoolExecutor(CORES if part == "models" else 1) as pool:
            found = pool.map(lambda job: attempt(deadline, job[0], platform, *job[1:]), cases.values())
            for case, row in zip(cases, found, strict=True):
                rows += results.add([{"device": backend["device"], "part": part, "case": case} | row])
                print(line(rows[-1]), flush=True)
    results.publish_by("device", "part")
    if "grid" in arguments.only:
        grid = Results(arguments.results.with_name("throughput.json"), throughput.KEYS)
        throughput.run_grid(grid, backends, None, list(GRID), deadline - time.perf_counter())
        throughput.report(grid)
    if bad := [row for row in rows if "failure" in row or False in (row.get("agrees"), row.get("repeats"))]:
        raise SystemExit("Failed:\n" + "\n".join(map(line, bad)))


if __name__ == "__main__":
    main()
