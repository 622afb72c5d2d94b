"""`run.json`: what a folder of results was made from, and which files it holds."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from jaxtopics.io.prepared import as_prepared
from jaxtopics.storage import digest_of
from jaxtopics.types import InputError

RECORD = "run.json"


def read_record(folder: Path) -> dict[str, Any]:
    """Empty if the folder has no record, or if its `run.json` is some other program's."""
    with suppress(OSError, ValueError):
        record = json.loads((folder / RECORD).read_bytes())
        if isinstance(record, dict) and "jaxtopics" in record:
            return record
    return {}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def input_digest(name: str, results: Path) -> str | None:
    """Of a file, a prepared corpus, or the files of a folder apart from any results in it. A pipe has none."""
    path = Path(name).expanduser()
    if (prepared := as_prepared(name)) is not None:
        return prepared.digest
    if name == "-" or not path.is_dir():
        return file_digest(path) if name != "-" and path.is_file() else None
    ours = {results.resolve() / file for file in (RECORD, *read_record(results).get("files", ()))}
    files = [file for file in sorted(path.resolve().rglob("[!.]*")) if file.is_file() and file not in ours]
    return digest_of([f"{file.relative_to(path.resolve())} {file_digest(file)}" for file in files])


def require_same_input(folder: Path, record: dict[str, Any]) -> None:
    """A record without a digest is from an earlier release, and goes by the time of the last change."""
    name = record["options"]["file"]
    if name == "-" or not Path(name).exists():
        return
    if "input_digest" in record:
        changed = input_digest(name, folder) != record["input_digest"]
    else:
        changed = Path(name).stat().st_mtime > (folder / RECORD).stat().st_mtime
    if changed:
        raise InputError(
            f"{name} has changed since these results were made. To report on it as it is now, name it: "
            "jaxtopics report MODEL FILE."
        )
