"""Let a saved LDA model learn from new documents too, and write the new model.

Its words and its topics' numbers stay the same.

example:
  jaxtopics update results today.csv --keep 0.9 --out today.npz
"""

from __future__ import annotations

import argparse
from pathlib import Path

from jaxtopics.cli import folder, reading
from jaxtopics.cli.options import add_checkpoint, add_model_file, add_overwrite, add_seed, given, share
from jaxtopics.cli.terminal import counted, tell
from jaxtopics.data.shards import as_prepared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_file(parser)
    reading.add_reading(parser)
    parser.add_argument("--out", "-o", metavar="FILE", required=True, help="the new model's file")
    parser.add_argument(
        "--keep", type=share, default=1.0, metavar="SHARE", help="of the old counts (default: 1)"
    )
    add_seed(parser)
    add_checkpoint(parser)
    add_overwrite(parser)


def run(arguments: argparse.Namespace) -> None:
    fitted, path = (
        folder.load_model(arguments.saved),
        folder.model_path(str(Path(arguments.out).expanduser())),
    )
    folder.check_free([path], arguments)
    documents = as_prepared(arguments.file) or next(reading.read_for(fitted, arguments))
    fitted.update(documents, keep=arguments.keep, **given(arguments, "seed", "checkpoint")).save(path)
    tell(f"Learned from {counted(len(documents), 'new document')}. Wrote {path}")
