"""What depends on a text's language: spelling, stop words, stemming, and finding the language itself."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from jaxtopics.text.scanning import script_languages
from jaxtopics.text.stop_lists import known_languages, stop_list
from jaxtopics.types import InputError

# Hyphenation, direction and vowel marks that a writer may or may not type.
_OPTIONAL_MARKS = dict.fromkeys(
    [0xAD, 0x200E, 0x200F, 0x2060, 0xFEFF, 0xFE0F, 0x640, 0x670, *range(0x64B, 0x653)], ""
)
_SPELLING = str.maketrans({**_OPTIONAL_MARKS, ord("’"): "'", ord("İ"): "i"})
_LOCAL_SPELLING = {"tr": str.maketrans("I", "ı"), "ro": str.maketrans("şţŞŢ", "șțȘȚ")}
_ELISION = r"^(?:[cdjlmnst]|\w*qu|\w{1,2}ll|un|quest)'"
_CLITICS = {
    language: re.compile(pattern)
    for language, pattern in {"tr": "'.*", "fr": _ELISION, "it": _ELISION, "ca": _ELISION}.items()
}
_ENGLISH_CLITICS = re.compile("'(?:s|d|m|ll|re|ve)$")


def spell(word: str, language: str) -> str:
    """One spelling for a word, whatever its case, Unicode form, or possessive or elided part."""
    if language in _LOCAL_SPELLING:
        word = unicodedata.normalize("NFC", word).translate(_LOCAL_SPELLING[language])
    if not word.isascii():
        word = unicodedata.normalize("NFKC", word).translate(_SPELLING)
        word = word.replace("\u0e4d\u0e32", "\u0e33")  # NFKC takes this Thai vowel apart
    word = word.lower()
    return _CLITICS.get(language, _ENGLISH_CLITICS).sub("", word) if "'" in word else word


@cache
def stop_words(language: str) -> frozenset[str]:
    if language not in known_languages():
        raise InputError(
            f"Unknown language {language!r}. Use 'auto' or one of {', '.join(known_languages())}."
        )
    return as_stop_words(stop_list(language), language)


def as_stop_words(listed: Iterable[str], language: str) -> frozenset[str]:
    words = frozenset(spell(word, language) for word in listed)
    # Text in another script quotes English, and the two lists cannot clash.
    other_script = (
        sum(word >= "\u0370" and not "\u1e00" <= word < "\u1f00" for word in words) > len(words) / 2
    )
    return words | stop_words("en") if other_script else words


def stemmer(language: str) -> Callable[[str], str] | None:
    """The language's Snowball stemmer, if it has one."""
    import Stemmer

    try:
        return Stemmer.Stemmer(language, 0).stemWord
    except KeyError:
        return None


def is_evidence(word: str) -> bool:
    """Lone Latin letters are in most stop lists, and say nothing of the language."""
    return len(word) > 1 or not word.isascii()


def detect(
    documents: Sequence[Iterable[str]],
    listed: Callable[[str], frozenset[str]] = stop_words,
    *,
    by_script: bool = True,
) -> tuple[str, ...]:
    """The languages of a sample of documents, the commonest first, judged by their distinct stop words and scripts.

    English is assumed. Another language is added while, in at least 1% of the documents, it has three or more
    stop words and twice as many as any language already found.
    """
    codes = known_languages()
    bags = [set(filter(is_evidence, words)) for words in documents]
    seen = set().union(*bags)
    lists = [listed(code) & seen for code in codes]
    votes = np.array([[len(bag & words) for words in lists] for bag in bags]).reshape(-1, len(codes))
    scripts = {word: script_languages(word) for word in seen if by_script and word >= "\u0e00"}
    for row, bag in enumerate(bags if scripts else ()):
        written = Counter(code for word in bag for code in scripts.get(word, ())[:1])
        if written["ja"]:  # its Chinese characters are Japanese too
            written["ja"] += written.pop("zh", 0)
        for code, count in written.items():
            votes[row, codes.index(code)] += 2 + count
    enough = max(1, len(bags) // 100)
    found = [0]
    while True:
        decisive = votes >= np.maximum(3, 2 * votes[:, found].max(axis=1, keepdims=True))
        strength = np.where(decisive.sum(axis=0) >= enough, (votes * decisive).sum(axis=0), 0)
        if not strength.any():
            break
        found.append(int(strength.argmax()))
    voted = votes[votes[:, found].any(axis=1)]
    wins = np.bincount(voted[:, found].argmax(axis=1), minlength=len(found))
    return tuple(codes[found[i]] for i in np.argsort(-wins, kind="stable") if wins[i] >= enough) or ("en",)
