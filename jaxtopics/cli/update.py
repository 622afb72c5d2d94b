"""Let a saved LDA model learn from new documents too, and write the new model.

Its words and its topics' numbers stay the same. It prints each topic's drift, the share of its probability that moved.

example:
  jaxtopics update results today.csv --keep 0.9 --out today.npz
"""

from __future__ import annotations

import argparse
from pathlib import Path

from jaxtopics.analysis.words import Lexicon
from jaxtopics.cli import folder, reading
from jaxtopics.cli.options import (
    add_checkpoint,
    add_json,
    add_model_file,
    add_overwrite,
    add_seed,
    given,
    share,
)
from jaxtopics.cli.terminal import counted, show, show_json, tell
from jaxtopics.io.prepared import as_prepared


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
    add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    fitted = folder.load_model(arguments.saved)
    path = folder.model_path(str(Path(arguments.out).expanduser()))
    folder.check_free([path], arguments)
    documents = as_prepared(arguments.file) or next(reading.read_for(fitted, arguments))
    updated = fitted.update(documents, keep=arguments.keep, **given(arguments, "seed", "checkpoint"))
    updated.save(path)
    changes = updated.last_update
    assert changes is not None
    if arguments.json:
        show_json(changes._asdict() | {"drift": changes.drift.tolist(), "out": str(path)})
    else:
        show("topic  drift  words")
        for topic, (drift, words) in enumerate(zip(changes.drift, Lexicon(updated).top(), strict=True)):
            show(f"{topic:5d} {drift:6.1%}  {' '.join(words)}")
    tell(f"{changes.unseen_share:.1%} of the tokens were outside the vocabulary.")
    tell(f"Learned from {counted(len(documents), 'new document')}. Wrote {path}")
