"""Where each language's stop words come from.

Most lists of Stopwords ISO hold words such as "war", "money" and "government", and some are garbled. It serves the
languages whose lists are of function words, and `stop_words.txt` the others.
"""

from __future__ import annotations

import re
from functools import cache
from importlib import resources

_PUBLISHED = ("eu", "ga", "gl", "gu", "he", "hr", "hy", "ja", "ku", "lv", "st")


@cache
def known_languages() -> tuple[str, ...]:
    """ISO 639-1 codes, English first."""
    return ("en", *sorted({*_own_lists(), *_PUBLISHED} - {"en"}))


@cache
def stop_list(language: str) -> frozenset[str]:
    if language not in _PUBLISHED:
        return frozenset(_own_lists()[language].split())
    import stopwordsiso

    return frozenset(stopwordsiso.stopwords(language))


@cache
def _own_lists() -> dict[str, str]:
    text = resources.files("jaxtopics.text").joinpath("stop_words.txt").read_text("utf-8")
    return dict(re.findall(r"^\[(\w\w)\]$([^\[]*)", text, re.MULTILINE))
