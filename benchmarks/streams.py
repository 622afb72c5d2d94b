"""Streamed fits: their memory as a corpus grows, and their time to the quality of other streaming tools.

    python benchmarks streams memory --tokens 50e6 500e6
    python benchmarks streams race CORPUS --topics 100 --peers gensim sklearn:2

A peer is NAME or NAME:PASSES. The corpora are prepared in the temporary folder, at about 3 bytes a token.
"""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from harness import corpora, scoring, tools
from harness.measuring import in_fresh_process, peak_megabytes, timed
from harness.records import Results, Row, command_line, grouped, line, table
from scipy import optimize, sparse

import jaxtopics as jt
from jaxtopics.io.prepare import prepare

NUM_WORDS, NUM_TOPICS, LENGTH, BATCH_DOCUMENTS = 30_000, 100, 100, 100_000
PEERS = {"gensim": tools.gensim, "sklearn": partial(tools.sklearn, method="online")}
SNAPSHOTS = (3, 4, 5, 6, 8, 14)


def write_planted(path: str, tokens: int) -> tuple[np.ndarray, float]:
    import jax

    topics = corpora.planted(1, NUM_WORDS, NUM_TOPICS, LENGTH).topics

    def batches() -> Iterator[sparse.csr_array]:
        for first in range(0, tokens // LENGTH, BATCH_DOCUMENTS):
            yield jt.random.sample_lda(
                jax.random.key(1 + first), num_documents=min(BATCH_DOCUMENTS, tokens // LENGTH - first),
                num_words=NUM_WORDS, num_topics=NUM_TOPICS, length=LENGTH, topics=topics,
            ).counts  # fmt: skip

    prepare(batches(), path)
    return topics, peak_megabytes()


def fit_planted(path: str, truth: np.ndarray, tokens: int) -> Row:
    fitted, seconds = timed(lambda: jt.fit(jt.LDA(NUM_TOPICS), path))
    row = {"streamed": "streamed" in fitted.provenance.settings, "peak_mb": peak_megabytes()}
    distances = np.array([np.abs(truth - topic).sum(1) / 2 for topic in np.asarray(fitted.topics)])
    matched = distances[optimize.linear_sum_assignment(distances)]
    return row | {
        "seconds": seconds,
        "cpu_seconds": time.process_time(),
        "mean_distance": float(matched.mean()),  # in total variation, from the planted topics
        "worst_distance": float(matched.max()),
        "missed_topics": int((matched > 0.5).sum()),
        "mean_alpha": float(fitted.alpha.mean()),
        "counted_share": float(np.asarray(fitted.sizes, float).sum() / tokens),
    }


def memory(sizes: list[float]) -> Iterator[Row]:
    for tokens in map(int, sizes):
        with tempfile.TemporaryDirectory() as folder:
            truth, writing = in_fresh_process(write_planted, f"{folder}/corpus", tokens)
            row = in_fresh_process(fit_planted, f"{folder}/corpus", truth, tokens)
            yield {"test": "memory", "tokens": tokens, "prepare_peak_mb": writing} | row


def run_ours(path: str, num_topics: int) -> list[tuple[float, np.ndarray]]:
    """The topics at several steps. Each time has the cost of taking one snapshot, compilation included."""
    snapshots, costs, started = [], [], time.perf_counter()

    def take(parameters: Any) -> None:
        elapsed = time.perf_counter() - started - sum(costs)
        topics, cost = timed(lambda: np.asarray(parameters().topics))
        costs.append(cost)
        snapshots.append((elapsed + costs[0], topics))

    def watch(progress: Any) -> None:
        if progress.step in SNAPSHOTS:
            take(progress.parameters)

    fitted = jt.fit(jt.LDA(num_topics), path, stream=True, callback=watch)
    take(lambda: fitted)
    return snapshots


def run_peer(peer: str, train: sparse.csr_array, num_topics: int) -> tuple[np.ndarray, float]:
    name, _, passes = peer.partition(":")
    return timed(PEERS[name](train, num_topics, int(passes) if passes else None, 0).fit)


def race(source: str, num_topics: int, peers: list[str]) -> Iterator[Row]:
    name, counts = corpora.load(source)
    split, about = corpora.split(counts), {"test": "race", "corpus": name, "topics": num_topics}
    with tempfile.TemporaryDirectory() as folder:
        prepare(split.train, f"{folder}/corpus")
        snapshots = in_fresh_process(run_ours, f"{folder}/corpus", num_topics)
    curve = [(seconds, scoring.score(topics, split)["perplexity"]) for seconds, topics in snapshots]
    for step, (seconds, perplexity) in zip((*SNAPSHOTS[: len(curve) - 1], "end"), curve, strict=True):
        yield about | {"tool": f"jaxtopics, step {step}", "seconds": seconds, "perplexity": perplexity}
    for peer in peers:
        topics, seconds = in_fresh_process(run_peer, peer, split.train, num_topics)
        perplexity = scoring.score(topics, split)["perplexity"]
        passed = next((ours for ours, reached in curve if reached <= perplexity), None)
        row = {"tool": peer, "seconds": seconds, "perplexity": perplexity, "passed_after": passed}
        yield about | row | {"times_sooner": passed and seconds / passed}


def main() -> None:
    parser = command_line(__doc__, "streams")
    parser.add_argument("test", choices=("memory", "race"))
    parser.add_argument("corpus", nargs="?", default="synthetic:50000,20000,100,150")
    parser.add_argument("--tokens", nargs="+", type=float, default=[50e6, 500e6])
    parser.add_argument("--topics", type=int, default=100)
    parser.add_argument("--peers", nargs="*", default=list(PEERS))
    given = parser.parse_args()
    results = Results(given.results, ("test", "tokens", "corpus", "topics", "tool"))
    for row in (
        memory(given.tokens) if given.test == "memory" else race(given.corpus, given.topics, given.peers)
    ):
        print(line(*results.add([row])), flush=True)
    results.publish(*(table(rows, without=["test"]) for rows in grouped(results.rows, "test").values()))


if __name__ == "__main__":
    main()
