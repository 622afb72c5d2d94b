"""Give new documents' topic proportions under a saved model, in the layout of documents.csv.

It works in batches, so the file may be larger than memory.

examples:
  jaxtopics transform results new.csv --out new-topics.xlsx
  echo "Ebola spreads in Liberia" | jaxtopics transform results - --json
"""

from __future__ import annotations

import argparse
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path

from jaxtopics.api.fitted import Fitted
from jaxtopics.cli import folder, reading, terminal
from jaxtopics.cli.options import add_json, add_model_file, add_overwrite
from jaxtopics.cli.terminal import counted, tell
from jaxtopics.data.columns import listed, unique_names
from jaxtopics.report.findings import documents_sheet
from jaxtopics.report.sheets import Sheet, check_format, save_sheets, write_csv
from jaxtopics.report.views import views
from jaxtopics.report.words import Lexicon, topic_names

BATCH_DOCUMENTS = 50_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_file(parser)
    reading.add_reading(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--out",
        "-o",
        metavar="PATH",
        help="a .csv, .xlsx or .parquet file, or a folder (default: CSV on standard output)",
    )
    add_json(output, "print one line of JSON for each document")
    add_overwrite(parser)


def run(arguments: argparse.Namespace) -> None:
    sheets = _sheets(folder.load_model(arguments.saved), arguments)
    if arguments.json:
        for sheet in sheets:
            for record in sheet.records():
                terminal.show_json(record)
    elif arguments.out in (None, "-"):
        write_csv(sys.stdout.buffer, map(_printable, sheets) if sys.stdout.isatty() else sheets)
    else:
        path = Path(arguments.out).expanduser()
        path = path / "documents.csv" if path.is_dir() or not path.suffix else path
        check_format(path.suffix.lower()[1:])
        folder.check_free([path], arguments)
        save_sheets(path, sheets)
        tell(f"Wrote {path}")


def _sheets(fitted: Fitted, arguments: argparse.Namespace) -> Iterator[Sheet]:
    num_documents, empty, known, unseen = 0, 0, 0.0, 0.0
    carried: list[str] | None = None
    own_views = views(fitted, Lexicon(fitted), topic_names(fitted))
    for documents in reading.read_for(fitted, arguments, BATCH_DOCUMENTS):
        if num_documents:
            tell(f"Done {num_documents:,} documents…")
        carried = list(documents.columns) if carried is None else carried
        if late := [
            name for name in documents.columns if name not in carried and any(documents.columns[name])
        ]:
            tell(f"Note: {listed(late)} first came after the header was written, and is left out.")
        documents = dataclasses.replace(
            documents, columns={name: documents.columns[name] for name in carried}
        )
        corpus = fitted.encode(documents)
        sheet = documents_sheet(documents, corpus, fitted.transform(corpus))
        for view in own_views:
            if view.shares is not None:
                sheet = Sheet(unique_names(sheet.names + view.columns), [*sheet.blocks, view.shares(corpus)])
        yield sheet
        num_documents, empty = num_documents + len(corpus), empty + int((corpus.lengths == 0).sum())
        known, unseen = known + corpus.num_tokens, unseen + corpus.unseen.sum()
    tell(
        f"Transformed {counted(num_documents, 'document')}, {empty:,} with no known word. "
        f"{unseen / max(known + unseen, 1):.1%} of the tokens were outside the vocabulary."
    )


def _printable(sheet: Sheet) -> Sheet:
    names, *blocks = (
        list(map(terminal.printable, block)) if isinstance(block, list) else block
        for block in (sheet.names, *sheet.blocks)
    )
    return Sheet(names, blocks)
