"""From a model and a corpus to what the driver needs: in memory or streamed, on one device or many."""

from __future__ import annotations

import dataclasses
import math
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from jaxtopics.algorithms.base import Algorithm
from jaxtopics.algorithms.crossfit import CrossFittedEM
from jaxtopics.algorithms.crossfit_settings import Settings
from jaxtopics.algorithms.em import EM
from jaxtopics.algorithms.online import Online
from jaxtopics.algorithms.streamed import Streamed, StreamedCrossFit, StreamedOnline
from jaxtopics.api.reuse import place
from jaxtopics.data.blocks import Packed
from jaxtopics.data.corpus import Corpus, as_corpus
from jaxtopics.data.documents import iter_documents
from jaxtopics.data.limits import check_topic_matrix
from jaxtopics.data.packing import Layout
from jaxtopics.data.prepare import prepare
from jaxtopics.data.shards import HeldCorpus, PreparedCorpus, ShardedCorpus, as_prepared
from jaxtopics.data.streams import CHUNK_ENTRIES, Part, Stream
from jaxtopics.data.tokenizer import Tokenizer
from jaxtopics.fitting import devices as hardware
from jaxtopics.fitting.backend import Backend, device_memory
from jaxtopics.fitting.devices import Size
from jaxtopics.memory import host_memory
from jaxtopics.models.base import Model
from jaxtopics.types import InputError, Tree

SMALL_FIT = 1 << 30  # bytes. A prepared corpus that needs no more is loaded.
FILE_SHARE = 1 / 32  # of the memory. A larger file is prepared: counting it whole takes many times its size.
SAMPLE_SHARE = 1 / 8  # of the memory, at most
CPU_STEP_ENTRIES, STEP_ENTRIES = 1 << 24, 1 << 28  # for each device in a step: seconds of work
ROUND_SAMPLES = 4  # a round of the default method reads this many times its sample
ONLINE_UPDATES = 500  # that a streamed online fit aims for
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
    known: Mapping[str, Any]
    has_topics: bool
    devices: list[Any]
    num_threads: int | None
    topic_shards: int | None

    def algorithm(self, model: Model) -> Algorithm:
        return model.algorithm(self.method, **self.options)

    def starts_warm(self, model: Model, num_words: int) -> bool:
        """From a random start, variational EM and the sampler lose topics that they never find again."""
        wanted = self.algorithm(model).warm_start
        if wanted is None:
            wanted = model.num_topics * num_words <= WARM_START_ENTRIES
        return wanted and not self.has_topics and self.method not in (None, next(iter(model.methods())))

    def why_not_streamed(self) -> str | None:
        name = type(self.model).__name__
        if self.known or np.ndim(getattr(self.model, "alpha", 0)) == 2:
            return f"each document has its own {' and '.join(self.known) or 'alpha'}"
        if self.model.keep_order:
            return f"{name} needs the order of the words"
        algorithm = self.algorithm(self.model)
        forgets = isinstance(algorithm, EM) and type(algorithm).start_local is EM.start_local
        if type(algorithm) in (CrossFittedEM, Online) or (forgets and type(algorithm).pack is Algorithm.pack):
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

    streams = True

    def start(self, layout: Layout) -> tuple[Tree, Backend]:
        from jaxtopics.fitting.streaming import Streaming

        totals = self.backend.put(self.stream.totals)
        data: Tree = Packed((Part(0, 1),), totals.word_counts, totals.num_documents)
        if isinstance(self.algorithm, StreamedCrossFit):
            sample = place(self.algorithm.inner, self.corpus, layout, self.backend)
            data = Streamed(totals, tuple(self.stream.documents), sample)
        elif isinstance(self.algorithm, StreamedOnline):
            data = Streamed(totals, tuple(self.stream.documents))
        # A part is one job, which all the threads share.
        pieces = self.backend.layout(self.stream.part_entries, self.model.num_topics)
        return data, Streaming(self.backend, self.stream, pieces, self.num_hosts)


def make_plan(request: Request, source: ShardedCorpus, stream: bool | None) -> Plan:
    check_topic_matrix(getattr(request.model, "num_topics", 1), source.num_words)
    if stream is None:
        stream = _should_stream(request, source)
    elif stream and (reason := request.why_not_streamed()):
        raise InputError(
            f"This fit cannot stream, because {reason}. The default and online methods of LDA can."
        )
    return _streamed(request, source) if stream else _in_memory(request, source)


def _size(source: ShardedCorpus, algorithm: Algorithm) -> Size:
    num_rows = algorithm.num_rows(source.num_words)
    return Size(len(source), source.num_entries, num_rows, algorithm.width, algorithm.num_folds)


def _should_stream(request: Request, source: ShardedCorpus) -> bool:
    num_topics = getattr(request.model, "num_topics", 1)
    size = Size(len(source), source.num_entries, source.num_words, num_topics * 3 // 2)
    if size.host_bytes + size.data_bytes <= SMALL_FIT:
        return False
    fits = hardware.fits_in_memory(size, request.devices, hardware.HOST_SHARE * host_memory())
    if (reason := request.why_not_streamed()) is None:
        return isinstance(source, PreparedCorpus) or not fits
    if isinstance(source, PreparedCorpus) and size.host_bytes > host_memory():
        raise InputError(
            f"The corpus needs about {size.host_bytes / 1e9:,.0f} GB of memory, and this fit cannot stream, because "
            f"{reason}. Fit a sample of it, such as corpus.sample(1_000_000), or use the default method of LDA."
        )
    return False


def _in_memory(request: Request, source: ShardedCorpus) -> Plan:
    if request.model.keep_order and isinstance(source, PreparedCorpus):
        raise InputError("This model needs the order of the words, which a prepared corpus does not keep.")
    corpus = source.load()
    bound = request.model.bind(corpus, **request.known)
    check_topic_matrix(bound.num_topics, corpus.num_words)
    warm = request.starts_warm(bound, corpus.num_words)
    algorithm = request.algorithm(bound).adapt(corpus, request.has_topics or warm)
    # A mini-batch of a few blocks does not repay an exchange of all the topics.
    devices = hardware.local(request.devices)[:1] if isinstance(algorithm, Online) else request.devices
    backend = _backend(request, devices, size := _size(source, algorithm), bound.num_topics)
    hardware.require_room(size, backend, size, algorithm.working_bytes(corpus))
    return Plan(bound, algorithm, corpus, backend, _layout(backend, corpus, algorithm), warm)


def _streamed(request: Request, source: ShardedCorpus) -> StreamPlan:
    devices, num_hosts = hardware.local(request.devices), hardware.num_hosts(request.devices)
    algorithm = request.algorithm(request.model)
    sample = source.sample(_sample_size(source, algorithm, devices))
    bound = request.model.bind(sample)
    given, warm = request.algorithm(bound), request.starts_warm(bound, source.num_words)
    algorithm = given.adapt(sample, request.has_topics or warm)
    backend = _backend(request, devices, size := _size(source, algorithm), bound.num_topics)
    hardware.require_room(size, backend, None)
    layout = _layout(backend, sample, algorithm)
    num_parts = _num_parts(request, source, given, len(sample))
    stream = Stream(source, num_parts, jax.process_index() % num_hosts, num_hosts)
    if isinstance(algorithm, CrossFittedEM):
        most = (CPU_STEP_ENTRIES if backend.on_cpu else STEP_ENTRIES) * len(devices)
        algorithm = StreamedCrossFit(algorithm, num_parts, -(-most // max(stream.part_entries, 1)))
    elif isinstance(algorithm, Online):
        filled = int(np.count_nonzero(stream.documents))  # any empty parts come last
        algorithm = StreamedOnline(algorithm, filled, min(-(-ONLINE_UPDATES // filled), 50))
    return StreamPlan(bound, algorithm, sample, backend, layout, warm, stream, num_hosts)


def _sample_size(source: ShardedCorpus, algorithm: Algorithm, devices: list[Any]) -> int:
    """The documents that topics need to form on, if the memory allows."""
    if not isinstance(algorithm, CrossFittedEM) and algorithm.warm_start is False:
        return 1000  # only to check the model against
    size, settings = _size(source, algorithm), getattr(algorithm, "settings", Settings())
    wanted = float(np.asarray(settings.sample_tokens)) * algorithm.width / source.num_tokens
    room = SAMPLE_SHARE * device_memory(devices[0]) * (1 if devices[0].platform == "cpu" else len(devices))
    share = min(wanted, room / size.data_bytes, SAMPLE_SHARE * host_memory() / size.host_bytes)
    return max(math.ceil(share * len(source)), 1000)


def _num_parts(request: Request, source: ShardedCorpus, algorithm: Algorithm, sample: int) -> int:
    if isinstance(algorithm, Online):
        asked = algorithm.num_batches or -(-len(source) // algorithm.batch_size)
        if {"batch_size", "num_batches"} & request.options.keys():
            return min(asked, len(source))
        return min(asked, max(ONLINE_UPDATES, source.num_entries // (CHUNK_ENTRIES * len(request.devices))))
    if not isinstance(algorithm, CrossFittedEM):
        return 1
    return algorithm.num_folds * max(round(len(source) / (ROUND_SAMPLES * sample)), 1)


def _backend(request: Request, devices: list[Any], size: Size, num_topics: int) -> Backend:
    shards = hardware.choose_topic_shards(request.topic_shards, size, num_topics, devices)
    return hardware.backend_for(devices, request.num_threads, size.num_words, shards)


def _layout(backend: Backend, corpus: Corpus, algorithm: Algorithm) -> Layout:
    return backend.layout(corpus.counts.nnz, algorithm.width, algorithm.folds_at_once, algorithm.num_folds)
