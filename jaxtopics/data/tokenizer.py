"""From a text to its words, by settings that are saved with a model.

A text is split at white space, and each distinct piece is analysed once and remembered, so the careful rules
cost less than one regular expression over the whole text would.
"""

from __future__ import annotations

import dataclasses
import re
import struct
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtopics.data import languages
from jaxtopics.data.phrases import GAP, JOINER, join_phrases
from jaxtopics.data.scanning import find_words
from jaxtopics.data.vocabulary import END, WordIndex
from jaxtopics.types import InputError

_OPENING, _CLOSING = "\"'`(#$", "\"'),.:;!?"
# ICU cuts a foreign name in Thai into pieces: a consonant with a silenced one, or with a bare "e" or "o".
_THAI_UNCOUNTED = re.compile(".\u0e4c|^[\u0e40\u0e42](?=.$)")
_MAX_WORD_LENGTH = 64
_MAX_REMEMBERED = 500_000
_SAMPLE_DOCUMENTS, _SAMPLE_CHARACTERS = 400, 300
_MANY_TEXTS = 100
_pack = struct.Struct("=i").pack


class Span(NamedTuple):
    """A token, and where it stands in the original text: `text[start:end]`."""

    word: str
    start: int
    end: int


class _Memo(dict[str, Any]):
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


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """Call it on a text to get its words: lower case, without URLs, numbers, punctuation or stop words.

    Attributes:
        language: An ISO 639-1 code, several (each document gets the one that fits best), or "auto".
        stop_words: "auto" for the language's list, your own words (or a list for each language), or None to
            keep every word.
        extra_stop_words: Dropped as well.
        stem: Cut words to their Snowball stems, in the languages that have a stemmer.
        strip_accents: Read "café" as "cafe", in Latin and Greek letters.
        min_length: Words of fewer letters are dropped. Marks above and below a letter do not count.
        keep_numbers: Keep tokens that start with a digit.
        keep_mentions: Keep "@name".
        phrases: Pairs of neighbouring tokens to join with "_", in rounds, so that pairs can be joined again.
            `Corpus.from_texts(phrases=True)` finds them.
        split: Your own function from a text to its tokens. They are used as they come: only stop words
            that you list, and phrases, still apply. A function cannot be saved with a model.
    """

    language: str | Sequence[str] = "auto"
    stop_words: str | Collection[str] | Mapping[str, Collection[str]] | None = dataclasses.field(
        default="auto", repr=False
    )
    extra_stop_words: Collection[str] = ()
    stem: bool = False
    strip_accents: bool = False
    min_length: int = 2
    keep_numbers: bool = False
    keep_mentions: bool = False
    phrases: Sequence[Collection[tuple[str, str]]] = dataclasses.field(default=(), repr=False)
    split: Callable[[str], Iterable[str]] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.extra_stop_words, str) or (
            isinstance(self.stop_words, str) and self.stop_words != "auto"
        ):
            raise InputError(
                "Stop words are a list of words, not one string. For a language's list, give language='en'."
            )
        if self.language != "auto":
            for language in self.languages:
                languages.stop_words(language)  # refuses an unknown one

    def __call__(self, text: str) -> list[str]:
        return list(filter(None, self.with_gaps(text)))

    @property
    def languages(self) -> tuple[str, ...]:
        return (self.language,) if isinstance(self.language, str) else tuple(self.language)

    def adapted_to(self, texts: Sequence[str]) -> Tokenizer:
        """Settles `language="auto"` from a sample of the texts."""
        if self.language != "auto" or self.split is not None:
            return self
        # Golden-ratio steps cover the corpus evenly, and never keep time with interleaved languages.
        rows = {int(i * 0.6180339887 % 1 * len(texts)) for i in range(_SAMPLE_DOCUMENTS)}
        sample = texts if len(texts) <= _SAMPLE_DOCUMENTS else [texts[row] for row in rows]
        words = _Memo(_plain_words)
        found = languages.detect([words(text[:_SAMPLE_CHARACTERS]) for text in sample])
        return dataclasses.replace(self, language=found)

    def with_gaps(self, text: str) -> Iterable[str]:
        """The tokens, with an empty string wherever a word or punctuation was dropped."""
        tokens: Iterable[str]
        if self.split is not None:
            tokens = self._own_tokens(text)
        elif self.language == "auto":
            return self.adapted_to([text]).with_gaps(text)
        else:
            tokens = self._rules_for(text).tokens(text)
        for pairs in self._phrase_rounds:
            tokens = [word for word, _, _ in join_phrases(list(tokens), pairs)]
        return tokens

    def encode(self, texts: Sequence[str], index: WordIndex) -> Int[np.ndarray, " T"]:
        """`index.encode` of each text's tokens with their gaps."""
        if self.split is not None or self.phrases or self.language == "auto" or len(texts) < _MANY_TEXTS:
            return index.encode(map(self.with_gaps, texts))
        # Remembering each piece's ids as bytes leaves one look-up a piece, and no Python loop over tokens.
        ids = {
            rules: rules.memo(lambda token: _pack(index[token])).__getitem__ for rules in self._rules.values()
        }
        stream, end = bytearray(), _pack(END)
        for text in texts:
            stream += b"".join(map(ids[self._rules_for(text)], text.split()))
            stream += end
        return np.frombuffer(stream, np.int32)

    def spans(self, text: str) -> list[Span]:
        """The tokens that a call returns, each with its place in the text.

        A token of your own `split` that is not found in the text gets an empty span.
        """
        if self.split is not None:
            spans = list(_locate(self._own_tokens(text), text))
        elif self.language == "auto":
            return self.adapted_to([text]).spans(text)
        else:
            spans = list(self._rules_for(text).spans(text))
        for pairs in self._phrase_rounds:
            joined = join_phrases([span.word for span in spans], pairs)
            spans = [Span(word, spans[first].start, spans[last].end) for word, first, last in joined]
        return [span for span in spans if span.word]

    def term(self, text: str) -> str:
        """A typed word or phrase, such as a seed word, spelled as the vocabulary would have it."""
        return JOINER.join(self(text))

    def to_settings(self) -> dict[str, Any]:
        """Plain JSON with the stop words themselves, so that a later change of lists alters no model."""
        settings = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        stop_words: Any = self.stop_words
        if stop_words == "auto" and self.language != "auto":
            stop_words = {language: languages.stop_words(language) for language in self.languages}
        if isinstance(stop_words, Mapping):
            stop_words = {language: sorted(words) for language, words in stop_words.items()}
        elif stop_words not in ("auto", None):
            stop_words = sorted(stop_words)
        return settings | {
            "language": "auto" if self.language == "auto" else list(self.languages),
            "stop_words": stop_words,
            "extra_stop_words": sorted(self.extra_stop_words),
            "phrases": [sorted(map(list, pairs)) for pairs in self.phrases],
            "split": self.split is not None,
        }

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Tokenizer:
        try:
            return cls(**{**settings, "split": _lost_function if settings["split"] else None})
        except (KeyError, TypeError) as error:
            raise InputError(
                f"These tokeniser settings are damaged or from a newer release ({error})."
            ) from error

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # not the caches

    def _listed_stop_words(self, language: str) -> Iterable[str]:
        listed = self.stop_words or ()
        if isinstance(listed, str):
            listed = languages.stop_words(language) if self.split is None else ()
        elif isinstance(listed, Mapping):
            listed = listed.get(language, ()) if self.split is None else ()
        return chain(listed, self.extra_stop_words)

    @cached_property
    def _phrase_rounds(self) -> list[frozenset[tuple[str, str]]]:
        return [frozenset((first, second) for first, second in pairs) for pairs in self.phrases]

    @cached_property
    def _rules(self) -> dict[str, _Rules]:
        return {code: _Rules(self, code, self._listed_stop_words(code)) for code in self.languages}

    @cached_property
    def _votes(self) -> _Memo:
        # Saved lists come first, so that a document's language does not change with a library's lists.
        saved = self.stop_words if isinstance(self.stop_words, Mapping) else {}
        lists = {code: frozenset(saved.get(code) or languages.stop_words(code)) for code in self.languages}
        return _Memo(partial(_languages_with_stop_word, lists))

    def _rules_for(self, text: str) -> _Rules:
        if len(self._rules) == 1:
            (rules,) = self._rules.values()
            return rules
        votes = Counter(self._votes(text[:2000]))
        return self._rules[max(self._rules, key=votes.__getitem__)]

    @cached_property
    def _own_stop_words(self) -> frozenset[str]:
        return frozenset(self._listed_stop_words(""))

    def _own_tokens(self, text: str) -> list[str]:
        assert self.split is not None
        tokens = self.split(text)
        if isinstance(tokens, Iterator):
            tokens = list(tokens)
        if isinstance(tokens, str | None) or not all(isinstance(token, str) for token in tokens):
            raise InputError(f"A tokeniser must return a list of strings, but it returned {tokens!r:.80}.")
        return [GAP if token in self._own_stop_words else token for token in tokens]


class _Rules:
    """A tokeniser's settings for one language."""

    def __init__(self, settings: Tokenizer, language: str, stop_words: Iterable[str]) -> None:
        self.language = language
        self.stop_words = {languages.spell(word.strip(), language) for word in stop_words}
        self.stem = languages.stemmer(language) if settings.stem else None
        self.strip_accents, self.min_length = settings.strip_accents, settings.min_length
        self.keep_numbers, self.keep_mentions = settings.keep_numbers, settings.keep_mentions
        self.tokens = self.memo(lambda token: (token,))

    def spans(self, text: str) -> Iterator[Span]:
        position = 0
        for chunk in text.split():
            position = text.index(chunk, position)
            for word, start, end in self._pieces(chunk):
                yield Span(word, position + start, position + end)
            position += len(chunk)

    def memo(self, wrap: Callable[[str], Any]) -> _Memo:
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

        memo = _Memo(analyse)
        return memo

    def _pieces(self, chunk: str) -> Iterator[tuple[str, int, int]]:
        position = 0
        for start, end in find_words(chunk, mentions=self.keep_mentions):
            if start > position:
                yield GAP, position, start
            yield self._token(chunk[start:end]), start, end
            position = end
        if position < len(chunk):
            yield GAP, position, len(chunk)

    def _token(self, word: str) -> str:
        if len(word) > _MAX_WORD_LENGTH:  # first, as normalising a long run of marks takes quadratic time
            return GAP
        word = languages.spell(word, self.language)
        if not word or word in self.stop_words or (word[0].isdigit() and not self.keep_numbers):
            return GAP
        if (len(word) if word.isascii() else _letters(word)) < self.min_length:
            return GAP
        if self.stem is not None:
            word = self.stem(word)
        return _without_accents(word) if self.strip_accents else word


def _letters(word: str) -> int:
    word = _THAI_UNCOUNTED.sub("", word) if "\u0e01" <= word[0] <= "\u0e4f" else word
    return sum(unicodedata.category(character) != "Mn" for character in word)


def _without_accents(word: str) -> str:
    if word.isascii() or "\u0400" <= word[0] < "\u1e00":  # a mark makes another letter in Cyrillic and beyond
        return word
    kept = (c for c in unicodedata.normalize("NFD", word) if not "\u0300" <= c <= "\u036f")
    return unicodedata.normalize("NFC", "".join(kept))


def _plain_words(chunk: str) -> tuple[str, ...]:
    places = [(0, len(chunk))] if chunk.isascii() and chunk.isalpha() else find_words(chunk, mentions=False)
    return tuple([languages.spell(chunk[start:end], "") for start, end in places])


def _languages_with_stop_word(lists: Mapping[str, frozenset[str]], chunk: str) -> tuple[str, ...]:
    words = filter(languages.is_evidence, _plain_words(chunk))
    return tuple([code for word in words for code, listed in lists.items() if word in listed])


def _locate(tokens: Iterable[str], text: str) -> Iterator[Span]:
    lowered = text.replace("İ", "i").lower()  # the one letter whose lower case is longer
    position = 0
    for token in tokens:
        start = lowered.find(token.lower(), position, position + 2000)
        if start < 0:
            yield Span(token, position, position)
        else:
            position = start + len(token)
            yield Span(token, start, position)


def _lost_function(text: str) -> list[str]:
    raise InputError(
        "This model was fitted with your own tokenising function, which cannot be saved. "
        "Apply that function yourself, and pass lists of tokens in place of texts."
    )
