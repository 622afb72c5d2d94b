"""LDA with seeded topics."""

from __future__ import annotations

from typing import Any

from jaxtopics.cli.options import Kind, Option
from jaxtopics.fitting.model import Model
from jaxtopics.models.seeded.model import SeededLDA
from jaxtopics.models.seeded.seeds import as_seeds


def _seeded(num_topics: int, seed_words: Any, **settings: Any) -> Model:
    return SeededLDA(num_topics, seeds=seed_words, **settings)


OPTIONS = {
    "seed_words": Option("a line for each topic, as in Ebola: ebola, outbreak", "FILE", read=as_seeds),
    "seed_weight": Option("a seed word's prior, as a share of its count (default: 0.1)", "X", float),
}
COMMAND_LINE = Kind(_seeded, ("seed_words", "seed_weight", "alpha", "eta"), needs=("seed_words",))
