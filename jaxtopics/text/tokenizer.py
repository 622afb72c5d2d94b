"""From a text to its words, by settings that are saved with a model.

A text is split at white space, and each distinct piece is analysed once and remembered, so the careful rules
cost less than one regular expression over the whole text would.
"""

from __future__ import annotations

import dataclasses
import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxtopics.text import languages, segmenters
from jaxtopics.text.acronyms import ACRONYMS, without_shouting
from jaxtopics.text.cleaning import is_placeholder, without_markup
from jaxtopics.text.phrases import GAP, JOINER, join_phrases
from jaxtopics.text.scanning import script_languages
from jaxtopics.text.vocabulary import END, WordIndex
from jaxtopics.text.word_rules import Memo, Rules, Span, plain_words
from jaxtopics.types import InputError

_SAMPLE_DOCUMENTS, _SAMPLE_CHARACTERS = 400, 300
_MANY_TEXTS = 100
# The files of format version 1 lack these settings, and were counted so.
VERSION_1_SETTINGS: dict[str, Any] = {"segmenters": {}, "acronyms": (), "strip_markup": False}
_pack = struct.Struct("=i").pack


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
        segmenters: What cuts each of Chinese, Japanese, Korean and Thai into words: its library, as in
            {"zh": "rjieba"}, or "basic". "auto" takes the library if it is installed.
        acronyms: Words that stay in capitals, and are never stop words. "auto" is WHO, US, IT and a few more,
            unless the stop words are your own.
        strip_markup: Read HTML as its visible text, and a placeholder such as "[removed]" as no text.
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
    segmenters: str | Mapping[str, str] = "auto"
    acronyms: str | Collection[str] = "auto"
    strip_markup: bool = True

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
        for name in ("segmenters", "acronyms"):
            if isinstance(value := getattr(self, name), str) and value != "auto":
                raise InputError(f"{name} is 'auto' or a collection, not the string {value!r:.40}.")
        for choice in () if isinstance(self.segmenters, str) else self.segmenters.items():
            segmenters.segmenter(*choice)  # likewise

    def __call__(self, text: str) -> list[str]:
        return list(filter(None, self.with_gaps(text)))

    @property
    def languages(self) -> tuple[str, ...]:
        return (self.language,) if isinstance(self.language, str) else tuple(self.language)

    @cached_property
    def chosen_segmenters(self) -> dict[str, str]:
        if not isinstance(self.segmenters, str):
            return dict(self.segmenters)
        return {code: segmenters.installed(code) for code in self.languages if code in segmenters.LIBRARIES}

    def adapted_to(self, texts: Sequence[str]) -> Tokenizer:
        """Settles `language="auto"` from a sample of the texts."""
        if self.language != "auto" or self.split is not None:
            return self
        return dataclasses.replace(self, language=languages.detect(self._sample(texts)))

    def _sample(self, texts: Sequence[str]) -> list[Iterable[str]]:
        # Golden-ratio steps cover the corpus evenly, and never keep time with interleaved languages.
        rows = {int(i * 0.6180339887 % 1 * len(texts)) for i in range(_SAMPLE_DOCUMENTS)}
        sample = texts if len(texts) <= _SAMPLE_DOCUMENTS else [texts[row] for row in rows]
        words = Memo(plain_words)
        return [words(self._visible(text)[:_SAMPLE_CHARACTERS]) for text in sample]

    def with_gaps(self, text: str) -> Iterable[str]:
        """The tokens, with an empty string wherever a word or punctuation was dropped."""
        tokens: Iterable[str]
        if self.split is not None:
            tokens = self._own_tokens(text)
        elif self.language == "auto":
            return self.adapted_to([text]).with_gaps(text)
        else:
            text = without_shouting(self._visible(text), self._acronyms)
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
        stream, end, acronyms = bytearray(), _pack(END), self._acronyms
        for text in map(self._visible, texts):
            stream += b"".join(map(ids[self._rules_for(text)], without_shouting(text, acronyms).split()))
            stream += end
        return np.frombuffer(stream, np.int32)

    def spans(self, text: str) -> list[Span]:
        """The tokens that a call returns, each with its place in the text.

        A token of your own `split`, or of HTML, that is not found in the text gets an empty span.
        """
        if self.split is not None:
            spans = list(_locate(self._own_tokens(text), text))
        elif self.language == "auto":
            return self.adapted_to([text]).spans(text)
        else:
            shown = self._visible(text)
            spans = list(self._rules_for(shown).spans(without_shouting(shown, self._acronyms)))
            if shown != text:
                spans = list(_locate([span.word for span in spans], text))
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
        if self.language != "auto":
            settings |= {"segmenters": self.chosen_segmenters, "acronyms": self._acronyms}
        return settings | {
            "acronyms": settings["acronyms"]
            if settings["acronyms"] == "auto"
            else sorted(settings["acronyms"]),
            "language": "auto" if self.language == "auto" else list(self.languages),
            "stop_words": stop_words,
            "extra_stop_words": sorted(self.extra_stop_words),
            "phrases": [sorted(map(list, pairs)) for pairs in self.phrases],
            "split": self.split is not None,
        }

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Tokenizer:
        try:
            return cls(
                **{**VERSION_1_SETTINGS, **settings, "split": _lost_function if settings["split"] else None}
            )
        except (KeyError, TypeError) as error:
            raise InputError(
                f"These tokeniser settings are damaged or from a newer release ({error})."
            ) from error

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # not the caches

    def _visible(self, text: str) -> str:
        if self.strip_markup:
            return "" if is_placeholder(text) else without_markup(text)
        return text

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
    def _rules(self) -> dict[str, Rules]:
        return {
            code: Rules(self, code, self._listed_stop_words(code), self.chosen_segmenters, self._acronyms)
            for code in self.languages
        }

    @cached_property
    def _acronyms(self) -> tuple[str, ...]:
        if not isinstance(self.acronyms, str):
            return tuple(self.acronyms)
        if self.stop_words not in ("auto", None):
            return ()
        listed = set().union(*map(languages.stop_words, self.languages)) - set(
            map(str.lower, self.extra_stop_words)
        )
        return tuple(name for name in ACRONYMS if name.lower() in listed)

    @cached_property
    def _votes(self) -> Memo:
        # Saved lists come first, so that a document's language does not change with a library's lists.
        saved = self.stop_words if isinstance(self.stop_words, Mapping) else {}
        lists = {code: frozenset(saved.get(code) or languages.stop_words(code)) for code in self.languages}
        return Memo(partial(_languages_shown, lists, self.chosen_segmenters.keys() & lists))

    def _rules_for(self, text: str) -> Rules:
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


def _languages_shown(lists: Mapping[str, frozenset[str]], by_script: set[str], chunk: str) -> tuple[str, ...]:
    """A vote for each language that has one of the words in its stop list, or in its own script."""
    words = list(filter(languages.is_evidence, plain_words(chunk)))
    votes = [code for word in words for code, listed in lists.items() if word in listed]
    for word in words if by_script and not chunk.isascii() else ():
        possible = script_languages(word)
        votes += by_script.intersection(possible[:1] if possible[:1] == ("ja",) else possible)
    return tuple(votes)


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
