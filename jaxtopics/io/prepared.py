"""Corpora that are read a few rows at a time: prepared ones on disk, and ones too large to pack at once.

A prepared corpus is a folder. `corpus.npz` lists its shards, and each shard is one file that holds, in little-endian
order, a CSR matrix's offsets, word ids and counts, and then the documents' ids as JSON.
"""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import sparse

from jaxtopics import storage
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.matrices import check_word_ids, count_words
from jaxtopics.corpus.sharded import Rows, ShardedCorpus, stack_rows
from jaxtopics.io.documents import Documents
from jaxtopics.io.packed_shards import map_blocks, write_blocks
from jaxtopics.layout.blocks import Blocks
from jaxtopics.storage import digest_of
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.text.vocabulary import as_vocabulary
from jaxtopics.types import InputError

MANIFEST, KIND = "corpus.npz", "prepared corpus"


class ShardFile(NamedTuple):
    """A shard's line in the manifest."""

    documents: int
    entries: int
    word_type: str
    count_type: str
    size: int  # in bytes
    digest: str  # of the counts
    blocks_digest: str | None = None  # of the file with its packed blocks, if it has one


class PreparedCorpus(ShardedCorpus):
    """The folder that `prepare` wrote. `fit`, `update` and `transform` take it, or its path."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        arrays, metadata = storage.load(self.path / MANIFEST, kind=KIND)
        try:
            vocabulary, tokenizer = metadata["vocabulary"], metadata["tokenizer"]
            self.vocabulary = None if vocabulary is None else as_vocabulary(vocabulary)
            self.tokenizer = None if tokenizer is None else Tokenizer.from_settings(tokenizer)
            self.shards = [ShardFile(**shard) for shard in metadata["shards"]]
            self.word_counts, self.id_column = arrays["word_counts"], metadata["id_column"]
        except (KeyError, TypeError) as error:
            raise InputError(
                f"{self.path / MANIFEST} is damaged ({error}). Prepare the corpus again."
            ) from None
        self.shard_documents = np.array([shard.documents for shard in self.shards])
        self.num_entries = sum(shard.entries for shard in self.shards)
        # Packed blocks are dealt into other parts than rows are, so a checkpoint must tell the two apart.
        self.digest = digest_of(np.array([shard.blocks_digest or shard.digest for shard in self.shards]))
        self.is_packed = all(shard.blocks_digest for shard in self.shards)
        self._stored_words = self.vocabulary
        self._stored_width = self.num_words

    def __repr__(self) -> str:
        sizes = f"{len(self):,} documents, {self.num_words:,} words, {self.num_tokens:,.0f} tokens"
        return f"PreparedCorpus({str(self.path)!r}: {sizes}, {len(self.shards):,} shards)"

    def with_vocabulary(self, vocabulary: Iterable[str]) -> Self:
        """The same documents, read into the columns of another vocabulary."""
        totals = Corpus(sparse.csr_array(self.word_counts[None]), self.vocabulary).with_vocabulary(vocabulary)
        other = object.__new__(type(self))
        vars(other).update(vars(self), vocabulary=totals.vocabulary, word_counts=count_words(totals.counts))
        other.is_packed &= other.vocabulary == self._stored_words
        return other

    def rows(self, shard: int) -> Rows:
        return self._open(shard)[0]

    def blocks(self, shard: int) -> list[Blocks]:
        entry = self.shards[shard]
        path, digest = blocks_path(self.path, shard), entry.blocks_digest or ""
        return map_blocks(path, digest, entry.word_type, entry.count_type, self._stored_width)

    def join(self, parts: Sequence[Rows]) -> Corpus:
        counts = stack_rows(parts, self._stored_width)
        try:  # the kernels check no ids
            check_word_ids(counts.indices, counts.indptr, self._stored_width)
        except InputError:
            raise InputError(f"A shard in {self.path} is damaged. Prepare the corpus again.") from None
        corpus = Corpus(counts, self._stored_words, self.tokenizer)
        return corpus if self.vocabulary is None else corpus.with_vocabulary(self.vocabulary)

    def batches(self, size: int) -> Iterator[Documents]:
        """The documents with their ids, in order, at most so many at a time."""
        for shard, entry in enumerate(self.shards):
            rows, names = self.rows(shard), self._ids(shard)
            for first in range(0, entry.documents, size):
                end = min(first + size, entry.documents)
                yield Documents(
                    self.join([rows.between(first, end)]),
                    list(map(str, names[first:end])),
                    id_column=self.id_column,
                )

    def sample_documents(self, num_documents: int) -> Documents:
        """`sample`, with the ids."""
        ids: list[Any] = []
        for shard, rows in self._by_shard(self.sampled_documents(num_documents)):
            ids += map(self._ids(shard).__getitem__, rows)
        return Documents(self.sample(num_documents), list(map(str, ids)), id_column=self.id_column)

    def _ids(self, shard: int) -> Sequence[Any]:
        """The stored ones, or else the row numbers from 1."""
        first = 1 + int(self.shard_documents[:shard].sum())
        try:
            return json.loads(self._open(shard)[1].tobytes()) or range(
                first, first + self.shards[shard].documents
            )
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise InputError(
                f"{shard_path(self.path, shard)} is damaged. Prepare the corpus again."
            ) from None

    def _open(self, shard: int) -> tuple[Rows, np.ndarray]:
        """Mapped anew at each read, so that the pages leave this process when the rows do."""
        path, entry = shard_path(self.path, shard), self.shards[shard]
        if not path.is_file() or path.stat().st_size != entry.size:
            raise InputError(f"{path} is missing or truncated. Copy or prepare the corpus again.")
        status = path.stat()
        _verify(path, entry, status.st_ino, status.st_ctime_ns)
        return _map_shard(path, entry)


def _map_shard(path: Path, entry: ShardFile) -> tuple[Rows, np.ndarray]:
    rest, arrays = np.asarray(np.memmap(path, np.uint8, "r")), []
    for kind, length in (
        ("<i8", entry.documents + 1),
        (entry.word_type, entry.entries),
        (entry.count_type, entry.entries),
    ):
        size = np.dtype(kind).itemsize * length
        arrays.append(rest[:size].view(kind))
        rest = rest[size:]
    return Rows(*arrays), rest


@lru_cache(1 << 16)
def _verify(path: Path, entry: ShardFile, *_version: int) -> None:
    """Once for each version of the file. The ids have no digest, but JSON has no zero bytes."""
    rows, ids = _map_shard(path, entry)
    offsets = rows.offsets
    in_order = offsets[0] == 0 and offsets[-1] == entry.entries and (offsets[1:] >= offsets[:-1]).all()
    if not (in_order and digest_of(*rows) == entry.digest and ids.all()):
        raise InputError(f"{path} is damaged. Copy or prepare the corpus again.")


def as_prepared(documents: Any) -> PreparedCorpus | None:
    """The prepared corpus that this is or names, if any."""
    if (
        isinstance(documents, str | os.PathLike)
        and documents != ""
        and os.path.isfile(os.path.join(documents, MANIFEST))
    ):
        return PreparedCorpus(documents)
    return documents if isinstance(documents, PreparedCorpus) else None


def shard_path(folder: Path, shard: int) -> Path:
    return folder / f"shard-{shard:06d}.bin"


def blocks_path(folder: Path, shard: int) -> Path:
    return folder / f"blocks-{shard:06d}.bin"


def pack_shard(folder: Path, shard: int, entry: ShardFile, num_words: int) -> ShardFile:
    """Writes a shard's blocks beside it."""
    counts = stack_rows([_map_shard(shard_path(folder, shard), entry)[0]], num_words)
    digest = write_blocks(blocks_path(folder, shard), counts, entry.word_type, entry.count_type)
    return entry._replace(blocks_digest=digest)


def write_shard(path: Path, counts: sparse.csr_array, ids: Sequence[str] | None) -> ShardFile:
    """In the narrowest types that hold the values."""
    values = counts.data
    if values.dtype.kind != "f" or not (values % 1).any():
        values = values.astype(np.min_scalar_type(int(values.max(initial=0))))
    arrays = (
        counts.indptr.astype(np.int64),
        counts.indices.astype(np.min_scalar_type(counts.shape[1])),
        values,
    )
    offsets, words, values = (array.astype(array.dtype.newbyteorder("<"), copy=False) for array in arrays)
    with path.open("wb") as file:
        file.writelines([offsets.data, words.data, values.data, json.dumps(ids).encode()])
        file.flush()
        os.fsync(file.fileno())
        size = file.tell()
    digest = digest_of(offsets, words, values)
    return ShardFile(counts.shape[0], len(words), words.dtype.str, values.dtype.str, size, digest)


@dataclasses.dataclass
class Manifest:
    """What is known of a corpus as its shards are written."""

    vocabulary: tuple[str, ...] | None = None
    tokenizer: Tokenizer | None = None
    id_column: str | None = None
    word_counts: Any = 0
    shards: list[ShardFile] = dataclasses.field(default_factory=list)

    def add(self, shard: ShardFile, word_counts: Float[np.ndarray, " V"]) -> None:
        self.shards.append(shard)
        self.word_counts = self.word_counts + word_counts

    def write(self, folder: Path) -> None:
        metadata = {
            "vocabulary": self.vocabulary,
            "tokenizer": None if self.tokenizer is None else self.tokenizer.to_settings(),
            "id_column": self.id_column,
            "shards": [shard._asdict() for shard in self.shards],
        }
        storage.save(folder / MANIFEST, {"word_counts": self.word_counts}, metadata, kind=KIND)
