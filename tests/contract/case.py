"""A row of the contract table. Each file in `cases/` lists its rows in `CASES`."""

import dataclasses
import importlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

import jaxtopics as jt

NUM_DOCUMENTS = 24
VOCABULARY = tuple(f"word{letter}" for letter in "abcdefghijkl")
THEMES = [None, *("abc"[row % 3] for row in range(1, NUM_DOCUMENTS))]
QUICK = {"inner_steps": 1}


def tiny_corpus(seed=0):
    """Document d is on theme d % 3, which owns four words. One is empty. The word order is kept."""
    rng = np.random.default_rng(seed)
    documents = []
    for row in range(NUM_DOCUMENTS):
        length = 0 if row == 5 else rng.integers(6, 16)
        themes = np.where(rng.random(length) < 0.85, row % 3, rng.integers(0, 3, length))
        documents.append([VOCABULARY[word] for word in 4 * themes + rng.integers(0, 4, length)])
    return jt.Corpus.from_tokens(documents, vocabulary=VOCABULARY, keep_order=True)


@dataclasses.dataclass(frozen=True, eq=False)
class Case:
    """Give the model at least one prior as a number, so that the table can change it."""

    model: object
    method: str | None = None
    corpus: Callable = tiny_corpus
    side_info: dict = dataclasses.field(default_factory=dict)  # further keywords of `fit`, such as labels
    options: dict = dataclasses.field(default_factory=dict)  # fields of the algorithm
    steps: int = 8
    label: str = ""  # tells apart rows with the same model and method

    def __str__(self):
        method = self.method or next(iter(self.model.methods()))
        return "-".join(filter(None, [type(self.model).__name__, method, self.label]))


def all_cases():
    files = sorted((Path(__file__).parent / "cases").glob("*.py"))
    return [
        case for file in files for case in importlib.import_module(f"{__package__}.cases.{file.stem}").CASES
    ]
