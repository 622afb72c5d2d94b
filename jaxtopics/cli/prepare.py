"""Count any number of files into a corpus on disk, which fit and transform can stream.

examples:
  jaxtopics prepare tweets-*.jsonl.gz --text body --out corpus
  jaxtopics fit corpus --topics 100 --checkpoint fit.npz --out results
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from jaxtopics.cli import reading, terminal
from jaxtopics.cli.options import add_json, add_overwrite, given, whole
from jaxtopics.cli.terminal import counted, tell
from jaxtopics.io.prepare import prepare
from jaxtopics.types import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    reading.add_reading(parser, nargs="+")
    parser.add_argument("--out", "-o", metavar="DIR", required=True, help="the folder to make")
    parser.add_argument(
        "--workers", dest="num_workers", type=whole(), metavar="N", help="(default: every core)"
    )
    parser.add_argument(
        "--packed", action="store_true", help="also store packed blocks, so that a stream keeps a GPU busy"
    )
    add_overwrite(parser)
    add_json(parser)
    reading.add_tokenizing(parser)


def run(arguments: argparse.Namespace) -> None:
    for file in arguments.file:
        if file != "-" and not os.path.exists(os.path.expanduser(file)):
            raise InputError(f"There is no file or folder {file!r:.200}.")  # now, and not after hours
    corpus = prepare(
        arguments.file,
        Path(arguments.out).expanduser(),
        packed=arguments.packed,
        overwrite=arguments.overwrite,
        on_batch=lambda done: tell(f"Counted {done:,} documents…"),
        **given(arguments, "num_workers", "phrases"),
        **reading.counting_options(arguments),
        **reading.reader_options(arguments),
    )
    sizes = {"document": len(corpus), "word": corpus.num_words, "token": corpus.num_tokens}
    sizes["shard"] = len(corpus.shards)
    if arguments.json:
        terminal.show_json(
            {f"{noun}s": int(size) for noun, size in sizes.items()} | {"out": str(corpus.path)}
        )
    tell(f"Wrote {arguments.out}: {', '.join(counted(size, noun) for noun, size in sizes.items())}.")
