"""`jaxtopics.fit`."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from jaxtopics.checks import check_count
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sharded import HeldCorpus, ShardedCorpus
from jaxtopics.fitting.checkpoint import Checkpoint, describe
from jaxtopics.fitting.driver import Callback, Driver, progress_bar
from jaxtopics.fitting.fitted import Fitted, Provenance
from jaxtopics.fitting.migration import earlier_shape, first_version
from jaxtopics.fitting.model import Model, check_side_info
from jaxtopics.fitting.plan import Plan, Request, make_plan, opened
from jaxtopics.programs import require_own_runtime
from jaxtopics.random.arguments import as_topics
from jaxtopics.runners.devices import choose_devices, local, num_hosts, require_same_on_all_hosts
from jaxtopics.text.version_1 import Version1Tokenizer
from jaxtopics.types import InputError, TopicWarning, float_type

STARVED = 0.1  # of the mean topic's size


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit. `fitted` is what it had learned."""

    def __init__(self, fitted: Fitted) -> None:
        super().__init__("The fit was interrupted; this exception's `fitted` holds what it had learned.")
        self.fitted = fitted


def fit(
    model: Model,
    documents: Any,
    *,
    method: str | None = None,
    seed: int = 0,
    topics: Float[ArrayLike, "K V"] | None = None,
    max_steps: int | None = None,
    tolerance: float | None = None,
    options: Mapping[str, Any] | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    num_threads: int | None = None,
    stream: bool | None = None,
    devices: Any = None,
    topic_shards: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_seconds: float = 60.0,
    **side_info: Any,
) -> Fitted:
    """Fit a model to documents.

    Args:
        model: Such as `LDA(50)`.
        documents: A `Corpus`, a documents-by-words matrix of counts, texts, token lists, a table, a path,
            or what `prepare` wrote.
        method: One of `model.methods()`; by default, the first.
        seed: The same seed gives the same model on the same machine.
        topics: Topics to start from, in place of random ones.
        max_steps: The most passes over the documents. Each method has its own default.
        tolerance: Stop once the objective changes by less than this share in a step. 0 never stops early.
        options: Fields of the method's algorithm, such as `{"inner_steps": 10}`.
        callback: Called with a `Progress` after each step. It returns True to stop.
        progress: Whether to draw a progress bar; by default, in a terminal or a notebook.
        num_threads: By default, every core of a CPU.
        stream: Whether to read the corpus a part at a time; by default, if it would not fit in memory.
        devices: By default all of JAX's, on every host, unless `jax.default_device` names one.
        topic_shards: Over how many devices to split the topics; by default, as few as hold them.
        checkpoint: A file that keeps the fit's position. If it exists, the fit goes on from there.
        checkpoint_seconds: How often it is written. It is also written at the end, and on Ctrl-C.
        side_info: What else the model learns from, such as `labels=`.
    """
    if not isinstance(model, Model):
        raise InputError(f"The first argument is {model!r:.60}; expected a model, such as jaxtopics.LDA(20).")
    require_own_runtime()
    check_side_info(model, side_info)
    check_count("seed", seed, least=0)
    for name, value in (("max_steps", max_steps), ("num_threads", num_threads)):
        if value is not None:
            check_count(name, value)
    chosen, options = choose_devices(devices), dict(options or {})
    if checkpoint is not None:
        options |= earlier_shape(checkpoint)
    request = Request(
        model, method, options, side_info, topics is not None, chosen, num_threads, topic_shards
    )
    with ExitStack() as stack:
        if devices is not None:
            stack.enter_context(jax.default_device(local(chosen)[0]))
        source = stack.enter_context(
            opened(documents, model, Version1Tokenizer() if first_version(checkpoint) == 1 else None)
        )
        plan = make_plan(request, source, stream)
        bound, algorithm, layout, saving = plan.model, plan.algorithm, plan.layout, None
        if topics is not None:
            topics = _check_topics(topics, (bound.num_topics, source.num_words))
        if checkpoint is not None or num_hosts(chosen) > 1:
            identity = _identity(
                plan, source, chosen, seed=seed, max_steps=max_steps, tolerance=tolerance, topics=topics
            )
            if checkpoint is not None:
                saving = Checkpoint(checkpoint, checkpoint_seconds, identity, layout)
                layout = saving.layout
            if num_hosts(chosen) > 1:
                require_same_on_all_hosts(str((identity, saving and saving.saved)))
        if plan.starts_warm and not (saving and saving.saved):
            topics = _default_topics(request, plan.corpus, seed, progress)
        data, backend = plan.start(layout)
        stack.callback(backend.close)
        most_steps = sum(phase.steps for phase in algorithm.schedule(max_steps))
        draw = stack.enter_context(progress_bar(progress, most_steps, algorithm.objective))
        callbacks = (draw,) if callback is None else (draw, callback)
        parameters, history = Driver(
            algorithm, data, backend, seed, max_steps, tolerance, callbacks, saving
        ).run(topics)
    settings = {
        "method": request.method_name,
        "seed": int(seed),
        "max_steps": int(most_steps),
        "tolerance": algorithm.tolerance if tolerance is None else float(tolerance),
        **algorithm.record(),
    } | ({"streamed": True} if plan.streams else {})
    provenance = Provenance(source.vocabulary, source.tokenizer, history, settings)
    fitted = Fitted.of(bound.without_training(), parameters, provenance)
    if history.stop_reason == "interrupted":
        raise Interrupted(fitted)
    fitted = fitted.tested(bound, source)
    for caution in fitted.cautions():
        warnings.warn(caution, TopicWarning, stacklevel=2)
    return fitted


def _default_topics(request: Request, corpus: Corpus, seed: int, progress: bool | None) -> Any:
    plan = make_plan(dataclasses.replace(request, method=None, options={}), HeldCorpus(corpus), stream=False)
    most_steps = sum(phase.steps for phase in plan.algorithm.phases)
    with progress_bar(progress, most_steps, plan.algorithm.objective, "Starting") as draw:
        parameters, history = Driver(plan.algorithm, *plan.start(plan.layout), seed, callbacks=(draw,)).run()
    if history.stop_reason == "interrupted":
        raise KeyboardInterrupt
    # The other methods would finish off a topic that has next to no tokens, so each such one gets a document.
    topics, sizes = np.array(parameters.topics), np.asarray(parameters.sizes)
    starved = np.flatnonzero(sizes < STARVED * sizes.mean())
    rows = np.random.default_rng(seed).choice(len(corpus), len(starved), p=corpus.lengths / corpus.num_tokens)
    topics[starved] = (topics[starved] + corpus.counts[rows].toarray() / corpus.lengths[rows, None]) / 2
    return topics


def _identity(plan: Plan, source: ShardedCorpus, devices: list[Any], **settings: Any) -> dict[str, Any]:
    """All that the course of a fit depends on, with the likeliest differences first."""
    return {
        "corpus": f"{len(source):,} documents of {source.num_words:,} words with the digest {source.digest}",
        "model": f"{type(plan.model).__name__} with {plan.model.num_topics} topics",
        "reading": "streamed" if plan.streams else "in memory",
        "hardware": f"{len(devices)} {devices[0].platform} device(s), with the topics over {plan.backend.shape[1]}",
        "precision": float_type().name,
        **{key: text for name, value in settings.items() for key, text in describe(value, name)},
        **dict(describe(plan.algorithm, "algorithm")),
    }


def _check_topics(topics: Any, shape: tuple[int, int]) -> Any:
    topics = np.asarray(as_topics(topics), float_type())
    if topics.shape != shape:
        raise InputError(f"The starting topics have shape {topics.shape}; expected {shape}, topics by words.")
    return topics
