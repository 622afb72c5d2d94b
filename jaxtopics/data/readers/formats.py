"""Which reader a file needs."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable

from jaxtopics.data import count_formats
from jaxtopics.data.readers import binary, delimited, records
from jaxtopics.data.readers.source import Source
from jaxtopics.data.readers.table import Hints, Table
from jaxtopics.types import InputError

TABLE_READERS: dict[str, Callable[[Source, Hints], Table]] = {
    "csv": delimited.read_delimited,
    "tsv": delimited.read_delimited,
    "jsonl": records.read_json_lines,
    "json": records.read_json,
    "parquet": binary.read_parquet,
    "xlsx": binary.read_workbook,
    "lines": delimited.read_lines,
    "mallet": delimited.read_mallet,
    "docx": binary.read_document,
    "pdf": binary.read_document,
}
FORMATS = (*TABLE_READERS, *count_formats.READERS)
_SUFFIXES = {
    **{f".{name}": name for name in TABLE_READERS},
    **dict.fromkeys([".xls", ".xlsm", ".xlsb", ".ods"], "xlsx"),
    **{".tab": "tsv", ".ndjson": "jsonl", ".pq": "parquet"},
    **count_formats.SUFFIXES,
}
_MAGIC = {b"PAR1": "parquet", b"%PDF": "pdf", b"\xd0\xcf\x11\xe0": "xlsx"}
_ZIP_MEMBERS = {"xl/workbook.xml": "xlsx", "word/document.xml": "docx", "format.npy": "npz"}


def find_format(source: Source, hints: Hints) -> str:
    """By the suffix, or else by the content."""
    if source.suffix in _SUFFIXES:
        return _SUFFIXES[source.suffix]
    magic = source.read(4)
    if magic == b"PK\3\4":
        with source.reading("a zip"), zipfile.ZipFile(io.BytesIO(source.read())) as archive:
            for member in _ZIP_MEMBERS.keys() & archive.namelist():
                return _ZIP_MEMBERS[member]
        raise InputError(
            f"{source.name} is a zip archive. Unpack it, and give the folder or the file inside."
        )
    if magic in _MAGIC:
        return _MAGIC[magic]
    if counts := count_formats.guess_format(source.head):
        return counts
    if records.looks_like_json(source):
        return "json"
    return "csv" if delimited.looks_delimited(source, hints) else "lines"
