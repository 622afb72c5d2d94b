"""Seed words, with which a user names a topic: from Python, or from a file in any usual form."""

from __future__ import annotations

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import dropwhile, zip_longest
from typing import Any

from jaxtopics.corpus.sharded import AnyCorpus
from jaxtopics.io.phrase_lists import Phrase, as_phrases, spellings_of
from jaxtopics.io.readers.binary import read_workbook
from jaxtopics.io.readers.formats import find_format
from jaxtopics.io.readers.source import Source
from jaxtopics.io.readers.table import Hints
from jaxtopics.metadata.cells import cell_text, plain
from jaxtopics.types import InputError

type Seeds = tuple[tuple[str, tuple[Phrase, ...]], ...]  # each topic's name and words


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


def seed_columns(words: Sequence[Phrase], corpus: AnyCorpus) -> tuple[list[int], list[Phrase]]:
    """The words' columns, after the corpus's own tokenising, and the words that it lacks.

    A phrase that is not one token of the vocabulary stands for each of its words.
    """
    columns: set[int] = set()
    absent: list[Phrase] = []
    for word in words:
        spellings = list(spellings_of(word, corpus))
        whole = [codes[0] // 2 for codes in spellings if len(codes) == 1]
        parts = word.split() if isinstance(word, str) else []
        if whole:
            columns.update(whole)
        elif len(parts) > 1:
            found, lacking = seed_columns(parts, corpus)
            columns.update(found)
            absent += lacking
        elif spellings:
            columns.update(code // 2 for codes in spellings for code in codes)
        else:
            absent.append(word)
    return sorted(columns), absent


Pairs = list[tuple[str, list[str]]]


_SEPARATORS = re.compile(r"[,;\t|，、；\n]")
_NAMED = re.compile(r"([^\t]*?)[:：=](.*)")
_NOTE = re.compile(r"\s*(#(?!\w+\s*[:：=])|//|```|sep=.\s*$|---\s*$)")  # but "#MeToo:" names a topic
_ITEM = re.compile(r"\s*[-*•]\s+(.*)")
_NAME_COLUMN = re.compile(r"(topic|name|label|theme|topicname)s?")
_WORDS_COLUMN = re.compile(r"(seed|word|seedword|keyword|term)s?\d*")


def read_seeds(path: str | os.PathLike[str]) -> Any:
    source, hints = Source(path), Hints(header_row=0)
    if find_format(source, hints) == "xlsx":
        rows = [list(map(cell_text, row)) for row in read_workbook(source, hints).rows]
        return _some(_from_rows(rows), path)
    with source.text() as file:
        lines = [line for line in file.read().splitlines() if not _NOTE.match(line)]
    if (text := "\n".join(lines).strip()).startswith("{"):
        try:
            return json.loads(text)
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}") from None
    headers = (line for line in lines if _columns(split_cells(line)) and not _NAMED.fullmatch(line))
    if header := next(headers, None):
        delimiter, ended = _SEPARATORS.findall(header)[0], (f"{line}\n" for line in lines)
        return _some(_from_rows(list(csv.reader(ended, delimiter=delimiter, skipinitialspace=True))), path)
    lines = _with_lists_joined([line for line in lines if any(split_cells(line))])
    if 2 * sum(1 for line in lines if _NAMED.fullmatch(line)) >= len(lines):
        return _some(_from_named_lines(lines, path), path)
    return _some(_from_rows(list(map(split_cells, lines))), path)


def _with_lists_joined(lines: Iterable[str]) -> list[str]:
    """Words that are listed under a name, with bullets or indented, join its line."""
    joined: list[str] = []
    is_open = False
    for line in lines:
        item = _ITEM.fullmatch(line)
        text = item[1] if item else line
        if joined and not _NAMED.fullmatch(text) and (is_open or (item and not _ITEM.match(joined[-1]))):
            joined[-1] += f"{',' if _NAMED.fullmatch(joined[-1]) else ':'} {text.strip()}"
        else:
            joined.append(text if _NAMED.fullmatch(text) else line)
            is_open = text.rstrip().endswith((":", "："))
    return [item[1] if (item := _ITEM.fullmatch(line)) else line for line in joined]


def split_cells(text: str) -> list[str]:
    return [cell.strip(' "') for cell in _SEPARATORS.split(text)]


def _some(pairs: Pairs, path: Any) -> Pairs:
    if not pairs:
        raise InputError(f"{path} holds no seed words. Write a line for each topic: Ebola: ebola, outbreak")
    return pairs


def _columns(header: Sequence[str]) -> tuple[int, set[int]] | None:
    """If this is a header: the column of the names, and those that hold no seed words."""
    cells = list(map(plain, header))
    name = next((place for place, cell in enumerate(cells) if _NAME_COLUMN.fullmatch(cell)), None)
    if name is None or not any(map(_WORDS_COLUMN.fullmatch, cells)):
        return None
    return name, {place for place, cell in enumerate(cells) if cell and not _WORDS_COLUMN.fullmatch(cell)}


def _from_rows(rows: list[list[str]]) -> Pairs:
    for place, row in enumerate(rows):
        if header := _columns(row):
            return _from_table(rows[place + 1 :], *header)
    if _names_its_columns(grid := list(dropwhile(lambda row: len(_words(row)) < 2, filter(_words, rows)))):
        columns = zip_longest(*grid, fillvalue="")
        return [(name.strip(), _words(cells)) for name, *cells in columns if _words([name, *cells])]
    filled = list(filter(None, map(_words, rows)))
    # Single cells above longer rows are a title, if they have a capital.
    titled = any(len(row) > 1 for row in filled)
    filled = list(dropwhile(lambda row: titled and len(row) == 1 and _has_capital(row[0]), filled))
    # A name that has a capital, where its first word has none, is not meant as a word.
    return [
        (name, words if words and _has_capital(name) and not _has_capital(words[0]) else [name, *words])
        for name, *words in filled
    ]


def _names_its_columns(rows: list[list[str]]) -> bool:
    """Whether the first row is all names: they have capitals where few rows start with one, or recur below."""
    if len(rows) < 2 or not all(map(_has_capital, _words(rows[0]))):
        return False
    columns = [list(map(plain, column)) for column in zip_longest(*rows, fillvalue="")]
    capitals = sum(_has_capital(row[0]) for row in rows[1:])
    return 2 * capitals < len(rows) - 1 or any(name and name in cells for name, *cells in columns)


def _from_table(rows: Iterable[list[str]], name_column: int, others: set[int]) -> Pairs:
    """An empty name continues the topic above."""
    pairs, name = [], ""
    for row in rows:
        if _words(row):
            name = "".join(row[name_column : name_column + 1]).strip() or name
            pairs.append((name, _words(cell for place, cell in enumerate(row) if place not in others)))
    return pairs


def _from_named_lines(lines: Sequence[str], path: Any) -> Pairs:
    """A first line with one cell and no colon is a title."""
    pairs = []
    for place, line in enumerate(lines):
        if match := _NAMED.fullmatch(line):
            pairs.append((match[1].strip(' "'), _words([match[2].strip(" []")])))
        elif place or len(split_cells(line)) > 1:
            raise InputError(f"In {path}, the line {line!r:.60} has no name. Write it as: name: word, word")
    return pairs


def _words(cells: Iterable[str]) -> list[str]:
    return [word for cell in cells for word in split_cells(cell) if word]


def _has_capital(text: str) -> bool:
    return text != text.lower()
