"""Online updates of an LDA model from exact mini-batches, with nothing kept between calls but its parameters."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from jaxtopics.algorithms import IN_PLACE, Admixture, Algorithm, Info, Phase, Runner
from jaxtopics.algorithms.online import Online, State
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.matrices import count_words
from jaxtopics.fitting.driver import Driver
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.kernels.variational import expected_log
from jaxtopics.layout.batching import fixed_batches
from jaxtopics.layout.blocks import Packed, totals_of
from jaxtopics.limits import check_topic_matrix
from jaxtopics.models.lda.model import LDA
from jaxtopics.models.lda.variational import WAIT
from jaxtopics.runners.backend import Backend
from jaxtopics.runners.devices import Size, reserve_room
from jaxtopics.types import Key, Scalar, float_type, pytree, static


@pytree
class InOrder(Algorithm):
    """Each step is one update of `online` from the next mini-batch. Its data is an iterator of them."""

    online: Online
    num_batches: int = static()
    num_documents: Any  # of the corpus that the mini-batches stand for

    objective = Online.objective

    @property
    def phases(self) -> tuple[Phase, ...]:
        return (Phase(self.num_batches),)

    def step(self, key: Key, state: State, data: Any, *, run: Runner = IN_PLACE) -> tuple[State, Info]:
        return self.online.update(state, next(data), self.num_documents, run=run)

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Admixture:
        return self.online.result(state, run=run)


def learn_from_batches(
    model: LDA,
    learned: Admixture | None,
    corpus: Corpus,
    options: Mapping[str, Any],
    *,
    num_documents: float,
    updates: int,
    seed: int = 0,
    num_threads: int | None = None,
) -> Fitted:
    """Go on from `learned`, which took so many `updates`, through the corpus in order."""
    check_topic_matrix(model.num_topics, corpus.num_words)
    online, backend = model.online(**options, wait=max(WAIT - updates, 0)), Backend(num_threads)
    reserve_room(Size(len(corpus), corpus.counts.nnz, corpus.num_words, online.width), backend, None)
    total = float_type().type(num_documents)
    totals = totals_of(count_words(corpus.counts), len(corpus))
    state = online.init(jax.random.key(seed), totals, run=backend)
    if learned is not None:
        state = backend.call(_resume, online, state, learned, total)
    firsts = range(0, len(corpus), online.batch_size)
    batches = (
        _mini_batch(corpus.counts[first : first + online.batch_size], backend, online.width)
        for first in firsts
    )
    algorithm, state = InOrder(online, len(firsts), total), state._replace(count=np.int32(updates))
    parameters, history = Driver(algorithm, batches, backend, state=state).run()
    if history.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return Fitted.of(model, parameters)


def _mini_batch(counts: sparse.csr_array, backend: Backend, width: int) -> Packed:
    """Each batch of fixed shape is a fold, so that the threads share them."""
    folds = tuple(((bucket,),) for bucket in fixed_batches(counts, backend.layout(counts.nnz, width)))
    return totals_of(count_words(counts), counts.shape[0], folds)


def _resume(online: Online, state: State, learned: Admixture, num_documents: Scalar) -> State:
    """The state whose M-step gives what was learned, but for any prior that the model now fixes."""
    priors, start = online.em.priors, state.parameters  # type: ignore[attr-defined]
    parameters = start._replace(
        by_word=jnp.maximum(learned.concentration - learned.eta, 0).T,
        alpha=learned.alpha if priors.alpha is None else start.alpha,
        eta=learned.eta if priors.eta is None else start.eta,
    )
    totals = state.statistics.totals._replace(
        log_sum=num_documents * expected_log(parameters.alpha), num_documents=num_documents
    )
    statistics = dataclasses.replace(state.statistics, by_word=parameters.by_word, totals=totals)
    return State(parameters, statistics, state.count)
