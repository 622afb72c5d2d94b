"""Seed words: the few words with which a user names a topic."""

from __future__ import annotations

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from jaxtopics.data.aspects import Phrase, as_phrases, find_patterns
from jaxtopics.data.columns import plain
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.readers.source import Source
from jaxtopics.types import InputError

Seeds: TypeAlias = tuple[tuple[str, tuple[Phrase, ...]], ...]  # each topic's name and words

_SEPARATORS = re.compile(r"[,;\t|，、；]")
_NAMED = re.compile(r"([^\t]*?)[:：=](.*)")
_HEADER = re.compile(r"(topic|name|label|theme|topicname)s?,(seed|word|seedword|keyword|term)s?\d*(,.*)?")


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
        words = as_phrases(
            f"The seed list {name!r}", _SEPARATORS.split(words) if isinstance(words, str) else words
        )
        topics.setdefault(name.casefold(), (name, []))[1].extend(words)
    for name, words in topics.values():
        if not (name and words):
            raise InputError(f"The seeded topic {name!r} has no {'words' if name else 'name'}.")
    return tuple((name, tuple(dict.fromkeys(words))) for name, words in topics.values())


def read_seeds(path: str | os.PathLike[str]) -> Any:
    """Lines of `name: word, word`, a table of names and words, or a JSON object.

    In a table with no header, a row's first cell is the name, and a seed word too unless it alone has a capital.
    """
    with Source(path).text() as file:
        text = file.read().strip()
    if text.startswith("{"):
        try:
            return json.loads(text)
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}") from None
    lines = [line.strip(" ") for line in text.splitlines() if not line.lstrip().startswith("#")]
    rows = [_cells(line) for line in lines]
    headers = [place for place, row in enumerate(rows) if _HEADER.fullmatch(",".join(map(plain, row)))]
    if headers:
        return _table(lines[headers[0] + 1 :], lines[headers[0]])
    named = [match for line in lines if (match := _NAMED.fullmatch(line))]
    if len(named) * 2 >= sum(map(any, rows)) > 0:
        return _named_lines([line for line, row in zip(lines, rows, strict=True) if any(row)], path)
    if not any(map(any, rows)):
        raise InputError(f"{path} holds no seed words. Write a line for each topic: Ebola: ebola, outbreak")
    filled = [words for row in rows if (words := list(filter(None, row)))]
    # A name that has a capital where the words have none, is not meant as a word.
    only_names = all(
        len(words) > 1 and words[0] != words[0].lower() and words[1] == words[1].lower() for words in filled
    )
    return [(words[0], words[only_names:]) for words in filled]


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


def _cells(line: str) -> list[str]:
    return [cell.strip(' "') for cell in _SEPARATORS.split(line)]


def _table(lines: Sequence[str], header: str) -> list[tuple[str, str]]:
    """An empty first cell continues the topic above."""
    pairs, name = [], ""
    for row in csv.reader(lines, delimiter=_SEPARATORS.findall(header)[0], skipinitialspace=True):
        if any(map(str.strip, row)):
            name = row[0].strip() or name
            pairs.append((name, ",".join(row[1:])))
    return pairs


def _named_lines(lines: Sequence[str], path: Any) -> list[tuple[str, list[str]]]:
    """A first line with one cell and no colon is a title."""
    pairs = []
    for place, line in enumerate(lines):
        if match := _NAMED.fullmatch(line):
            pairs.append((match[1].strip(' "'), _cells(match[2].strip(" []"))))
        elif place or len(_cells(line)) > 1:
            raise InputError(f"In {path}, the line {line!r:.60} has no name. Write it as: name: word, word")
    return pairs
