"""From a model and a corpus to what the driver needs: in memory or streamed, on one device or many."""

from __future__ import annotations

import dataclasses
import math
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jaxtopics.algorithms import Algorithm
from jaxtopics.algorithms.crossfit.schedule import Schedule
from jaxtopics.algorithms.streamed import StreamedData, StreamRequest
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sharded import HeldCorpus, ShardedCorpus
from jaxtopics.fitting.model import Model
from jaxtopics.io.as_corpus import as_corpus
from jaxtopics.io.documents import iter_documents
from jaxtopics.io.prepare import prepare
from jaxtopics.io.prepared import PreparedCorpus, as_prepared
from jaxtopics.layout.blocks import Packed, renumbered
from jaxtopics.layout.packing import Layout
from jaxtopics.layout.streams import Stream
from jaxtopics.limits import check_topic_matrix
from jaxtopics.memory import host_memory
from jaxtopics.runners import devices as hardware
from jaxtopics.runners.backend import Backend
from jaxtopics.runners.devices import Size
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.types import InputError, Tree

SMALL_FIT = 1 << 30  # bytes. A prepared corpus that needs no more is loaded.
FILE_SHARE = 1 / 32  # of the memory. A larger file is prepared: counting it whole takes many times its size.
SAMPLE_BYTES = 1 << 31  # at most, on any machine, so that a stream's schedule does not follow its memory
CPU_STEP_ENTRIES, STEP_ENTRIES = 1 << 24, 1 << 28  # for each device in a step: seconds of work
WARM_START_ENTRIES = 20_000_000  # topics × words; the default method's tables then take 3 GB


@contextmanager
def opened(documents: Any, model: Model, tokenizer: Tokenizer | None = None) -> Iterator[ShardedCorpus]:
    """Whatever `fit` accepts, as a corpus that need not be in memory."""
    is_file = isinstance(documents, str | os.PathLike) and os.path.isfile(documents)
    if (prepared := as_prepared(documents)) is not None:
        yield prepared
    elif is_file and os.path.getsize(documents) > FILE_SHARE * host_memory() and not model.keep_order:
        with tempfile.TemporaryDirectory(prefix="jaxtopics-") as folder:
            has_texts = tokenizer is not None and next(iter_documents(documents, 1)).texts is not None
            yield prepare(
                documents, os.path.join(folder, "corpus"), tokenizer=tokenizer if has_texts else None
            )
    else:
        yield HeldCorpus(as_corpus(documents, tokenizer=tokenizer, keep_order=model.keep_order))


@dataclasses.dataclass(frozen=True)
class Request:
    """What the caller of `fit` asked for."""

    model: Model
    method: str | None
    options: Mapping[str, Any]
    side_info: Mapping[str, Any]
    has_topics: bool
    devices: list[Any]
    num_threads: int | None
    topic_shards: int | None

    @property
    def method_name(self) -> str:
        return self.method or next(iter(self.model.methods()))

    def algorithm(self, model: Model) -> Algorithm:
        return model.algorithm(self.method, **self.options)

    def starts_warm(self, model: Model, num_words: int) -> bool:
        """From a random start, variational EM and the sampler lose topics that they never find again."""
        wanted = self.algorithm(model).warm_start
        if wanted is None:
            wanted = model.num_topics * num_words <= WARM_START_ENTRIES
        return wanted and not self.has_topics and self.method_name != next(iter(model.methods()))

    def why_not_streamed(self) -> str | None:
        name = type(self.model).__name__
        if np.ndim(getattr(self.model, "alpha", 0)) == 2:
            return "each document has its own alpha"
        if self.model.keep_order:
            return f"{name} needs the order of the words"
        if self.method_name in self.model.streamed_methods:
            return None
        return f"the {self.method or 'default'} method of {name} holds its documents in memory"


@dataclasses.dataclass(frozen=True)
class Plan:
    """A fit that holds its corpus in memory."""

    model: Model  # bound to the corpus
    algorithm: Algorithm
    corpus: Corpus
    backend: Backend
    layout: Layout
    starts_warm: bool  # from the topics that the default method finds in `corpus`

    streams = False

    def start(self, layout: Layout) -> tuple[Tree, Backend]:
        """The algorithm's data, and its runner."""
        return place(self.algorithm, self.corpus, layout, self.backend), self.backend


@dataclasses.dataclass(frozen=True)
class StreamPlan(Plan):
    """Its `corpus` is the sample, and its `backend` this host's."""

    stream: Stream
    num_hosts: int
    sampled_by: Algorithm | None  # the algorithm that packs the sample, if it is held
    sampled: Int[np.ndarray, " R"]  # its documents

    streams = True

    def start(self, layout: Layout) -> tuple[Tree, Backend]:
        from jaxtopics.runners.streaming import Streaming

        totals = self.backend.put(self.stream.totals)
        sample = self.sampled_by and self.backend.put(
            renumbered(self.sampled_by.pack(self.corpus, layout), self.sampled)
        )
        data = StreamedData(
            (), totals.word_counts, totals.num_documents, tuple(self.stream.documents), sample
        )
        # A part is one job, which all the threads share.
        layout = self.backend.layout(self.stream.part_entries, self.model.num_topics)
        return data, Streaming(self.backend, self.stream, layout, self.num_hosts)


def make_plan(request: Request, source: ShardedCorpus, stream: bool | None) -> Plan:
    check_topic_matrix(request.model.num_topics, source.num_words)
    if (reason := request.why_not_streamed()) is not None:
        if stream:
            raise InputError(f"This fit cannot stream, because {reason}. The default method of LDA can.")
        source, stream = _held(request.model, source, reason), False
    bound = request.model.bind(
        source.corpus if isinstance(source, HeldCorpus) else source, **request.side_info
    )
    check_topic_matrix(bound.num_topics, source.num_words)
    request = dataclasses.replace(request, model=bound)
    if stream is None:
        stream = _should_stream(request, source)
    return _streamed(request, source) if stream else _in_memory(request, source)


def _held(model: Model, source: ShardedCorpus, reason: str) -> ShardedCorpus:
    if not isinstance(source, PreparedCorpus):
        return source
    if model.keep_order:
        raise InputError("This model needs the order of the words, which a prepared corpus does not keep.")
    if (needed := _rough_size(model, source).host_bytes) > host_memory():
        raise InputError(
            f"The corpus needs about {needed / 1e9:,.0f} GB of memory, and this fit cannot stream, because "
            f"{reason}. Fit a sample of it, such as corpus.sample(1_000_000), or use the default method of LDA."
        )
    return HeldCorpus(source.load())


def _rough_size(model: Model, source: ShardedCorpus) -> Size:
    return Size(len(source), source.num_entries, source.num_words, model.num_topics * 3 // 2)


def _size(source: ShardedCorpus, algorithm: Algorithm) -> Size:
    num_rows = algorithm.num_rows(source.num_words)
    shares = algorithm.working_share()
    return Size(len(source), source.num_entries, num_rows, algorithm.width, algorithm.num_folds, *shares)


def _should_stream(request: Request, source: ShardedCorpus) -> bool:
    size = _rough_size(request.model, source)
    if size.host_bytes + size.data_bytes <= SMALL_FIT:
        return False
    size = _size(source, request.algorithm(request.model))
    fits = hardware.fits_in_memory(size, request.devices, hardware.HOST_SHARE * host_memory())
    return isinstance(source, PreparedCorpus) or not fits


def _in_memory(request: Request, source: ShardedCorpus) -> Plan:
    corpus, bound = source.load(), request.model
    warm = request.starts_warm(bound, corpus.num_words)
    algorithm = request.algorithm(bound).adapt(corpus, request.has_topics or warm)
    devices = hardware.local(request.devices)[:1] if algorithm.one_device else request.devices
    backend = _backend(request, devices, size := _size(source, algorithm), bound.num_topics)
    hardware.reserve_room(size, backend, size, algorithm.working_bytes(corpus))
    return Plan(bound, algorithm, corpus, backend, _layout(backend, corpus, algorithm), warm)


def _streamed(request: Request, source: ShardedCorpus) -> StreamPlan:
    devices, num_hosts = hardware.local(request.devices), hardware.num_hosts(request.devices)
    sampled = source.sampled_documents(_sample_size(request, source))
    sample, bound = source.take(sampled), request.model
    warm = request.starts_warm(bound, source.num_words)
    inner = request.algorithm(bound).adapt(sample, request.has_topics or warm)
    size = _size(source, inner)._replace(row_share=1)  # A stream brings words that its sample lacks.
    backend = _backend(request, devices, size, bound.num_topics)
    hardware.reserve_room(
        size, backend, size._replace(num_documents=len(sample), num_entries=sample.counts.nnz)
    )
    step_entries = (CPU_STEP_ENTRIES if backend.on_cpu else STEP_ENTRIES) * len(devices)
    cut = partial(Stream, source, host=jax.process_index() % num_hosts, num_hosts=num_hosts)
    algorithm, stream, holds_sample = bound.streamed_methods[request.method_name](
        inner, StreamRequest(source, len(sample), request.options, len(request.devices), step_entries, cut)
    )
    layout = _layout(backend, sample, inner)
    return StreamPlan(
        bound,
        algorithm,
        sample,
        backend,
        layout,
        warm,
        stream,
        num_hosts,
        inner if holds_sample else None,
        sampled,
    )


def _sample_size(request: Request, source: ShardedCorpus) -> int:
    """The documents that topics need to form on."""
    size = _size(source, request.algorithm(request.model))
    tokens = float(request.options.get("sample_tokens") or Schedule().sample_tokens) * size.width
    share = min(tokens / source.num_tokens, SAMPLE_BYTES / max(size.data_bytes, size.host_bytes))
    return max(math.ceil(share * len(source)), 1000)


def _backend(request: Request, devices: list[Any], size: Size, num_topics: int) -> Backend:
    shards = hardware.choose_topic_shards(request.topic_shards, size, num_topics, devices)
    return hardware.backend_for(devices, request.num_threads, size.num_words, shards)


def _layout(backend: Backend, corpus: Corpus, algorithm: Algorithm) -> Layout:
    return backend.layout(corpus.counts.nnz, algorithm.width, algorithm.folds_at_once, algorithm.num_folds)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ReusedCorpus(Corpus):
    """A corpus that keeps its last packing on the device, for fits that differ in seed or in size."""

    kept: dict[Any, Packed] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, corpus: Corpus) -> ReusedCorpus:
        return cls(**{field.name: getattr(corpus, field.name) for field in dataclasses.fields(Corpus)})


def place(algorithm: Algorithm, corpus: Corpus, layout: Layout, backend: Backend) -> Packed:
    """The corpus as the algorithm's data, on the device."""
    own = algorithm.packing_key(corpus)
    kept = corpus.kept if isinstance(corpus, ReusedCorpus) and own is not None else {}
    key = type(algorithm), own, layout, getattr(backend, "mesh", backend.device)
    if key not in kept:
        kept.clear()
        kept[key] = backend.put(algorithm.pack(corpus, layout))
    return kept[key]
