"""A file of counts with what belongs to it: its words, its ids, and which way round it is."""

from __future__ import annotations

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from jaxtopics.io.readers import count_formats, feature_formats
from jaxtopics.io.readers.count_formats import CountFile
from jaxtopics.io.readers.source import Source
from jaxtopics.metadata.cells import listed
from jaxtopics.text.vocabulary import as_vocabulary
from jaxtopics.types import InputError

_BARRED = re.compile(r"(?=.*\|@\w)|(?=.*[^\W\d]:\d)(?=.*(?:^|\s)\|)")  # a modality, or a count and a bar
_CELL_MATRIX = re.compile(r"(.*)matrix\.mtx(\.gz)?")


def cell_matrix_in(folder: Path) -> Path | None:
    """The matrix of a folder from 10x Genomics' Cell Ranger."""
    found = [path for path in sorted(folder.glob("*matrix.mtx*")) if _cell_files(path)]
    if len({path.name.removesuffix(".gz") for path in found}) > 1:
        raise InputError(
            f"{folder} has the samples {listed(path.name for path in found)}. Give one of these files."
        )
    return found[0] if found else None


def _cell_files(matrix: Path | None) -> tuple[Path, Path] | None:
    """The lists of features and of barcodes beside a matrix. Archives put the sample's name before each."""
    if matrix is None or not (match := _CELL_MATRIX.fullmatch(matrix.name)):
        return None

    def beside(*stems: str) -> Path | None:
        paths = (
            matrix.with_name(f"{match[1]}{stem}.tsv{packed}") for stem in stems for packed in ("", ".gz")
        )
        return next(filter(Path.is_file, paths), None)

    features, barcodes = beside("features", "genes"), beside("barcodes")
    return (features, barcodes) if features and barcodes else None


def read_cells(source: Source, num_words: int | None) -> CountFile:
    """Cells are the documents, and genes' symbols the words."""
    if (files := _cell_files(source.path)) is None:
        raise InputError(f"{source.name} is not a matrix.mtx with barcodes.tsv and features.tsv beside it.")
    features, barcodes = (
        [line.split("\t") for line in count_formats.read_vocabulary(path)] for path in files
    )
    counts = count_formats.read_matrix_market(source, None).counts
    if counts.shape not in ((len(features), len(barcodes)), (len(barcodes), len(features))):
        raise InputError(
            f"{source.name} is {counts.shape[0]:,} by {counts.shape[1]:,}, but {files[0].name} lists "
            f"{len(features):,} features and {files[1].name} {len(barcodes):,} cells."
        )
    counts = counts.T if counts.shape[0] == len(features) else counts
    is_gene, notes = np.array([row[2:3] == ["Gene Expression"] for row in features]), []
    if 0 < is_gene.sum() < len(features):
        others = dict.fromkeys(
            "".join(row[2:3]) for row, gene in zip(features, is_gene, strict=True) if not gene
        )
        notes.append(f"Only the genes of {source.name} were read, and not {listed(others)}.")
        counts = sparse.csr_array(counts)[:, is_gene]
        features = [features[row] for row in is_gene.nonzero()[0]]
    symbols = Counter(row[:2][-1] for row in features)
    words = [row[:2][-1] if symbols[row[:2][-1]] == 1 else "_".join(row[1::-1]) for row in features]
    return CountFile(counts, vocabulary=words, ids=[row[0] for row in barcodes], notes=notes)


READERS: dict[str, Callable[[Source, int | None], CountFile]] = {
    "lda-c": count_formats.read_ldac,
    "uci": count_formats.read_uci,
    "matrix-market": count_formats.read_matrix_market,
    "npz": count_formats.read_npz,
    "10x": read_cells,
    "vowpal-wabbit": feature_formats.read_vowpal_wabbit,
    "svmlight": partial(feature_formats.read_svmlight, None),
    "svmlight-0": partial(feature_formats.read_svmlight, 0),
    "svmlight-1": partial(feature_formats.read_svmlight, 1),
}


def is_cell_matrix(source: Source) -> bool:
    return _cell_files(source.path) is not None


def guess_format(head: str) -> str | None:
    """From a text file's first lines."""
    if head.startswith("%%MatrixMarket"):
        return "matrix-market"
    if count_formats.UCI_START.match(head):
        return "uci"
    lines = [line.strip() for line in head.split("\n")[:100] if line.strip() and not line.startswith("#")]
    pairs = [line for line in lines if feature_formats.SVMLIGHT_LINE.fullmatch(line)]
    if 2 * len(pairs) > sum(len(line.split()) > 1 for line in lines):
        announced = sum(line.split()[0] == str(line.count(":")) for line in pairs)
        return "lda-c" if announced >= 0.8 * len(pairs) or announced == len(pairs) - 1 > 0 else "svmlight"
    return "vowpal-wabbit" if 2 * sum(map(bool, map(_BARRED.match, lines))) > len(lines) else None


def read_counts(
    source: Source,
    format: str,
    vocabulary: str | os.PathLike[str] | Iterable[str] | None,
    num_words: int | None,
    transpose: bool | None,
) -> CountFile:
    """With documents as rows, and with its words if any are known."""
    beside = count_formats.vocabulary_beside(source) if vocabulary is None else None
    vocabulary = beside or vocabulary
    if isinstance(vocabulary, str | os.PathLike):
        vocabulary = count_formats.read_vocabulary(vocabulary)
    words = None if vocabulary is None else as_vocabulary(vocabulary)
    num_words = num_words if words is None else len(words)
    file = READERS[format](source, None if transpose else num_words)
    if file.vocabulary is not None:
        if transpose and format != "10x":
            raise InputError(f"--transpose does not apply to {source.name}, whose lines name their words.")
        return file
    num_rows, num_columns = file.counts.shape
    if transpose is None and file.width_is_stated and num_words == num_rows != num_columns:
        transpose = True
        file.notes.append(
            f"{source.name} has a row for each of the {num_words:,} words, so it was transposed."
        )
    if transpose:
        file = dataclasses.replace(file, counts=file.counts.T, ids=None, columns={})
    elif not file.width_is_stated and num_words is not None:
        file.counts.resize((num_rows, num_words))
    if beside:
        fits = num_words == file.counts.shape[1]
        words = words if fits else None
        file.notes.append(
            f"The words are from {beside}." if fits else f"{beside} was not used: it has another size."
        )
    return dataclasses.replace(file, vocabulary=words)
