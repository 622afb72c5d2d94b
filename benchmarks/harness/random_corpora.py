"""Seeded random corpora of every size and shape, planted or cut from real texts."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jaxtopics as jt
from harness.corpora import spell

NUM_STOP_WORDS = 30
TEST_TOKENS = 10_000


class Limits(NamedTuple):
    """Each size is drawn evenly on a log scale, until the corpus is within the budgets."""

    documents: tuple[int, int] = (30, 30_000)
    length: tuple[int, int] = (3, 3000)
    topics: tuple[int, int] = (2, 200)
    tokens: float = 1e6
    work: float = 3e7  # tokens × topics


LIMITS = Limits()


@dataclasses.dataclass(frozen=True)
class Case:
    seed: int
    source: str  # "planted", or the name of a file
    train: jt.Corpus
    test: jt.Corpus
    num_topics: int
    traits: tuple[str, ...]
    truth: np.ndarray | None = None

    def __str__(self) -> str:
        size = f"{len(self.train):,} × {self.train.num_tokens / len(self.train):,.0f}"
        return ", ".join([self.source, size, f"K = {self.num_topics}", *self.traits])


def draw(seed: int, files: Sequence[Path] = (), limits: Limits = LIMITS) -> Case:
    """With files, every second corpus is cut from one of them."""
    rng = np.random.default_rng(seed)
    while True:
        documents, length, topics = (round(_log_uniform(rng, *span)) for span in limits[:3])
        tokens = documents * length
        if tokens <= limits.tokens and tokens * topics <= limits.work and 2 * topics <= documents:
            break
    traits = tuple(trait for trait in ("uneven", "duplicates", "stop words") if rng.random() < 0.25)
    lengths = np.maximum(rng.poisson(length * rng.gamma(4, 1 / 4, documents + TEST_TOKENS // length + 10)), 1)
    if files and seed % 2:
        file = files[rng.integers(len(files))]
        traits = tuple(trait for trait in traits if trait != "uneven")
        source, truth = file.name.partition(".")[0], None
        lists = _cut(rng, _token_lists(file, "stop words" in traits), lengths)
        documents = min(documents, len(lists) * documents // len(lengths) + 1)
        topics = min(topics, max(documents // 2, 2))
    else:
        source, (lists, truth) = "planted", _plant(rng, topics, lengths, traits)
    train, test = lists[:documents], lists[documents:]
    if "duplicates" in traits:  # a fifth of the documents repeat a few others, as retweets and forms do
        for row in rng.choice(documents, documents // 5, replace=False):
            train[row] = train[rng.integers(max(documents // 50, 1))]
    corpus = jt.Corpus.from_tokens(train, min_documents=None, keep_order=True)
    if truth is not None:
        column = {spell(word): word for word in range(truth.shape[1])}
        truth = truth[:, [column[word] for word in corpus.vocabulary]] + 1e-12
        truth /= truth.sum(1, keepdims=True)
        topics = len(truth)
    held = jt.Corpus.from_tokens(test, vocabulary=corpus.vocabulary, keep_order=True)
    return Case(seed, source, corpus, held, topics, traits, truth)


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _plant(
    rng: np.random.Generator, num_topics: int, lengths: np.ndarray, traits: Sequence[str]
) -> tuple[list[list[str]], np.ndarray]:
    """Stop words are one more topic, which every document uses."""
    num_words = round(_log_uniform(rng, 2, 20) * (100 + 5 * num_topics))
    topics = rng.dirichlet(np.full(num_words, _log_uniform(rng, 0.01, 0.1)), num_topics)
    shares = 1 / np.arange(2, num_topics + 2) if "uneven" in traits else np.ones(num_topics)
    alpha = _log_uniform(rng, 0.3, 4) * shares / shares.sum()
    proportions = rng.dirichlet(alpha, len(lengths))
    if "stop words" in traits:
        stop = 1 / np.arange(2, NUM_STOP_WORDS + 2)
        topics = np.block(
            [[topics, np.zeros((num_topics, NUM_STOP_WORDS))], [0 * topics[0], stop / stop.sum()]]
        )
        share = rng.beta(8, 12, (len(lengths), 1))
        proportions = np.hstack([proportions * (1 - share), share])
    by_topic = rng.multinomial(lengths, proportions)
    owners = np.concatenate([np.repeat(np.arange(len(lengths)), counts) for counts in by_topic.T])
    words = [rng.choice(len(row), total, p=row) for row, total in zip(topics, by_topic.sum(0), strict=True)]
    names = np.array([spell(word) for word in range(topics.shape[1])], object)
    tokens = names[np.concatenate(words)[np.argsort(owners + rng.random(len(owners)))]]
    return [part.tolist() for part in np.split(tokens, lengths.cumsum()[:-1])], topics


def _cut(rng: np.random.Generator, texts: Sequence[list[str]], lengths: np.ndarray) -> list[list[str]]:
    """Runs of tokens that do not overlap. A run longer than its text goes on into the next ones of the file."""
    starts, ends = [], np.cumsum([0, *map(len, texts)])
    tokens = [token for text in texts for token in text]
    for length in lengths:
        start = starts[-1][1] if starts else 0
        following = ends[min(ends.searchsorted(start), len(ends) - 1)]
        start = following if following - start < length else start  # a text's last few tokens are left out
        if start + length > len(tokens):
            break
        starts.append((start, start + length))
    # The runs are spread over the whole file, by whole texts where those are short.
    gap = (len(tokens) - starts[-1][1]) // len(starts)
    runs = []
    for place, (start, end) in enumerate(starts):
        first = start + place * gap
        before = ends[ends.searchsorted(first, "right") - 1]
        first = before if first - before <= gap else first
        runs.append(tokens[first : first + end - start])
    return [runs[row] for row in rng.permutation(len(runs))]


@cache
def _token_lists(file: Path, keep_stop_words: bool) -> list[list[str]]:
    texts = jt.read_documents(file).texts
    tokenizer = (jt.Tokenizer(stop_words=None) if keep_stop_words else jt.Tokenizer()).adapted_to(texts)
    return [tokens for tokens in map(tokenizer, texts) if tokens]
