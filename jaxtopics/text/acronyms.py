"""Names in capitals that are spelled like function words: WHO and US are not who and us."""

from __future__ import annotations

import re
from collections.abc import Collection

from jaxtopics.text.stop_lists import stop_list

# Any other function word in capitals, such as NOT, is there for stress.
ACRONYMS = ("AI", "EU", "IT", "MIT", "UN", "US", "WHO")
_CAPITALS = re.compile(r"\b[A-Z][A-Z'’]*+(?:,? [A-Z][A-Z'’]*+)++\b")


def without_shouting(text: str, acronyms: Collection[str]) -> str:
    """The text with sentences in capitals, such as GIVE IT TO US, in lower case. Every letter keeps its place."""
    if not any(map(text.__contains__, acronyms)):
        return text

    def lowered(run: re.Match[str]) -> str:
        words = set(run[0].replace(",", "").split()).difference(ACRONYMS, ["RT"])
        is_sentence = (
            text.isupper() or len(words) > 2 or not stop_list("en").isdisjoint(map(str.lower, words))
        )
        return run[0].lower() if is_sentence else run[0]

    return _CAPITALS.sub(lowered, text)
