"""Documents in several languages, and the links between them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int
from scipy import sparse

from jaxtopics.corpus.sequences import distinct, kept_before
from jaxtopics.metadata.categories import category_key, find_categories, number_categories, one_each
from jaxtopics.metadata.cells import cell_text, listed
from jaxtopics.types import InputError


def number_languages(
    languages: Any, num_documents: int, known: Sequence[str] | None = None
) -> tuple[Int[np.ndarray, " D"], tuple[str, ...]]:
    """Each document's language or UNLABELLED, and the names: the `known` ones, or else those found, sorted.

    One name serves for all the documents. Names that differ only in letter case, spacing, or as pt-BR and
    pt_BR do, are one.
    """
    cells = _cells(
        "languages", [languages] * num_documents if isinstance(languages, str) else languages, num_documents
    )
    found = tuple(map(str, find_categories("languages", cells, key_of=_language_key)))
    names = tuple(known or found)
    if unknown := [name for name in found if _language_key(name) not in map(_language_key, names)]:
        raise InputError(f"The model has no language {listed(unknown)}. Its languages are {listed(names)}.")
    return number_categories("languages", cells, names, _language_key), names


def number_links(links: Any, languages: Int[np.ndarray, " D"], names: Sequence[str]) -> Int[np.ndarray, " D"]:
    """A number from 0 that linked documents share. A document with no link stands alone.

    If no two links are equal, each is read without its own language, so that "en/7" goes with "de/7".
    """
    cells = _cells("links", links, len(languages))
    if len(set(cells) - {""}) == len(cells) - cells.count(""):
        spelled = ["[-_]".join(map(re.escape, re.split("[-_]", name))) for name in names]
        codes = [re.compile(rf"(?<![^\W_]){name}(?![^\W_])", re.IGNORECASE) for name in spelled]
        cells = [codes[own].sub("*", cell, 1) for cell, own in zip(cells, languages.tolist(), strict=True)]
    numbers: dict[str | int, int] = {}
    return np.array(
        [numbers.setdefault(cell or row, len(numbers)) for row, cell in enumerate(cells)], np.int32
    )


def find_terms(counts: sparse.csr_array, languages: Int[np.ndarray, " D"]) -> Int[np.ndarray, "2 C"]:
    """The language and the word of each term: a word that a language uses. They are in that order."""
    return np.stack(np.divmod(distinct(_keys(counts, languages)), counts.shape[1])).astype(np.int32)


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


def _language_key(name: str) -> str:
    return category_key(name).replace("_", "-")


def _cells(name: str, values: Any, num_documents: int) -> list[str]:
    return [cell_text(value).strip() for value in one_each(name, values, num_documents)]
