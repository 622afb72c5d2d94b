"""A shard's documents as ready-packed blocks, which a stream copies to a device with no further work.

The file holds, in little-endian order, the number of length buckets and the shape (B, R, S) of each in 64 bits, and
then each bucket's word ids and counts, in the shard's types, and its documents in 32 bits.
"""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy import sparse

from jaxtopics.layout.batching import used_blocks
from jaxtopics.layout.blocks import Blocks
from jaxtopics.storage import digest_of
from jaxtopics.types import InputError


def write_blocks(path: Path, counts: sparse.csr_array, word_type: str, count_type: str) -> str:
    """Returns the file's digest."""
    buckets = used_blocks(counts)
    shapes = np.array([len(buckets), *(size for blocks in buckets for size in blocks.words.shape)], "<i8")
    with path.open("wb") as file:
        file.write(shapes.data)
        for blocks in buckets:
            for values, kind in zip(blocks, (word_type, count_type, "<i4"), strict=True):
                file.write(np.asarray(values, kind).tobytes())
        file.flush()
        os.fsync(file.fileno())
    return digest_of(np.memmap(path, np.uint8, "r"))


def map_blocks(path: Path, digest: str, word_type: str, count_type: str, num_words: int) -> list[Blocks]:
    """Each length bucket's blocks, mapped from the file."""
    if not path.is_file() or not (status := path.stat()).st_size:
        raise InputError(f"{path} is missing or empty. Copy or prepare the corpus again.")
    if not _is_whole(path, digest, word_type, count_type, num_words, status.st_ino, status.st_ctime_ns):
        raise InputError(f"{path} is damaged. Copy or prepare the corpus again.")
    return _map(path, word_type, count_type)


@lru_cache(1 << 16)
def _is_whole(
    path: Path, digest: str, word_type: str, count_type: str, num_words: int, *_version: int
) -> bool:
    """Once for each version of the file. The kernels check no ids."""
    return digest_of(np.memmap(path, np.uint8, "r")) == digest and all(
        blocks.words.max() < num_words for blocks in _map(path, word_type, count_type)
    )


def _map(path: Path, word_type: str, count_type: str) -> list[Blocks]:
    data, position = np.memmap(path, np.uint8, "r"), 0

    def take(kind: str, *shape: int) -> np.ndarray:
        nonlocal position
        values: np.ndarray = np.ndarray(shape, kind, data, position)
        position += values.nbytes
        return values

    return [
        Blocks._make((take(word_type, *shape), take(count_type, *shape), take("<i4", *shape[:2])))
        for shape in take("<i8", take("<i8").item(), 3).tolist()
    ]
