"""Write the report and the tables again from a saved model: with names, other columns or other documents.

Without FILE it reads the file that fit read, with the same options. A file that has changed since must be
named. Names and columns typed into the folder's topics.csv are kept.

examples:
  jaxtopics report results --name 3=Ebola --time date --overwrite
  jaxtopics report results new.csv --out new-results
"""

from __future__ import annotations

import argparse
import time

from jaxtopics.cli import demo, folder, models, reading
from jaxtopics.cli.fit import conclude
from jaxtopics.cli.folder import MODEL, REPORTING, Folder
from jaxtopics.cli.options import add_model_file
from jaxtopics.cli.record import read_record, require_same_input
from jaxtopics.report import Report
from jaxtopics.types import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_file(parser)
    reading.add_reading(parser, nargs="?")
    parser.add_argument(
        "--out", "-o", metavar="DIR", help="the folder for the results (default: the model's)"
    )
    folder.add_reporting(parser)
    parser.set_defaults(since=None)  # only the demo records it


def run(arguments: argparse.Namespace) -> None:
    started, saved = time.perf_counter(), folder.model_path(arguments.saved)
    fitted = folder.load_model(arguments.saved)
    if arguments.file is None:
        recorded = (record := read_record(saved.parent)).get("options", {})
        if recorded.get("file", "-") == "-" and "since" not in recorded:
            raise InputError(
                f"No file of documents is recorded for {saved}. Give one: jaxtopics report MODEL FILE."
            )
        require_same_input(saved.parent, record)
        for name in ("file", "since", *reading.READING, *REPORTING):
            if getattr(arguments, name) is None:
                setattr(arguments, name, recorded.get(name))
    own = folder.saved_table(arguments.saved, fitted)
    given = [table.check(fitted) for table in folder.given_table(arguments)]
    names = folder.names_in(own, given, arguments.name)
    out = Folder(arguments.out or saved.parent, arguments)
    same_model = (out.path / MODEL).exists() and saved.samefile(out.path / MODEL)
    out.check(*[MODEL] * (not same_model))
    out.check_report()
    is_demo = arguments.since is not None
    (documents,) = [demo.read_addresses(arguments)] if is_demo else reading.read_for(fitted, arguments)
    options = folder.report_options(arguments, documents) | models.side_info_for(fitted, documents)
    report = Report(fitted, documents, names=names, **options)
    with out:
        if not same_model:
            fitted.save(out.new(MODEL))
        out.write_report(report, own + given)
        conclude(report, out, started, same_model=same_model)
