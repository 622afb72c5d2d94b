"""Which columns of a table hold the text."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import product

from jaxtopics.metadata.cells import listed, plain
from jaxtopics.types import InputError

_TEXT_NAMES = """
text texts fulltext content body document message abstract review comment tweet post response answer
description summary article paragraph sentence speech transcript tokens
"""
TEXT_NAMES = frozenset(_TEXT_NAMES.split())
ABSTRACT_NAMES = ("abstract", "abstractnote", "ab")
_TITLED = [
    *product(("title", "articletitle", "documenttitle"), ABSTRACT_NAMES[:2]),
    ("ti", "ab"),
    ("title", "selftext"),
]


_NOT_PROSE = re.compile(r"https?://\S+|[\W\d_]+")


def find_text_columns(columns: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """A title with its abstract or post, as catalogues and Reddit name them, or else the one column of text."""
    names = {plain(name): name for name in columns}
    for title, body in _TITLED if "text" not in names else ():
        if title in names and body in names and not _has_longer(columns, names[title], names[body]):
            return names[title], names[body]
    return (_find_text_column(columns),)


def _has_longer(columns: Mapping[str, Sequence[str]], *pair: str) -> bool:
    """Whether a full text stands beside them."""
    size = sum(len(cell) for name in pair for cell in columns[name])
    return any(plain(name) in TEXT_NAMES and sum(map(len, cells)) > size for name, cells in columns.items())


def _find_text_column(columns: Mapping[str, Sequence[str]]) -> str:
    """The column named "text", or else one with three times the prose of any other.

    A usual name for text, such as "body", needs only to have the most.
    """
    named = [name for name in columns if plain(name) == "text"]
    if len(named) == 1:
        return named[0]
    letters = {
        name: sum(len(_NOT_PROSE.sub("", cell[:2000])) for cell in cells) for name, cells in columns.items()
    }
    ranked = sorted(letters, key=letters.__getitem__, reverse=True)
    most, second = [*(letters[name] for name in ranked), 0, 0][:2]
    usual = [name for name in ranked if plain(name) in TEXT_NAMES]
    is_prose = len(columns) == 1 or most >= 10 * sum(map(bool, columns[ranked[0]]))  # not a label
    if most and ((is_prose and most >= 3 * second) or usual == ranked[:1]):
        return ranked[0]
    if len(nested := [name for name in ranked if plain(name).endswith((".text", ".fulltext"))]) == 1:
        return nested[0]
    raise InputError(
        f"It is not obvious which column holds the text. The columns are: {listed(columns)}. "
        "Name one, or several to join, with --text (text= in Python)."
    )
