"""Documents in several languages, and the links between them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int
from scipy import sparse

from jaxtopics.data.columns import as_list, cell_text, listed, plain
from jaxtopics.data.sequences import kept_before
from jaxtopics.types import InputError

NOT_GIVEN = -1


def number_languages(
    languages: Any, num_documents: int, known: Sequence[str] | None = None
) -> tuple[Int[np.ndarray, " D"], tuple[str, ...]]:
    """Each document's language or NOT_GIVEN, and the names: the `known` ones, or else those found, sorted.

    One name serves for all the documents. Names that differ only in letter case or spacing are one.
    """
    cells = _cells("languages", [languages] * num_documents if isinstance(languages, str) else languages)
    _check_length("languages", cells, num_documents)
    keys = {cell: plain(cell) for cell in dict.fromkeys(cells) if cell}
    spellings = {key: cell for cell, key in reversed(keys.items())}  # the first of each
    names = tuple(known or (spellings[key] for key in sorted(spellings)))
    numbers = {plain(name): number for number, name in enumerate(names)}
    if unknown := [cell for key, cell in spellings.items() if key not in numbers]:
        raise InputError(f"The model has no language {listed(unknown)}. Its languages are {listed(names)}.")
    return np.array([numbers[keys[cell]] if cell else NOT_GIVEN for cell in cells], np.int32), names


def number_links(links: Any, languages: Int[np.ndarray, " D"], names: Sequence[str]) -> Int[np.ndarray, " D"]:
    """A number from 0 that linked documents share. A document with no link stands alone.

    If no two links are equal, each is read without its own language, so that "en/7" goes with "de/7".
    """
    cells = _cells("links", links)
    _check_length("links", cells, len(languages))
    if len(set(cells) - {""}) == len(cells) - cells.count(""):
        codes = [re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.IGNORECASE) for name in names]
        cells = [codes[own].sub("*", cell, 1) for cell, own in zip(cells, languages.tolist(), strict=True)]
    numbers: dict[str | int, int] = {}
    return np.array(
        [numbers.setdefault(cell or row, len(numbers)) for row, cell in enumerate(cells)], np.int32
    )


def find_terms(counts: sparse.csr_array, languages: Int[np.ndarray, " D"]) -> Int[np.ndarray, "2 C"]:
    """The language and the word of each term: a word that a language uses. They are in that order."""
    return np.stack(np.divmod(np.unique(_keys(counts, languages)), counts.shape[1])).astype(np.int32)


def count_terms(
    counts: sparse.csr_array, languages: Int[np.ndarray, " D"], terms: Int[np.ndarray, "2 C"]
) -> sparse.csr_array:
    """Documents by terms. A word that the document's language lacks is dropped."""
    known, keys = terms[0].astype(np.int64) * counts.shape[1] + terms[1], _keys(counts, languages)
    columns = np.minimum(known.searchsorted(keys), len(known) - 1)
    kept = known[columns] == keys
    return sparse.csr_array(
        (counts.data[kept], columns[kept].astype(np.int32), kept_before(kept)[counts.indptr]),
        (counts.shape[0], len(known)),
    )


def pool_linked(counts: sparse.csr_array, links: Int[np.ndarray, " D"]) -> sparse.csr_array:
    """One row for each set of linked documents."""
    shape = int(links.max(initial=-1)) + 1, len(links)
    pooled = (
        sparse.csr_array((np.ones(len(links), counts.dtype), (links, np.arange(len(links)))), shape) @ counts
    )
    pooled.sort_indices()
    return pooled


def _keys(counts: sparse.csr_array, languages: Int[np.ndarray, " D"]) -> Int[np.ndarray, " entries"]:
    return np.repeat(languages.astype(np.int64) * counts.shape[1], np.diff(counts.indptr)) + counts.indices


def _cells(name: str, values: Any) -> list[str]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} is {values!r:.60}; expected one value for each document.")
    return [cell_text(value).strip() for value in as_list(values)]


def _check_length(name: str, cells: list[str], num_documents: int) -> None:
    if len(cells) != num_documents:
        raise InputError(
            f"There are {len(cells):,} {name} for {num_documents:,} documents. Give one for each."
        )
