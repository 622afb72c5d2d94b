"""The folder of results: its options, its guard against overwriting, and its files."""

from __future__ import annotations

import argparse
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any, Self

from jaxtopics.analysis.bins import PERIODS, clusters_of, groups_of, times_of
from jaxtopics.cli.batches import document_sheets
from jaxtopics.cli.names import TopicTable, with_notes
from jaxtopics.cli.options import add_json, add_overwrite, add_top_topics, given
from jaxtopics.cli.reading import READING
from jaxtopics.cli.record import RECORD, file_digest, input_digest, read_record
from jaxtopics.cli.terminal import finite, tell
from jaxtopics.fitting.fitted import Fitted, load
from jaxtopics.io.documents import Documents
from jaxtopics.io.prepared import as_prepared
from jaxtopics.io.sheets import WRITERS, Sheet, check_format, save_sheets
from jaxtopics.metadata.dates import ORDERS
from jaxtopics.report import Report
from jaxtopics.storage import Transaction
from jaxtopics.types import InputError

MODEL, PAGE = "model.npz", "report.html"
REPORTING = ("time", "period", "date_order", "group", "cluster", "title", "format", "figures", "top_topics")


def add_reporting(parser: argparse.ArgumentParser) -> None:
    add = (group := parser.add_argument_group("results")).add_argument
    add("--time", metavar="COLUMN", help="dates, for prevalence over time and trends")
    periods = f"{', '.join(PERIODS)} (default: what suits the dates)"
    add("--period", choices=PERIODS, metavar="NAME", help=periods)
    add("--date-order", choices=ORDERS, help="for dates such as 01/02/2024")
    add("--group", metavar="COLUMN", help="groups, for prevalence in each")
    add(
        "--cluster",
        metavar="COLUMN",
        help="what related documents share, such as an author (default: a passage's parent, or the date)",
    )
    add(
        "--names",
        metavar="FILE",
        help="topics' names: a table with the columns topic and name, as in topics.csv",
    )
    add("--name", action="append", type=_named, metavar="N=NAME", help="one topic's name; can be repeated")
    add("--title", metavar="TEXT", help="the report's heading")
    add("--format", action="append", choices=WRITERS, help="write the tables in this format as well as CSV")
    add("--figures", choices=("png", "pdf", "svg"), help="write the main figures too")
    add_top_topics(group)
    add_overwrite(group)
    add_json(group)


def _named(text: str) -> tuple[int, str]:
    number, equals, name = text.partition("=")
    if not (equals and number.strip().isdecimal()):
        raise argparse.ArgumentTypeError(
            f"expected a topic's number and name, such as 3=Ebola, but got {text!r}"
        )
    return int(number), name


def report_options(arguments: argparse.Namespace, documents: Documents) -> dict[str, Any]:
    """Keywords for `Report`. Their errors come now, and not after a long fit."""
    for format in arguments.format or ():
        check_format(format, len(as_prepared(arguments.file) or documents))
    if arguments.figures:
        import_module("jaxtopics.plot")
    name = "standard input" if arguments.file == "-" else Path(arguments.file).name
    is_folder = os.path.isdir(os.path.expanduser(arguments.file))  # whose name a shared page does not give
    options: dict[str, Any] = {"title": arguments.title or ("Topics" if is_folder else f"Topics in {name}")}
    if arguments.time is not None:
        options["time"] = times_of(documents, arguments.time, arguments.period, arguments.date_order)
    if arguments.group is not None:
        options["group"] = groups_of(documents, arguments.group)
    if arguments.cluster is not None:
        options["cluster"] = clusters_of(documents, arguments.cluster)
    return options


def model_path(path: str) -> Path:
    return Path(path, MODEL) if os.path.isdir(path) else Path(path)


def load_model(path: str) -> Fitted:
    return load(model_path(path))


def saved_table(path: str, fitted: Fitted) -> list[TopicTable]:
    """The `topics.csv` that belongs to this model, if it has one."""
    table = model_path(path).with_name("topics.csv")
    return [TopicTable.read(table).check(fitted)] if model_path(path).name == MODEL and table.exists() else []


def given_table(arguments: argparse.Namespace) -> list[TopicTable]:
    return [TopicTable.read(arguments.names)] if arguments.names else []


def names_in(saved: list[TopicTable], given: list[TopicTable], typed: Any = None) -> dict[int, str]:
    """An empty cell of a given table erases no name."""
    names = {topic: name for table in saved for topic, name in table.names.items()}
    names |= {topic: name for table in given for topic, name in table.names.items() if name.strip()}
    return names | dict(typed or ())


def check_free(paths: Iterable[Path], arguments: argparse.Namespace) -> None:
    """Refuses to replace earlier results unless told to, and ever to replace what is being read."""
    sources = [
        path for path in given(arguments, "file", "vocabulary", "references").values() if os.path.exists(path)
    ]
    for path in filter(Path.exists, paths):
        if any(map(path.samefile, sources)):
            raise InputError(f"The results would replace {path}, which is the input. Give another --out.")
        if not arguments.overwrite:
            raise InputError(f"{path} already exists. Give another --out, or add --overwrite to replace it.")


def unused_path(stem: str) -> Path:
    paths = (Path(stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


class Folder:
    """Where a command's results go. They all appear together, when it ends with `finish` or `commit`.

    `run.json` there records the run, and lists the files that it wrote.
    """

    def __init__(self, path: str | Path, arguments: argparse.Namespace) -> None:
        self.path, self.arguments = Path(path).expanduser(), arguments
        self.written: dict[str, Path] = {}  # each file's temporary path
        existing = next(folder for folder in (self.path, *self.path.absolute().parents) if folder.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"{existing} is not a folder that can be written to. Give another --out.")
        self.earlier, self.files = read_record(self.path), Transaction()
        # Before the input is read, so that a change during a long fit shows.
        self.input_digest = input_digest(arguments.file, self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> None:
        unwritten = bool(self.files.staged)
        self.files.discard()
        if isinstance(error, OSError) and unwritten:
            raise InputError(self.failure(error)) from None

    def failure(self, error: OSError) -> str:
        return f"The results could not be written to {self.path}: {error.strerror or error}. Nothing there has changed."

    def check(self, *names: str) -> None:
        check_free([self.path / name for name in names], self.arguments)

    def check_report(self) -> None:
        stems = ["topics", "documents"]
        stems += ["prevalence_over_time", "trends"] * (self.arguments.time is not None)
        stems += ["prevalence_by_group"] * (self.arguments.group is not None)
        self.check(PAGE, *self._files(stems), *[RECORD] * (not self.earlier))

    def new(self, name: str) -> Path:
        self.check(name)
        self.written[name] = self.files.stage(self.path / name)
        return self.written[name]

    def _files(self, stems: Iterable[str]) -> list[str]:
        formats = dict.fromkeys(["csv", *(getattr(self.arguments, "format", None) or ())])
        return [f"{stem}.{format}" for format in formats for stem in stems]

    def write_sheets(self, sheets: Mapping[str, Sheet]) -> None:
        for name in self._files(sheets):
            sheets[Path(name).stem].save(self.new(name))

    def write_report(self, report: Report, tables: list[TopicTable]) -> None:
        """The users' own columns of the `tables` stay in the topics' table, and out of the page, which is shared."""
        report.save(self.new(PAGE))
        sheets = report.sheets(self.arguments.top_topics)
        sheets["topics"] = with_notes(sheets["topics"], tables)
        # The report has a sample of a prepared corpus, but every document gets its row.
        if as_prepared(self.arguments.file) is not None:
            del sheets["documents"]
            for name in self._files(["documents"]):
                save_sheets(self.new(name), document_sheets(report.fitted, self.arguments))
        self.write_sheets(sheets)
        if format := self.arguments.figures:
            plot = import_module("jaxtopics.plot")
            extra = [name for name in ("over_time", "by_group") if getattr(report, name) is not None]
            for name in ["top_words", "sizes", "topic_map", *extra]:
                figure = getattr(plot, name)(report)
                figure.savefig(self.new(f"{name}.{format}"), dpi=150)
                plot.pyplot.close(figure)

    def finish(self, summary: Mapping[str, Any], *, same_model: bool = False) -> dict[str, Any]:
        """Writes the record, and puts all the files in place. Earlier results that nothing replaced are removed."""
        options = given(self.arguments, "file", "since", *READING, *REPORTING)
        for name in {"file", "vocabulary"} & options.keys():
            options[name] = options[name] if options[name] == "-" else os.path.abspath(options[name])
        digests, stale = {name: file_digest(path) for name, path in self.written.items()}, []
        for name in self.earlier.get("files", ()):
            if (file := self.path / name).parent != self.path or not file.is_file():
                continue
            if same_model and file.stem in ("model", "select"):
                digests[name] = file_digest(file)
                continue
            with suppress(InputError):  # it stays if it is the input, or if overwriting was not allowed
                self.check(name)
                stale += [file] * (name not in self.written)
                if same_model and name != "topics.csv":
                    self._keep_if_edited(file)
        record = {**summary, "options": options, "files": list(digests)}
        record |= {"input_digest": self.input_digest, "digests": digests}
        self.files.stage(self.path / RECORD).write_text(
            json.dumps({"jaxtopics": 1, **finite(record)}, indent=1) + "\n"
        )
        self.files.commit(stale)
        return {**summary, "out": str(self.path), "files": record["files"]}

    def _keep_if_edited(self, file: Path) -> None:
        """A report that is only written again must not cost anyone their notes in its tables."""
        if self.earlier.get("digests", {}).get(file.name) not in (None, file_digest(file)):
            names = (file.with_name(f"{file.stem}.edited{f'-{n}' * (n > 1)}{file.suffix}") for n in count(1))
            copy = next(name for name in names if not os.path.lexists(name))
            shutil.copy(file, self.files.stage(copy))
            tell(f"Note: {file.name} had been edited, and is kept as {copy.name}.")
