"""Documents with their ids and other columns, from any file or table."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat, zip_longest
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxtopics.data import count_formats
from jaxtopics.data.columns import (
    as_list,
    cell_text,
    find_column,
    find_text_column,
    is_frame,
    is_missing,
    listed,
    parse_numbers,
    plain,
)
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.dates import parse_dates
from jaxtopics.data.duplicates import find_duplicates
from jaxtopics.data.readers import binary, records
from jaxtopics.data.readers.formats import FORMATS, TABLE_READERS, find_format
from jaxtopics.data.readers.source import Source
from jaxtopics.data.readers.table import Hints, Table
from jaxtopics.data.vocabulary import as_vocabulary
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
    """

    content: list[str] | list[list[str]] | Corpus
    ids: list[str]
    columns: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    id_column: str | None = None
    text_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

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
) -> Iterator[Documents]:
    """`read_documents` in batches of rows. A file of counts is one batch.

    Memory is bounded for CSV, JSON Lines, Parquet, text files and folders.
    """
    wanted = [text] if isinstance(text, str) else list(text or ())
    hints = Hints((*wanted, *",".join(wanted).split(","), *([id] if id else [])), header_row, sheet)
    if format is not None and format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. The formats are: {', '.join(FORMATS)}.")
    if isinstance(source, Mapping):
        name, table = "The table", records.from_mapping(source, hints)
    elif is_frame(source):
        name, table = "The table", records.from_frame(source)
    elif not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        name, table = "The list", records.from_records(as_list(source))
    elif (file := Source(source, encoding)).path is not None and file.path.is_dir():
        name, table = file.name, binary.read_folder(file, hints)
    elif (format := format or find_format(file, hints)) in TABLE_READERS:
        name, table = file.name, TABLE_READERS[format](file, hints)
        table.notes += file.notes
    else:
        yield _from_count_file(file, format, vocabulary, num_words)
        return
    yield from _from_table(name, table, wanted, id, batch_size)


def _from_table(
    name: str, table: Table, text: Sequence[str], id: str | None, batch_size: int | None
) -> Iterator[Documents]:
    rows = iter(table.rows)
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{name} has no documents.")
    id_column, text_columns = _choose_columns(_columns(table.names, sample), text, id)
    rows, done = chain(sample, rows), 0
    while batch := list(islice(rows, batch_size)):
        cells = _columns(table.names, batch)
        ids = _strings(cells[id_column] if id_column else range(done + 1, done + len(batch) + 1))
        content = _content([cells[column] for column in text_columns])
        carried = {key: _strings(cells[key]) for key in cells if key != id_column and key not in text_columns}
        if batch_size is None:  # a stray separator at the end of each line makes no column
            carried = {k: v for k, v in carried.items() if any(v) or not re.fullmatch(r"column_\d+", k)}
        notes = list(table.notes)
        if rounded := next(filter(_ROUNDED.fullmatch, ids), None):
            notes.append(
                f"Ids such as {rounded} were rounded when they were stored as numbers. Store them as text."
            )
        yield Documents(content, ids, carried, id_column, text_columns, tuple(notes))
        done += len(batch)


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
        return id_column, (find_text_column(others),)
    known = set(map(plain, sample))
    names = chain.from_iterable([name] if plain(name) in known else name.split(",") for name in text)
    return id_column, tuple(dict.fromkeys(find_column(sample, name) for name in names))


def _content(columns: Sequence[Sequence[Any]]) -> list[Any]:
    first = next((cell for cell in columns[0] if not is_missing(cell)), None)
    if len(columns) == 1 and isinstance(first, list | tuple | np.ndarray):
        return [
            _strings(cell) if isinstance(cell, list | tuple | np.ndarray) else cell_text(cell).split()
            for cell in columns[0]
        ]
    if len(columns) == 1:
        return _strings(columns[0])
    return ["\n\n".join(filter(None, parts)) for parts in zip(*map(_strings, columns), strict=True)]


def _from_count_file(
    source: Source,
    format: str,
    vocabulary: str | os.PathLike[str] | Iterable[str] | None,
    num_words: int | None,
) -> Documents:
    beside = count_formats.vocabulary_beside(source) if vocabulary is None else None
    vocabulary = beside or vocabulary
    if isinstance(vocabulary, str | os.PathLike):
        vocabulary = count_formats.read_vocabulary(vocabulary)
    words = None if vocabulary is None else as_vocabulary(vocabulary)
    num_words = num_words if words is None else len(words)
    file = count_formats.READERS[format](source, num_words)
    if not file.counts.shape[0]:
        raise InputError(f"{source.name} has no documents.")
    if not file.width_is_stated and num_words is not None:
        file.counts.resize((file.counts.shape[0], num_words))
    notes: tuple[str, ...] = ()
    if beside and file.vocabulary is None:
        fits = num_words == file.counts.shape[1]
        words = words if fits else None
        notes = (f"The words are from {beside}." if fits else f"{beside} was not used: it has another size.",)
    corpus = Corpus.from_counts(file.counts, file.vocabulary or words)
    return Documents(
        corpus,
        file.ids or _strings(range(1, len(corpus) + 1)),
        {"label": file.labels} if file.labels else {},
        notes=notes,
    )
