"""Choose the number of topics: fit several, each with several seeds, and recommend one.

examples:
  jaxtopics select reviews.csv
  jaxtopics select reviews.csv --topics 10,20,40 --seeds 2 --out search
"""

from __future__ import annotations

import argparse
from importlib.util import find_spec

from jaxtopics.cli import models, reading, terminal
from jaxtopics.cli.folder import Folder
from jaxtopics.cli.options import add_json, add_overwrite, whole
from jaxtopics.cli.training import Training, add_training
from jaxtopics.fitting.select import LADDER
from jaxtopics.io.sheets import Sheet

_TABLE, _FIGURE = "select.csv", "select.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    reading.add_reading(parser)
    add = parser.add_argument
    about = "the numbers to try: 10,20,40 (default: a search)"
    add("--topics", "-k", nargs="+", type=_sizes, metavar="K", help=about)
    add("--out", "-o", metavar="DIR", help=f"a folder for {_TABLE} and {_FIGURE}")
    add_overwrite(parser)
    add_json(parser)
    add_training(parser).add_argument(
        "--seeds", type=whole(), default=3, metavar="N", help="for each K (default: 3)"
    )


def _sizes(text: str) -> list[int]:
    return [] if text.lower() == "auto" else list(map(whole(), text.strip(",").split(",")))


def run(arguments: argparse.Namespace) -> None:
    build, out = models.model_builder(arguments), arguments.out and Folder(arguments.out, arguments)
    if out:
        out.check(_TABLE, _FIGURE)
    sizes = [size for sizes in arguments.topics or () for size in sizes]
    largest = build(max(sizes or LADDER))
    training = Training.of(arguments, build, reading.read(arguments), largest.keep_order)
    selection = training.select(arguments, sizes or None, arguments.seeds)
    if arguments.json:
        terminal.show_json({"best": selection.best, "rule": selection.rule, "table": selection.table})
    else:
        for line in str(selection).splitlines():
            terminal.show(line)
    if out:
        with out:
            Sheet.of_records(selection.table).save(out.new(_TABLE))
            if find_spec("matplotlib"):
                selection.plot(out.new(_FIGURE))
            else:
                terminal.tell(f"Note: {_FIGURE} needs Matplotlib: pip install 'jaxtopics[plot]'.")
            out.files.commit()
        terminal.tell(f"Wrote {', '.join(out.written)} in {out.path}")
