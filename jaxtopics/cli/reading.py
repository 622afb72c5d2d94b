"""The options for reading and tokenising a file, and what is said about it."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from jaxtopics.cli.options import given, share, whole
from jaxtopics.cli.terminal import counted, tell
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.fitting.migration import first_version
from jaxtopics.io import passages
from jaxtopics.io.as_corpus import as_corpus
from jaxtopics.io.documents import Documents, iter_documents, read_documents
from jaxtopics.io.prepared import PreparedCorpus, as_prepared
from jaxtopics.io.readers.formats import FORMATS
from jaxtopics.io.readers.source import Source
from jaxtopics.metadata.cells import plain
from jaxtopics.text import segmenters
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.text.version_1 import Version1Tokenizer
from jaxtopics.types import InputError

SAMPLE_DOCUMENTS = 50_000  # of a prepared corpus, for whatever needs its documents in memory
READING = (
    "text",
    "id",
    "input_format",
    "encoding",
    "sheet",
    "header_row",
    "vocabulary",
    "split",
    "transpose",
)
_TOKENIZER = ("language", "stem", "strip_accents", "min_length", "keep_numbers", "keep_mentions")
_DATE_NAMES = ("date", "year", "time", "timestamp", "datetime", "createdat", "startdate", "py")
_LIMITS = ("min_documents", "max_share", "max_words")
_ONLY_TEXTS = (*_TOKENIZER, "stop_words", "extra_stop_words", "phrases")


def add_reading(parser: argparse.ArgumentParser, **file: Any) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a table, a text file, a folder, a file of counts, a prepared corpus, or - for standard input",
        **file,
    )
    add = parser.add_argument_group("reading the file").add_argument
    add("--text", action="append", metavar="COLUMN", help="the text column, or several to join: title,body")
    add(
        "--id",
        metavar="COLUMN",
        help='the id column, or "" for a nameless first one (default: id, or the row number)',
    )
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--header-row", type=whole(0), metavar="N", help="the line of the header, or 0 for none")
    add("--encoding", metavar="NAME", help="such as utf-8 or cp1250 (default: detected)")
    add("--input-format", choices=FORMATS, metavar="NAME", help=f"{', '.join(FORMATS)} (default: detected)")
    add("--vocabulary", metavar="FILE", help="the words of a file of counts, one a line")
    add("--split", metavar="HOW", help=f"cut a text file, or each document, by {passages.CHOICES}")
    add("--transpose", action="store_true", default=None, help="the matrix of counts has words as rows")


def add_tokenizing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("words").add_argument
    flag: dict[str, Any] = {"action": "store_true", "default": None}
    add("--language", type=_codes, metavar="CODE", help="such as de, or de,en (default: detected)")
    add("--stop-words", metavar="FILE", help='your own list in place of the language\'s, or "none"')
    add("--extra-stop-words", metavar="FILE", help="a list to drop as well")
    add("--stem", help="cut words to their stems", **flag)
    add("--phrases", help="join phrases, such as soviet_union", **flag)
    add("--strip-accents", help="read café as cafe", **flag)
    add("--keep-numbers", help="keep tokens that start with a digit", **flag)
    add("--keep-mentions", help="keep @name", **flag)
    add("--min-length", type=whole(), metavar="N", help="drop words of fewer letters (default: 2)")
    add("--min-documents", type=whole(), metavar="N", help="drop words in fewer documents (default: 1 to 5)")
    add("--max-share", type=share, metavar="SHARE", help="drop words in more of the documents (default: 0.5)")
    add("--max-words", type=whole(), metavar="N", help="keep the most frequent words (default: 100000)")


def _codes(text: str) -> Any:
    return text if text == "auto" else text.lower().replace(",", " ").split() or "auto"


def reader_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name.removeprefix("input_"): value for name, value in given(arguments, *READING).items()}


def prepared_corpus(arguments: argparse.Namespace) -> PreparedCorpus | None:
    if (corpus := as_prepared(arguments.file)) is not None:
        for name in given(arguments, *READING):
            raise InputError(
                f"--{name.replace('_', '-')} is for reading files, but {arguments.file} is already prepared."
            )
    return corpus


def _sample(corpus: PreparedCorpus) -> Documents:
    if len(corpus) > SAMPLE_DOCUMENTS:
        tell(
            f"Note: Reports and measures use a sample, {SAMPLE_DOCUMENTS:,} of the {len(corpus):,} documents."
        )
    return corpus.sample_documents(SAMPLE_DOCUMENTS)


def read(arguments: argparse.Namespace) -> Documents:
    if (corpus := prepared_corpus(arguments)) is not None:
        return _sample(corpus)
    (documents,) = _telling([read_documents(arguments.file, **reader_options(arguments))])
    return documents


def read_for(
    fitted: Fitted, arguments: argparse.Namespace, batch_size: int | None = None
) -> Iterator[Documents]:
    """New documents, from the columns that the model was fitted on if the file has them."""
    if (corpus := prepared_corpus(arguments)) is not None:
        return iter([_sample(corpus)]) if batch_size is None else corpus.batches(batch_size)
    options: dict[str, Any] = reader_options(arguments) | {"num_words": fitted.num_words}
    piped = sys.stdin.buffer.read() if arguments.file == "-" else None

    def start(**columns: Any) -> Iterator[Documents]:
        source = arguments.file if piped is None else io.BytesIO(piped)
        batches = iter_documents(source, batch_size, **columns | options)
        first = next(batches)
        if first.text_columns not in ((), ("text",)):
            tell(f"The text is from {', '.join(map(repr, first.text_columns))}.")
        return _telling(chain([first], batches))

    columns = fitted.provenance.settings.get("columns", {})
    for count in range(len(columns), 0, -1):  # the text and the id, then the text alone
        with suppress(InputError):
            return start(**dict(list(columns.items())[:count]))
    return start()


def columns_used(documents: Documents) -> dict[str, Any]:
    """For `read_for`. Columns that would be found anyway are left out."""
    used = {"text": list(documents.text_columns), "id": documents.id_column}
    return {name: value for name, value in used.items() if value not in (None, [], ["text"], "id")}


def _telling(batches: Iterable[Documents]) -> Iterator[Documents]:
    for documents in batches:
        documents.warn()
        yield documents


def how_read(documents: Documents, arguments: argparse.Namespace) -> str:
    """The one line from which a user sees that a file was taken the wrong way."""
    parts = [
        f"Read {counted(len(documents), 'document')}{f' as {documents.format}' * bool(documents.format)}"
    ]
    if documents.text_columns and documents.format not in ("lines", "text", "folder", "docx", "pdf", "html"):
        parts.append(f"with the text from {' and '.join(map(repr, documents.text_columns))}")
    usual = next((name for name in documents.columns if plain(name) in _DATE_NAMES), None)
    if (name := getattr(arguments, "time", None) or usual) is not None:
        with suppress(InputError):  # they matter only with --time, which reports what is wrong
            dates = documents.dates(name, getattr(arguments, "date_order", None))
            if len(days := dates[~np.isnat(dates)].astype("datetime64[D]")):
                parts.append(f"dated {days.min()} to {days.max()} by {name!r}")
    return ", ".join(parts) + "."


def read_list(path: str) -> list[str]:
    """A file of one word or phrase a line."""
    with Source(path).text() as file:
        return list(filter(None, map(str.strip, file)))


def count(documents: Documents, arguments: argparse.Namespace, *, keep_order: bool) -> Corpus:
    limits = given(arguments, *_LIMITS)
    if documents.texts is not None:
        return Corpus.from_texts(
            documents.texts, tokenizer=_tokenizer(arguments), phrases=bool(arguments.phrases),
            keep_order=keep_order, **limits,
        )  # fmt: skip
    is_counts = isinstance(documents.content, Corpus)
    for name in given(arguments, *_ONLY_TEXTS, *(_LIMITS if is_counts else ())):
        raise InputError(f"--{name.replace('_', '-')} is for texts, but the file holds counts or tokens.")
    if isinstance(documents.content, Corpus):
        return as_corpus(documents.content, keep_order=keep_order)
    return Corpus.from_tokens(documents.content, keep_order=keep_order, **limits)


def counting_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that were typed, as keywords of `prepare`."""
    typed = given(arguments, *_TOKENIZER, "stop_words", "extra_stop_words")
    return given(arguments, *_LIMITS) | ({"tokenizer": _tokenizer(arguments)} if typed else {})


def _tokenizer(arguments: argparse.Namespace) -> Tokenizer:
    settings = given(arguments, *_TOKENIZER)
    for name, path in given(arguments, "stop_words", "extra_stop_words").items():
        is_none = name == "stop_words" and path.lower() == "none"
        settings[name] = None if is_none else " ".join(read_list(path)).replace(",", " ").split()
    is_older = first_version(getattr(arguments, "checkpoint", None)) == 1
    return (Version1Tokenizer if is_older else Tokenizer)(**settings)


def describe(corpus: Corpus) -> str:
    empty = int((corpus.lengths == 0).sum())
    languages = f" ({', '.join(corpus.tokenizer.languages)})" if corpus.tokenizer else ""
    return (
        f"Kept {counted(corpus.num_words, 'word')}{languages} and {counted(corpus.num_tokens, 'token')}."
        + (f" Found {counted(empty, 'document')} with no word kept." * bool(empty))
    )


def advise_on_segmenters(corpus: Corpus) -> None:
    for language, name in corpus.tokenizer.chosen_segmenters.items() if corpus.tokenizer else ():
        if name == segmenters.BASIC:
            extra = segmenters.EXTRAS[language]
            tell(f"Note: {extra.title()} is cut into better words after pip install 'jaxtopics[{extra}]'.")
