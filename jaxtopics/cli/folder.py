"""The folder of results: its options, its guard against overwriting, and its files."""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

from jaxtopics.api.fitted import Fitted, load
from jaxtopics.cli.batches import document_sheets
from jaxtopics.cli.options import add_json, add_overwrite, given
from jaxtopics.cli.reading import READING
from jaxtopics.cli.terminal import finite
from jaxtopics.data.documents import Documents, read_documents
from jaxtopics.data.shards import as_prepared
from jaxtopics.report import Report
from jaxtopics.report.findings import groups_of, times_of
from jaxtopics.report.prevalence import PERIODS
from jaxtopics.report.sheets import WRITERS, Sheet, check_format, is_formula, save_sheets
from jaxtopics.storage import atomic_path
from jaxtopics.types import InputError

MODEL, PAGE, RECORD = "model.npz", "report.html", "run.json"
REPORTING = ("time", "period", "date_order", "group", "title", "format", "figures")


def add_reporting(parser: argparse.ArgumentParser) -> None:
    add = (group := parser.add_argument_group("results")).add_argument
    add("--time", metavar="COLUMN", help="dates, for prevalence over time and trends")
    add(
        "--period",
        choices=PERIODS,
        metavar="NAME",
        help=f"{', '.join(PERIODS)} (default: what suits the dates)",
    )
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="for dates such as 01/02/2024")
    add("--group", metavar="COLUMN", help="groups, for prevalence in each")
    add(
        "--names",
        metavar="FILE",
        help="topics' names: a table with the columns topic and name, as in topics.csv",
    )
    add("--name", action="append", type=_named, metavar="N=NAME", help="one topic's name; can be repeated")
    add("--title", metavar="TEXT", help="the report's heading")
    add("--format", action="append", choices=WRITERS, help="write the tables in this format as well as CSV")
    add("--figures", choices=("png", "pdf", "svg"), help="write the main figures too")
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
    name = "standard input" if arguments.file == "-" else Path(os.path.abspath(arguments.file)).name
    options: dict[str, Any] = {"title": arguments.title or f"Topics in {name}"}
    if arguments.time is not None:
        options["time"] = times_of(documents, arguments.time, arguments.period, arguments.date_order)
    if arguments.group is not None:
        options["group"] = groups_of(documents, arguments.group)
    return options


def given_names(arguments: argparse.Namespace) -> dict[int, str]:
    return (read_names(arguments.names) if arguments.names else {}) | dict(arguments.name or ())


def read_names(path: str | Path) -> dict[int, str]:
    try:
        table = read_documents(
            path, text="name", id="topic", format=None if Path(path).suffix != ".txt" else "csv"
        )
    except InputError as error:
        raise InputError(f"The names in {path} cannot be read. {error}") from None
    names = {}
    for topic, name in zip(table.ids, map(str, table.texts or ()), strict=False):
        if not (number := re.fullmatch(r"\s*(?:topic[ _]?)?(\d{1,9})\s*", topic, re.IGNORECASE)):
            raise InputError(f"In {path}, {topic!r:.40} is not a topic's number.")
        names[int(number[1])] = name[1:] if name.startswith("'") and is_formula(name[1:]) else name
    return names


def model_path(path: str) -> Path:
    return Path(path, MODEL) if os.path.isdir(path) else Path(path)


def load_model(path: str) -> Fitted:
    return load(model_path(path))


def saved_names(path: str) -> dict[int, str]:
    """The names in the `topics.csv` that belongs to this model, if it has one."""
    table = model_path(path).with_name("topics.csv")
    return read_names(table) if model_path(path).name == MODEL and table.exists() else {}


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
    """Where a command's results go. `run.json` there records the run, and lists the files that it wrote."""

    def __init__(self, path: str | Path, arguments: argparse.Namespace) -> None:
        self.path, self.arguments = Path(path).expanduser(), arguments
        self.written: list[str] = []
        existing = next(folder for folder in (self.path, *self.path.absolute().parents) if folder.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"{existing} is not a folder that can be written to. Give another --out.")
        self.earlier = read_record(self.path)

    def check(self, *names: str) -> None:
        check_free([self.path / name for name in names], self.arguments)

    def check_report(self) -> None:
        stems = ["topics", "documents"]
        stems += ["prevalence_over_time", "trends"] * (self.arguments.time is not None)
        stems += ["prevalence_by_group"] * (self.arguments.group is not None)
        self.check(PAGE, *self._files(stems), *[RECORD] * (not self.earlier))

    def new(self, name: str) -> Path:
        self.check(name)
        self.written.append(name)
        return self.path / name

    def _files(self, stems: Iterable[str]) -> list[str]:
        formats = dict.fromkeys(["csv", *(getattr(self.arguments, "format", None) or ())])
        return [f"{stem}.{format}" for format in formats for stem in stems]

    def write_sheets(self, sheets: Mapping[str, Sheet]) -> None:
        for name in self._files(sheets):
            sheets[Path(name).stem].save(self.new(name))

    def write_report(self, report: Report) -> None:
        report.save(self.new(PAGE))
        sheets = report.sheets()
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
                with atomic_path(self.new(f"{name}.{format}")) as temporary:
                    figure.savefig(temporary, dpi=150)
                plot.pyplot.close(figure)

    def finish(self, summary: Mapping[str, Any], *, same_model: bool = False) -> dict[str, Any]:
        """Writes the record. Earlier results that nothing replaced are removed, lest they mislead."""
        options = given(self.arguments, "file", "since", *READING, *REPORTING)
        for name in {"file", "vocabulary"} & options.keys():
            options[name] = options[name] if options[name] == "-" else os.path.abspath(options[name])
        files = list(self.written)
        for file in sorted(self.path.iterdir()):
            if file.name in self.earlier.get("files", ()) and file.name not in files and file.is_file():
                if same_model and file.stem in ("model", "select"):
                    files.append(file.name)
                    continue
                with suppress(InputError):  # it stays if it is the input, or if overwriting was not allowed
                    self.check(file.name)
                    file.unlink()
        record = {**summary, "options": options, "files": files}
        with atomic_path(self.path / RECORD) as temporary:
            temporary.write_text(json.dumps({"jaxtopics": 1, **finite(record)}, indent=1) + "\n")
        return {**summary, "out": str(self.path), "files": record["files"]}


def read_record(folder: Path) -> dict[str, Any]:
    """Empty if the folder has no record, or if its `run.json` is some other program's."""
    with suppress(OSError, ValueError):
        record = json.loads((folder / RECORD).read_bytes())
        if isinstance(record, dict) and "jaxtopics" in record:
            return record
    return {}
