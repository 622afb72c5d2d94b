"""Spreadsheets, Parquet, Word and PDF files, and folders of documents, each through its own library."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxtopics.data import limits
from jaxtopics.data.columns import cell_text, find_column, listed, unique_names
from jaxtopics.data.readers.source import Source
from jaxtopics.data.readers.table import Hints, Table, from_grid
from jaxtopics.types import InputError

_DOCUMENT_SUFFIXES = (".txt", ".text", ".md", ".rst", ".docx", ".pdf")


def read_workbook(source: Source, hints: Hints) -> Table:
    """The sheet that is named, or else the only visible one with rows, or with a known column name."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with source.reading("a spreadsheet"), CalamineWorkbook.from_filelike(io.BytesIO(source.read())) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = names if hints.sheet is None else [find_column(book.sheet_names, hints.sheet, "sheet")]
        grids = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        tops = {name: _lines(sheet, 30) for name, sheet in grids.items() if sheet.height}
        named = [name for name, top in tops.items() if any(hints.known_names(cells) for _, cells in top)]
        choices = named or [name for name in tops if grids[name].height > 1] or list(tops)
        if len(choices) > 1:
            raise InputError(
                f"{source.name} has the sheets {listed(choices)}. Choose one with --sheet (sheet= in Python)."
            )
        table = from_grid(source, _lines(grids[choices[0]]) if choices else [], hints)
    if len(tops) > 1:
        table.notes.append(f"Only the sheet {choices[0]!r} of {source.name} was read.")
    return table


def _lines(sheet: Any, most: int | None = None) -> list[tuple[int, list[str]]]:
    rows = enumerate(sheet.to_python(nrows=most), sheet.start[0] + 1)
    return [(number, list(map(cell_text, row))) for number, row in rows if row != [""]]


def read_parquet(source: Source, hints: Hints) -> Table:
    try:
        from pyarrow import parquet
    except ImportError as error:
        raise InputError("Reading Parquet needs pyarrow: pip install 'jaxtopics[parquet]'.") from error

    def rows() -> Iterator[Any]:
        with source.binary() as file, source.reading("a Parquet"):
            table = parquet.ParquetFile(file)
            names = [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]
            yield unique_names(names)
            for batch in table.iter_batches(columns=names):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    stream = rows()
    return Table(next(stream), stream)


def read_document(source: Source, hints: Hints) -> Table:
    """A Word or PDF file, as one document."""
    return Table(["id", "text"], [(source.plain_name, _whole_text(source))])


def read_folder(source: Source, hints: Hints) -> Table:
    """Each file is a document, with its path as id and its subfolder as a column."""
    assert source.path is not None
    root = source.path
    paths: list[str] = []
    skipped: list[str] = []
    for folder, subfolders, files in os.walk(root, onerror=_refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        for name in files:
            path = Path(folder, name)
            if not name.startswith((".", "~$")):  # hidden files, and Word's lock files
                suffix = Source(path).suffix if path.is_file() else "?"
                is_document = suffix in _DOCUMENT_SUFFIXES or not suffix.strip(".0123456789")
                (paths if is_document else skipped).append(path.relative_to(root).as_posix())
    if not paths:
        raise InputError(f"The folder {source.name} has no {', '.join(_DOCUMENT_SUFFIXES)} files.")
    notes = [
        f"Files in {source.name} that are not text, Word or PDF were skipped: {listed(sorted(skipped))}."
    ]
    notes = notes if skipped else []

    def rows() -> Iterator[tuple[str, str, str]]:
        for path in sorted(paths):
            text = _whole_text(Source(root / path, source.given_encoding))
            if not text.strip() and path.lower().endswith(".pdf"):
                notes.append(f"{path!r} has no text. A scanned PDF needs character recognition first.")
            yield path, text, path.rpartition("/")[0]

    return Table(["id", "text", "folder"][: 2 + any("/" in path for path in paths)], rows(), notes)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be read ({error.strerror}).")


def _whole_text(source: Source) -> str:
    magic = source.read(5)
    if source.suffix == ".pdf" or magic == b"%PDF-":
        import pypdf

        with source.reading("a PDF"):
            return "\n".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(source.read())).pages)
    if source.suffix == ".docx" or magic.startswith(b"PK\3\4"):
        import docx

        with source.reading("a Word"):
            body = docx.Document(io.BytesIO(source.read())).element.body
            # Runs, unlike paragraphs, include tables, links and tracked insertions.
            return "\n".join(
                "".join(run.text for run in line.xpath("./w:r | ./*/w:r")) for line in body.xpath(".//w:p")
            )
    with source.text() as file:
        text = file.read(limits.MAX_DOCUMENT_CHARACTERS + 1)
    limits.check_document_size(len(text), source.name)
    return text
