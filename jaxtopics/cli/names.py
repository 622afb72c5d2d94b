"""What people type into `topics.csv`: the topics' names, and columns of their own."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from jaxtopics.analysis.words import Lexicon, check_topic
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.io.documents import read_documents
from jaxtopics.io.sheets import Sheet, is_formula
from jaxtopics.metadata.cells import plain
from jaxtopics.types import InputError

_WRITTEN = ("size", "coherence", "stability", "words", "distinctive_words")
_COMPARED = 10  # of a row's words. Half of them must be among the topic's first twenty.


class TopicTable(NamedTuple):
    path: str | Path
    names: dict[int, str]
    words: dict[int, str]
    notes: dict[str, dict[int, str]]  # the user's own columns

    @classmethod
    def read(cls, path: str | Path) -> TopicTable:
        try:
            table = read_documents(
                path, text="name", id="topic", format=None if Path(path).suffix != ".txt" else "csv"
            )
        except InputError as error:
            raise InputError(f"The names in {path} cannot be read. {error}") from None
        topics = [_topic_number(cell, path) for cell in table.ids]
        names = dict(zip(topics, map(_as_typed, map(str, table.texts or ())), strict=False))
        columns = {name: dict(zip(topics, cells, strict=True)) for name, cells in table.columns.items()}
        words = next((cells for name, cells in columns.items() if plain(name) == plain("words")), {})
        written = set(map(plain, _WRITTEN))
        return cls(
            path, names, words, {name: cells for name, cells in columns.items() if plain(name) not in written}
        )

    def check(self, fitted: Fitted) -> TopicTable:
        """Refuses a table whose words are those of other topics, which its names would then mislabel."""
        tops = [" ".join(words).casefold().split() for words in Lexicon(fitted).top(2 * _COMPARED)]
        for topic, cell in self.words.items():
            listed = _as_typed(cell).casefold().split()[:_COMPARED]
            own = tops[topic] if topic < len(tops) else []
            if 2 * sum(word in own or word.strip(",") in own for word in listed) < len(listed):
                here = f"is {' '.join(own[:4])!r}" if own else "does not exist"
                raise InputError(
                    f"{self.path} is from another model: its topic {topic} is {' '.join(listed[:4])!r}, and this "
                    f"model's {here}. To use its names all the same, delete its column of words."
                )
        for topic in self.names:
            check_topic(topic, fitted.num_topics)
        return self


def with_notes(sheet: Sheet, tables: list[TopicTable]) -> Sheet:
    """The topics' sheet, with the users' columns after ours. A later table's filled cells come first."""
    notes: dict[str, dict[int, str]] = {}
    for table in tables:
        for name, cells in table.notes.items():
            notes.setdefault(name, {}).update({topic: cell for topic, cell in cells.items() if cell})
    columns = [[cells.get(topic, "") for topic in range(sheet.num_rows)] for cells in notes.values()]
    return Sheet([*sheet.names, *notes], [*sheet.blocks, *columns])


def _topic_number(cell: str, path: str | Path) -> int:
    if not (number := re.fullmatch(r"\s*(?:topic[ _]?)?(\d{1,9})(?:\.0+)?\s*", cell, re.IGNORECASE)):
        raise InputError(f"In {path}, {cell!r:.40} is not a topic's number.")
    return int(number[1])


def _as_typed(cell: str) -> str:
    """Without the mark that kept a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and is_formula(cell[1:]) else cell
