"""Compile the default method's step for an H100, with no GPU, and see whether it fits the memory.

    pip install "jax[cuda13]"
    python benchmarks ahead-of-time

It measures no speed. It exits with an error if a step does not fit, or if a launch has under a million tokens.
"""

from __future__ import annotations

import os
from types import SimpleNamespace
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu"  # the plugin is loaded, but looks for no GPU

import jax
import numpy as np
from harness.records import Results, Row, command_line, line, table
from jax.experimental import topologies
from scipy import sparse

import jaxtopics as jt
from jaxtopics.algorithms.crossfit import core, streamed
from jaxtopics.corpus.sharded import HeldCorpus
from jaxtopics.layout.blocks import Packed
from jaxtopics.layout.packing import pack
from jaxtopics.layout.platform import accelerator_layout
from jaxtopics.layout.streams import Stream
from jaxtopics.runners.devices import Size, fits_in_memory

TOKENS, NUM_WORDS, LEAST_LAUNCH = 100_000_000, 100_000, 1_000_000
MEMORY = 80 * 10**9
POOL = int(0.75 * MEMORY)  # what JAX takes by default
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


def one_fold(length: int, num_folds: int) -> sparse.csr_array:
    """Poisson lengths. No word repeats within a document, which is the most work for a token."""
    lengths = np.random.default_rng(0).poisson(length, TOKENS // (num_folds * length))
    offsets = np.concatenate([[0], lengths.cumsum()])
    words = np.arange(offsets[-1]) % NUM_WORDS
    return sparse.csr_array((np.ones(len(words), np.int32), words, offsets), (len(lengths), NUM_WORDS))


def measure(device: Any, num_topics: int, length: int) -> Row:
    algorithm: Any = jt.LDA(num_topics).algorithm()
    folds = algorithm.num_folds
    counts, size = one_fold(length, folds), Size(TOKENS // length, TOKENS, NUM_WORDS, algorithm.width, folds)
    card = SimpleNamespace(
        platform="gpu", process_index=0, client=SimpleNamespace(process_index=lambda: 0),
        memory_stats=lambda: {"bytes_limit": POOL},
    )  # fmt: skip
    totals = Packed((), np.ones(NUM_WORDS, np.float32), np.float32(size.num_documents))
    if in_memory := fits_in_memory(size, [card], np.inf):
        width = algorithm.width
        common, own = jax.eval_shape(core._start, algorithm, None, totals, None)
        [[shard]] = pack(counts, layout=accelerator_layout(width, POOL)).folds
        local = tuple(
            jax.ShapeDtypeStruct((*bucket.blocks.documents.shape, width), np.float32) for bucket in shard
        )
        function, arguments = core._expect, ((algorithm, common, own, totals), shard, local)
        resident = folds * (size_of(shard) + 2 * size_of(local))
    else:
        width = num_topics
        common, own = jax.eval_shape(core._start, jt.LDA(width).algorithm(surplus=0), None, totals, None)
        stream = Stream(HeldCorpus(jt.Corpus(counts)), 1)
        shard = next(
            stream.batches(
                range(0, 1), map(stream.read, stream.chunks(range(0, 1))), accelerator_layout(width, POOL)
            )
        )[0]
        function, arguments = streamed.expect_afresh, ((algorithm, common, own, totals), shard, None)
        resident = 4 * size_of(shard)  # running, queued and read ahead
    on_device = jax.NamedSharding(jax.sharding.Mesh([device], "device"), jax.P())
    shapes = jax.tree.map(
        lambda each: jax.ShapeDtypeStruct(each.shape, each.dtype, sharding=on_device),
        jax.eval_shape(lambda *arguments: arguments, *arguments),
    )
    program = jax.jit(function).lower(*shapes).compile({"xla_gpu_autotune_level": 0})
    working = program.memory_analysis().temp_size_in_bytes
    total = resident + size._replace(width=width).topic_bytes + working
    bucket = shard[0]
    return {
        "topics": num_topics,
        "length": length,
        "corpus": "in memory" if in_memory else "streamed",
        "tokens_in_launch": int(bucket.blocks_per_call * bucket.blocks.counts.sum(dtype=float) / bucket.used),
        "working_gb": working / 1e9,
        "working_copies": working / (bucket.blocks_per_call * bucket.blocks.words[0].size * width * 4),
        "total_gb": total / 1e9,
        "fits": bool(total <= POOL),
    }


def size_of(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def main() -> None:
    results = Results(command_line(__doc__, "ahead_of_time").parse_args().results, ("topics", "length"))
    device, rows = h100(), []
    for num_topics in (128, 1000):
        for length in (10, 200):
            rows += results.add([measure(device, num_topics, length)])
            print(line(rows[-1]), flush=True)
    results.publish(table(rows, without=["machine"]))
    if not all(row["fits"] and row["tokens_in_launch"] >= LEAST_LAUNCH for row in rows):
        raise SystemExit("A step does not fit, or has too few tokens in a launch.")


if __name__ == "__main__":
    main()
