"""A file, standard input or an open stream, as bytes or as lines of text."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from jaxtopics import limits
from jaxtopics.types import InputError

_DECOMPRESSORS: dict[tuple[bytes, ...], Any] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\0",): lzma.open,
}
_ENCODING_SAMPLE = 2**26
_HEAD_CHARACTERS = 2**18


class Source:
    """Something to read, as often as needed. Compression is recognised by its first bytes."""

    def __init__(self, source: str | os.PathLike[str] | IO[Any], encoding: str | None = None) -> None:
        self.path: Path | None = None
        self.notes: list[str] = []
        self._content = b""
        if source == "-":
            source = sys.stdin.buffer
        if isinstance(source, str | os.PathLike):
            self.name = os.fspath(source)
            self.path = Path(os.path.expanduser(source))
            if not os.path.exists(self.path):
                raise InputError(f"There is no file or folder {self.name!r:.200}.")
            if not self.path.is_file() and not self.path.is_dir():  # a pipe can be read only once
                self._content, self.path = self.path.read_bytes(), None
        else:
            self.name = str(getattr(source, "name", "the input"))
            content = source.read()
            self._content, encoding = (
                (content.encode(), "utf-8-sig") if isinstance(content, str) else (content, encoding)
            )
        self.given_encoding = encoding

    @cached_property
    def plain_name(self) -> str:
        """The file's name without its folder or compression suffix."""
        name = Path(self.name)
        return name.stem if name.suffix.lower() in (".gz", ".bz2", ".xz") else name.name

    @property
    def suffix(self) -> str:
        return Path(self.plain_name).suffix.lower()

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        try:
            with io.BytesIO(self._content) if self.path is None else self.path.open("rb") as raw:
                magic = raw.read(10)
                raw.seek(0)
                opener = next(
                    (opener for start, opener in _DECOMPRESSORS.items() if magic.startswith(start)), None
                )
                with raw if opener is None else opener(raw) as file:
                    yield file
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self.name} cannot be read, or is truncated or damaged ({error}).") from error

    def read(self, size: int = -1) -> bytes:
        with self.binary() as file:
            return file.read(size)

    @cached_property
    def encoding(self) -> str:
        if self.given_encoding:
            return self.given_encoding
        import chardet

        sample = self.read(_ENCODING_SAMPLE)
        found = chardet.detect(sample, max_bytes=_ENCODING_SAMPLE, compat_names=False)
        # chardet names no encoding for text with many control codes.
        encoding = "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])
        if not encoding.startswith("utf") and _is_mostly_utf8(sample):
            return "utf-8"  # reading then names the line of the stray byte
        if not encoding.startswith("utf"):
            self.notes.append(f"{self.name} was read as {encoding}. If it looks wrong, give its --encoding.")
        return encoding

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[IO[str]]:
        with self.binary() as file:
            try:
                text = io.TextIOWrapper(file, self.encoding, newline=newline)
            except LookupError as error:
                raise InputError(
                    f"Unknown encoding {self.encoding!r}. Try utf-8, utf-16 or cp1252."
                ) from error
            try:
                yield text
            except UnicodeError as error:
                raise InputError(
                    f"{self.name}, line {self._undecodable_line()}: this is not {self.encoding} text. "
                    "Mend that line, give the file's --encoding (encoding= in Python), or save it as UTF-8."
                ) from error

    def _undecodable_line(self) -> int:
        with self.binary() as file, suppress(UnicodeError):
            lines = enumerate(io.TextIOWrapper(file, self.encoding, "surrogateescape"), 1)
            return next((number for number, line in lines if re.search("[\udc80-\udcff]", line)), 1)
        return 1

    @cached_property
    def head(self) -> str:
        """The first few hundred thousand characters, to the end of a line unless that is far off."""
        with self.text() as file:
            return file.read(_HEAD_CHARACTERS) + file.readline(_HEAD_CHARACTERS)

    @property
    def head_is_all(self) -> bool:
        return len(self.head) < _HEAD_CHARACTERS

    def lines(self, newline: str | None = None) -> Iterator[str]:
        """Each line with its ending. An endless one is refused before it fills the memory."""
        most = limits.MAX_DOCUMENT_CHARACTERS
        with self.text(newline) as file:
            for number, line in enumerate(iter(partial(file.readline, most + 2), ""), 1):
                if len(line) > most:
                    limits.check_document_size(len(line.rstrip("\r\n")), f"line {number} of {self.name}")
                yield line

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")

    @contextmanager
    def reading(self, kind: str) -> Iterator[None]:
        """Around a library's reader, which may raise anything at a damaged file."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{self.name} is damaged, protected or not {kind} file ({error}).") from error


def _is_mostly_utf8(sample: bytes) -> bool:
    """One stray byte makes the detector rule UTF-8 out, and any other choice would garble every accent."""
    text = sample.decode(errors="replace")
    stray = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - stray >= max(stray, 1)
