"""An extension of LDA against tomotopy's and topica's matching models: time to each peer's held-out quality.

    python benchmarks extensions supervised drug_reviews.tsv
    python benchmarks extensions {labeled,seeded,dmr} health_tweets.csv
    python benchmarks extensions {ngrams,tree,hdp} TEXTS      # tree and hdp also take a folder with counts.npz
    python benchmarks extensions polylingual PARAGRAPHS       # a column "language", and ids such as de/Article/4

Each peer has a full run and one a tenth as long. Every fit has a fresh process, and its clock covers training
alone, with our packing and compilation.
"""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

from harness import extension_peers
from harness.extension_tasks import MODELS, Task, make_task
from harness.measuring import in_fresh_process, timed
from harness.records import Results, Row, command_line, line

import jaxtopics as jt

KEYS = ("model", "corpus", "tool", "run")
OUR_RUNS = {"4 passes": 4, "8 passes": 8, "16 passes": 16, "default": None}


def ours(task: Task, passes: int | None) -> tuple[Any, float]:
    warnings.simplefilter("ignore", jt.TruncationWarning)
    fitted, seconds = timed(lambda: jt.fit(task.model, task.train, max_steps=passes, **task.known))
    return task.answer(fitted), seconds


def with_ratios(rows: list[Row], measure: str) -> list[Row]:
    """For each run of a peer, the quickest of ours that is at least as good, and how many times sooner it ended.

    Models with different numbers of topics have done different work, and get no ratio.
    """
    sign, own = -1 if measure == "perplexity" else 1, [row for row in rows if row["tool"] == "jaxtopics"]

    def against(peer: Row) -> Row:
        if not (alike := [row for row in own if row.get("topics") == peer.get("topics")]):
            return {}
        reached = [row for row in alike if sign * row[measure] >= sign * peer[measure]]
        if not reached:
            return {"reached_by": "none"}
        first = min(reached, key=lambda row: row["seconds"])
        ratio = peer["seconds"] / first["seconds"]
        return {"reached_by": first["run"], "our_seconds": first["seconds"], "times_sooner": ratio}

    return own + [row | against(row) for row in rows if row["tool"] != "jaxtopics"]


def main() -> None:
    parser = command_line(__doc__, "extensions")
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("corpus")
    arguments = parser.parse_args()
    task, rows = make_task(arguments.model, arguments.corpus), []
    runs = [("jaxtopics", run, ours, passes) for run, passes in OUR_RUNS.items()]
    for tool, full in extension_peers.FULL_RUNS[task.name].items():
        function, short = getattr(extension_peers, tool), -(-full // 10)
        runs += [(tool, f"short, {short}", function, short), (tool, f"full, {full}", function, full)]
    for tool, run, function, passes in runs:
        answer, seconds = in_fresh_process(function, task, passes)
        names = task.name, Path(arguments.corpus).name.partition(".")[0], tool, run
        rows.append(dict(zip(KEYS, names, strict=True)) | {"seconds": seconds} | task.judge(answer))
        print(line(rows[-1]), flush=True)
    results = Results(arguments.results, KEYS)
    results.add(with_ratios(rows, task.measure))
    results.publish_by("model", "corpus")


if __name__ == "__main__":
    main()
