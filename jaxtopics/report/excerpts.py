"""Each topic's most typical documents, and a passage of each with a topic for every word."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.text.vocabulary import index_of
from jaxtopics.text.word_rules import Span

_SEARCHED_CHARACTERS, _SEARCHED_PASSAGES = 100_000, 8


class Passages:
    """Cuts documents into runs of text, each with the likeliest topic of its word, argmax θ_k β_kw."""

    def __init__(
        self,
        topics: Float[np.ndarray, "K V"],
        words: Sequence[str],
        corpus: Corpus,
        content: Any,
        length: int,
    ) -> None:
        self.topics, self.words, self.corpus, self.content = topics, words, corpus, content
        self.index, self.length = index_of(tuple(words)), length
        self.cut = re.compile(
            rf".{{1,{length}}}\Z|.{{{length // 2},{length}}}[.!?。] ?|.{{1,{length}}}\s|.{{{length}}}"
        )

    def __call__(self, row: int, proportions: Float[np.ndarray, " K"], topic: int) -> list[str | int]:
        """Plain text, a word, its topic, plain text, …, of the passage with most to say on `topic`."""
        document = self.content[row] if isinstance(self.content, list) else None
        tokenizer = self.corpus.tokenizer
        if isinstance(document, str) and tokenizer is not None:
            passages = self.cut.findall(" ".join(document[:_SEARCHED_CHARACTERS].split()))
            best = 0
            if len(passages) > 1:
                step = -(-len(passages) // _SEARCHED_PASSAGES)
                hits = [
                    (self._topics_of(tokenizer(part), proportions) == topic).sum()
                    for part in passages[::step]
                ]
                # An opening reads best.
                best = 0 if hits[0] >= 0.7 * max(hits) else step * int(np.argmax(hits))
            text, spans = passages[best], tokenizer.spans(passages[best])
            before, after = best > 0, best < len(passages) - 1
        else:
            tokens = document if isinstance(document, list) else self._commonest(row)
            text, spans = _joined(tokens, self.length)
            before, after = False, len(spans) < len(tokens)
        runs: list[Any] = []
        position, topics = 0, self._topics_of([span.word for span in spans], proportions)
        for span, own in zip(spans, topics.tolist(), strict=True):
            if own >= 0 and span.end > span.start >= position:
                runs += [text[position : span.start], text[span.start : span.end], own]
                position = span.end
        runs.append(text[position:].rstrip() + " …" * after)
        runs[0] = "… " * before + runs[0]
        return runs

    def _topics_of(self, tokens: Sequence[Any], proportions: np.ndarray) -> Int[np.ndarray, " T"]:
        ids = self.index.encode([tokens])[:-1]
        return np.where(ids >= 0, (proportions[:, None] * self.topics[:, np.maximum(ids, 0)]).argmax(0), -1)

    def _commonest(self, row: int) -> list[str]:
        counts = self.corpus.counts
        entries = slice(*counts.indptr[row : row + 2])
        order = np.argsort(-counts.data[entries].astype(np.float64), kind="stable")
        return [self.words[word] for word in counts.indices[entries][order]]


def _joined(tokens: Sequence[Any], length: int) -> tuple[str, list[Span]]:
    text, spans = "", []
    for token in map(str, tokens):
        if len(text) >= length:
            break
        spans.append(Span(token, len(text), len(text) + len(token[:length])))
        text += token[:length] + " "
    return text, spans
