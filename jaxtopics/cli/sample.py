"""Draw synthetic documents from a saved model, or from LDA with random topics.

examples:
  jaxtopics sample results --documents 5 --length 20
  jaxtopics sample --topics 10 --words 2000 --documents 5000 --out planted.mtx
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from jaxtopics import limits
from jaxtopics.cli import folder, terminal
from jaxtopics.cli.options import add_json, add_model_file, add_overwrite, add_seed, given, whole
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sequences import Sequences
from jaxtopics.fitting.fitted import by_document
from jaxtopics.io.readers import count_formats
from jaxtopics.io.readers.count_formats import write_counts
from jaxtopics.io.sheets import WRITERS, Sheet
from jaxtopics.random import sample_lda
from jaxtopics.storage import atomic_path
from jaxtopics.types import InputError

MAX_TOKENS = 1_000_000_000
_RANDOM = {"num_topics": 10, "num_words": 1000, "alpha": 0.1, "eta": 0.03}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_file(parser, nargs="?")
    add = parser.add_argument
    add("--documents", "-n", type=whole(), default=10, metavar="N", help="(default: 10)")
    add("--length", type=whole(), default=50, metavar="N", help="tokens in each (default: 50)")
    add_seed(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--out", "-o", metavar="FILE",
        help="counts (.ldac, .uci, .mtx), a table (.csv, .xlsx, .parquet) or lines of text (default: standard output)",
    )  # fmt: skip
    add_json(output, "print one line of JSON for each document")
    add_overwrite(parser)
    add = parser.add_argument_group("without a model").add_argument
    add("--topics", "-k", dest="num_topics", type=whole(), metavar="K", help="(default: 10)")
    add("--words", dest="num_words", type=whole(), metavar="V", help="(default: 1000)")
    add("--alpha", type=float, metavar="X", help="the prior on a document's topics (default: 0.1)")
    add("--eta", type=float, metavar="X", help="the prior on a topic's words (default: 0.03)")


def run(arguments: argparse.Namespace) -> None:
    if arguments.documents * arguments.length > MAX_TOKENS:
        raise InputError(f"--documents × --length is past the limit of {MAX_TOKENS:,} tokens.")
    path = Path(arguments.out).expanduser() if arguments.out not in (None, "-") else None
    plain = path and path.with_name(path.name.removesuffix(".gz"))
    as_counts = plain is not None and plain.suffix.lower() in count_formats.SUFFIXES
    if path and plain:
        folder.check_free([path, *[Path(f"{plain}.vocab")] * as_counts], arguments)
    sample, words = _draw(arguments)
    if path and as_counts:
        write_counts(path, Corpus.from_counts(sample.counts, words))
    elif path and path.suffix.lower()[1:] in WRITERS:
        _sheet(sample, words).save(path)
    elif path:
        with atomic_path(path) as temporary:
            temporary.write_text(
                "".join(f"{text}\n" for text in _texts(sample, words)), "utf-8", "backslashreplace"
            )
    else:
        for record in _sheet(sample, words).records():
            terminal.show_json(record) if arguments.json else terminal.show(record["text"])
    if path:
        terminal.tell(f"Wrote {terminal.counted(arguments.documents, 'document')} to {path}")


def _draw(arguments: argparse.Namespace) -> tuple[Any, Sequence[str]]:
    settings, vocabulary = given(arguments, *_RANDOM), None
    if arguments.saved is None:
        settings = _RANDOM | settings
        limits.check_shape(arguments.documents, settings["num_words"])
        limits.check_topic_matrix(settings["num_topics"], settings["num_words"])
        sample = sample_lda(
            jax.random.key(arguments.seed), num_documents=arguments.documents, length=arguments.length,
            keep_order=True, **settings,
        )  # fmt: skip
    elif settings:
        raise InputError("--topics, --words, --alpha and --eta are for sampling without a model.")
    else:
        fitted = folder.load_model(arguments.saved)
        sample = fitted.sample(arguments.documents, arguments.length, seed=arguments.seed)
        vocabulary = fitted.vocabulary
    return sample, vocabulary or [f"w{word}" for word in range(sample.counts.shape[1])]


def _texts(sample: Any, words: Sequence[str]) -> list[str]:
    tokens = sample if getattr(sample, "words", None) is not None else Sequences.of_counts(sample.counts)
    return [
        " ".join([words[word] for word in ids.tolist()]) for ids in by_document(tokens.words, tokens.offsets)
    ]


def _sheet(sample: Any, words: Sequence[str]) -> Sheet:
    texts = _texts(sample, words)
    return Sheet.of({"id": [str(row + 1) for row in range(len(texts))], "text": texts})
