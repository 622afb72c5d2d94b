"""Cuts Chinese, Japanese, Korean and Thai into words, by the field's segmenter or else by ICU and a few rules.

Each function gives a run's words with their places. Particles and inflections are marked as grammar.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from jaxtopics.types import InputError

BASIC = "basic"
LIBRARIES = {"zh": "rjieba", "ja": "sudachipy", "ko": "kiwipiepy", "th": "pythainlp"}
EXTRAS = {"zh": "chinese", "ja": "japanese", "ko": "korean", "th": "thai"}

# Saved models depend on these rules, so a change to them needs a new segmenter's name.
_CHINESE_GRAMMAR = re.compile(r"[cdefmopruy]|df|mq|r[rzg]|u[dgjlvz]")
_CHINESE_ALONE = frozenset(
    "的了和与與及或在是有为為被把让讓给給对對从從到向于於以而但也都就还還又很更最不没沒"
    "我你他她它们們这這那其该該此之个個些着过過吗嗎呢吧啊将將会會能要可吃喝买買看说說去来來上下中里裡内內前后後时時等"
)
_JAPANESE_CONTENT = ("名詞", "動詞", "形容詞", "形状詞")
_SUDACHI_CHARACTERS = 4000  # it refuses over 49,149 bytes
_HIRAGANA_GRAMMAR = re.compile(
    r"[ぁ-ゟ]{1,2}|[ぁ-ゟ]*(?:[たてっでばずはを]|ない|ます|です|せん|[いすれあな]る)"
)
# A bare Thai syllable is a piece of a foreign name, but for these words.
_THAI_PIECE = re.compile(r"(?![ยชนตขง]า|[งปหร]ู|[ปสผด]ี)[ก-ฮ][ะาิีึืุู]")
_KOREAN_CONTENT = ("NNG", "NNP", "SL", "SH", "XR", "VV", "VA")
_KOREAN_PARTICLE = re.compile(
    r"(?P<any>(?<=.)들?(?:(?:에서|에게|으로|부터|까지|처럼|보다|에)[는은도의서만]?|입니다|이다|이었다)"
    r"|(?<=..)(?:들[이은을의과도]?|[의도로만]|로[는서]|[하했합되됐됩][가-힣]+|[한할된해]))$"
    r"|(?P<after_consonant>(?<=.)[이은을]|(?<=..)과)$|(?P<after_vowel>(?<=.)[는를]|(?<=..)[가와])$"
)


class Piece(NamedTuple):
    word: str  # in its dictionary form
    start: int
    end: int
    is_grammar: bool = False


def installed(language: str) -> str:
    """The name of the best segmenter at hand."""
    needed = [LIBRARIES[language], *["sudachidict_core"] * (language == "ja")]
    return LIBRARIES[language] if all(map(find_spec, needed)) else BASIC


def segmenter(language: str, name: str) -> Callable[[str], Iterator[Piece]]:
    if (language, name) not in _SEGMENTERS:
        choices = ", ".join(f"{code!r}: {each!r}" for code, each in _SEGMENTERS)
        raise InputError(f"There is no segmenter {name!r} for {language!r}. The choices are {choices}.")
    return _SEGMENTERS[language, name]


def by_icu(run: str) -> Iterator[Piece]:
    from icu4py.breakers import WordBreaker

    return _placed([(word, False) for word in WordBreaker(run, "und")])


def _placed(words: list[tuple[str, bool]]) -> Iterator[Piece]:
    start = 0
    for word, is_grammar in words:
        yield Piece(word, start, start := start + len(word), is_grammar)


def _basic_chinese(run: str) -> Iterator[Piece]:
    """ICU cuts a word that it lacks into single characters, which are joined again in twos or a three."""
    for is_lone, group in groupby(
        by_icu(run), lambda piece: len(piece.word) == 1 and piece.word not in _CHINESE_ALONE
    ):
        pieces = list(group)
        if is_lone:
            first, last = pieces[0].start, pieces[-1].end
            bounds = [*range(first, max(last - 1, first + 1), 2), last]
            pieces = [Piece(run[start:end], start, end) for start, end in pairwise(bounds)]
        yield from pieces


def _basic_japanese(run: str) -> Iterator[Piece]:
    return (piece._replace(is_grammar=bool(_HIRAGANA_GRAMMAR.fullmatch(piece.word))) for piece in by_icu(run))


def _basic_korean(run: str) -> Iterator[Piece]:
    """Some particles follow only a consonant and others only a vowel, which tells them from a noun's own end."""
    cut = len(run)
    if particle := _KOREAN_PARTICLE.search(run):
        before = run[particle.start() - 1]
        is_open = (ord(before) - ord("가")) % 28 == 0
        if not "가" <= before <= "힣" or particle.lastgroup != (
            "after_consonant" if is_open else "after_vowel"
        ):
            cut = particle.start()
    return _placed([(run[:cut], False), *[(run[cut:], True)] * (cut < len(run))])


def _rjieba(run: str) -> Iterator[Piece]:
    return _placed([(word, bool(_CHINESE_GRAMMAR.fullmatch(tag))) for word, tag in _library("zh").tag(run)])


def _sudachi(run: str) -> Iterator[Piece]:
    tokenizer = _sudachi_dictionary().tokenizer()  # threads cannot share one
    for start in range(0, len(run), _SUDACHI_CHARACTERS):
        for morpheme in tokenizer.tokenize(run[start : start + _SUDACHI_CHARACTERS]):
            kind, use, *_ = morpheme.part_of_speech()
            is_grammar = kind not in _JAPANESE_CONTENT or use in ("数詞", "非自立可能", "助動詞語幹")
            word = morpheme.surface() if kind == "名詞" else morpheme.dictionary_form()
            yield Piece(word, start + morpheme.begin(), start + morpheme.end(), is_grammar)


def _kiwi(run: str) -> Iterator[Piece]:
    for token in _kiwi_analyser().tokenize(run):
        yield Piece(token.lemma, token.start, token.end, not token.tag.startswith((*_KOREAN_CONTENT, "SN")))


def _pythainlp(run: str) -> Iterator[Piece]:
    words = _library("th").word_tokenize(run, engine="newmm")
    return _placed([(word, bool(_THAI_PIECE.fullmatch(word))) for word in words])


def _basic_thai(run: str) -> Iterator[Piece]:
    return (piece._replace(is_grammar=bool(_THAI_PIECE.fullmatch(piece.word))) for piece in by_icu(run))


@cache
def _library(language: str) -> Any:
    if installed(language) == BASIC:
        raise InputError(
            f"These words were cut by {LIBRARIES[language]}, which new texts need as well: "
            f"pip install 'jaxtopics[{EXTRAS[language]}]'."
        )
    return import_module(LIBRARIES[language])


@cache
def _sudachi_dictionary() -> Any:
    return _library("ja").Dictionary()


@cache
def _kiwi_analyser() -> Any:
    return _library("ko").Kiwi(num_workers=1, load_multi_dict=False)  # no word here has a space in it


_SEGMENTERS: dict[tuple[str, str], Callable[[str], Iterator[Piece]]] = {
    ("zh", "rjieba"): _rjieba,
    ("ja", "sudachipy"): _sudachi,
    ("ko", "kiwipiepy"): _kiwi,
    ("th", "pythainlp"): _pythainlp,
    ("zh", BASIC): _basic_chinese,
    ("ja", BASIC): _basic_japanese,
    ("ko", BASIC): _basic_korean,
    ("th", BASIC): _basic_thai,
}
