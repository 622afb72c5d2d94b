"""Each public operation through each interface, on a small and a large input.

    python benchmarks breadth [PATTERN ...] [--sizes small large] [--list]
    python benchmarks breadth 'kernel/*' '*/hmm*' --sizes small

Models and their methods are found in the package. A first call includes compilation. A command
runs in a fresh process, so its time includes the imports too. Fits stop after 10 passes.
"""

from __future__ import annotations

import subprocess
import tempfile
import traceback
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from harness import corpora, plots
from harness.measuring import run_python, timed
from harness.records import Results, Row, command_line, grouped, line, table

import jaxtopics as jt
from jaxtopics import evaluation, functional, kernels
from jaxtopics.cli import build_parser
from jaxtopics.cli.models import MODELS, model_builder, side_info_columns

KEYS = ("operation", "size")
SIZES = {"small": (200, 500, 5, 20), "large": (5000, 5000, 20, 100)}  # documents, words, topics, length
PASSES = 10
REPEAT_BELOW = 5.0  # seconds; a slower first call is not repeated
NEEDS = {
    "supervised": "--response number",
    "labeled": "--labels label",
    "seeded": "--seed-words {seeds}",
    "dmr": "--covariates label,number",
    "polylingual": "--languages language --links link",
}


class Inputs:
    """One corpus in every form. Each form is made when first asked for."""

    def __init__(self, size: str, folder: Path) -> None:
        self.documents, self.words, self.k, self.length = SIZES[size]
        self.folder, self.key = folder, jax.random.key(0)
        self.counts, self.topics, *_ = corpora.planted(*SIZES[size])
        self.texts = corpora.texts(self.counts)
        self.file, self.seeds = folder / "texts.csv", folder / "seeds.txt"
        labels = (self.counts @ self.topics.T).argmax(1)
        rows = (
            f"{i},c{labels[i]},{labels[i]},l{i % 2},{i // 2},{text}\n" for i, text in enumerate(self.texts)
        )
        self.file.write_text("id,label,number,language,link,text\n" + "".join(rows))
        self.seeds.write_text("".join(f"t{k}: {corpora.spell(self.topics[k].argmax())}\n" for k in range(2)))
        self.fitted = cache(lambda name: self.prepare(name)())

    @cached_property
    def corpus(self) -> jt.Corpus:
        return jt.Corpus.from_tokens(corpora.token_lists(self.counts), keep_order=True)

    @cached_property
    def padded(self) -> tuple[jax.Array, jax.Array]:
        return jax.device_put(functional.to_padded(self.counts))

    @cached_property
    def rows(self) -> jax.Array:
        """Each slot's probability under each topic."""
        return jax.device_put(self.topics.T)[self.padded[0]]

    @cached_property
    def alphas(self) -> jax.Array:
        return jax.device_put(np.full((self.documents, self.k), 0.1, np.float32))

    @cached_property
    def estimator(self) -> Any:
        return self.new_estimator().fit(self.counts)

    def new_estimator(self) -> Any:
        from jaxtopics.sklearn import LatentDirichletAllocation

        return LatentDirichletAllocation(self.k, max_iter=PASSES, random_state=0)

    def typed(self, name: str) -> list[str]:
        """The command that fits a model."""
        own = [part.format(seeds=self.seeds) for part in NEEDS.get(name, "").split()]
        return ["fit", str(self.file), "--model", name, *own, *["--topics", str(self.k)] * MODELS[name].sized]

    def prepare(self, name: str) -> Callable[..., jt.Fitted]:
        arguments = build_parser().parse_args(self.typed(name))
        model, known = (
            model_builder(arguments)(self.k),
            side_info_columns(arguments, jt.read_documents(self.file)),
        )
        return partial(jt.fit, model, self.corpus, max_steps=PASSES, progress=False, **known)

    def saved(self, model: str) -> Path:
        path = self.folder / f"{model}.model"
        self.fitted(model).save(path)
        return path


Work = Callable[[], Any]
Entry = Callable[[Inputs], Work]  # gets everything ready, and returns what is timed


def kernel(function: Callable[..., Any], *arguments: Any) -> Work:
    return partial(jax.jit(function), *jax.device_put(arguments))


def command(*arguments: Any) -> Work:
    return partial(run_python, "-m", "jaxtopics", *arguments, capture_output=True, text=True)


def run_steps(x: Inputs) -> Work:
    algorithm = jt.LDA(x.k).algorithm(None).adapt(x.corpus)
    return kernel(partial(functional.run_steps, num_steps=PASSES), algorithm, x.key, algorithm.pack(x.corpus))


def model_entries(name: str) -> Iterator[tuple[str, Entry]]:
    """What every model offers."""
    kind = MODELS[name]
    for method in ["crossfit"] if kind.needs else kind.model(*[2] * kind.sized).methods():
        yield f"fit/{name}/{method}", lambda x, method=method: partial(x.prepare(name), method=method)
    yield f"fitted/{name}/transform", lambda x: partial(x.fitted(name).transform, x.corpus)
    yield f"fitted/{name}/perplexity", lambda x: partial(x.fitted(name).perplexity, x.corpus)
    yield f"fitted/{name}/sample", lambda x: partial(x.fitted(name).sample, x.documents, x.length)
    yield f"fitted/{name}/save", lambda x: partial(x.fitted(name).save, x.folder / "saved.model")
    yield f"fitted/{name}/load", lambda x: partial(jt.load, x.saved(name))
    yield (
        f"command/{name}/fit",
        lambda x: command(*x.typed(name), "--max-steps", PASSES, "-o", x.folder / name),
    )


# The slow posterior calls take a fiftieth of the documents.
ENTRIES: dict[str, Entry] = {
    "data/read_documents": lambda x: partial(jt.read_documents, x.file),
    "data/from_texts": lambda x: partial(jt.Corpus.from_texts, x.texts),
    "data/from_texts, phrases": lambda x: partial(jt.Corpus.from_texts, x.texts, phrases=True),
    "data/from_tokens": lambda x: partial(jt.Corpus.from_tokens, corpora.token_lists(x.counts)),
    "data/from_counts": lambda x: partial(jt.Corpus.from_counts, x.counts),
    "data/write_counts": lambda x: partial(jt.write_counts, x.folder / "counts.ldac", x.corpus),
    "data/find_duplicates": lambda x: partial(jt.find_duplicates, x.texts),
    "kernel/e_step": lambda x: kernel(kernels.e_step, x.topics, 0.1, *x.padded),
    "kernel/elbo_loss, gradient": lambda x: kernel(jax.grad(kernels.elbo_loss), x.topics, 0.1, *x.padded),
    "kernel/fold_in": lambda x: kernel(kernels.fold_in, x.rows, x.padded[1], x.alphas),
    "kernel/expected_counts": lambda x: kernel(
        partial(kernels.expected_counts, num_words=x.words), *x.padded, x.rows
    ),
    "kernel/m_step": lambda x: kernel(kernels.m_step, x.topics, 0.03),
    "kernel/update_alpha": lambda x: kernel(kernels.update_alpha, x.alphas * 10, x.alphas[0]),
    "kernel/update_eta": lambda x: kernel(kernels.update_eta, x.topics * 1000, 0.03),
    "kernel/dirichlet": lambda x: kernel(jt.random.dirichlet, x.key, x.alphas),
    "kernel/run_steps": run_steps,
    **{name: entry for model in MODELS for name, entry in model_entries(model)},
    "fit/select": lambda x: partial(jt.select, jt.LDA, x.corpus, [x.k, 2 * x.k], 1, max_steps=PASSES),
    "fitted/lda/top_words": lambda x: x.fitted("lda").top_words,
    "fitted/lda/token_topics": lambda x: partial(x.fitted("lda").token_topics, x.corpus),
    "fitted/lda/log_likelihood": lambda x: partial(x.fitted("lda").log_likelihood, x.texts[::50]),
    "fitted/lda/credible_intervals": lambda x: partial(x.fitted("lda").credible_intervals, x.texts[::50]),
    "evaluation/npmi": lambda x: partial(x.fitted("lda").coherence, x.corpus),
    "evaluation/c_v": lambda x: partial(x.fitted("lda").coherence, x.corpus, "c_v"),
    "evaluation/perplexity": lambda x: partial(evaluation.perplexity, x.topics + 1e-9, x.counts),
    "evaluation/match_topics": lambda x: partial(evaluation.match_topics, x.topics, x.topics[::-1]),
    "evaluation/diversity": lambda x: partial(evaluation.diversity, x.topics),
    "evaluation/exclusivity": lambda x: partial(evaluation.exclusivity, x.topics),
    "estimator/fit": lambda x: partial(x.new_estimator().fit, x.counts),
    "estimator/partial_fit": lambda x: partial(x.new_estimator().partial_fit, x.counts),
    "estimator/transform": lambda x: partial(x.estimator.transform, x.counts),
    "estimator/score": lambda x: partial(x.estimator.score, x.counts),
    "command/topics": lambda x: command("topics", x.saved("lda")),
    "command/transform": lambda x: command("transform", x.saved("lda"), x.file),
    "command/evaluate": lambda x: command("evaluate", x.saved("lda"), x.file),
    "command/report": lambda x: command("report", x.saved("lda"), x.file, "--out", x.folder / "report"),
    "command/sample": lambda x: command("sample", x.saved("lda"), "-n", x.documents, "--length", x.length),
    "command/select": lambda x: command(
        "select", x.file, "-k", x.k, 2 * x.k, "--seeds", 1, "--max-steps", PASSES
    ),
}


def measure(name: str, inputs: Inputs) -> Row:
    """The times, or the error: one broken operation should not cost the figures of the others."""
    try:
        work = ENTRIES[name](inputs)
        first = timed(work)[1]
        repeat = first < REPEAT_BELOW and not name.startswith("command/")
        return {"first_s": first} | ({"warm_s": timed(work)[1]} if repeat else {})
    except subprocess.CalledProcessError as error:
        return {"error": error.stderr.strip().rpartition("\n")[2] or f"exit status {error.returncode}"}
    except Exception as error:
        traceback.print_exc()
        return {"error": repr(error)}


def report(results: Results) -> None:
    sections, series = [], {}
    for (machine,), rows in grouped(results.rows, "machine").items():
        wide: dict[str, Row] = {}
        for row in rows:
            name, size = row["operation"], row["size"]
            cells = {f"{size}_{key}": row[key] for key in ("first_s", "warm_s", "error") if key in row}
            wide.setdefault(name, {"operation": name}).update(cells)
            if "first_s" in row:
                series.setdefault(f"{size}, {machine}", {})[name] = row["first_s"]
        sections += [f"## {machine}", table(list(wide.values()))]
    results.publish(*sections)
    plots.bars(results.path.with_suffix(".png"), "seconds of a first call", series)


def main() -> None:
    parser = command_line(__doc__, "breadth")
    parser.add_argument(
        "patterns", nargs="*", default=["*"], metavar="PATTERN", help="part of a name; * is a wildcard"
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--list", action="store_true", help="print the names, and measure nothing")
    arguments = parser.parse_args()
    names = [name for name in ENTRIES if any(fnmatch(name, f"*{pattern}*") for pattern in arguments.patterns)]
    if not names:
        parser.error("no operation has such a name; see --list")
    if arguments.list:
        print("\n".join(names))
        return
    results, failed = Results(arguments.results, KEYS), []
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            inputs = Inputs(size, Path(folder))
            for name in names:
                row = {"operation": name, "size": size} | measure(name, inputs)
                print(line(results.add([row])[0]), flush=True)
                failed += [f"{name} ({size})"] if "error" in row else []
    report(results)
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
