"""Fitting a corpus that is read a part at a time, by algorithms that keep nothing about single documents.

A model's `streamed_methods` names a function like those here for each method that can do so.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float

from jaxtopics.algorithms import online
from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Phase, Runner
from jaxtopics.algorithms.em import EM, expect
from jaxtopics.corpus.sharded import ShardedCorpus
from jaxtopics.layout.blocks import Packed
from jaxtopics.layout.streams import CHUNK_ENTRIES, Stream
from jaxtopics.types import Key, Tree, pytree, static

ONLINE_UPDATES = 500  # that a streamed online fit aims for


@pytree
class StreamedData(Packed):
    """The totals of a corpus whose documents the runner reads. It has no folds."""

    part_documents: tuple[int, ...] = static()
    sample: Any = None  # `Packed`, for an algorithm that starts on a sample in memory


class StreamRequest(NamedTuple):
    """What decides how a corpus is cut into parts."""

    corpus: ShardedCorpus
    sample_documents: int
    options: Mapping[str, Any]  # the user's
    num_devices: int
    step_entries: int  # the non-zero counts that make a step of some seconds
    cut: Callable[[int], Stream]  # into so many parts


class StreamedFit(NamedTuple):
    algorithm: Algorithm
    stream: Stream
    holds_sample: bool = False


def stream_whole_passes(em: EM, request: StreamRequest) -> StreamedFit:
    """Batch EM needs no other form: the runner reads the whole corpus in each step."""
    return StreamedFit(em, request.cut(1))


def stream_online(inner: online.Online, request: StreamRequest) -> StreamedFit:
    corpus = request.corpus
    num_parts = request.options.get("num_batches") or -(-len(corpus) // inner.batch_size)
    if not {"batch_size", "num_batches"} & request.options.keys():
        num_parts = min(
            num_parts, max(ONLINE_UPDATES, corpus.num_entries // (CHUNK_ENTRIES * request.num_devices))
        )
    stream = request.cut(min(num_parts, len(corpus)))
    filled = int(np.count_nonzero(stream.documents))  # Any empty parts come last.
    return StreamedFit(StreamedOnline(inner, filled, min(-(-ONLINE_UPDATES // filled), 50)), stream)


@pytree
class StreamedOnline(Algorithm):
    """Online EM with each part of the stream as a mini-batch, and as a step."""

    inner: online.Online
    num_parts: int = static()
    passes: int = static(default=1)

    objective = online.Online.objective

    @property
    def phases(self) -> tuple[Phase, ...]:
        return self.schedule()

    def schedule(self, max_steps: int | None = None) -> tuple[Phase, ...]:
        return (Phase((max_steps or self.passes) * self.num_parts),)

    def init(
        self, key: Key, data: Packed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> online.State:
        return self.inner.init(key, data, topics, run=run)

    def step(
        self, key: Key, state: online.State, data: Any, *, run: Runner = IN_PLACE
    ) -> tuple[online.State, Info]:
        part = int(state.count) % self.num_parts
        statistics = run.read(expect, (self.inner.em, state.parameters), range(part, part + 1))
        size: Any = np.asarray(data.part_documents[part], data.word_counts.dtype)
        # The part's expected word counts only scale the objective.
        batch = Packed((), data.word_counts * (size / data.num_documents), size)
        return self.inner.learn(state, [statistics], batch, data.num_documents, run=run)

    def result(self, state: online.State, *, run: Runner = IN_PLACE) -> Tree:
        return self.inner.result(state, run=run)
