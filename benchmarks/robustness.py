"""Look for silent wrong answers: fit the models, with their defaults, to seeded random corpora.

    python benchmarks robustness TEXTS.csv OTHER.csv          # 240 corpora, half of them planted
    python benchmarks robustness --seeds 17 18 --models hdp   # some of them again

LDA, its sampler and the unigram meet every corpus. The other models take turns, unless --models names them.
"""

from __future__ import annotations

import multiprocessing
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import random_corpora
from harness.measuring import CORES
from harness.random_corpora import LIMITS, Case, Limits
from harness.records import Results, Row, command_line, grouped, line, table

import jaxtopics as jt
from jaxtopics import evaluation

ENOUGH_DOCUMENTS = 25  # for each topic. With fewer, a corpus may not hold K topics.
DISTINCT, STARVED = 0.7, 0.01  # of the top ten words; of the mean topic's size
FOUND, LOST = 0.3, 0.6  # total variation from a planted topic
MARGIN = 1.1  # on a perplexity
TURNS = 4  # other models for each corpus
CHECKS = ("collapse", "copies", "starved", "lost", "unigram", "gibbs", "error")


class Entry(NamedTuple):
    """`build` takes the case and its default LDA, from which labels and seed words are made."""

    build: Callable[[Case, jt.Fitted], tuple[Any, dict[str, Any]]]
    mixes: bool = True  # whether its topics are LDA's, and so should match the planted ones and the sampler's
    sized: bool = True  # whether all its topics should be in use


def _lda(**keywords: Any) -> Entry:
    return Entry(lambda case, _: (jt.LDA(case.num_topics), keywords))


def _plain(model: Callable[[int], Any], **traits: bool) -> Entry:
    return Entry(lambda case, _: (model(case.num_topics), {}), **traits)


def _main_topics(case: Case, lda: jt.Fitted) -> np.ndarray:
    return (lda.transform(case.train) / np.asarray(lda.sizes + 1) ** 0.5).argmax(1)


def _seeded(case: Case, lda: jt.Fitted) -> tuple[Any, dict[str, Any]]:
    return jt.SeededLDA(case.num_topics, seeds={"seeded": lda.top_words(3)[case.num_topics // 2]}), {}


def _supervised(case: Case, lda: jt.Fitted) -> tuple[Any, dict[str, Any]]:
    rng = np.random.default_rng(case.seed)
    response = lda.transform(case.train) @ rng.normal(size=case.num_topics)
    return jt.SupervisedLDA(case.num_topics), {"response": rng.normal(response, response.std() + 1e-3)}


def _dmr(case: Case, lda: jt.Fitted) -> tuple[Any, dict[str, Any]]:
    noise = np.random.default_rng(case.seed).normal(size=len(case.train))
    return jt.DMR(case.num_topics), {
        "covariates": {"side": (_main_topics(case, lda) + (noise > 1)) % 2, "noise": noise}
    }


def _polylingual(case: Case, _: jt.Fitted) -> tuple[Any, dict[str, Any]]:
    """With one language it is LDA."""
    rows = range(len(case.train))
    return jt.PolylingualLDA(case.num_topics), {"languages": ["en" for _ in rows], "links": list(rows)}


MODELS = {
    "lda": _lda(),
    "gibbs": _lda(method="gibbs", options={"burn_in": 300, "num_samples": 100}),
    "variational": _lda(method="variational"),
    "online": _lda(method="online"),
    "mixture": _plain(jt.MixtureOfUnigrams, mixes=False),
    "plsa": _plain(jt.PLSA, mixes=False),
    "hmm": _plain(jt.HMM, mixes=False),
    "hdp": _plain(lambda size: jt.HDP(2 * size + 4), sized=False),
    "ngrams": _plain(jt.TopicalNGrams),
    "tree": _plain(lambda size: jt.TopicTree((1, max(round(size**0.5), 1), size)), mixes=False, sized=False),
    "atam": _plain(lambda size: jt.ATAM(max(size // 2, 1), -(-size // 2)), mixes=False),
    "seeded": Entry(_seeded),
    "supervised": Entry(_supervised),
    "labeled": Entry(lambda case, lda: (jt.LabeledLDA(), {"labels": _main_topics(case, lda)}), False, False),
    "dmr": Entry(_dmr),
    "polylingual": Entry(_polylingual),
}


def examine(case: Case, names: Sequence[str]) -> Iterator[Row]:
    """A row for LDA, its sampler and each named model, with the checks that it fails."""
    unigram = jt.fit(jt.Unigram(), case.train).perplexity(case.test)
    lda = jt.fit(jt.LDA(case.num_topics), case.train, seed=case.seed, num_threads=1)

    def fit(name: str) -> jt.Fitted:
        model, keywords = MODELS[name].build(case, lda)
        return jt.fit(model, case.train, seed=case.seed, num_threads=1, **keywords)

    gibbs = fit("gibbs")
    recoverable = None
    if case.truth is not None:  # the topics that stay near the truth when a fit starts from it
        informed = jt.fit(jt.LDA(case.num_topics), case.train, topics=case.truth, num_threads=1)
        recoverable = np.abs(np.asarray(informed.topics) - case.truth).sum(1) / 2 < FOUND
    reference = Reference(
        unigram, gibbs.perplexity(case.test),
        evaluation.diversity(gibbs.topics if case.truth is None else case.truth, 10), recoverable,
    )  # fmt: skip
    for name in dict.fromkeys(["lda", "gibbs", *names]):
        about = {"seed": case.seed, "corpus": str(case), "model": name}
        try:
            fitted = lda if name == "lda" else gibbs if name == "gibbs" else fit(name)
        except jt.InputError:  # a refusal is no silent fault
            continue
        except FloatingPointError:
            yield about | {"fails": "error"}
        else:
            yield about | judge(fitted, MODELS[name], case, reference)


class Reference(NamedTuple):
    unigram: float  # perplexities
    gibbs: float
    distinct: float  # the share of distinct top words in the truth, or else in the sampler's topics
    recoverable: np.ndarray | None


def judge(fitted: jt.Fitted, entry: Entry, case: Case, reference: Reference) -> Row:
    sizes, perplexity = np.asarray(fitted.sizes), fitted.perplexity(case.test)
    row = {
        "distinct": fitted.diversity(10),
        "smallest": float(sizes.min() / sizes.mean()),
        "over_unigram": perplexity / reference.unigram,
        "over_gibbs": perplexity / reference.gibbs,
    }
    if reference.recoverable is not None and entry.mixes:
        distances, matching = np.ones(len(case.truth)), evaluation.match_topics(case.truth, fitted.topics)
        distances[matching.first] = matching.distances
        row["lost"] = int((reference.recoverable & (distances > LOST)).sum())
    enough = len(case.train) >= ENOUGH_DOCUMENTS * case.num_topics
    overlaps = row["distinct"] < min(DISTINCT, reference.distinct * DISTINCT)
    fails = {
        "collapse": enough and entry.mixes and overlaps,
        "copies": enough and bool(fitted.copies),
        "starved": enough and entry.sized and row["smallest"] < STARVED,
        "lost": row.get("lost", 0) > 0,
        "unigram": not row["over_unigram"] < MARGIN,
        "gibbs": entry.mixes and not row["over_gibbs"] < MARGIN,
    }
    return row | {"fails": " ".join(check for check, failed in fails.items() if failed)}


def run(seed: int, files: Sequence[Path], names: Sequence[str] | None, limits: Limits = LIMITS) -> list[Row]:
    others = list(MODELS)[2:]
    if names is None:  # a planted corpus and the real one after it share their turn
        names = [others[(seed // 2 * TURNS + turn) % len(others)] for turn in range(TURNS)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(examine(random_corpora.draw(seed, files, limits), names))


def summary(rows: Sequence[Row]) -> list[Row]:
    return [
        {"model": name, "corpora": len(own), **dict.fromkeys(CHECKS, 0)}
        | Counter(check for row in own for check in row["fails"].split())
        for (name,), own in grouped(rows, "model").items()
    ]


def main() -> None:
    parser = command_line(__doc__, "robustness")
    parser.add_argument("files", nargs="*", type=Path, help="texts to cut corpora from")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(240), metavar="N")
    parser.add_argument("--models", nargs="*", choices=MODELS, metavar="NAME", help=", ".join(MODELS))
    arguments, rows = parser.parse_args(), []
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        for found in pool.map(partial(run, files=arguments.files, names=arguments.models), arguments.seeds):
            print(*map(line, found), sep="\n", flush=True)
            rows += found
    results = Results(arguments.results, ["model"])
    results.add(totals := summary(rows))
    failures = table([row for row in rows if row["fails"]])
    results.publish("## Corpora on which each check fails", table(totals), "## Each failure", failures)


if __name__ == "__main__":
    main()
