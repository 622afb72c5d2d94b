"""`jaxtopics.select`: choosing the number of topics."""

from __future__ import annotations

import dataclasses
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxtopics.checks import check_count
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.duplicates import group_copies
from jaxtopics.evaluation import stability
from jaxtopics.fitting.fit import fit
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.fitting.model import Model, side_info_keywords
from jaxtopics.fitting.plan import ReusedCorpus
from jaxtopics.io.as_corpus import as_corpus
from jaxtopics.limits import check_topic_matrix
from jaxtopics.metadata.cells import as_list
from jaxtopics.metadata.side_info import side_info_of_rows
from jaxtopics.storage import atomic_path
from jaxtopics.types import InputError

LADDER = (5, 10, 20, 40, 80, 160)
RESOLUTION = 1.15  # the search ends once neighbouring K are within this ratio
DOCUMENTS_PER_TOPIC = 4  # the fewest that the default search allows
MAX_HELD_OUT = 10_000  # documents


_PLOTTED = {"perplexity": "Held-out perplexity", "coherence": "NPMI coherence", "stability": "Stability"}


class Trial(NamedTuple):
    """One fit."""

    num_topics: int
    seed: int
    perplexity: float  # by completion of the held-out documents
    coherence: float  # mean NPMI on the training documents
    diversity: float
    seconds: float


def recommend(perplexities: Mapping[int, float], margin: float) -> int:
    """The smallest K whose perplexity is within the margin of the lowest."""
    limit = min(perplexities.values()) * (1 + margin)
    return min(size for size, perplexity in perplexities.items() if perplexity <= limit)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The fits of several K. Print it for the table and the recommendation."""

    trials: tuple[Trial, ...]
    stabilities: Mapping[int, float]  # across seeds, for each K; NaN with one seed
    margin: float
    fitted: Fitted  # the best seed at the recommended K. It has not seen the held-out documents.

    @cached_property
    def table(self) -> list[dict[str, Any]]:
        """One row for each K, in order, with means over the seeds. `pandas.DataFrame` takes it as it is."""
        rows = []
        for size in sorted(self.stabilities):
            _, _, perplexity, coherence, diversity, seconds = zip(
                *(trial for trial in self.trials if trial.num_topics == size), strict=True
            )
            rows.append(
                {
                    "num_topics": size,
                    "perplexity": float(np.mean(perplexity)),
                    "perplexity_range": max(perplexity) - min(perplexity),
                    "coherence": float(np.mean(coherence)),
                    "diversity": float(np.mean(diversity)),
                    "stability": self.stabilities[size],
                    "seconds": float(np.mean(seconds)),
                }
            )
        return rows

    @property
    def best(self) -> int:
        """The recommended K."""
        return recommend({row["num_topics"]: row["perplexity"] for row in self.table}, self.margin)

    @property
    def rule(self) -> str:
        """The recommendation and its reason."""
        rule = (
            f"Recommended K = {self.best}: the smallest whose mean held-out perplexity "
            f"is within {self.margin * 100:g}% of the lowest."
        )
        at_edge = self.best == self.table[-1]["num_topics"]
        return rule + (
            " It is the largest tried, so more topics may predict better still." if at_edge else ""
        )

    def __repr__(self) -> str:
        lines = ["     K  perplexity    range     NPMI  diversity  stability  seconds"]
        for row in self.table:
            line = "{:6d} {:11.1f} {:8.1f} {:8.3f} {:10.2f} {:10.2f} {:8.1f}".format(*row.values())
            lines.append(line + ("  *" if row["num_topics"] == self.best else ""))
        return "\n".join([*lines, self.rule])

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A Matplotlib figure of perplexity, coherence and stability against K, saved to `path` if given."""
        try:
            from matplotlib.figure import Figure
        except ImportError as error:
            raise ImportError("Plots need Matplotlib: pip install matplotlib") from error

        sizes = [row["num_topics"] for row in self.table]
        shown = [name for name in _PLOTTED if not np.isnan(self.table[0][name])]
        figure = Figure(figsize=(3.8 * len(shown), 3.2), layout="constrained")
        for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
            axes.plot(sizes, [row[name] for row in self.table], "o-", label="mean")
            if name in Trial._fields:
                points = [(trial.num_topics, getattr(trial, name)) for trial in self.trials]
                axes.plot(*zip(*points, strict=True), ".", color="grey", zorder=1, label="one seed")
            axes.axvline(self.best, color="C3", linestyle="--", label=f"recommended: {self.best}")
            axes.set(xlabel="Topics", ylabel=_PLOTTED[name])
            axes.locator_params(axis="x", integer=True)
        figure.axes[0].legend()
        if path is not None:
            with atomic_path(path) as temporary, temporary.open("wb") as file:
                figure.savefig(file, format=os.path.splitext(path)[1][1:] or "png", dpi=120)
        return figure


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
    side_info = {name: options[name] for name in side_info_keywords(largest) if name in options}
    train = ReusedCorpus.of(corpus[training])
    options = options | side_info_of_rows(side_info, training, len(corpus))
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
        built = dataclasses.replace(model, num_topics=size) if isinstance(model, Model) else model(size)  # type: ignore[call-arg]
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
