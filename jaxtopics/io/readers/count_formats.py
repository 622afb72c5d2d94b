"""The count files of other tools: lda-c, UCI bag of words, Matrix Market and SciPy's npz."""

from __future__ import annotations

import dataclasses
import gzip
import io
import os
import re
import warnings
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from jaxtopics import limits
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.io.readers.source import Source
from jaxtopics.storage import atomic_path
from jaxtopics.types import InputError

COUNT = r"(?:[0-9]{1,18}+(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE](?:-[0-9]{1,3}|\+?[0-9]{1,2}))?"
WHOLE = r"[0-9]{1,18}+"
_LDAC_LINE = re.compile(rf"\s*+{WHOLE}(?:\s++{WHOLE}:{COUNT})*+\s*+")
_ENTRY = np.dtype([("document", np.int64), ("word", np.int64), ("count", np.float64)])
_ENTRY_LINE = re.compile(rf"\s*+{WHOLE}\s++{WHOLE}\s++{COUNT}\s*+")
UCI_START = re.compile(rf"\s*(?:{WHOLE}[ \t]*\n\s*){{3}}{WHOLE}[ \t]+{WHOLE}[ \t]+[0-9]")


@dataclasses.dataclass
class CountFile:
    """What a count file holds. `width_is_stated` is false where only the largest id bounds the vocabulary."""

    counts: Any
    width_is_stated: bool = True
    vocabulary: Sequence[str] | None = None
    ids: list[str] | None = None
    columns: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)


def numbered_lines(source: Source) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(source.lines(), 1) if not line.isspace())


def from_rows(values: np.ndarray, words: np.ndarray, offsets: Sequence[int]) -> sparse.csr_array:
    shape = len(offsets) - 1, int(words.max(initial=-1)) + 1
    return sparse.csr_array((_narrowed(values), words.astype(np.int32), offsets), shape=shape)


def _narrowed(values: np.ndarray) -> np.ndarray:
    whole = values.max(initial=0) < 2**53 and np.array_equal(values, np.floor(values))
    return values.astype(np.int64) if whole else values


def check_id(source: Source, number: int, largest: float, num_words: int | None) -> None:
    if not 0 <= largest < (num_words or limits.MAX_WORDS):
        bound = f"the vocabulary has {num_words:,}" if num_words else f"the limit is {limits.MAX_WORDS:,}"
        raise source.error(number, f"it has the word id {largest:.0f}, but {bound} words, counted from 0.")


def read_ldac(source: Source, num_words: int | None) -> CountFile:
    """A document a line: its number of distinct words, then `id:count` for each. Ids start at 0."""
    numbers, offsets = array("d"), [0]
    for number, line in numbered_lines(source):
        if not _LDAC_LINE.fullmatch(line):
            raise source.error(number, f"expected 'N id:count id:count …', but found {line.strip()!r:.60}.")
        claimed, *pairs = map(float, line.replace(":", " ").split())
        if 2 * claimed != len(pairs):
            raise source.error(number, f"it announces {claimed:.0f} words, but lists {len(pairs) // 2}.")
        check_id(source, number, max(pairs[::2], default=0), num_words)
        numbers.extend(pairs)
        offsets.append(len(numbers) // 2)
    words, values = np.array(numbers).reshape(-1, 2).T
    return CountFile(from_rows(values, words, offsets), width_is_stated=False)


def read_uci(source: Source, num_words: int | None) -> CountFile:
    """The numbers of documents, words and entries, then `document word count` lines. Ids start at 1."""
    header = list(islice(numbered_lines(source), 3))
    for number, line in [*header, (len(header) + 1, "")][:3]:
        if not re.fullmatch(WHOLE, line.strip()):
            raise source.error(
                number, f"expected a whole number of the header, but found {line.strip()!r:.60}."
            )
    return _read_entries(source, header[-1][0], *(int(line) for _, line in header))


def _read_entries(
    source: Source, header_end: int, num_documents: int, width: int, num_entries: int
) -> CountFile:
    limits.check_claimed_shape(num_documents, width, num_entries)
    lines = (entry for entry in numbered_lines(source) if entry[0] > header_end)  # only read on failure

    def refusal(number: int, line: str) -> InputError:
        return source.error(
            number,
            f"expected a document from 1 to {num_documents}, a word from 1 to {width} and a count of 0 or "
            f"more, but found {line.strip()!r:.60}.",
        )

    try:
        with source.text() as file, warnings.catch_warnings(action="ignore"):  # no entries is valid
            entries = np.loadtxt(file, _ENTRY, skiprows=header_end, comments=None, ndmin=1)
    except ValueError as error:  # NumPy's message counts rows in its own way
        damaged = next((entry for entry in lines if not _ENTRY_LINE.fullmatch(entry[1])), None)
        raise (
            refusal(*damaged) if damaged else InputError(f"{source.name} is damaged ({error}).")
        ) from error
    if len(entries) != num_entries:
        raise source.error(
            header_end, f"it announces {num_entries:,} entries, but the file has {len(entries):,}."
        )
    rows, words, values = entries["document"] - 1, entries["word"] - 1, entries["count"]
    valid = (rows >= 0) & (rows < num_documents) & (words >= 0) & (words < width)
    valid &= (values >= 0) & (values < np.inf)
    if not valid.all():
        raise refusal(*next(islice(lines, int(valid.argmin()), None)))
    return CountFile(sparse.coo_array((_narrowed(values), (rows, words)), shape=(num_documents, width)))


def read_matrix_market(source: Source, num_words: int | None) -> CountFile:
    """Documents are rows. SciPy, which would take the count "2,5" for 2, reads only the rarer layouts."""
    if re.match(r"\s*%%MatrixMarket matrix coordinate (real|integer) general", source.head, re.IGNORECASE):
        number, line = next(
            (entry for entry in numbered_lines(source) if entry[1].lstrip()[0] != "%"), (2, "")
        )
        if not re.fullmatch(rf"(\s*{WHOLE}\b){{3}}\s*", line):
            raise source.error(number, f"expected the three sizes, but found {line.strip()!r:.60}.")
        return _read_entries(source, number, *map(int, line.split()))
    from scipy.io import mminfo, mmread

    content = "".join(source.lines()).strip().encode() + b"\n"
    with source.reading("a Matrix Market"):
        num_documents, width, num_entries, *_ = mminfo(io.BytesIO(content))
        limits.check_claimed_shape(num_documents, width, num_entries)
        if num_entries > 2 * content.count(b"\n"):  # a symmetric matrix lists half of them
            raise InputError(f"{source.name} announces {num_entries:,} entries, more than it has lines.")
        return CountFile(mmread(io.BytesIO(content), spmatrix=False))


def read_npz(source: Source, num_words: int | None) -> CountFile:
    """What `scipy.sparse.save_npz` writes."""
    with source.binary() as file, source.reading("a SciPy sparse matrix"):
        counts = sparse.load_npz(file)
        limits.check_claimed_shape(counts.shape[0], counts.shape[1], counts.nnz)
        if hasattr(counts, "check_format"):
            counts.check_format(full_check=True)
    return CountFile(counts)


SUFFIXES = {
    **dict.fromkeys([".ldac", ".lda-c"], "lda-c"),
    ".uci": "uci",
    **dict.fromkeys([".mtx", ".mm"], "matrix-market"),
    ".npz": "npz",
    ".vw": "vowpal-wabbit",
    **dict.fromkeys([".svmlight", ".svm", ".libsvm"], "svmlight"),
}


def vocabulary_beside(source: Source) -> Path | None:
    """`NAME.vocab`, UCI's `vocab.NAME.txt` for `docword.NAME.txt`, or `vocab.txt`."""
    if source.path is None:
        return None
    name = source.plain_name
    names = [
        f"{name}.vocab",
        re.sub("^docword", "vocab", name) if name.startswith("docword") else "",
        "vocab.txt",
    ]
    return next(filter(Path.is_file, (source.path.parent / name for name in names)), None)


def read_vocabulary(path: str | os.PathLike[str]) -> list[str]:
    """One word a line."""
    with Source(path).text() as file:
        return [line.strip() for line in file.read().rstrip().split("\n")]


def write_counts(path: str | os.PathLike[str], corpus: Corpus, format: str | None = None) -> None:
    """Writes "lda-c", "uci" or "matrix-market", by default as the suffix says, and gzip after ".gz".

    The vocabulary goes to `NAME.vocab`, where `read_documents` finds it.
    """
    path = Path(path)
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    format = format or SUFFIXES.get(plain.suffix.lower())
    if format not in _WRITERS:
        raise InputError(f"Name {path.name} .ldac, .uci or .mtx, or give a format: {', '.join(_WRITERS)}.")
    for word in corpus.vocabulary or ():
        if not word or word != word.strip() or "\n" in word or "\r" in word:
            raise InputError(f"The word {word!r} cannot stand on a line of a vocabulary file.")
    words_path = plain.with_name(f"{plain.name}.vocab")
    if corpus.vocabulary is None and words_path.exists():
        raise InputError(
            f"{words_path} would be read as the words of these counts, which have none. Move it first."
        )
    with ExitStack() as stack:
        if corpus.vocabulary is not None:
            words = "".join(f"{word}\n" for word in corpus.vocabulary)
            stack.enter_context(atomic_path(words_path)).write_text(words, "utf-8", newline="\n")
        opener: Any = open if plain == path else gzip.open
        with opener(stack.enter_context(atomic_path(path)), "wt", newline="\n") as file:
            _WRITERS[format](file, corpus.counts)


def _rows(counts: sparse.csr_array) -> Iterator[list[tuple[int, float]]]:
    values = _narrowed(counts.data)  # other tools read "2" but not "2.0"
    for start, end in pairwise(counts.indptr.tolist()):
        yield list(zip(counts.indices[start:end].tolist(), values[start:end].tolist(), strict=True))


def _write_ldac(file: IO[str], counts: sparse.csr_array) -> None:
    for row in _rows(counts):
        file.write(f"{len(row)}{''.join([f' {word}:{count}' for word, count in row])}\n")


def _write_entries(file: IO[str], counts: sparse.csr_array, separator: str) -> None:
    print(*counts.shape, counts.nnz, sep=separator, file=file)
    for document, row in enumerate(_rows(counts), 1):
        file.write("".join([f"{document} {word + 1} {count}\n" for word, count in row]))


def _write_matrix_market(file: IO[str], counts: sparse.csr_array) -> None:
    file.write("%%MatrixMarket matrix coordinate real general\n")  # the only header that gensim reads
    _write_entries(file, counts, " ")


_WRITERS: dict[str, Callable[[IO[str], sparse.csr_array], None]] = {
    "lda-c": _write_ldac,
    "uci": lambda file, counts: _write_entries(file, counts, "\n"),
    "matrix-market": _write_matrix_market,
}
