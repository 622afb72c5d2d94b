"""Find the topics of a file, and write a model, tables and a report.

examples:
  jaxtopics fit reviews.csv --topics 20 --out results
  jaxtopics fit tweets.xlsx --topics auto --time date --group source --format xlsx --out results
"""

from __future__ import annotations

import argparse
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from jaxtopics.analysis.quality import quality
from jaxtopics.analysis.words import check_topic
from jaxtopics.cli import folder, models, reading, terminal
from jaxtopics.cli.folder import MODEL, Folder
from jaxtopics.cli.options import add_checkpoint, share, whole
from jaxtopics.cli.terminal import counted, tell
from jaxtopics.cli.training import Training, add_training
from jaxtopics.fitting.fit import Interrupted, fit
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.fitting.plan import ReusedCorpus
from jaxtopics.fitting.select import LADDER, without_new_words
from jaxtopics.io.documents import Documents
from jaxtopics.io.prepared import as_prepared
from jaxtopics.io.sheets import Sheet
from jaxtopics.metadata.side_info import side_info_of_rows
from jaxtopics.report import Report
from jaxtopics.report.command import without_folders
from jaxtopics.types import InputError

DEFAULT_TOPICS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    reading.add_reading(parser)
    add_fit_arguments(parser)


def add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--topics", "-k", type=lambda text: "auto" if text.lower() == "auto" else whole()(text), metavar="K",
        help=f'the number of topics, or "auto" to search for it (default: {DEFAULT_TOPICS})',
    )  # fmt: skip
    parser.add_argument("--out", "-o", metavar="DIR", help="the folder for the results (default: a new one)")
    folder.add_reporting(parser)
    add_checkpoint(group := add_training(parser))
    add = group.add_argument
    about = "fit N seeds, for each topic's stability; the first is kept"
    add("--seeds", type=whole(), default=1, metavar="N", help=about)
    about = "kept out of training, for the perplexity (default: 0.05; 0 for none)"
    add("--held-out", type=share, metavar="SHARE", help=about)


def run(arguments: argparse.Namespace) -> None:
    stem = Path(arguments.file).name.partition(".")[0].strip("-") or "jaxtopics"
    fit_and_write(arguments, reading.read, f"{stem}-topics")


def fit_and_write(
    arguments: argparse.Namespace, read: Callable[[argparse.Namespace], Documents], stem: str
) -> None:
    started = time.perf_counter()
    build, tables = models.model_builder(arguments), folder.given_table(arguments)
    names = folder.names_in([], tables, arguments.name)
    if arguments.topics not in (None, 1) and not models.MODELS[arguments.model].sized:
        raise InputError(f"--topics does not apply to --model {arguments.model}.")
    num_topics = LADDER[-1] if arguments.topics == "auto" else arguments.topics or DEFAULT_TOPICS
    largest = build(num_topics)
    largest.algorithm(arguments.method)  # refuses bad settings before a large file is read
    out = Folder(arguments.out or folder.unused_path(stem), arguments)
    out.check(MODEL, *["select.csv"] * (arguments.topics == "auto"))
    out.check_report()
    documents = read(arguments)
    report_options = folder.report_options(arguments, documents)
    training = Training.of(arguments, build, documents, largest.keep_order)

    sheets = {}
    if arguments.topics == "auto":
        selection = training.select(arguments, None, arguments.seeds)
        num_topics, sheets["select"] = selection.best, Sheet.of_records(selection.table)
        tell(selection.rule)
    for topic in names if models.MODELS[arguments.model].sized else ():  # the others know K once fitted
        check_topic(topic, num_topics)
    fitted = _fit(arguments, training, num_topics, documents, out)

    side_info = models.side_info_for(fitted, documents)
    with out, _keeping(fitted, out):
        fitted.save(out.new(MODEL))
        tables = [table.check(fitted) for table in tables]
        report = Report(fitted, documents, corpus=training.corpus, names=names, **report_options, **side_info)
        out.write_report(report, tables)
        out.write_sheets(sheets)
        conclude(report, out, started, duplicates=int(training.duplicates.sum()))


@contextmanager
def _keeping(fitted: Fitted, out: Folder) -> Iterator[None]:
    """A fit may have taken hours, so it outlasts a failure to write its results."""
    try:
        yield
    except BaseException as error:
        if not out.files.staged:  # they are all in place
            raise
        out.files.discard()
        if isinstance(error, KeyboardInterrupt):
            _save_unfinished(fitted, out)
        if not isinstance(error, InputError | OSError):
            raise
        message = out.failure(error) if isinstance(error, OSError) else str(error)
        with suppress(OSError):
            fitted.save(path := Path(tempfile.mkdtemp(prefix="jaxtopics-"), MODEL))
            message += f" The model is kept as {path}, for jaxtopics report."
        raise InputError(message) from None


def _fit(
    arguments: argparse.Namespace, training: Training, num_topics: int, documents: Documents, out: Folder
) -> Fitted:
    """Fits each seed, and returns the first, with what was measured among its settings."""
    prepared = as_prepared(arguments.file)
    if prepared is not None and (arguments.held_out or arguments.drop_duplicates):
        raise InputError(
            "A prepared corpus is fitted whole, without --held-out or --drop-duplicates. "
            "For a perplexity, keep a file aside and run jaxtopics evaluate on it."
        )
    rows, held = training.split(arguments.held_out if prepared is None else 0)
    corpus, model = ReusedCorpus.of(training.corpus[rows]), training.build(num_topics)
    aside = f", with {len(held):,} held out for the perplexity" if len(held) else ""
    tell(f"Fitting {type(model).__name__} to {counted(len(prepared or rows), 'document')}{aside}.")
    typed = [
        "FOLDER" if each == arguments.file and Path(each).expanduser().is_dir() else each
        for each in arguments.typed
    ]
    about = {
        "command": without_folders(["jaxtopics", *typed]),
        "columns": reading.columns_used(documents),
        **models.inference_settings(arguments),
    }
    fits: list[Fitted] = []
    try:
        for seed in range(arguments.seed, arguments.seed + arguments.seeds):
            checkpoint = arguments.checkpoint and arguments.checkpoint + f".seed-{seed}" * bool(fits)
            fits.append(
                fit(model, prepared or corpus, seed=seed, checkpoint=checkpoint, **training.keywords(rows))
            )
            if (history := fits[-1].history) is not None:
                ending = "converged" if history.stop_reason == "converged" else "stopped"
                tell(f"Seed {seed} {ending} after {counted(len(history), 'step')}.")
        held_out = without_new_words(training.corpus[held], corpus) if len(held) else None
        if held_out is not None and held_out.num_tokens < 30:
            held_out = None
            tell("Note: the held-out documents are too short to give a perplexity.")
        side_info = {name: training.side_info[name] for name in models.MODELS[arguments.model].infers_with}
        about |= quality(
            fits[0], held_out, fits[1:], **side_info_of_rows(side_info, held, len(training.corpus))
        )
    except KeyboardInterrupt as stop:
        fits += [stop.fitted] if isinstance(stop, Interrupted) else []
        if fits:
            fits[0].provenance.settings.update(about)
            _save_unfinished(fits[0], out)
        raise
    fits[0].provenance.settings.update(about)
    return fits[0]


def _save_unfinished(fitted: Fitted, out: Folder) -> None:
    """Even with --overwrite, half a fit does not replace a whole one."""
    if out.arguments.checkpoint:
        fitted.save(path := out.path / "model.interrupted.npz")
        tell(f"What was learned is in {path}. To go on from the checkpoint, run the same command again.")
    elif (out.path / MODEL).exists():
        fitted.save(path := out.path / "model.interrupted.npz")
        tell(f"What was learned is in {path}. The earlier results are unchanged.")
    else:
        out.written.clear()
        with out:
            fitted.save(out.new(MODEL))
            out.finish({"interrupted": True})
        command = shlex.join(["jaxtopics", "report", str(out.path)])
        tell(f"What was learned is in {out.path / MODEL}. For its results, run: {command}")


def conclude(report: Report, out: Folder, started: float, *, same_model: bool = False, **more: Any) -> None:
    """Records the run, and prints the topics."""
    corpus, held_out = report.corpus, report.settings.get("held_out")
    summary = {
        "model": type(report.fitted.model).__name__,
        "num_topics": report.fitted.num_topics,
        "documents": len(corpus),
        "empty_documents": int((corpus.lengths == 0).sum()),
        **more,
        "words": corpus.num_words,
        "tokens": corpus.num_tokens,
        "held_out": held_out,
        "stop_reason": report.fitted.stop_reason,
        "seconds": round(time.perf_counter() - started, 2),
    }
    if (whole_corpus := as_prepared(out.arguments.file)) is not None and len(whole_corpus) > len(corpus):
        summary = {
            name: value for name, value in summary.items() if name not in ("empty_documents", "duplicates")
        }
        summary |= {"documents": len(whole_corpus), "tokens": whole_corpus.num_tokens, "sampled": len(corpus)}
    summary, words = out.finish(summary, same_model=same_model), report.lexicon.top()
    views = [measured.view for measured in report.views]
    if out.arguments.json:
        topics = terminal.topic_records(report.topics_sheet, words)
        terminal.show_json({**summary, "topics": topics, **terminal.view_records(views)})
    else:
        terminal.show_topics(report.topics_sheet, words, fit_width=True)
        terminal.show_views(views)
    for assumption in dict.fromkeys(
        found.assumption for found in (report.over_time, report.by_group) if found
    ):
        tell(
            assumption
            + " If they come in clusters, name the column with --cluster." * ("cluster" not in assumption)
        )
    if held_out is not None:
        tell(f"Held-out perplexity: {held_out['perplexity'] or float('inf'):,.1f}.")
    tell(f"Wrote {', '.join(out.written)} in {summary['seconds']:.1f} s. Open {out.path / folder.PAGE}")
