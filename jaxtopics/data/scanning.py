"""Finds the words in a run of characters that has no white space, in any script."""

from __future__ import annotations

from collections.abc import Iterator

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰﾞﾟ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_WORD = rf"{_LETTER}[{_LETTER}\p{{M}}\xad\u200c\u200d\u2060]*+"
_DOMAIN = r"(?:[\w-]{1,63}+\.){1,4}"
_PIECES = regex.compile(
    rf"""
      (?P<skip> (?i:https?:/|ftp://|www\.\w)[!-~]*+
              | (?a: [\w.+-]{{1,64}}+@{_DOMAIN}\w++
                   | {_DOMAIN}(?:[a-z]{{2,6}}/[!-~]*+|(?:com|org|net|gov|edu)\b))
              | \x1b\[[0-9;]*+m | &\#?\w{{2,8}}; | <br\b | </?[a-z][a-z0-9]{{0,9}}/?> )
    | (?P<mention> (?<![A-Za-z0-9])@[A-Za-z0-9_]++ )
    | (?P<word> (?:[A-Za-z]\.){{2,}}+(?!\p{{L}}) | {_WORD}(?:['’]{_WORD})*+ )
    | (?P<unspaced> [{_UNSPACED}][{_UNSPACED}\p{{M}}]*+ )
    """,
    regex.VERBOSE | regex.VERSION1,
)


def find_words(chunk: str, *, mentions: bool) -> Iterator[tuple[int, int]]:
    """The start and end of each word or number. URLs, e-mail addresses and HTML remnants are passed over."""
    for piece in _PIECES.finditer(chunk):
        kind = piece.lastgroup
        if kind == "word" or (mentions and kind == "mention"):
            yield piece.span()
        elif kind == "unspaced":
            yield from _segment(piece.group(), piece.start())


def _segment(run: str, start: int) -> Iterator[tuple[int, int]]:
    from icu4py.breakers import WordBreaker

    for word in WordBreaker(run, "und"):
        yield start, start + len(word)
        start += len(word)
