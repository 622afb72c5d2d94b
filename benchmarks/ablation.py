"""What each part of the default method pays: the same fits with that part changed or taken out.

    python benchmarks ablation reviews.csv:10,50 blogs.npz:20,100

A case is CORPUS:K,K,... Use corpora that the defaults were not chosen on. Every figure is against the default on the
same case and seeds. The time is that of the last seed, which compiles nothing.
"""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import fmean, geometric_mean
from typing import Any

import jax.numpy as jnp
import numpy as np
from harness import corpora
from harness.measuring import timed
from harness.records import Results, Row, command_line, grouped, line, table
from harness.scoring import score

import jaxtopics as jt
from jaxtopics.algorithms.crossfit import CrossFittedEM
from jaxtopics.algorithms.crossfit.schedule import Schedule
from jaxtopics.types import pytree

PLAIN = Schedule()
# From the default's schedule to the options that differ.
OPTIONS: dict[str, Callable[[Schedule], dict[str, Any]]] = {
    "default": lambda _: {},
    "no surplus": lambda _: {"surplus": 0},
    "half the surplus": lambda own: {"surplus": own.surplus / 2},
    "the same surplus for all": lambda _: {"surplus": PLAIN.surplus},
    "shorter exploring": lambda own: {
        "explore_steps": round(0.7 * own.explore_steps),
        "overtime": own.overtime,
    },
    "no overtime": lambda _: {"overtime": 0},
    "the same patience for all": lambda _: {"progress_tolerance": PLAIN.progress_tolerance},
    "a quarter of the patience": lambda own: {"progress_tolerance": 4 * own.progress_tolerance},
    "a third of the sample": lambda own: {"sample_tokens": own.sample_tokens / 3},
    "two inner steps": lambda _: {"inner_steps": 2},
    "leaving out one token": lambda _: {"leave_out_weight": 1.0},
    "no soft finish": lambda _: {"finish_leave_out_weight": 1.0, "finish_softness": 1.0},
    "no parting": lambda _: {"distinct_share": 0.0},
    "no background": lambda _: {"has_background": False},
    "no groups": lambda _: {"active_groups": 0},
}


@pytree
class NoMomentum(CrossFittedEM):
    def m_step(self, before: Any, counts: Any, totals: Any) -> Any:
        return replace(super().m_step(before, counts, totals), momentum=jnp.ones_like(counts))


@pytree
class WholeFoldOut(CrossFittedEM):
    def fold_topics(self, shared: Any, own: Any, data: Any) -> Any:
        return super().fold_topics(shared, own, replace(data, num_documents=jnp.inf))


METHODS = {"no momentum": NoMomentum, "the whole fold out": WholeFoldOut}


@pytree
class Varied(jt.LDA):
    def methods(self) -> dict[str, Any]:
        return {name: partial(kind, self, plain_rows=True) for name, kind in METHODS.items()}


def measure(split: corpora.Split, topics: int, change: str, seeds: int) -> Row | None:
    """None if the change leaves this case's schedule as it is."""
    if change in METHODS:
        fit = partial(jt.fit, Varied(topics), method=change)
    else:
        own = jt.LDA(topics).algorithm().adapt(jt.Corpus.from_counts(split.train)).settings
        options = OPTIONS[change](own)
        if options and own._replace(**options) == own:
            return None
        fit = partial(jt.fit, jt.LDA(topics), options=options)
    runs = [timed(partial(fit, split.train, seed=seed)) for seed in range(seeds)]
    scores = [score(np.asarray(fitted.topics), split) for fitted, _ in runs]
    means = {name: fmean(each[name] for each in scores) for name in ("perplexity", "npmi", "small_topics")}
    return {"seconds": runs[-1][1], "passes": fmean(len(fitted.history) for fitted, _ in runs)} | means


def summary(rows: list[Row]) -> list[Row]:
    defaults = {(row["corpus"], row["topics"]): row for row in rows if row["change"] == "default"}

    def compared(change: str, own: list[Row]) -> Row:
        pairs = [(row, defaults[row["corpus"], row["topics"]]) for row in own]
        ratios = [row["perplexity"] / default["perplexity"] for row, default in pairs]
        return {
            "change": change,
            "cases": len(pairs),
            "time": f"{geometric_mean(row['seconds'] / default['seconds'] for row, default in pairs):.2f}",
            "perplexity": f"{geometric_mean(ratios) - 1:+.1%}",
            "worst_perplexity": f"{max(ratios) - 1:+.1%}",
            "npmi": f"{fmean(row['npmi'] - default['npmi'] for row, default in pairs):+.3f}",
        }

    return [
        compared(change, own) for (change,), own in grouped(rows, "change").items() if change != "default"
    ]


def main() -> None:
    parser = command_line(__doc__, "ablation")
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--changes", nargs="+", default=[*OPTIONS, *METHODS], choices=[*OPTIONS, *METHODS])
    parser.add_argument("--seeds", type=int, default=2, help="how many")
    arguments = parser.parse_args()
    results = Results(arguments.results, ("corpus", "topics", "change"))
    warnings.simplefilter("ignore", jt.TopicWarning)
    with tempfile.TemporaryDirectory() as folder:
        jt.cache_programs(folder)  # Most changes leave most programs as they are.
        for source, _, sizes in (case.rpartition(":") for case in arguments.cases):
            name, counts = corpora.load(source)
            for topics in map(int, sizes.split(",")):
                for change in dict.fromkeys(["default", *arguments.changes]):
                    if row := measure(corpora.split(counts), topics, change, arguments.seeds):
                        case = {"corpus": name, "topics": topics, "change": change}
                        print(line(results.add([case | row])[0]), flush=True)
    results.publish(
        *(
            f"## {machine}\n\n{table(summary(rows))}\n\n{table(rows, ['machine'])}"
            for (machine,), rows in grouped(results.rows, "machine").items()
        )
    )


if __name__ == "__main__":
    main()
