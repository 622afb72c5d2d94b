"""Cuts a long text into documents: at blank lines, at a pattern, or every so many words."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from jaxtopics.patterns import UnicodePattern
from jaxtopics.types import InputError

Passage = tuple[str, dict[str, str]]  # its text, and what the pattern's named groups matched before it
CHOICES = "paragraphs, lines, a number of words, or a regular expression that matches between documents"

_BLANK_LINE, _LINE = r"\n\s*\n", r"\n"
_NAMED = {"paragraph": _BLANK_LINE, "blank": _BLANK_LINE, "blankline": _BLANK_LINE, "line": _LINE}
# Where words have no spaces between them, a word is about two characters, or five letters of Thai.
_DENSE, _UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}", r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = UnicodePattern(rf"(?:[{_DENSE}]{{1,2}}|[{_UNSPACED}]{{1,5}}|[^\s{_DENSE}{_UNSPACED}]+)\p{{P}}*\s*")
_SENTENCE_END = UnicodePattern(r"""(?:[.!?।؟]["'”’)]*\s+|[。！？][」』”]*\s*|\n\s*\n\s*)$""")


def cutter(split: str | int) -> Callable[[str], list[Passage]]:
    """A text with nothing in it gives one empty passage, so that it keeps a row."""
    if length := re.fullmatch(r"([+-]?\d+)(?: ?words)?", str(split).strip()):
        if int(length[1]) < 1:
            raise InputError(f"--split is {split}, but a passage needs at least one word.")
        cut = partial(_by_length, int(length[1]))
    else:
        name = re.sub(r"[ _-]|s$", "", str(split).lower())
        try:
            pattern = re.compile(_NAMED.get(name, str(split)), re.MULTILINE)
        except re.error as error:
            raise InputError(f"--split takes {CHOICES}, but {split!r} is none of them ({error}).") from None
        if pattern.match("\0\0", 1):
            raise InputError(f"The pattern {split!r} of --split matches between any two letters.")
        cut = partial(_by_pattern, pattern)
    return lambda text: list(cut(text.replace("\r\n", "\n"))) or [("", {})]


def _by_pattern(pattern: re.Pattern[str], text: str) -> Iterator[Passage]:
    start, groups = 0, dict[str, str]()
    for match in (*pattern.finditer(text), None):
        passage = text[start : match.start() if match else None].strip()
        if passage or groups:
            yield passage, groups
        if match:
            start, groups = match.end(), match.groupdict("")


def _by_length(length: int, text: str) -> Iterator[Passage]:
    """Even parts, each of which ends with a sentence if one ends within a quarter of the length."""
    ends = [word.end() for word in _WORD.finditer(text)]
    count, reach, cuts = max(round(len(ends) / length), 1), length // 4, [0]
    for part in range(1, count):
        even = part * len(ends) // count - 1
        first = max(even - reach, bisect_left(ends, cuts[-1] + 1))
        near = sorted(range(first, even + reach + 1), key=lambda word: abs(word - even))
        closing = (word for word in near if _SENTENCE_END.search(text[max(ends[word] - 8, 0) : ends[word]]))
        cuts.append(ends[next(closing, even)])
    for start, end in pairwise([*cuts, len(text)]):
        if passage := text[start:end].strip():
            yield passage, {}
