"""Spreadsheets and Parquet files, each through its own library."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

from jaxtopics.io.readers.header import from_grid
from jaxtopics.io.readers.source import Source
from jaxtopics.io.readers.table import Hints, Table
from jaxtopics.metadata.cells import cell_text, find_column, listed, unique_names
from jaxtopics.types import InputError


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
