"""Single operations, side by side with their peers. Each runs in a fresh process.

    python benchmarks operations                          # all of them
    python benchmarks operations transform dirichlet [--scale 0.1]
    python benchmarks operations tokenise --texts TEXTS.csv
    python benchmarks operations scaling gibbs --corpus COUNTS.npz --topics 100

"times faster" is how much faster jaxtopics is than the tool in that row.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from harness import corpora, plots, tools
from harness.measuring import CORES, first_and_steady, in_fresh_process, run_python, timed
from harness.records import Results, Row, command_line, grouped, line, table
from harness.tools import OURS
from scipy import sparse

KEYS = ("operation", "case", "tool")
Settings = argparse.Namespace
# Each tool's fit is short, since only its transform is timed.
TRANSFORMERS = (OURS, "topica:100", "tomotopy:100", "pyrmallet:100", "sklearn-online:3", "gensim:5")
FIRST_FIT = (
    "import sys, jaxtopics as jt; jt.fit(jt.LDA(10), open(sys.argv[1]).read().splitlines()).top_words()"
)


def scaled(size: int, settings: Settings) -> int:
    return max(round(size * settings.scale), 20)


def corpus(settings: Settings) -> tuple[str, sparse.csr_array]:
    return corpora.load(settings.corpus or f"synthetic:{scaled(3000, settings)},5000,{settings.topics},100")


def transform(settings: Settings) -> Iterator[Row]:
    """Half of each new document is transformed, and the tool's own proportions and topics predict the rest."""
    from harness.scoring import perplexity

    size, k = scaled(20_000, settings), settings.topics
    split = corpora.split(corpora.planted(size + scaled(2000, settings), 5000, k, 150).counts, size)
    usable = split.observed.sum(1) > 0
    for tool in filter(tools.is_installed, TRANSFORMERS):
        topics, proportions, cost = in_fresh_process(_transform, tool, split.train, split.observed[usable], k)
        quality = {"perplexity": perplexity(proportions, topics, split.held_out[usable])}
        yield {"case": f"{size:,} documents, K = {k}", "tool": tool.partition(":")[0]} | cost | quality


def _transform(tool: str, train: sparse.csr_array, new: sparse.csr_array, k: int) -> tuple:
    prepared = tools.prepare(tool, train, k)
    assert prepared.transform is not None
    topics, work = prepared.fit(), partial(prepared.transform, prepared.convert(new))
    proportions, seconds = timed(work)  # a first call, so ours includes compilation
    return (
        topics,
        np.array(proportions),
        {"seconds": seconds} | ({"warm_s": timed(work)[1]} if tool == OURS else {}),
    )


def one_document(settings: Settings) -> Iterator[Row]:
    import jax

    import jaxtopics as jt

    k, compilations = settings.topics, []
    lengths = np.geomspace(1, 5000, 60).astype(int)
    counts = corpora.planted(len(lengths), 5000, k, lengths).counts
    fitted = jt.fit(jt.LDA(k), counts, method="variational", max_steps=2, progress=False)
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compilations.append(event.endswith("/backend_compile_duration"))
    )
    for row in range(len(lengths)):
        fitted.transform(counts[[row]])
    yield {"case": f"1 to 5,000 tokens, K = {k}", "tool": OURS, "compilations": sum(compilations)}
    for length in (10, 100, 1000):
        work = partial(fitted.transform, corpora.planted(1, 5000, k, length).counts)
        seconds = median(timed(work)[1] for _ in range(200))
        yield {"case": f"{length:,} tokens, K = {k}", "tool": OURS, "seconds": seconds}


def dirichlet(settings: Settings) -> Iterator[Row]:
    import jax

    import jaxtopics as jt

    rows, key, rng = scaled(10_000, settings), jax.random.key(0), np.random.default_rng(0)
    ours, theirs = (jax.jit(draw, static_argnums=2) for draw in (jt.random.dirichlet, jax.random.dirichlet))
    for concentration in (0.03, 0.5, 5.0):
        alpha = np.full(100, concentration, np.float32)
        works = {
            OURS: partial(ours, key, alpha, (rows,)),
            "jax.random": partial(theirs, key, alpha, (rows,)),
            "numpy": partial(rng.dirichlet, alpha, rows),
        }
        yield from _side_by_side(f"{rows:,} × 100, α = {concentration}", works)


def sampling(settings: Settings) -> Iterator[Row]:
    documents, words, k, length = scaled(100_000, settings), 10_000, settings.topics, 100

    def numpy_loop() -> sparse.csr_array:
        """One search of all the topics' running totals for each document, which is the quickest plain way."""
        rng, alpha, rows = np.random.default_rng(0), np.full(k, 0.1), []
        totals = rng.dirichlet(np.full(words, 0.03), k).cumsum()
        for _ in range(documents):
            topics = np.repeat(np.arange(k), rng.multinomial(length, rng.dirichlet(alpha)))
            rows.append(
                np.unique(totals.searchsorted(topics + rng.random(length)) % words, return_counts=True)
            )
        ids, counts = map(np.concatenate, zip(*rows, strict=True))
        return sparse.csr_array(
            (counts, ids, np.cumsum([0, *(len(row[0]) for row in rows)])), (documents, words)
        )

    corpora.planted(1, 2, 2, 1)  # imports
    works = {OURS: lambda: corpora.planted(documents, words, k, length), "numpy loop": numpy_loop}
    for tool, work in works.items():
        yield {"case": f"{documents * length:,} tokens, K = {k}", "tool": tool, "seconds": timed(work)[1]}


def tokenise(settings: Settings) -> Iterator[Row]:
    import jaxtopics as jt

    if settings.texts:
        case, texts = Path(settings.texts).name, jt.read_documents(settings.texts).texts
    else:
        texts = corpora.texts(corpora.planted(scaled(10_000, settings), 30_000, 50, 100).counts)
        case = f"{len(texts):,} synthetic texts"
    works = {OURS: lambda: jt.Corpus.from_texts(texts)}
    if tools.is_installed("sklearn"):
        from sklearn.feature_extraction.text import CountVectorizer

        works["sklearn"] = lambda: CountVectorizer(stop_words="english").fit_transform(texts)
    yield from _side_by_side(case, works)


def gibbs(settings: Settings) -> Iterator[Row]:
    """The median of passes 51 to 100. A sparse sampler's first passes are its slowest, and would flatter us."""
    import jaxtopics as jt

    (name, counts), k = corpus(settings), settings.topics
    case = f"a pass over {name}, K = {k}"
    fitted = jt.fit(jt.LDA(k), counts, method="gibbs", max_steps=100, tolerance=0, progress=False)
    yield {"case": case, "tool": OURS, "seconds": float(np.median(np.diff(fitted.history.seconds)[-50:]))}
    if tools.is_installed("topica"):
        import topica

        documents = topica.Corpus.from_documents(corpora.token_lists(counts))

        def seconds(passes: int) -> float:
            model = topica.LDA(k, seed=0, num_threads=CORES, **tools.short_run(k, 100, "alpha_sum"))
            lean = {"num_samples": 1, "sample_interval": 1, "keep_theta_draws": False, "progress": False}
            return timed(partial(model.fit, documents, iters=passes, **lean))[1]

        # It has no clock of its own, so this is the mean of those passes.
        yield {"case": case, "tool": "topica", "seconds": (seconds(100) - seconds(50)) / 50}


def priors(settings: Settings) -> Iterator[Row]:
    """Each learned prior as a multiple of the planted one."""
    import jaxtopics as jt

    for documents, length in ((scaled(2000, settings), 200), (scaled(20_000, settings), 12)):
        for alpha, eta in ((0.1, 0.03), (0.3, 0.01)):
            counts = corpora.planted(documents, 2000, 20, length, alpha=alpha, eta=eta).counts
            fitted = jt.fit(jt.LDA(20), counts, progress=False)
            yield {
                "case": f"{documents:,} × {length} tokens, K = 20, α = {alpha}, η = {eta}",
                "tool": OURS,
                "alpha_ratio": float(np.mean(fitted.alpha)) / alpha,
                "eta_ratio": float(fitted.eta) / eta,
            }


def scaling(settings: Settings) -> Iterator[Row]:
    """The default fit of a tenth of the documents and of all, each in a fresh process."""
    source = settings.corpus or f"synthetic:{scaled(50_000, settings)},10000,{settings.topics},100"
    (name, counts), before = corpora.load(source), None
    tenth = np.random.default_rng(0).permutation(counts.shape[0])[::10]
    for part, label in ((counts[tenth], "a tenth"), (counts, "all")):
        cost = in_fresh_process(tools.timed_fit, OURS, part, settings.topics)[1] | {"tokens": int(part.sum())}
        growth = {f"growth_of_{key}": cost[key] / before[key] for key in before or ()}
        yield {"case": f"{label} of {name}, K = {settings.topics}", "tool": OURS} | cost | growth
        before = cost


def first_fit(settings: Settings) -> Iterator[Row]:
    """From starting Python to the top words, as the median of three processes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "texts.txt")
        path.write_text("\n".join(corpora.texts(corpora.planted(200, 1000, 10, 20).counts)))
        seconds = median(timed(partial(run_python, "-c", FIRST_FIT, path))[1] for _ in range(3))
    yield {"case": "200 texts of 20 words, K = 10", "tool": OURS, "seconds": seconds}


OPERATIONS: dict[str, Callable[[Settings], Iterator[Row]]] = {
    operation.__name__: operation
    for operation in (
        transform,
        one_document,
        dirichlet,
        sampling,
        tokenise,
        gibbs,
        priors,
        scaling,
        first_fit,
    )
}


def _side_by_side(case: str, works: dict[str, Callable[[], object]]) -> Iterator[Row]:
    for tool, work in works.items():
        first, steady = first_and_steady(work, 2)
        yield {"case": case, "tool": tool, "seconds": steady, "first_s": first}


def measure(name: str, settings: Settings) -> list[Row]:
    return with_ratios([{"operation": name} | row for row in OPERATIONS[name](settings)])


def with_ratios(rows: list[Row]) -> list[Row]:
    ours = {row["case"]: row for row in rows if row["tool"] == OURS}
    return [
        row if row["tool"] == OURS else row | {"times_faster": row["seconds"] / ours[row["case"]]["seconds"]}
        for row in rows
    ]


def report(results: Results) -> None:
    sections, series = [], {}
    for (machine, name), rows in grouped(results.rows, "machine", "operation").items():
        sections += [f"## {name}, on {machine}", table(rows, without=["machine", "operation"])]
        label = "{operation}, {case}: {tool}".format
        series.setdefault(machine, {}).update(
            {label(**row): row["times_faster"] for row in rows if row["tool"] != OURS}
        )
    results.publish(*sections)
    plots.bars(results.path.with_suffix(".png"), "times faster than the peer", series)


def main() -> None:
    parser = command_line(__doc__, "operations")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(OPERATIONS))
    parser.add_argument(
        "--scale", type=float, default=1.0, help="multiplies the numbers of synthetic documents"
    )
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--corpus", help="for gibbs and scaling, in place of a synthetic one")
    parser.add_argument("--texts", help="for tokenise, in place of synthetic ones")
    settings = parser.parse_args()
    if unknown := set(settings.names) - set(OPERATIONS):
        parser.error(f"{', '.join(unknown)}: expected names among {', '.join(OPERATIONS)}")
    if absent := [tool.partition(":")[0] for tool in TRANSFORMERS if not tools.is_installed(tool)]:
        print(f"Not installed: {', '.join(absent)}")
    results = Results(settings.results, KEYS)
    for name in settings.names or OPERATIONS:
        for row in results.add(in_fresh_process(measure, name, settings)):
            print(line(row), flush=True)
    report(results)


if __name__ == "__main__":
    main()
