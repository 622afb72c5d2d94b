"""Tables of results, and their files: CSV, xlsx and Parquet. Users' text stays text in each."""

from __future__ import annotations

import io
import os
import re
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtopics.storage import atomic_path
from jaxtopics.types import InputError

XLSX_ROWS, XLSX_COLUMNS, XLSX_CHARACTERS = 1_048_576, 16_384, 32_767
_CELLS_AT_ONCE = 1 << 18
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_SHORT_NUMBER = re.compile(r"-?(0|[1-9]\d{0,8})(\.\d{0,5}[1-9])?|", re.ASCII)


class Sheet(NamedTuple):
    """A block is a list of strings, a vector of numbers, or several columns of shares from 0 to 1."""

    names: list[str]
    blocks: list[Any]

    @classmethod
    def of(cls, columns: Mapping[str, Any]) -> Sheet:
        return cls(list(columns), list(columns.values()))

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, float]]) -> Sheet:
        return cls.of({name: np.array([record[name] for record in records]) for name in records[0]})

    @property
    def num_rows(self) -> int:
        return len(self.blocks[0])

    def columns(self) -> dict[str, Any]:
        """Each column by its name, as `pandas.DataFrame` takes them."""
        parts = (block.T if getattr(block, "ndim", 1) == 2 else [block] for block in self.blocks)
        return dict(zip(self.names, chain.from_iterable(parts), strict=True))

    def batches(self) -> Iterator[Sheet]:
        step = _CELLS_AT_ONCE // len(self.names) + 1
        for first in range(0, self.num_rows, step):
            yield Sheet(self.names, [block[first : first + step] for block in self.blocks])

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Plain Python values, with None for a number that is not finite."""
        for batch in self.batches():
            yield from zip(*map(plain_values, batch.columns().values()), strict=True)

    def records(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.names, row, strict=True)) for row in self.rows())

    def save(self, path: str | os.PathLike[str]) -> None:
        save_sheets(path, [self])


def plain_values(column: Any) -> list[Any]:
    if not isinstance(column, np.ndarray):
        return list(column)
    return (np.where(np.isfinite(column), column, None) if column.dtype.kind == "f" else column).tolist()  # type: ignore[call-overload]


def check_format(format: str, num_rows: int = 0, num_columns: int = 0) -> None:
    """Refuses what could not be written, before the work of computing it."""
    if format not in WRITERS:
        raise InputError(f"Results are written as .csv, .xlsx or .parquet, not as {'.' + format!r}.")
    if format == "parquet" and find_spec("pyarrow") is None:
        raise InputError("Writing Parquet needs pyarrow: pip install 'jaxtopics[parquet]'.")
    if format == "xlsx" and (num_rows >= XLSX_ROWS or num_columns > XLSX_COLUMNS):
        raise InputError(
            f"The results are past a spreadsheet's limit of {XLSX_ROWS - 1:,} rows and "
            f"{XLSX_COLUMNS:,} columns. Write CSV or Parquet."
        )


def save_sheets(path: str | os.PathLike[str], sheets: Iterable[Sheet]) -> None:
    """Writes batches of rows as one file, in the format of its suffix. A failure leaves any older file whole."""
    format = Path(path).suffix.lower()[1:]
    check_format(format)
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        WRITERS[format](file, sheets)


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would run this cell of a CSV file."""
    return _FORMULA.match(cell) is not None and _NUMBER.fullmatch(cell) is None


def write_csv(file: IO[bytes], sheets: Iterable[Sheet]) -> None:
    for index, sheet in enumerate(sheets):
        if index == 0:
            file.write(b",".join(_text_cells(sheet.names)) + b"\n")
        for batch in sheet.batches():
            file.write(b"\n".join(map(b",".join, zip(*map(_cells, batch.blocks), strict=True))) + b"\n")


def _cells(block: Any) -> list[bytes]:
    if not isinstance(block, np.ndarray):
        return _text_cells(block)
    if block.ndim == 2:
        return _share_cells(block)
    pattern = b"%.8g" if block.dtype.kind == "f" else b"%d"
    return [b"" if value is None else pattern % value for value in plain_values(block)]


def _text_cells(cells: Sequence[str]) -> list[bytes]:
    def spell(cell: str) -> bytes:
        cell = "'" + cell if is_formula(cell) else cell
        cell = '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
        return cell.encode(errors="backslashreplace")

    spelled = {cell: spell(cell) for cell in set(cells)}
    return list(map(spelled.__getitem__, cells))


_LEADING = np.array([b"%.3f" % (n / 1000) for n in range(1001)])
_TRAILING = np.array([b"%03d," % n for n in range(1000)])


def _share_cells(shares: Float[np.ndarray, "D K"]) -> list[bytes]:
    """Six decimals, three at a time from two tables: formatting D × K numbers one by one outlasts a fit."""
    if not ((shares >= 0) & (shares < 1.001)).all():
        raise FloatingPointError("Some topic proportions are not numbers from 0 to 1.")
    leading, trailing = np.divmod(np.rint(shares.astype(np.float64) * 1e6).astype(np.int32), 1000)
    digits = np.empty(shares.shape, [("leading", "S5"), ("trailing", "S4")])
    digits["leading"], digits["trailing"] = _LEADING[leading], _TRAILING[trailing]
    characters: np.ndarray = digits.view(np.uint8)
    characters[:, -1] = 0  # drops the last comma
    return characters.view(f"S{characters.shape[1]}").ravel().tolist()


def _write_xlsx(file: IO[bytes], sheets: Iterable[Sheet]) -> None:
    """The archive is made in memory: on a full disk, XlsxWriter would leave it open, to fail again at exit."""
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(prefix="jaxtopics-") as folder:
        try:
            _fill_workbook(archive := io.BytesIO(), sheets, folder)
        except (FileCreateError, OSError) as error:
            cause = error.args[0] if isinstance(error, FileCreateError) else error
            traceback.clear_frames(cause.__traceback__)  # closes the archive while its buffer is open
            reason = f"{cause.strerror or cause}, while a workbook was built in {tempfile.gettempdir()}"
            raise OSError(cause.errno, reason) from None
    file.write(archive.getbuffer())


def _fill_workbook(file: IO[bytes], sheets: Iterable[Sheet], folder: str) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True, "tmpdir": folder}) as book:
        page, done = book.add_worksheet(), 0
        page.freeze_panes(1, 1)
        page.set_column(0, 0, 21)

        def write_text(row: int, column: int, cell: str) -> None:
            if len(cell) > XLSX_CHARACTERS:
                warnings.warn(f"In xlsx, cells are cut to {XLSX_CHARACTERS:,} characters.", stacklevel=1)
            if cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for raw XML
                page.write_rich_string(row, column, "<", "r", cell[2:XLSX_CHARACTERS])
            else:
                page.write_string(row, column, _unicode(cell))

        for sheet in sheets:
            check_format("xlsx", done + sheet.num_rows, len(sheet.names))
            first, *others = sheet.columns().values()  # the first holds ids, which stay text
            rows = Sheet(sheet.names, [first, *map(_as_numbers, others)]).rows()
            for row, cells in (
                enumerate(chain([sheet.names], rows)) if done == 0 else enumerate(rows, done + 1)
            ):
                for column, cell in enumerate(cells):
                    if cell is not None and cell != "":
                        (write_text if type(cell) is str else page.write_number)(row, column, cell)
            done += sheet.num_rows


def _as_numbers(column: Any) -> Any:
    """Text becomes numbers only where a spreadsheet would show every cell just as it was typed."""
    if isinstance(column, np.ndarray):
        return column.astype(np.float64).round(8)
    if all(map(_SHORT_NUMBER.fullmatch, column)):
        return np.array([cell or "nan" for cell in column], np.float64)
    return column


def _unicode(cell: str) -> str:
    """JSON can hold half of a surrogate pair, which no file of UTF-8 can."""
    return cell if cell.isascii() else cell.encode(errors="backslashreplace").decode()


def _write_parquet(file: IO[bytes], sheets: Iterable[Sheet]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    def convert(sheet: Sheet) -> Any:
        columns = sheet.columns().values()
        arrays = [
            c if isinstance(c, np.ndarray) else pa.array(map(_unicode, c), pa.string()) for c in columns
        ]
        return pa.table(arrays, names=list(map(_unicode, sheet.names)))

    tables = map(convert, sheets)
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


WRITERS: dict[str, Callable[[IO[bytes], Iterable[Sheet]], None]] = {
    "csv": write_csv,
    "xlsx": _write_xlsx,
    "parquet": _write_parquet,
}
