"""`jaxtopics.select`: choosing the number of topics."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from jaxtopics.api.fit import fit
from jaxtopics.api.fitted import Fitted
from jaxtopics.api.reuse import ReusedCorpus
from jaxtopics.api.selection import Selection, Trial, recommend
from jaxtopics.data.columns import as_list
from jaxtopics.data.corpus import Corpus, as_corpus
from jaxtopics.data.duplicates import group_copies
from jaxtopics.data.known import known_in_rows
from jaxtopics.data.limits import check_topic_matrix
from jaxtopics.evaluation import stability
from jaxtopics.models.base import Model, check_count, known_keywords
from jaxtopics.types import InputError

LADDER = (5, 10, 20, 40, 80, 160)
RESOLUTION = 1.15  # the search ends once neighbouring K are within this ratio
DOCUMENTS_PER_TOPIC = 4  # the fewest that the default search allows
MAX_HELD_OUT = 10_000  # documents


def select(
    model: Model | Callable[[int], Model],
    documents: Any,
    num_topics: Iterable[int] | None = None,
    seeds: int | Iterable[int] = 3,
    *,
    held_out_share: float = 0.2,
    margin: float = 0.01,
    on_trial: Callable[[Trial], object] | None = None,
    **options: Any,
) -> Selection:
    """Fit several K with several seeds, and recommend the smallest K that predicts new text as well as any.

    Args:
        model: A function from K to a model, such as the class `LDA`, or a model whose K is to be replaced.
        documents: Whatever `fit` takes.
        num_topics: The K to try. By default K doubles from 5 while that helps, up to 160, and the gap
            below the recommended K is then halved until it is within 15%.
        seeds: How many seeds, or the seeds themselves.
        held_out_share: The share of documents that are scored and not fitted, up to 10,000 of them.
        margin: How far above the lowest mean perplexity the recommended K's may be, as a share.
        on_trial: Called with each `Trial` as it ends.
        options: Passed to `fit`.
    """
    build = _builder(model)
    grid = None if num_topics is None else sorted(_whole_numbers("num_topics", num_topics, 1))
    if not isinstance(seeds, Iterable):
        check_count("seeds", seeds)
        seeds = range(seeds)
    seeds = _whole_numbers("seeds", seeds, 0)
    if not (0 < held_out_share < 1 and margin >= 0):
        raise InputError(
            f"held_out_share is {held_out_share} and margin {margin}; "
            "expected a share between 0 and 1, and a margin of 0 or more."
        )
    if "seed" in options:
        raise InputError("select fits several seeds. Pass seeds=[...] in place of seed.")
    largest = build(grid[-1] if grid else LADDER[-1])
    corpus = as_corpus(documents, keep_order=largest.keep_order)
    check_topic_matrix(grid[-1] if grid else 1, corpus.num_words)
    training, test = _split(corpus, held_out_share)
    known = {name: options[name] for name in known_keywords(largest) if name in options}
    train, options = ReusedCorpus.of(corpus[training]), options | known_in_rows(known, training, len(corpus))
    test_corpus = without_new_words(corpus[test], train)

    trials: list[Trial] = []
    perplexities: dict[int, float] = {}
    stabilities: dict[int, float] = {}
    best_fits: dict[int, Fitted] = {}
    most = max(len(train) // DOCUMENTS_PER_TOPIC, 2)
    for size in grid or _search(perplexities, most, margin, largest.fewest_topics):
        fits = []
        for seed in seeds:
            started = time.perf_counter()
            fitted = fit(build(size), train, seed=seed, **options)
            seconds = time.perf_counter() - started
            coherence = fitted.coherence(train).mean() if corpus.num_words > 1 else math.nan
            trial = Trial(
                size, seed, fitted.perplexity(test_corpus), float(coherence), fitted.diversity(), seconds
            )
            trials.append(trial)
            fits.append(fitted)
            if on_trial is not None:
                on_trial(trial)
        scores = [trial.perplexity for trial in trials[-len(seeds) :]]
        perplexities[size], best_fits[size] = float(np.mean(scores)), fits[np.argmin(scores)]
        stabilities[size] = stability([each.topics for each in fits]).overall if len(fits) > 1 else math.nan
    return Selection(tuple(trials), stabilities, margin, best_fits[recommend(perplexities, margin)])


def _search(perplexities: Mapping[int, float], most: int, margin: float, fewest: int = 1) -> Iterator[int]:
    """The next K to try. The caller enters each one's perplexity before it asks again."""
    for size in sorted({max(min(size, most), fewest) for size in LADDER}):
        yield size
        if recommend(perplexities, margin) < size:
            break
    while True:
        high = recommend(perplexities, margin)
        low = max((size for size in perplexities if size < high), default=fewest - 1)
        if high <= max(low + 1, low * RESOLUTION):
            return
        yield (low + high) // 2


def _builder(model: Any) -> Callable[[int], Model]:
    if not (isinstance(model, Model) or callable(model)):
        raise InputError(f"The first argument is {model!r:.60}; expected a model, such as jaxtopics.LDA.")
    kind = type(model) if isinstance(model, Model) else model
    if dataclasses.is_dataclass(kind) and "num_topics" not in {f.name for f in dataclasses.fields(kind)}:
        name = getattr(kind, "__name__", kind)
        raise InputError(f"{name} has no num_topics to choose. Pass a function from K to a model.")

    def build(size: int) -> Model:
        built = dataclasses.replace(model, num_topics=size) if isinstance(model, Model) else model(size)  # type: ignore[type-var]
        if not isinstance(built, Model):
            raise InputError(f"The function gave {built!r:.60} for K = {size}; expected a model.")
        return built

    return build


def _whole_numbers(name: str, values: Any, least: int) -> list[int]:
    numbers = as_list(values) if isinstance(values, Iterable) else []
    if not numbers:
        raise InputError(f"{name} is {values!r:.60}; expected a list of whole numbers, such as [10, 20, 40].")
    for number in numbers:
        check_count(f"An entry of {name}", number, least)
    return list(dict.fromkeys(map(int, numbers)))


def _split(corpus: Corpus, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit and the rows to score. Copies of a document stay together, or they would reward a large K."""
    rng = np.random.default_rng(0)
    groups = group_copies(corpus, rng)
    candidates = np.unique(groups[corpus.lengths > 0])
    if len(candidates) < 5:
        raise InputError(
            f"There are {len(candidates)} distinct documents with words, but choosing K needs at least 5."
        )
    size = int(np.clip(round(share * len(candidates)), 1, min(len(candidates) - 1, MAX_HELD_OUT)))
    held = np.isin(groups, rng.choice(candidates, size, replace=False))
    return np.flatnonzero(~held), np.flatnonzero(held)


def without_new_words(test: Corpus, train: Corpus) -> Corpus:
    """Words that no training document has say nothing about K, and some models give them no probability."""
    known = np.bincount(train.counts.indices, minlength=train.num_words) > 0
    counts = test.counts.copy()
    counts.data *= known[counts.indices]
    counts.eliminate_zeros()
    columns = np.where(known, np.arange(len(known)), -1)
    sequences = None if test.sequences is None else test.sequences.renumbered(columns)
    return dataclasses.replace(test, counts=counts, sequences=sequences)
