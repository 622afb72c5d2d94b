"""Tokens a second on synthetic LDA corpora, on every back end that JAX finds. It needs no network or peers.

    python benchmarks throughput
    python benchmarks throughput --shape 20000,10000,100,150 --only E-step gibbs
    python benchmarks throughput --merge OTHER.json       # one table for two machines; measures nothing

It exits with an error if an accelerator's held-out perplexity differs from a CPU's by more than 3%.
"""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from harness import corpora, plots
from harness.measuring import in_fresh_process, peak_megabytes, timed
from harness.records import Results, Row, command_line, grouped, line, table
from scipy import sparse

import jaxtopics as jt
from jaxtopics.io.prepare import prepare
from jaxtopics.layout.platform import current_device
from jaxtopics.runners.backend import Backend

Shape = tuple[int, int, int, int]

SIZES = ("documents", "words", "topics", "length")
KEYS = ("backend", "device", "operation", *SIZES)
PLATFORMS = ("cpu", "gpu", "tpu")
GRID = [  # a centre, then each size in turn
    (2000, 5000, 50, 100),
    (2000, 5000, 10, 100),
    (500, 2000, 1000, 100),
    (20_000, 5000, 50, 12),
    (2000, 30_000, 50, 100),
    (1000, 5000, 50, 1000),
]
ACCELERATOR_GRID = [(100_000, 30_000, 100, 200)]  # enough to fill one, and too slow for a small CPU
PASSES, TEST_DOCUMENTS, AGREEMENT = 10, 200, 0.03


class Case(NamedTuple):
    """A corpus to measure on."""

    shape: Shape
    train: sparse.csr_array
    test: sparse.csr_array
    topics: np.ndarray  # the true ones

    @property
    def sweep_bytes(self) -> int:
        """Each non-zero count reads its id, its value and K weights, and reads and writes K sums."""
        return self.train.nnz * (8 + 12 * len(self.topics))

    @property
    def table_bytes(self) -> int:
        """The topics are read once and written once."""
        return 8 * self.topics.size


def planted_case(shape: Shape) -> Case:
    sample = corpora.planted(shape[0] + TEST_DOCUMENTS, *shape[1:])
    return Case(shape, sample.counts[TEST_DOCUMENTS:], sample.counts[:TEST_DOCUMENTS], sample.topics)


class Work(NamedTuple):
    """What to time. A result with a `perplexity` method is also scored."""

    call: Callable[[], Any]
    bytes_a_pass: int
    count_passes: Callable[[Any], float] = lambda result: 1
    repeats: int = 3


def e_step(case: Case) -> Work:
    """The variational E-step as `fit` runs it, with five updates of each document."""
    corpus, backend = jt.Corpus.from_counts(case.train), Backend()
    em = jt.LDA(len(case.topics), 0.1, 0.03).algorithm("variational", inner_steps=5, inner_tolerance=0.0)
    data = backend.put(em.pack(corpus, backend.layout(case.train.nnz, em.width)))
    parameters = backend.call(type(em).start, em, jax.random.key(0), data.totals, case.topics)
    return Work(lambda: jt.functional.statistics(em, parameters, data, run=backend), case.sweep_bytes)


def m_step(case: Case) -> Work:
    return Work(partial(jax.jit(jt.kernels.m_step), jnp.asarray(case.topics * 1000), 0.03), case.table_bytes)


def topic_draws(case: Case) -> Work:
    """A Dirichlet draw of every topic, which a Gibbs pass makes once."""
    draw = partial(jax.jit(jt.random.dirichlet), jax.random.key(0), jnp.asarray(case.topics * 1000 + 0.03))
    return Work(draw, case.table_bytes)


def sampling(case: Case) -> Work:
    """A whole corpus, which is drawn on the host whatever the back end. Each token writes a topic and a word."""
    return Work(lambda: corpora.planted(*case.shape), 8 * int(case.train.sum()), repeats=1)


def fitting(method: str, case: Case, **more: Any) -> Work:
    """A whole `fit` of a few passes, packing included. Every pass visits every token."""
    options = {"sample_tokens": float(case.train.sum())} if method == "crossfit" else {"warm_start": False}
    fit = partial(
        jt.fit, jt.LDA(len(case.topics)), **{"documents": case.train} | more,
        method=method, options=options, max_steps=PASSES, tolerance=0, progress=False,
    )  # fmt: skip
    return Work(fit, case.sweep_bytes + case.table_bytes, lambda fitted: len(fitted.history), repeats=1)


def streamed(case: Case) -> Work:
    """From a prepared corpus. It starts at the true topics, so that every pass is over the stream."""
    folder = tempfile.TemporaryDirectory()
    corpus = prepare(case.train, Path(folder.name, "corpus"))
    work = fitting("crossfit", case, documents=corpus, stream=True, topics=case.topics)
    return work._replace(call=lambda keep=folder: work.call())


def on_all_devices(case: Case) -> Work:
    return fitting("crossfit", case, devices=jax.local_devices(backend=current_device().platform))


def checkpointed(case: Case) -> Work:
    """With a checkpoint after every pass."""

    def fit() -> Any:
        with tempfile.TemporaryDirectory() as folder:
            return fitting("crossfit", case, checkpoint=Path(folder, "fit.npz"), checkpoint_seconds=0).call()

    return fitting("crossfit", case)._replace(call=fit)


OPERATIONS: dict[str, Callable[[Case], Work]] = {
    "sampling": sampling,
    "M-step": m_step,
    "topic-draws": topic_draws,
    "E-step": e_step,
    **{method: partial(fitting, method) for method in jt.LDA(2).methods()},
    "streamed": streamed,
    "all-devices": on_all_devices,
    "checkpointed": checkpointed,
}


def find_backends() -> dict[str, Row]:
    """Each platform that is present, with its first device and that device's measured bandwidth."""
    found = {}
    for platform in PLATFORMS:
        try:
            device = jax.devices(platform)[0]
        except RuntimeError:
            continue
        found[platform] = {"device": device.device_kind, "bandwidth_gb_s": bandwidth(device) / 1e9}
    return found


def bandwidth(device: Any) -> float:
    """Bytes read and written in a second, in updating in place an array far larger than any cache."""
    values = jnp.zeros(1 << (26 if device.platform == "cpu" else 28), jnp.float32, device=device)
    update, times = jax.jit(lambda values: values + 1, donate_argnums=0), []
    for _ in range(6):
        values, seconds = timed(partial(update, values))
        times.append(seconds)
    return 2 * values.nbytes / min(times)


def measure(platform: str, shape: Shape, operations: list[str]) -> list[Row]:
    """The rows of one shape on one back end. Call it in a fresh process."""
    device, rows = jax.devices(platform)[0], []
    case = planted_case(shape)
    with jax.default_device(device):
        for name in operations:
            work = OPERATIONS[name](case)
            result, first = timed(work.call)
            steady = min(timed(work.call)[1] for _ in range(work.repeats))
            a_pass = steady / work.count_passes(result)
            on_device = (device.memory_stats() or {}).get("peak_bytes_in_use")
            row = {"operation": name, **dict(zip(SIZES, shape, strict=True))} | {
                "compile_s": max(first - steady, 0.0),
                "pass_s": a_pass,
                "tokens_per_s": float(case.train.sum() / a_pass),
                "peak_mb": on_device / 1e6 if on_device else peak_megabytes(),
                "gb_per_s": work.bytes_a_pass / a_pass / 1e9,
            }
            rows.append(
                row | ({"perplexity": result.perplexity(case.test)} if hasattr(result, "perplexity") else {})
            )
    return rows


def run_grid(
    results: Results,
    backends: dict[str, Row],
    shapes: list[Shape] | None,
    operations: list[str],
    budget: float,
) -> None:
    """Each shape on every back end in turn, so that a run that is out of time still has pairs to compare."""
    jobs = [(shape, platform) for shape in shapes or GRID for platform in backends]
    if not shapes:
        large = [
            (shape, platform) for shape in ACCELERATOR_GRID for platform in backends if platform != "cpu"
        ]
        jobs[len(backends) : len(backends)] = large
    deadline, longest = time.perf_counter() + budget, 0.0
    for shape, platform in jobs:
        if time.perf_counter() + longest > deadline:
            print(f"Skipped {shape} on {platform}, for lack of time; raise --budget.")
            continue
        # A process for each row keeps the rows' peak memory apart, but an accelerator is too slow to start.
        batches = [[name] for name in operations] if platform == "cpu" else [operations]
        started = time.perf_counter()
        rows = [row for batch in batches for row in in_fresh_process(measure, platform, shape, batch)]
        longest, backend = max(longest, time.perf_counter() - started), backends[platform]
        for row in rows:
            row["bandwidth_share"] = row["gb_per_s"] / backend["bandwidth_gb_s"]
            print(platform, line(row), flush=True)
        results.add({"backend": platform, **backend, **row} for row in rows)


def compare(rows: list[Row]) -> list[Row]:
    """Each accelerator row against each CPU that did the same work, on any machine."""
    pairs = []
    for work, runs in grouped(rows, "operation", *SIZES).items():
        for cpu, other in ((a, b) for a in runs for b in runs if a["backend"] == "cpu" != b["backend"]):
            pair = dict(zip(("operation", *SIZES), work, strict=True)) | {
                "cpu": cpu["machine"],
                "accelerator": other["device"],
                "cpu_tokens_per_s": cpu["tokens_per_s"],
                "accelerator_tokens_per_s": other["tokens_per_s"],
                "speed_up": other["tokens_per_s"] / cpu["tokens_per_s"],
            }
            if "perplexity" in cpu:
                ratio = other["perplexity"] / cpu["perplexity"]
                pair |= {"perplexity_ratio": ratio, "agrees": abs(ratio - 1) <= AGREEMENT}
            pairs.append(pair)
    return pairs


def report(results: Results) -> None:
    sections, series = [], {}
    for (machine, backend, device), rows in grouped(results.rows, "machine", "backend", "device").items():
        name = machine if backend == "cpu" else f"{device} (host: {machine})"
        sections.append(f"## {name}: {rows[-1]['bandwidth_gb_s']:.1f} GB/s measured")
        sections.append(table(rows, without=["machine", "backend", "device", "bandwidth_gb_s"]))
        label = "{operation}: D={documents} V={words} K={topics} N={length}".format
        series[name] = {
            label(**row): row["tokens_per_s"] for row in sorted(rows, key=lambda row: row["operation"])
        }
    pairs = compare(results.rows)
    results.publish(*sections, "## CPU against accelerator", table(pairs) or "No work was measured on both.")
    plots.bars(results.path.with_suffix(".png"), "tokens a second", series)
    if differing := [line(pair) for pair in pairs if not pair.get("agrees", True)]:
        raise SystemExit("The back ends differ in quality:\n" + "\n".join(differing))


def shape(text: str) -> Shape:
    documents, words, topics, length = map(int, text.split(","))
    return documents, words, topics, length


def main() -> None:
    parser = command_line(__doc__, "throughput")
    parser.add_argument("--shape", nargs="+", type=shape, metavar="DOCUMENTS,WORDS,TOPICS,LENGTH")
    parser.add_argument("--only", nargs="+", choices=OPERATIONS, default=list(OPERATIONS))
    parser.add_argument(
        "--budget", type=float, default=420, help="seconds; work that would overrun is skipped"
    )
    parser.add_argument("--merge", nargs="+", type=Path, metavar="FILE", help="results from other machines")
    arguments = parser.parse_args()
    results = Results(arguments.results, KEYS)
    if arguments.merge:
        for path in arguments.merge:
            results.merge(path)
        results.save()
    else:
        backends = in_fresh_process(find_backends)
        absent = [platform for platform in PLATFORMS if platform not in backends]
        print(f"Back ends: {', '.join(backends)}. Absent: {', '.join(absent) or 'none'}.", flush=True)
        run_grid(results, backends, arguments.shape, arguments.only, arguments.budget)
    report(results)


if __name__ == "__main__":
    main()
