"""Named arrays and JSON metadata in one file, written atomically and read without pickle.

The file is an uncompressed zip archive that `numpy.load` can open: `header.json` holds the format's name and
version, the kind of object and its metadata, and each array is an `.npy` member.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
import shutil
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, Self

import numpy as np
from numpy.lib import format as npy

from jaxtopics.types import InputError

FORMAT = "jaxtopics"
VERSION = 2
_HEADER = "header.json"
# What zipfile, json and NumPy's header parser raise on damaged bytes.
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    OSError,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
    SyntaxError,
    TokenError,
)


class Transaction:
    """Files that replace their targets all together, or not at all. Whatever is not committed is deleted on exit."""

    def __init__(self) -> None:
        self.staged: dict[Path, Path] = {}  # the temporary file of each target

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def stage(self, path: str | os.PathLike[str]) -> Path:
        """A temporary path, with the same suffixes, to write in place of this one."""
        target = Path(path).resolve()  # write through a link, not over it
        if target.is_dir():
            raise InputError(f"{path} is a folder; give the name of a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = self.staged.setdefault(target, _beside(target))
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)  # a private file stays private
        return temporary

    def commit(self, removed: Iterable[Path] = ()) -> None:
        """Only renames are left to do. If one fails, as on a file that another program has locked, all are undone."""
        for temporary in self.staged.values():
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        # The last target is replaced in one step, after which nothing can fail. A lone file is then never absent.
        aside = {path: _beside(path) for path in (*removed, *list(self.staged)[:-1]) if os.path.lexists(path)}
        moves, done = [*aside.items(), *((new, target) for target, new in self.staged.items())], 0
        try:
            for source, target in moves:
                source.replace(target)
                done += 1
        except BaseException:
            for source, target in reversed(moves[:done]):
                target.replace(source)
            raise
        self.staged.clear()
        for old in aside.values():
            old.unlink()

    def discard(self) -> None:
        while self.staged:
            self.staged.popitem()[1].unlink(missing_ok=True)


def _beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name[-48:]}")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a temporary path, with the same suffixes, that replaces `path` once the block has succeeded."""
    with Transaction() as files:
        yield files.stage(path)
        files.commit()


def save(
    path: str | os.PathLike[str], arrays: Mapping[str, np.ndarray], metadata: dict[str, Any], *, kind: str
) -> None:
    """Writes one file at exactly `path`. A failure leaves any older file whole."""
    header = {"format": FORMAT, "version": VERSION, "kind": kind}
    header |= {"arrays": list(arrays), "metadata": metadata}
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array), version=(2, 0), allow_pickle=False)


def load(path: str | os.PathLike[str], *, kind: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Reads the arrays and metadata that `save` wrote with the same `kind`."""
    with _opened(path, kind) as (archive, header):
        return {name: _read_array(archive, name) for name in header["arrays"]}, header["metadata"]


def peek(path: str | os.PathLike[str], *, kind: str) -> tuple[int, dict[str, Any]]:
    """The file's format version and its metadata, without its arrays."""
    with _opened(path, kind) as (_, header):
        return header["version"], header["metadata"]


@contextmanager
def _opened(path: str | os.PathLike[str], kind: str) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    if not Path(path).is_file():
        raise InputError(f"There is no {kind} file at {path}.")
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive, _read_header(archive, path, kind)
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"{path} is truncated, damaged or not a jaxtopics {kind} file ({error}). "
                "Copy or save it again."
            ) from error


def _read_header(archive: zipfile.ZipFile, path: str | os.PathLike[str], kind: str) -> dict[str, Any]:
    if _HEADER not in archive.namelist():
        raise InputError(f"{path} is not a jaxtopics {kind} file: it has no {_HEADER}.")
    # Nothing is compressed, so reading takes no more memory than the file's own size.
    if sum(member.file_size for member in archive.infolist()) > os.path.getsize(path):
        raise ValueError("its members claim more bytes than it has")
    header: dict[str, Any] = json.loads(archive.read(_HEADER))
    if header["format"] != FORMAT:
        raise ValueError(f"its format is {header['format']!r}")
    if header["version"] > VERSION:
        raise InputError(
            f"{path} has format version {header['version']}, and this release reads up to {VERSION}. "
            "Upgrade jaxtopics."
        )
    if header["kind"] != kind:
        raise InputError(f"{path} holds a jaxtopics {header['kind']}, where a {kind} was expected.")
    return header


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    info = archive.getinfo(f"{name}.npy")
    with archive.open(info) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_2_0(member)
        if math.prod(shape) * dtype.itemsize != info.file_size - member.tell():
            raise ValueError(f"array {name!r} claims the shape {shape} but has {info.file_size:,} bytes")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


def digest_of(*arrays: Any) -> str:
    digest = hashlib.sha256()
    for array in map(np.asarray, arrays):
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:32]
