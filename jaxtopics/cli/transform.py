"""Give new documents' topic proportions under a saved model, in the layout of documents.csv.

It works in batches, so the file may be larger than memory.

examples:
  jaxtopics transform results new.csv --out new-topics.xlsx
  echo "Ebola spreads in Liberia" | jaxtopics transform results - --json
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from jaxtopics.cli import folder, reading, terminal
from jaxtopics.cli.batches import document_sheets
from jaxtopics.cli.options import add_json, add_model_file, add_overwrite, add_top_topics
from jaxtopics.cli.terminal import tell
from jaxtopics.io.sheets import Sheet, check_format, save_sheets, write_csv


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
    add_top_topics(parser)
    add_overwrite(parser)


def run(arguments: argparse.Namespace) -> None:
    sheets = document_sheets(folder.load_model(arguments.saved), arguments)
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


def _printable(sheet: Sheet) -> Sheet:
    names, *blocks = (
        list(map(terminal.printable, block)) if isinstance(block, list) else block
        for block in (sheet.names, *sheet.blocks)
    )
    return Sheet(names, blocks)
