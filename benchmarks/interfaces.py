"""The same work through `jaxtopics.fit`, the functional layer, the kernels and the estimator, on one core.

    python benchmarks interfaces [--documents 4000] [--length 150] [--words 5000] [--topics 32]

Each pair runs in turn, after a first call that compiles it. A ratio above 1 means slower than `fit`.
"""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

if hasattr(os, "sched_setaffinity"):  # before XLA sizes its thread pool
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import numpy as np

import jaxtopics as jt
from jaxtopics import functional, kernels
from jaxtopics.sklearn import LatentDirichletAllocation

Work = Callable[[], Any]
ALPHA, ETA, INNER_STEPS, PASSES = 0.1, 0.03, 5, 10


@jax.jit
def kernel_passes(topics: jax.Array, words: jax.Array, counts: jax.Array) -> jax.Array:
    def one_pass(_: int, topics: jax.Array) -> jax.Array:
        phi = kernels.e_step(topics, ALPHA, words, counts, max_steps=INNER_STEPS, tolerance=0.0).phi
        return kernels.m_step(kernels.expected_counts(words, counts, phi, topics.shape[1]), ETA)

    return jax.lax.fori_loop(0, PASSES, one_pass, topics)


def pairs(counts: Any, num_topics: int) -> Iterator[tuple[str, Work, Work]]:
    """Each interface's name, the work through `fit`, and the same work through the interface."""
    learned, fixed = jt.LDA(num_topics), jt.LDA(num_topics, ALPHA, ETA)
    run_steps = jax.jit(functional.run_steps, static_argnames="num_steps")

    def fit(model: jt.LDA = learned, **settings: Any) -> jt.Fitted:
        return jt.fit(model, counts, num_threads=1, progress=False, **{"tolerance": 0, **settings})

    def traced(model: jt.LDA, method: str | None, steps: int) -> Any:
        corpus = jt.Corpus.from_counts(counts)
        algorithm = model.algorithm(method).adapt(corpus)
        return run_steps(algorithm, jax.random.key(0), algorithm.pack(corpus), num_steps=steps)

    def estimator(**settings: Any) -> LatentDirichletAllocation:
        return LatentDirichletAllocation(num_topics, n_jobs=1, random_state=0, **settings)

    seed = int(np.random.RandomState(0).randint(2**31 - 1))  # the estimator's, so that both stop alike
    yield "estimator, fit", lambda: fit(seed=seed, tolerance=None), lambda: estimator().fit(counts).model_
    fitted = estimator(max_iter=PASSES).fit(counts)
    yield "estimator, transform", lambda: fitted.model_.transform(counts), lambda: fitted.transform(counts)
    cold = {"warm_start": False}  # the other interfaces start at random
    online = {"batch_size": 128, "inner_steps": 100, "step_size": functional.PowerDecay(10.0, 0.7)}
    yield (
        "estimator, partial_fit",
        lambda: fit(method="online", max_steps=1, options=online | cold),
        lambda: estimator(total_samples=counts.shape[0]).partial_fit(counts).model_,
    )
    yield "run_steps, default", lambda: fit(max_steps=30), lambda: traced(learned, None, 30)
    yield (
        "run_steps, variational",
        lambda: fit(fixed, method="variational", max_steps=PASSES, options=cold),
        lambda: traced(fixed, "variational", PASSES),
    )
    inner = {"inner_steps": INNER_STEPS, "inner_tolerance": 0.0}
    yield (
        "e_step, expected_counts, m_step",
        lambda: fit(fixed, method="variational", max_steps=PASSES, options=inner | cold),
        lambda: kernel_passes(fitted.model_.topics, *functional.to_padded(counts)),
    )


def seconds(work: Work) -> float:
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in dict(documents=4000, length=150, words=5000, topics=32, repeats=3).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--only", default="", help="the interfaces whose name holds this text")
    sizes = parser.parse_args()
    counts = jt.random.sample_lda(
        jax.random.key(0), num_documents=sizes.documents, num_words=sizes.words,
        num_topics=sizes.topics, length=sizes.length,
    ).counts  # fmt: skip
    print("| Interface | `fit`, s | Interface, s | Ratio |\n|---|---|---|---|")
    for name, *works in pairs(counts, sizes.topics):
        if sizes.only in name:
            times = [[seconds(work) for work in works] for _ in range(1 + sizes.repeats)]
            through_fit, direct = np.min(times[1:], axis=0)
            print(f"| {name} | {through_fit:.3f} | {direct:.3f} | {direct / through_fit:.2f} |", flush=True)


if __name__ == "__main__":
    main()
