"""The count files of other tools: lda-c, UCI bag of words, Matrix Market, SciPy's npz and Vowpal Wabbit."""

from __future__ import annotations

import dataclasses
import gzip
import io
import os
import re
import warnings
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from jaxtopics.data import limits
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.readers.source import Source
from jaxtopics.storage import atomic_path
from jaxtopics.types import InputError

_COUNT = r"(?:[0-9]{1,18}+(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE](?:-[0-9]{1,3}|\+?[0-9]{1,2}))?"
_WHOLE = r"[0-9]{1,18}+"
_LDAC_LINE = re.compile(rf"\s*+{_WHOLE}(?:\s++{_WHOLE}:{_COUNT})*+\s*+")
_ENTRY = np.dtype([("document", np.int64), ("word", np.int64), ("count", np.float64)])
_ENTRY_LINE = re.compile(rf"\s*+{_WHOLE}\s++{_WHOLE}\s++{_COUNT}\s*+")
_UCI_START = re.compile(rf"\s*(?:{_WHOLE}[ \t]*\n\s*){{3}}{_WHOLE}[ \t]+{_WHOLE}[ \t]+[0-9]")
_VW_FEATURE = re.compile(rf"([^:]*)(?::({_COUNT}))?")


@dataclasses.dataclass
class CountFile:
    """What a count file holds. `width_is_stated` is false where only the largest id bounds the vocabulary."""

    counts: Any
    width_is_stated: bool = True
    vocabulary: Sequence[str] | None = None
    ids: list[str] | None = None
    labels: list[str] | None = None


def guess_format(head: str) -> str | None:
    """From a text file's first lines."""
    lines = [line for line in head[:100_000].split("\n")[:5] if line.strip()]
    if head.startswith("%%MatrixMarket"):
        return "matrix-market"
    if _UCI_START.match(head):
        return "uci"
    with_counts = next((line for line in lines if line.strip() != "0"), "")
    return "lda-c" if ":" in with_counts and _LDAC_LINE.fullmatch(with_counts) else None


def _numbered(source: Source) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(source.lines(), 1) if not line.isspace())


def _matrix(values: np.ndarray, words: np.ndarray, offsets: Sequence[int]) -> sparse.csr_array:
    shape = len(offsets) - 1, int(words.max(initial=-1)) + 1
    return sparse.csr_array((_narrowed(values), words.astype(np.int32), offsets), shape=shape)


def _narrowed(values: np.ndarray) -> np.ndarray:
    whole = values.max(initial=0) < 2**53 and np.array_equal(values, np.floor(values))
    return values.astype(np.int64) if whole else values


def _check_id(source: Source, number: int, largest: float, num_words: int | None) -> None:
    if largest >= (num_words or limits.MAX_WORDS):
        bound = f"the vocabulary has {num_words:,}" if num_words else f"the limit is {limits.MAX_WORDS:,}"
        raise source.error(number, f"it has the word id {largest:.0f}, but {bound} words, counted from 0.")


def read_ldac(source: Source, num_words: int | None) -> CountFile:
    """A document a line: its number of distinct words, then `id:count` for each. Ids start at 0."""
    numbers, offsets = array("d"), [0]
    for number, line in _numbered(source):
        if not _LDAC_LINE.fullmatch(line):
            raise source.error(number, f"expected 'N id:count id:count …', but found {line.strip()!r:.60}.")
        claimed, *pairs = map(float, line.replace(":", " ").split())
        if 2 * claimed != len(pairs):
            raise source.error(number, f"it announces {claimed:.0f} words, but lists {len(pairs) // 2}.")
        _check_id(source, number, max(pairs[::2], default=-1), num_words)
        numbers.extend(pairs)
        offsets.append(len(numbers) // 2)
    words, values = np.array(numbers).reshape(-1, 2).T
    return CountFile(_matrix(values, words, offsets), width_is_stated=False)


def read_uci(source: Source, num_words: int | None) -> CountFile:
    """The numbers of documents, words and entries, then `document word count` lines. Ids start at 1."""
    header = list(islice(_numbered(source), 3))
    for number, line in [*header, (len(header) + 1, "")][:3]:
        if not re.fullmatch(_WHOLE, line.strip()):
            raise source.error(
                number, f"expected a whole number of the header, but found {line.strip()!r:.60}."
            )
    return _read_entries(source, header[-1][0], *(int(line) for _, line in header))


def _read_entries(
    source: Source, header_end: int, num_documents: int, width: int, num_entries: int
) -> CountFile:
    limits.check_claimed_shape(num_documents, width, num_entries)
    lines = (entry for entry in _numbered(source) if entry[0] > header_end)  # only read on failure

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
        number, line = next((entry for entry in _numbered(source) if entry[1].lstrip()[0] != "%"), (2, ""))
        if not re.fullmatch(rf"(\s*{_WHOLE}\b){{3}}\s*", line):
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


def read_vowpal_wabbit(source: Source, num_words: int | None) -> CountFile:
    """`label 'tag|namespace word:count …`. The tag is the id; features that are all numbers are word ids."""
    index: dict[str, int] = {}
    first_lines: list[int] = []
    words, values, offsets, ids, labels = array("q"), array("d"), [0], [], []
    for number, line in _numbered(source):
        start, *namespaces = line.split("|")
        if not namespaces:
            raise source.error(number, f"expected a '|' before the words, but found {line.strip()!r:.60}.")
        fields = start.split()
        has_tag = fields and (fields[-1].startswith("'") or not start[-1].isspace())
        ids.append(fields.pop().removeprefix("'") if has_tag else "")
        labels.append(" ".join(fields))
        for word, count in _features(source, number, namespaces):
            words.append(index.setdefault(word, len(index)))
            values.append(count)
        first_lines += [number] * (len(index) - len(first_lines))
        offsets.append(len(words))
    numbered = all(re.fullmatch(_WHOLE, word) for word in index)
    for word, number in zip(index, first_lines, strict=True) if numbered else ():
        _check_id(source, number, int(word), num_words)
    columns = np.array([int(word) for word in index] if numbered else range(len(index)), np.int64)
    return CountFile(
        _matrix(np.array(values), columns[np.array(words, np.int64)], offsets),
        width_is_stated=not numbered,
        vocabulary=None if numbered else list(index),
        ids=ids if any(ids) else None,
        labels=labels if any(labels) else None,
    )


def _features(source: Source, number: int, namespaces: Iterable[str]) -> Iterator[tuple[str, float]]:
    def parse(feature: str) -> tuple[str, float]:
        if not (match := _VW_FEATURE.fullmatch(feature)):
            raise source.error(number, f"expected 'word' or 'word:count', but found {feature!r:.60}.")
        return match[1], float(match[2] or 1)

    for namespace in namespaces:
        features = namespace.split()
        _, weight = parse(features.pop(0) if namespace[:1].strip() else "")  # a name touches its bar
        for word, count in map(parse, features):
            if not word:
                raise source.error(number, f"the count {count:g} has no word before it.")
            yield word, weight * count


READERS: dict[str, Callable[[Source, int | None], CountFile]] = {
    "lda-c": read_ldac,
    "uci": read_uci,
    "matrix-market": read_matrix_market,
    "npz": read_npz,
    "vowpal-wabbit": read_vowpal_wabbit,
}
SUFFIXES = {
    **dict.fromkeys([".ldac", ".lda-c"], "lda-c"),
    ".uci": "uci",
    **dict.fromkeys([".mtx", ".mm"], "matrix-market"),
    ".npz": "npz",
    ".vw": "vowpal-wabbit",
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
