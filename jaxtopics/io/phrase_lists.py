"""Words and phrases that a user lists, and their spellings in a corpus's vocabulary."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from jaxtopics.corpus.sharded import AnyCorpus
from jaxtopics.io.readers.count_formats import read_vocabulary
from jaxtopics.metadata.cells import as_list, is_frame, is_missing
from jaxtopics.text.phrases import GAP, JOINER
from jaxtopics.text.vocabulary import index_of
from jaxtopics.text.word_rules import plain_words
from jaxtopics.types import InputError

Phrase = str | int  # text, or a column of counts that have no vocabulary


def as_phrases(name: str, value: Any) -> tuple[Phrase, ...]:
    """Distinct phrases, from a list or from the path of a file with one a line."""
    if isinstance(value, str | os.PathLike):
        if not os.path.isfile(os.path.expanduser(value)):
            raise InputError(
                f"{name} is {value!r:.60}, which is no file. Pass a list of phrases, or a file with one a line."
            )
        value = read_vocabulary(value)
    if value is not None and (is_frame(value) or not isinstance(value, Iterable)):
        raise InputError(f"{name} is {value!r:.60}; expected a list of phrases, or one column of a table.")
    phrases: list[Phrase] = []
    for item in () if value is None else as_list(value):
        if isinstance(item, str):
            phrases.append(" ".join(item.split()))
        elif isinstance(item, int | np.integer) and not isinstance(item, bool):
            phrases.append(int(item))
        elif not is_missing(item):
            raise InputError(f"{name} holds {item!r:.40}; expected phrases, or the numbers of columns.")
    return tuple(dict.fromkeys(phrase for phrase in phrases if phrase != ""))


def has_several_words(phrase: Phrase) -> bool:
    if isinstance(phrase, int):
        return False
    chunks = phrase.replace(JOINER, "").split()
    return sum(len(plain_words(chunk)) for chunk in chunks) > 1


def spellings_of(phrase: Phrase, corpus: AnyCorpus) -> Iterator[tuple[int, ...]]:
    """Each spelling of the phrase that the vocabulary has.

    A token is coded as 2 × its word, plus 1 if it must follow the last with nothing between.
    """
    if isinstance(phrase, int):
        if not 0 <= phrase < corpus.num_words:
            raise InputError(
                f"A phrase list names column {phrase}, but there are {corpus.num_words:,} words."
            )
        yield (2 * phrase,)
        return
    if corpus.vocabulary is None:
        raise InputError(
            f"The counts have no vocabulary in which to find {phrase!r:.40}. "
            "Fit on Corpus.from_counts(counts, vocabulary), or list the numbers of columns."
        )
    if corpus.tokenizer is None:
        spellings = [tokens for text in (phrase, phrase.lower()) for tokens in ([text], text.split())]
    else:
        spellings = [list(corpus.tokenizer.with_gaps(phrase))]
    index = index_of(corpus.vocabulary)
    for typed in spellings:
        places = [place for place, token in enumerate(typed) if token != GAP]
        if (joined := JOINER.join(typed[place] for place in places)) != GAP and joined in index:
            yield (2 * index[joined],)
        if places and all(typed[place] in index for place in places):
            yield tuple(2 * index[typed[p]] + (p > 0 and typed[p - 1] != GAP) for p in places)
