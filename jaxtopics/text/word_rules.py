"""The tokens of a piece of text that has no white space, by the rules of one language."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from jaxtopics.patterns import UnicodePattern
from jaxtopics.text import languages
from jaxtopics.text.phrases import GAP
from jaxtopics.text.scanning import find_runs, script_languages
from jaxtopics.text.segmenters import by_icu, segmenter

_OPENING, _CLOSING = "\"'`(#$", "\"'),.:;!?"
# ICU cuts a foreign name in Thai into pieces: a consonant with a silenced one, or with a bare "e" or "o".
_THAI_UNCOUNTED = re.compile(".\u0e4c|^[\u0e40\u0e42](?=.$)")
_MANY_MARKS = UnicodePattern(r"\p{M}{64}")  # normalising them would take quadratic time
_MAX_WORD_LENGTH = 64
_MAX_REMEMBERED = 500_000


class Span(NamedTuple):
    """A token, and where it stands in the original text: `text[start:end]`."""

    word: str
    start: int
    end: int


class Memo(dict[str, Any]):
    """Remembers a function's result for each piece of text. Called on a text, it chains those results."""

    def __init__(self, function: Callable[[str], Iterable[Any]]) -> None:
        self.function = function

    def __missing__(self, chunk: str) -> Any:
        result = self.function(chunk)
        if len(chunk) <= _MAX_WORD_LENGTH:
            if len(self) >= _MAX_REMEMBERED:
                self.clear()
            self[chunk] = result
        return result

    def __call__(self, text: str) -> Iterator[str]:
        return chain.from_iterable(map(self.__getitem__, text.split()))


class Rules:
    """A tokeniser's settings for one language."""

    def __init__(
        self, settings: Any, language: str, stop_words: Iterable[str], segmenters: Mapping[str, str],
        acronyms: Collection[str],
    ) -> None:  # fmt: skip
        self.language, self.keeps_grammar = language, settings.stop_words is None
        self.segmenters = {code: segmenter(code, name) for code, name in segmenters.items()}
        self.acronyms = {name + ending: name for name in acronyms for ending in ("", "'s", "’s")}
        self.stop_words = {languages.spell(word.strip(), language) for word in stop_words}
        self.stem = languages.stemmer(language) if settings.stem else None
        self.strip_accents, self.min_length = settings.strip_accents, settings.min_length
        self.keep_numbers, self.keep_mentions = settings.keep_numbers, settings.keep_mentions
        self._segment_token = lru_cache(_MAX_REMEMBERED)(self._token)  # a run seldom recurs, but its words do
        self.tokens = self.memo(lambda token: (token,))

    def spans(self, text: str) -> Iterator[Span]:
        position = 0
        for chunk in text.split():
            position = text.index(chunk, position)
            for word, start, end in self._pieces(chunk):
                yield Span(word, position + start, position + end)
            position += len(chunk)

    def memo(self, wrap: Callable[[str], Any]) -> Memo:
        """Maps a piece of text to the sum of `wrap(token)`, a tuple or bytes, over its tokens and gaps."""
        gap, token = wrap(GAP), self._token

        def analyse(chunk: str) -> Any:
            if chunk.isascii():  # short cuts past the regular expression, for most distinct pieces
                if chunk.isalnum():
                    return wrap(token(chunk))
                start = chunk.rstrip(_CLOSING)
                word = start.lstrip(_OPENING)
                left, hyphen, right = word.partition("-")
                if left.isalnum() and (right.isalnum() or not hyphen):
                    inside = memo[left] + gap + memo[right] if hyphen else memo[left]
                    return gap * (word != start) + inside + gap * (start != chunk)
                if chunk.startswith(("http://", "https://")) and chunk.isprintable():
                    return gap
            return type(gap)(chain.from_iterable([wrap(word) for word, _, _ in self._pieces(chunk)]))

        memo = Memo(analyse)
        return memo

    def _pieces(self, chunk: str) -> Iterator[tuple[str, int, int]]:
        position = 0
        for first, last, is_unspaced in find_runs(chunk, mentions=self.keep_mentions):
            for token, start, end in self._run_tokens(chunk[first:last], is_unspaced):
                start = max(first + start, position)  # two Korean morphemes may share a syllable
                if start > position:
                    yield GAP, position, start
                position = max(first + end, start)
                yield token, start, position
        if position < len(chunk):
            yield GAP, position, len(chunk)

    def _run_tokens(self, run: str, is_unspaced: bool) -> Iterable[tuple[str, int, int]]:
        possible = script_languages(run) if self.segmenters and not run.isascii() else ()
        if "ja" in possible and self.language == "ja":
            possible = ("ja",)
        code = next((code for code in possible if code in self.segmenters), None)
        if code is not None and (is_unspaced or len(run) <= _MAX_WORD_LENGTH) and not _MANY_MARKS.search(run):
            if run in self.stop_words:  # a segmenter may cut it into pieces that are not listed
                return [(GAP, 0, len(run))]
            size = _thai_letters if code == "th" else _syllables
            return [
                (
                    GAP if is_grammar and not self.keeps_grammar else self._segment_token(word, size),
                    start,
                    end,
                )
                for word, start, end, is_grammar in self.segmenters[code](unicodedata.normalize("NFC", run))
            ]
        if is_unspaced:
            return [(self._token(word), start, end) for word, start, end, _ in by_icu(run)]
        return [(self._token(run), 0, len(run))]

    def _token(self, word: str, size: Callable[[str], int] | None = None) -> str:
        if word in self.acronyms:
            return self.acronyms[word]
        if len(word) > _MAX_WORD_LENGTH:  # first, as normalising a long run of marks takes quadratic time
            return GAP
        word = languages.spell(word, self.language)
        if not word or word in self.stop_words or (word[0].isdigit() and not self.keep_numbers):
            return GAP
        if (len(word) if word.isascii() else (size or _letters)(word)) < self.min_length:
            return GAP
        if self.stem is not None:
            word = self.stem(word)
        return _without_accents(word) if self.strip_accents else word


def _letters(word: str) -> int:
    word = _THAI_UNCOUNTED.sub("", word) if "\u0e01" <= word[0] <= "\u0e4f" else word
    return sum(unicodedata.category(character) != "Mn" for character in word)


def _thai_letters(word: str) -> int:
    """A vowel above or below a consonant counts, for it makes words such as "ear" and "snake"."""
    return len(_THAI_UNCOUNTED.sub("", word))


def _syllables(word: str) -> int:
    """A Chinese character or a Korean syllable can be a word, so it counts as two letters."""
    return len(word) + sum(letter >= "\u3400" for letter in word)


def _without_accents(word: str) -> str:
    if word.isascii() or "\u0400" <= word[0] < "\u1e00":  # a mark makes another letter in Cyrillic and beyond
        return word
    kept = (c for c in unicodedata.normalize("NFD", word) if not "\u0300" <= c <= "\u036f")
    return unicodedata.normalize("NFC", "".join(kept))


def plain_words(chunk: str) -> tuple[str, ...]:
    """As evidence of a text's language."""
    if chunk.isascii() and chunk.isalpha():
        return (chunk.lower(),)
    words: list[str] = []
    for start, end, is_unspaced in find_runs(chunk, mentions=False):
        words += [piece.word for piece in by_icu(chunk[start:end])] if is_unspaced else [chunk[start:end]]
    return tuple([languages.spell(word, "") for word in words])
