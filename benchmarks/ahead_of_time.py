"""Compile each method's pass for an H100, with no GPU, and count what it launches, moves and holds.

    pip install "jax[cuda13]"
    python benchmarks ahead-of-time

It measures no speed. It exits with an error if a plan for a 16 GB card, by the compiler's figure, does not fit it.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu"  # the plugin is loaded, but looks for no GPU

import jax
import numpy as np
from harness import traffic
from harness.records import Results, Row, command_line, line
from jax.experimental import topologies
from scipy import sparse

import jaxtopics as jt
from jaxtopics.algorithms.crossfit import core, streamed
from jaxtopics.corpus.sharded import HeldCorpus
from jaxtopics.layout.blocks import LengthBucket
from jaxtopics.layout.platform import accelerator_layout
from jaxtopics.layout.streams import Stream
from jaxtopics.runners.backend import Backend
from jaxtopics.runners.devices import Size, reserve_room

DOCUMENTS, LENGTH, WORDS = 160_000, 150, 30_000
METHODS = [("crossfit", 100), ("crossfit", 1000), ("variational", 100), ("online", 100), ("gibbs", 100)]
MEMORY, JAX_SHARE = 80 * 10**9, 0.75
SMALL_CARD, MANY_WORDS = 16 * 10**9, 100_000
H100 = {
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "registers_per_block_limit": 1 << 16,
    "registers_per_core_limit": 1 << 16,
    "shared_memory_per_block": 48 << 10,
    "shared_memory_per_block_optin": 227 << 10,
    "shared_memory_per_core": 228 << 10,
    "l2_cache_size": 50 << 20,
    "device_memory_size": MEMORY,
    "memory_bandwidth": 3350 * 10**9,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": "{ major: 9 }",
}


def h100() -> Any:
    jax.devices()  # finds the plugin
    fields = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = f'gpu_device_info {{ {fields} }} platform_name: "CUDA" device_description_str: "H100"'
    target += " runtime_version { major: 13 } dnn_version_info { major: 9 }"
    return topologies.get_topology_desc("h100", "cuda", target_config=target, topology="1x1x1").devices[0]


def synthetic(documents: int, words: int) -> jt.Corpus:
    """Poisson lengths. No word repeats within a document, which is the most work for a token."""
    offsets = np.append(0, np.random.default_rng(0).poisson(LENGTH, documents).cumsum())
    ids = np.arange(offsets[-1]) % words
    return jt.Corpus(sparse.csr_array((np.ones(len(ids), np.int32), ids, offsets), (documents, words)))


def compiled(device: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    on_device = jax.NamedSharding(jax.sharding.Mesh([device], "device"), jax.P())
    shapes = jax.tree.map(
        lambda each: jax.ShapeDtypeStruct(each.shape, each.dtype, sharding=on_device),
        jax.eval_shape(lambda *arguments: arguments, *arguments),
    )
    return jax.jit(function).lower(*shapes).compile({"xla_gpu_autotune_level": 0})


def counted(program: Any, turns: float, data: Any, entries: int) -> Row:
    """`turns` is the length of a loop that the compiler does not know."""
    found = traffic.read(program.as_text(), turns)
    leaves = jax.tree.leaves_with_path(data)
    slots = sum(values.size for path, values in leaves if getattr(path[-1], "name", None) == "words")
    return {
        "kernels": round(sum(kernel.launches for kernel in found.kernels)),
        "host_waits": round(found.waits),
        "slots_a_count": slots / entries,
        "bytes_a_slot": round(
            sum(kernel.launches * kernel.bytes_a_launch for kernel in found.kernels) / slots
        ),
    }


def calls(data: Any) -> int:
    """In a fold. The synthetic documents all lie in one length bucket."""
    [bucket] = data.folds[0][0]
    return len(bucket.blocks.words) // bucket.blocks_per_call


def a_pass(device: Any, corpus: jt.Corpus, method: str, topics: int) -> Row:
    """A whole step with K columns, as the default method's is once it has joined its surplus topics."""
    options = {"surplus": 0} if method == "crossfit" else {}
    algorithm: Any = jt.LDA(topics).algorithm(method, **options).adapt(corpus)
    data = algorithm.pack(corpus, accelerator_layout(algorithm.width, int(JAX_SHARE * MEMORY)))
    key = jax.random.key(0)
    state = jax.eval_shape(algorithm.init, key, data)
    inner = getattr(getattr(algorithm, "em", algorithm), "inner_steps", 1)
    program = compiled(device, algorithm.step, key, state, data)
    return counted(program, calls(data) if method == "crossfit" else inner, data.folds, corpus.counts.nnz)


def a_fold(device: Any, corpus: jt.Corpus, topics: int) -> Row:
    """The default method's E-step on one fold, without the work on the tables between folds."""
    algorithm: Any = jt.LDA(topics).algorithm(surplus=0).adapt(corpus)
    data = algorithm.pack(corpus, accelerator_layout(algorithm.width, int(JAX_SHARE * MEMORY)))
    program = compiled_e_step(device, algorithm, data)
    return counted(program, calls(data), data.folds[0], corpus.counts.nnz // len(data.folds))


def compiled_e_step(device: Any, algorithm: Any, data: Any) -> Any:
    state = jax.eval_shape(algorithm.init, jax.random.key(0), data)
    inputs = algorithm, state.shared, state.by_fold[0], data.totals
    return compiled(device, core._expect, inputs, data.folds[0][0], state.locals[0][0])


def a_streamed_pass(device: Any, corpus: jt.Corpus, topics: int) -> Row:
    algorithm: Any = jt.LDA(topics).algorithm(surplus=0).adapt(corpus)
    stream, parts = Stream(HeldCorpus(corpus), 1), range(1)
    layout = accelerator_layout(topics, int(JAX_SHARE * MEMORY))
    batches = [fold[0] for fold in stream.batches(parts, map(stream.read, stream.chunks(parts)), layout)]
    shared, own = jax.eval_shape(core._start, algorithm, None, stream.totals, None)

    def read(inputs: Any, batches: list[tuple[LengthBucket]]) -> Any:
        # Every block is taken, so that the compiler knows the number of calls.
        return [streamed.expect_afresh(inputs, (replace(each, used=None),), None) for (each,) in batches]

    program = compiled(device, read, (algorithm, shared, own, stream.totals), batches)
    return counted(program, 1, batches, corpus.counts.nnz)


def on_a_small_card(device: Any, topics: int, options: dict[str, Any]) -> Row:
    """What the plan keeps on the card, and the compiler's figure for the largest call that it then allows."""
    pool, corpus = int(JAX_SHARE * SMALL_CARD), synthetic(2 * DOCUMENTS, MANY_WORDS)
    algorithm: Any = jt.LDA(topics).algorithm(**options).adapt(corpus)
    backend = Backend(device=SimpleNamespace(platform="gpu", memory_stats=lambda: {"bytes_limit": pool}))
    shares = algorithm.working_share()
    size = Size(len(corpus), corpus.counts.nnz, MANY_WORDS, algorithm.width, algorithm.num_folds, *shares)
    try:
        reserve_room(size, backend, size)
    except jt.InputError:
        return {"plan": "refused"}
    data = algorithm.pack(corpus, backend.layout(size.num_entries, size.width))
    working = compiled_e_step(device, algorithm, data).memory_analysis().temp_size_in_bytes
    figures = {"resident_gb": backend.resident / 1e9, "working_gb": working / 1e9, "pool_gb": pool / 1e9}
    return {"plan": "fits" if backend.resident + working <= pool else "overflows"} | figures


def main() -> None:
    results = Results(command_line(__doc__, "ahead_of_time").parse_args().results, ("part", "case"))
    device, corpus = h100(), synthetic(DOCUMENTS, WORDS)

    def add(part: str, case: str, row: Row) -> None:
        print(line(results.add([{"part": part, "case": case} | row])[0]), flush=True)

    for method, topics in METHODS:
        add("A pass", f"{method}, K = {topics}", a_pass(device, corpus, method, topics))
    for topics in 100, 128, 1000:
        add("The default method's E-step", f"K = {topics}", a_fold(device, corpus, topics))
    add("A pass", "crossfit, streamed, K = 100", a_streamed_pass(device, corpus, 100))
    for topics, options in (128, {}), (400, {"active_groups": 0}), (1000, {}), (5000, {}):
        case = f"K = {topics}" + ", no groups" * bool(options)
        add("A 16 GB card", case, on_a_small_card(device, topics, options))
    results.publish_by("part")
    if any(row.get("plan") == "overflows" for row in results.rows):
        raise SystemExit("A plan does not fit the card that it was made for.")


if __name__ == "__main__":
    main()
