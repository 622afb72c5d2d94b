"""What `fit` and `select` share: from arguments to the documents that a model trains on."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxtopics.cli import models, reading
from jaxtopics.cli.options import add_seed, given, whole
from jaxtopics.cli.terminal import counted, tell
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.duplicates import group_copies
from jaxtopics.fitting.model import Model
from jaxtopics.fitting.select import Selection, Trial, select
from jaxtopics.io.documents import Documents
from jaxtopics.metadata.side_info import side_info_of_rows
from jaxtopics.types import InputError

HELD_OUT_SHARE, MOST_HELD_OUT, FEWEST_TO_HOLD_OUT = 0.05, 1000, 500


def add_training(parser: argparse.ArgumentParser) -> Any:
    reading.add_tokenizing(parser)
    models.add_models(parser)
    group = parser.add_argument_group("fitting")
    add_seed(group)
    add = group.add_argument
    add("--method", metavar="NAME", help="for lda: crossfit (the default), variational, gibbs or online")
    add("--max-steps", type=whole(), metavar="N", help="the most passes over the documents")
    add("--threads", dest="num_threads", type=whole(), metavar="N", help="(default: every core)")
    add("--drop-duplicates", action="store_true", help="train on one copy of each text; all keep their rows")
    return group


@dataclasses.dataclass(frozen=True)
class Training:
    """A file, counted, and the way to fit it."""

    build: Callable[[int], Model]
    corpus: Corpus
    duplicates: Bool[np.ndarray, " D"]
    rows: Int[np.ndarray, " N"]  # that may be trained on
    side_info: dict[str, Any]  # by document
    options: dict[str, Any]

    @classmethod
    def of(
        cls,
        arguments: argparse.Namespace,
        build: Callable[[int], Model],
        documents: Documents,
        keep_order: bool,
    ) -> Training:
        tell(reading.how_read(documents, arguments))
        if len(documents) == 1 and documents.texts:
            tell(
                "Note: Topics need many documents. --split paragraphs or --split 200 cuts this one into passages."
            )
        side_info = models.side_info_columns(arguments, documents)
        corpus = reading.count(documents, arguments, keep_order=keep_order)
        tell(reading.describe(corpus))
        reading.advise_on_segmenters(corpus)
        duplicates, drop = documents.duplicates(), arguments.drop_duplicates
        if duplicates.any():
            fate = "Training leaves them out" if drop else "--drop-duplicates would leave them out"
            tell(f"Found {counted(duplicates.sum(), 'duplicate')} of earlier documents. {fate}.")
        rows = np.flatnonzero(~duplicates) if drop else np.arange(len(corpus))
        return cls(
            build, corpus, duplicates, rows, side_info, given(arguments, "method", "max_steps", "num_threads")
        )

    def keywords(self, rows: Int[np.ndarray, " N"]) -> dict[str, Any]:
        """For `fit` on these rows."""
        return self.options | side_info_of_rows(self.side_info, rows, len(self.corpus))

    def split(self, share: float | None) -> tuple[Int[np.ndarray, " N"], Int[np.ndarray, " H"]]:
        """The rows to train on and those to hold out, which are the same for every seed."""
        rng = np.random.default_rng(0)
        # A document with a copy in training would flatter the model.
        groups = group_copies(self.corpus, rng)[self.rows]
        candidates = self.rows[np.bincount(groups)[groups] == 1]
        candidates = candidates[self.corpus.lengths[candidates] > 1]
        if share is not None:
            size = min(int(np.ceil(share * len(self.rows))), max(len(candidates) - 1, 0))
        elif len(candidates) < FEWEST_TO_HOLD_OUT or self.side_info:  # a rare label must not go missing
            size = 0
        else:
            size = min(round(HELD_OUT_SHARE * len(candidates)), MOST_HELD_OUT)
        held = np.sort(rng.choice(candidates, size, replace=False))
        return np.setdiff1d(self.rows, held, assume_unique=True), held

    def select(self, arguments: argparse.Namespace, sizes: Sequence[int] | None, num_seeds: int) -> Selection:
        if not models.MODELS[arguments.model].sized:
            raise InputError(f"--model {arguments.model} has no number of topics to choose.")

        def on_trial(trial: Trial) -> None:
            tell(f"K = {trial.num_topics}, seed {trial.seed}: perplexity {trial.perplexity:,.1f}")

        seeds = range(arguments.seed, arguments.seed + num_seeds)
        keywords = self.keywords(self.rows)
        return select(
            self.build, self.corpus[self.rows], sizes, seeds, on_trial=on_trial, progress=False, **keywords
        )
