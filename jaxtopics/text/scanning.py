"""Finds the words in a run of characters that has no white space, in any script."""

from __future__ import annotations

from collections.abc import Iterator

from jaxtopics.patterns import UnicodePattern

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰﾞﾟ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_WORD = rf"{_LETTER}[{_LETTER}\p{{M}}\xad\u200c\u200d\u2060]*+"
_DOMAIN = r"(?:[\w-]{1,63}+\.){1,4}"
_PIECES = UnicodePattern(
    rf"""(?xV1)
      (?P<skip> (?i:https?:/|ftp://|www\.\w)[!-~]*+
              | (?a: [\w.+-]{{1,64}}+@{_DOMAIN}\w++
                   | {_DOMAIN}(?:[a-z]{{2,6}}/[!-~]*+|(?:com|org|net|gov|edu)\b))
              | \x1b\[[0-9;]*+m | &\#?\w{{2,8}}; | <br\b | </?[a-z][a-z0-9]{{0,9}}/?> )
    | (?P<mention> (?<![A-Za-z0-9])@[A-Za-z0-9_]++ )
    | (?P<word> (?:[A-Za-z]\.){{2,}}+(?!\p{{L}}) | {_WORD}(?:['’]{_WORD})*+ )
    | (?P<unspaced> [{_UNSPACED}][{_UNSPACED}\p{{M}}]*+ )
    """
)


_SCRIPTS = UnicodePattern(
    r"(?P<ko>\p{Hangul})|(?P<th>\p{Thai})|(?P<ja>[\p{Hiragana}\p{Katakana}])|(?P<zh>\p{Han})"
)


def find_runs(chunk: str, *, mentions: bool) -> Iterator[tuple[int, int, bool]]:
    """The start and end of each word or number, and whether it is a run of several that has no spaces.

    URLs, e-mail addresses and HTML remnants are passed over.
    """
    for piece in _PIECES.finditer(chunk):
        kind = piece.lastgroup
        if kind in ("word", "unspaced") or (mentions and kind == "mention"):
            yield *piece.span(), kind == "unspaced"


def script_languages(run: str) -> tuple[str, ...]:
    """Which of the languages that need a segmenter this may be in, the likelier first."""
    scripts = {letter.lastgroup for letter in _SCRIPTS.finditer(run)}
    if "ko" in scripts or "th" in scripts:
        return ("ko",) if "ko" in scripts else ("th",)
    return ("ja", "zh") if "ja" in scripts else ("zh", "ja") if scripts else ()
