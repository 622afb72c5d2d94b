"""`jaxtopics.fit`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Float

from jaxtopics.api.fitted import Fitted, Provenance
from jaxtopics.api.reuse import place
from jaxtopics.data.corpus import as_corpus
from jaxtopics.data.limits import check_topic_matrix
from jaxtopics.fitting.backend import Backend
from jaxtopics.fitting.driver import Callback, Driver
from jaxtopics.fitting.progress import progress_bar
from jaxtopics.models.base import Model, check_count
from jaxtopics.random.arguments import as_topics
from jaxtopics.types import InputError, float_type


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
    **known: Any,
) -> Fitted:
    """Fit a model to documents.

    Args:
        model: Such as `LDA(50)`.
        documents: A `Corpus`, a documents-by-words matrix of counts, texts, token lists, a table or a path.
        method: One of `model.methods()`; by default, the first.
        seed: The same seed gives the same model on the same machine.
        topics: Topics to start from, in place of random ones.
        max_steps: The most passes over the documents. Each method has its own default.
        tolerance: Stop once the objective changes by less than this share in a step. 0 never stops early.
        options: Fields of the method's algorithm, such as `{"inner_steps": 10}`.
        callback: Called with a `Progress` after each block of steps. It returns True to stop.
        progress: Whether to draw a progress bar; by default, in a terminal or a notebook.
        num_threads: By default, every core of a CPU.
        known: What else the model learns from, such as `labels=`.
    """
    if not isinstance(model, Model):
        raise InputError(f"The first argument is {model!r:.60}; expected a model, such as jaxtopics.LDA(20).")
    check_count("seed", seed, least=0)
    for name, value in (("max_steps", max_steps), ("num_threads", num_threads)):
        if value is not None:
            check_count(name, value)
    corpus = as_corpus(documents, keep_order=model.keep_order)
    bound = model.bind(corpus, **known)
    check_topic_matrix(bound.num_topics, corpus.num_words)
    if topics is not None:
        topics = _check_topics(topics, (bound.num_topics, corpus.num_words))
    algorithm = bound.algorithm(method, **(options or {})).adapt(corpus, topics is not None)
    backend = Backend(num_threads)
    layout = backend.layout(corpus.counts.nnz, algorithm.width, algorithm.folds_at_once, algorithm.num_folds)
    driver = Driver(algorithm, place(algorithm, corpus, layout, backend), backend, seed, max_steps, tolerance)
    most_steps = sum(phase.steps for phase in algorithm.schedule(max_steps))
    with progress_bar(progress, most_steps, algorithm.objective) as draw:
        driver.callbacks = (draw,) if callback is None else (draw, callback)
        parameters, history = driver.run(topics)
    settings = {
        "method": method or next(iter(bound.methods())),
        "seed": int(seed),
        "max_steps": int(most_steps),
        "tolerance": algorithm.tolerance if tolerance is None else float(tolerance),
    }
    provenance = Provenance(corpus.vocabulary, corpus.tokenizer, history, settings)
    fitted = Fitted.of(model.remember(bound), parameters, provenance)
    if history.stop_reason == "interrupted":
        raise Interrupted(fitted)
    return fitted


def _check_topics(topics: Any, shape: tuple[int, int]) -> Any:
    topics = np.asarray(as_topics(topics), float_type())
    if topics.shape != shape:
        raise InputError(f"The starting topics have shape {topics.shape}; expected {shape}, topics by words.")
    return topics
