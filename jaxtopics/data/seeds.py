"""Seed words: the few words with which a user names a topic."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from jaxtopics.data.aspects import Phrase, as_phrases, find_patterns
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.readers.seeds import read_seeds, split_cells
from jaxtopics.types import InputError

Seeds: TypeAlias = tuple[tuple[str, tuple[Phrase, ...]], ...]  # each topic's name and words


def as_seeds(seeds: Any) -> Seeds:
    """From a file's path, a dict from names to words, or pairs of them. Words are a list, or text with commas."""
    if isinstance(seeds, str | os.PathLike):
        seeds = read_seeds(seeds)
    pairs = list(
        seeds.items() if isinstance(seeds, Mapping) else seeds if isinstance(seeds, Iterable) else ()
    )
    if not pairs or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise InputError(
            f"seeds is {seeds!r:.60}; expected topics' names with their words, such as "
            "{'Ebola': ['ebola', 'outbreak']}, or the path of a file."
        )
    topics: dict[str, tuple[str, list[Any]]] = {}
    for name, words in pairs:
        name = " ".join(str(name).split())
        words = as_phrases(f"The seed list {name!r}", split_cells(words) if isinstance(words, str) else words)
        topics.setdefault(name.casefold(), (name, []))[1].extend(words)
    for name, words in topics.values():
        if not (name and words):
            raise InputError(f"The seeded topic {name!r} has no {'words' if name else 'name'}.")
    return tuple((name, tuple(dict.fromkeys(words))) for name, words in topics.values())


def seed_columns(words: Sequence[Phrase], corpus: Corpus) -> tuple[list[int], list[Phrase]]:
    """The words' columns, after the corpus's own tokenising, and the words that it lacks.

    A phrase that is not one token of the vocabulary stands for each of its words.
    """
    columns: set[int] = set()
    absent: list[Phrase] = []
    for word in words:
        spellings, _ = find_patterns([word], (), corpus)
        whole = [codes[0] // 2 for _, *codes in spellings if len(codes) == 1]
        parts = word.split() if isinstance(word, str) else []
        if whole:
            columns.update(whole)
        elif len(parts) > 1:
            found, lacking = seed_columns(parts, corpus)
            columns.update(found)
            absent += lacking
        elif spellings:
            columns.update(code // 2 for _, *codes in spellings for code in codes)
        else:
            absent.append(word)
    return sorted(columns), absent
