"""Online updates of an LDA model from exact mini-batches, with nothing kept between calls but its parameters."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from jaxtopics.algorithms.admixture import Admixture
from jaxtopics.algorithms.online import Online, State
from jaxtopics.algorithms.variational import WAIT
from jaxtopics.api.fitted import Fitted
from jaxtopics.data.blocks import PADDING, Blocks, Packed, Tier
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.limits import check_topic_matrix
from jaxtopics.data.packing import Layout, pack, round_up
from jaxtopics.fitting.backend import Backend
from jaxtopics.fitting.devices import Size, require_room
from jaxtopics.kernels.variational import expected_log
from jaxtopics.models.lda import LDA
from jaxtopics.types import Scalar, float_type

MIN_CPU_BLOCKS = 64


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
    require_room(Size(len(corpus), corpus.counts.nnz, corpus.num_words, online.width), backend, None)
    total = float_type().type(num_documents)
    word_counts = corpus.counts.sum(0).astype(float_type())
    totals = Packed((), word_counts, float_type().type(len(corpus)))  # type: ignore[arg-type]
    state = online.init(jax.random.key(seed), totals, run=backend)
    if learned is not None:
        state = backend.call(_resume, online, state, learned, total)
    state = state._replace(count=np.int32(updates))
    layout = backend.layout(
        corpus.counts.nnz * min(online.batch_size, len(corpus)) // len(corpus), online.width
    )
    for first in range(0, len(corpus), online.batch_size):
        batch = _pack_steadily(corpus.counts[first : first + online.batch_size], layout)
        state, _ = online.update(state, batch, total, run=backend)
    return Fitted.of(model, online.result(state, run=backend))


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


def _pack_steadily(counts: sparse.csr_array, layout: Layout) -> Packed:
    """With a power of two of blocks, so that batches share a few compilations. A CPU skips the unused ones."""

    def grow(tier: Tier) -> Tier:
        have = len(tier.blocks.words)
        size = round_up(have) if layout.launch_slots else max(round_up(have), MIN_CPU_BLOCKS)
        blocks: Any = (
            np.concatenate([values, np.full((size - have, *values.shape[1:]), fill, values.dtype)])
            for values, fill in zip(tier.blocks, (0, 0, PADDING), strict=True)
        )
        return Tier(Blocks(*blocks), tier.used, round_up(tier.launch))

    return jax.tree.map(
        lambda node: grow(node) if isinstance(node, Tier) else node,
        pack(counts, layout=layout),
        is_leaf=lambda node: isinstance(node, Tier),
    )
