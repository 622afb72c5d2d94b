"""Documents with their ids and other columns, from any file or table."""

from __future__ import annotations

import dataclasses
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat, zip_longest
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.duplicates import find_duplicates
from jaxtopics.io import passages
from jaxtopics.io.readers import counts, lines, records, whole_files
from jaxtopics.io.readers.count_formats import CountFile
from jaxtopics.io.readers.formats import FORMATS, TABLE_READERS, find_format
from jaxtopics.io.readers.source import Source
from jaxtopics.io.readers.table import Hints, Table
from jaxtopics.io.text_columns import ABSTRACT_NAMES, find_text_columns
from jaxtopics.metadata.cells import (
    as_list,
    cell_text,
    find_column,
    is_frame,
    is_missing,
    listed,
    parse_numbers,
    plain,
    unique_names,
)
from jaxtopics.metadata.dates import parse_dates
from jaxtopics.text.cleaning import is_placeholder, without_copyright, without_markup
from jaxtopics.types import InputError

_SAMPLE_ROWS = 1000
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d\d")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Documents:
    """What a file or table holds, in its own order. `fit` and `transform` accept it.

    Attributes:
        content: The texts, lists of tokens, or a `Corpus` for a file of counts.
        ids: Exactly as typed, or the row numbers from 1.
        columns: Every column but the text and the id, as text; "" is an empty cell.
        id_column: The name of the column that gave the ids, if one did.
        text_columns: The names of those that gave the text.
        notes: What the reader decided or skipped, for the user to see.
        format: How the file was read, if they come from one.
        parent_column: For passages, the column with the id of the document that each was cut from.
    """

    content: list[str] | list[list[str]] | Corpus
    ids: list[str]
    columns: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    id_column: str | None = None
    text_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    format: str | None = None
    parent_column: str | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Documents({len(self):,} rows, text from {self.text_columns}, columns {tuple(self.columns)})"

    @property
    def texts(self) -> list[str] | None:
        """None where the content is tokens or counts."""
        is_text = isinstance(self.content, list) and isinstance(self.content[0], str)
        return self.content if is_text else None  # type: ignore[return-value]

    def column(self, name: str) -> list[str]:
        """A carried column, or the id's, whatever the letter case of its name."""
        columns = self.columns if self.id_column is None else {self.id_column: self.ids, **self.columns}
        return columns[find_column(columns, name)]

    def dates(self, name: str, order: str | None = None) -> np.ndarray:
        """A column as `datetime64[s]`; see `parse_dates`."""
        return parse_dates(self.column(name), order, f"the column {name!r}")

    def numbers(self, name: str) -> Float[np.ndarray, " D"]:
        return parse_numbers(self.column(name), f"the column {name!r}")

    def warn(self) -> None:
        """Gives each of the `notes` as a warning, which Python shows once however many batches have it."""
        for note in self.notes:
            warnings.warn(note, stacklevel=2)

    def duplicates(self) -> Bool[np.ndarray, " D"]:
        return find_duplicates(self.content)


def read_documents(
    source: Any,
    *,
    text: str | Sequence[str] | None = None,
    id: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    vocabulary: str | os.PathLike[str] | Iterable[str] | None = None,
    num_words: int | None = None,
    split: str | int | None = None,
    transpose: bool | None = None,
) -> Documents:
    """Reads a file, a folder, "-" (standard input), an open file, a data frame, a dict or a list of records.

    Args:
        text: The text column, or several to join (a list, or names with commas between). Found if obvious.
        id: The id column. By default one named "id", or else the row number.
        format: One of `FORMATS`. By default from the suffix or the content.
        encoding: By default from the bytes.
        sheet: Of a workbook with several.
        header_row: The line of the header, from 1, or 0 if there is none. By default it is found.
        vocabulary: For a file of counts: its words, or a file of them. By default a file beside it.
        num_words: The number of columns, for lda-c and Vowpal Wabbit files, which do not state it.
        split: Cuts a text file, or each document, at "paragraphs", at "lines", into passages of about this many
            words, or at each match of a regular expression, whose named groups become columns.
        transpose: Whether a matrix of counts has words as rows. By default, only if the vocabulary's size shows it.
    """
    (documents,) = iter_documents(
        source,
        None,
        text=text,
        id=id,
        format=format,
        encoding=encoding,
        sheet=sheet,
        header_row=header_row,
        vocabulary=vocabulary,
        num_words=num_words,
        split=split,
        transpose=transpose,
    )
    return documents


def iter_documents(
    source: Any,
    batch_size: int | None,
    *,
    text: str | Sequence[str] | None = None,
    id: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    vocabulary: str | os.PathLike[str] | Iterable[str] | None = None,
    num_words: int | None = None,
    split: str | int | None = None,
    transpose: bool | None = None,
) -> Iterator[Documents]:
    """`read_documents` in batches of rows. A file of counts is one batch.

    Memory is bounded for CSV, JSON Lines, Parquet, text files and folders.
    """
    wanted = [text] if isinstance(text, str) else list(text or ())
    hints = Hints((*wanted, *",".join(wanted).split(","), *([id] if id else [])), header_row, sheet, split)
    if format is not None and format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. The formats are: {', '.join(FORMATS)}.")
    name = "The table"
    if isinstance(source, Mapping):
        table = records.from_mapping(source, hints)
    elif is_frame(source):
        table = records.from_frame(source)
    elif not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        name, table = "The list", records.from_records(as_list(source))
    else:
        file, format = _identify(Source(source, encoding), format, hints)
        if format in counts.READERS:
            if split is not None:
                raise InputError(f"--split is for texts, but {file.name} holds counts.")
            yield _from_counts(
                file.name, counts.read_counts(file, format, vocabulary, num_words, transpose), format
            )
            return
        name, table = file.name, TABLE_READERS.get(format, whole_files.read_folder)(file, hints)
        table.notes += file.notes
    if transpose:
        raise InputError(f"--transpose is for a matrix of counts, and {name} is not one.")
    for documents in _from_table(name, table, wanted, id, split, batch_size):
        yield dataclasses.replace(documents, format=format)


def _identify(file: Source, format: str | None, hints: Hints) -> tuple[Source, str]:
    """The file to read, and its format."""
    if file.path is not None and file.path.is_dir():
        matrix = counts.cell_matrix_in(file.path)
        return (file, "folder") if matrix is None else (Source(matrix), "10x")
    if format is not None:
        return file, format
    if (format := find_format(file, hints)) == "lines" and file.suffix != ".lines":
        if hints.split is not None:
            return file, "text"
        lines.require_independent_lines(file)
    return file, format


def _from_table(
    name: str,
    table: Table,
    text: Sequence[str],
    id: str | None,
    split: str | int | None,
    batch_size: int | None,
) -> Iterator[Documents]:
    rows = iter(table.rows)
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{name} has no documents.")
    id_column, text_columns = _choose_columns(_columns(table.names, sample), text, id)
    rows, done, placeholders = chain(sample, rows), 0, Counter[str]()
    following = list(islice(rows, 1))
    while following:
        batch = [*following, *islice(rows, batch_size and batch_size - 1)]
        following = list(islice(rows, 1))
        cells = _columns(table.names, batch)
        ids = _strings(cells[id_column] if id_column else range(done + 1, done + len(batch) + 1))
        content = _content({column: cells[column] for column in text_columns}, placeholders)
        carried = {key: _strings(cells[key]) for key in cells if key != id_column and key not in text_columns}
        if batch_size is None:  # a stray separator at the end of each line makes no column
            carried = {k: v for k, v in carried.items() if any(v) or not re.fullmatch(r"column_\d+", k)}
        documents = Documents(content, ids, carried, id_column, text_columns)
        if split is not None:
            documents = _cut_up(documents, split, table.is_one_text, placeholders)
        notes = list(table.notes)
        if rounded := next(filter(_ROUNDED.fullmatch, ids), None):
            notes.append(
                f"Ids such as {rounded} were rounded when they were stored as numbers. Store them as text."
            )
        if placeholders and not following:
            notes.append(
                f"Placeholders were read as no text: {placeholders.total():,} of {listed(placeholders)}."
            )
        yield dataclasses.replace(documents, notes=tuple(notes))
        done += len(batch)


def _cut_up(
    documents: Documents, split: str | int, is_one_text: bool, placeholders: Counter[str]
) -> Documents:
    if documents.texts is None:
        raise InputError("--split is for texts, but these documents are lists of tokens.")
    cut = passages.cutter(split)
    found = [
        (row, number, *passage)
        for row, text in enumerate(documents.texts)
        for number, passage in enumerate(cut(text), 1)
    ]
    rows, numbers, texts, groups = zip(*found, strict=True)
    if is_one_text and len(found) == 1:
        raise InputError(f"--split {split!r} leaves the text in one piece. It takes {passages.CHOICES}.")
    added = {name: [each.get(name, "") for each in groups] for name in dict.fromkeys(chain(*groups))}
    columns = [
        *((name, [cells[row] for row in rows]) for name, cells in documents.columns.items()),
        *added.items(),
        *[("parent", [documents.ids[row] for row in rows])] * (not is_one_text),
    ]
    names = unique_names([documents.id_column or "id", *(name for name, _ in columns)])
    return dataclasses.replace(
        documents,
        content=_without_placeholders(list(texts), placeholders),
        ids=[f"{documents.ids[row]}/{number}" for row, number in zip(rows, numbers, strict=True)],
        columns=dict(zip(names[1:], (cells for _, cells in columns), strict=True)),
        id_column=names[0],
        parent_column=None if is_one_text else names[-1],
    )


def _columns(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> dict[str, Sequence[Any]]:
    return dict(zip(names, chain(zip_longest(*rows), repeat([None] * len(rows))), strict=False))


def _strings(cells: Iterable[Any]) -> list[str]:
    return [cell if type(cell) is str else cell_text(cell) for cell in cells]


def _choose_columns(
    sample: Mapping[str, Sequence[Any]], text: Sequence[str], id: str | None
) -> tuple[str | None, tuple[str, ...]]:
    if id is None and any(plain(name) == "id" for name in sample):
        id = "id"
    id_column = None if id is None else find_column(sample, id or "column_1")
    if not text:
        others = {name: _strings(cells) for name, cells in sample.items() if name != id_column}
        if not others:
            raise InputError(f"There is no column of text. The columns are: {listed(sample) or 'none'}.")
        return id_column, find_text_columns(others)
    known = set(map(plain, sample))
    names = chain.from_iterable([name] if plain(name) in known else name.split(",") for name in text)
    return id_column, tuple(dict.fromkeys(find_column(sample, name) for name in names))


def _content(columns: Mapping[str, Sequence[Any]], placeholders: Counter[str]) -> list[Any]:
    """Lists of tokens, or the texts. The placeholders that are emptied are counted."""
    cells, *others = columns.values()
    first = next((cell for cell in cells if not is_missing(cell)), None)
    if not others and isinstance(first, list | tuple | np.ndarray):
        return [
            _strings(cell) if isinstance(cell, list | tuple | np.ndarray) else cell_text(cell).split()
            for cell in cells
        ]
    parts = [_texts(name, cells, placeholders) for name, cells in columns.items()]
    return ["\n\n".join(filter(None, row)) for row in zip(*parts, strict=True)] if others else parts[0]


def _texts(column: str, cells: Sequence[Any], placeholders: Counter[str]) -> list[str]:
    texts = list(map(without_markup, _strings(cells)))
    texts = _without_placeholders(texts, placeholders)
    return list(map(without_copyright, texts)) if plain(column) in ABSTRACT_NAMES else texts


def _without_placeholders(texts: list[str], found: Counter[str]) -> list[str]:
    for row in [row for row, text in enumerate(texts) if is_placeholder(text)]:
        found[texts[row].strip()] += 1
        texts[row] = ""
    return texts


def _from_counts(name: str, file: CountFile, format: str) -> Documents:
    if not file.counts.shape[0]:
        raise InputError(f"{name} has no documents.")
    corpus = Corpus.from_counts(file.counts, file.vocabulary)
    ids = file.ids or _strings(range(1, len(corpus) + 1))
    return Documents(corpus, ids, file.columns, notes=tuple(file.notes), format=format)
