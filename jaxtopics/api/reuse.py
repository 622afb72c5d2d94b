"""Packing a corpus once for many fits."""

from __future__ import annotations

import dataclasses
from typing import Any

from jaxtopics.algorithms.base import Algorithm
from jaxtopics.data.blocks import Packed
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.packing import Layout
from jaxtopics.fitting.backend import Backend


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ReusedCorpus(Corpus):
    """A corpus that keeps its last packing on the device, for fits that differ in seed or in size."""

    kept: dict[Any, Packed] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, corpus: Corpus) -> ReusedCorpus:
        return cls(**{field.name: getattr(corpus, field.name) for field in dataclasses.fields(Corpus)})


def place(algorithm: Algorithm, corpus: Corpus, layout: Layout, backend: Backend) -> Packed:
    """The corpus as the algorithm's data, on the device."""
    kept = corpus.kept if isinstance(corpus, ReusedCorpus) else {}
    packer = type(algorithm).pack
    # A layout of an algorithm's own may depend on its width.
    key: tuple[Any, ...] = packer, algorithm.num_folds, layout, packer is Algorithm.pack or algorithm.width
    key += (getattr(backend, "mesh", backend.device),)
    if key not in kept:
        kept.clear()
        kept[key] = backend.put(algorithm.pack(corpus, layout))
    return kept[key]
