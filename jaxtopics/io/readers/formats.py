"""Which reader a file needs."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable
from functools import partial

from jaxtopics.io.readers import (
    binary,
    count_formats,
    counts,
    delimited,
    lines,
    literature,
    records,
    whole_files,
)
from jaxtopics.io.readers.source import Source
from jaxtopics.io.readers.table import Hints, Table
from jaxtopics.types import InputError

TABLE_READERS: dict[str, Callable[[Source, Hints], Table]] = {
    "csv": delimited.read_delimited,
    "tsv": delimited.read_delimited,
    "jsonl": records.read_json_lines,
    "json": records.read_json,
    "parquet": binary.read_parquet,
    "xlsx": binary.read_workbook,
    "lines": lines.read_lines,
    "mallet": lines.read_mallet,
    **{name: partial(literature.read_references, name) for name in literature.FORMATS},
    **dict.fromkeys(["text", "docx", "pdf", "html"], whole_files.read_document),
}
FORMATS = (*TABLE_READERS, *counts.READERS)
_SUFFIXES = {
    **{f".{name}": name for name in TABLE_READERS if name != "text"},
    **dict.fromkeys([".xls", ".xlsm", ".xlsb", ".ods"], "xlsx"),
    **{".tab": "tsv", ".ndjson": "jsonl", ".pq": "parquet", ".js": "json", ".htm": "html"},
    **{".nbib": "pubmed", ".ciw": "web-of-science"},
    **count_formats.SUFFIXES,
}
_MAGIC = {b"PAR1": "parquet", b"%PDF": "pdf", b"\xd0\xcf\x11\xe0": "xlsx"}
_ZIP_MEMBERS = {"xl/workbook.xml": "xlsx", "word/document.xml": "docx", "format.npy": "npz"}


def find_format(source: Source, hints: Hints) -> str:
    """By the suffix, or else by the content."""
    if counts.is_cell_matrix(source):
        return "10x"
    if source.suffix == ".ris":  # some databases give their own tags this name
        return literature.guess_format(source.head) or "ris"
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
    if magic == b"\x89HDF":
        raise InputError(
            f"{source.name} is an HDF5 file. For single cells, give the folder with matrix.mtx instead."
        )
    if magic in _MAGIC:
        return _MAGIC[magic]
    if format := counts.guess_format(source.head) or literature.guess_format(source.head):
        return format
    if records.looks_like_json(source):
        return "json"
    return "csv" if delimited.looks_delimited(source, hints) else "lines"
