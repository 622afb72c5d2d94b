"""Online EM: a running average of mini-batches' statistics, with an M-step after each.

Around variational EM this is Hoffman, Blei, Wang and Paisley (2013), "Stochastic variational inference".
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Phase, Runner, add
from jaxtopics.algorithms.em import EM, expect
from jaxtopics.algorithms.sweep import Statistics
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.kernels.rows import TINY
from jaxtopics.layout.blocks import PADDING, Blocks, LengthBucket, Packed, WorkerSlice
from jaxtopics.layout.packing import Layout
from jaxtopics.types import InputError, Key, Scalar, Tree, float_type, pytree, static

MOST_DELAY = 50  # mini-batches


@pytree
class PowerDecay:
    """The schedule (offset + t)^(−power) for update t = 1, 2, … It converges for ½ < power ≤ 1."""

    offset: Any = 1.0
    power: Any = 0.6

    def __call__(self, count: Scalar) -> Scalar:
        return (self.offset + count + 1) ** -self.power


class State(NamedTuple):
    parameters: Tree
    statistics: Statistics  # the running average, at the size of the whole corpus
    count: Int[Any, ""]  # updates so far; on the host, unless traced


@pytree
class Online(Algorithm):
    """s ← (1 − ρ) s + ρ · (the mini-batch's statistics, scaled to the corpus), then the M-step on s.

    A `step` is one pass over the data in mini-batches. `update` takes one mini-batch from the caller.

    Args:
        em: The batch algorithm.
        step_size: ρ: a number, or a function of the number of updates so far, such as an Optax schedule.
            Unset, it is `PowerDecay()`, which `adapt` delays if there are starting topics.
        batch_size: Roughly how many documents a mini-batch of `step` has. They come in whole blocks.
        num_batches: The mini-batches in a pass, in place of `batch_size`.
    """

    em: EM
    step_size: Callable[[Scalar], ArrayLike] | ArrayLike | None = None
    batch_size: int = static(default=256)
    num_batches: int | None = static(default=None)

    objective = "mini-batch estimate of the objective"
    tolerance = 5e-4
    one_device = True  # A mini-batch of a few blocks does not repay an exchange of all the topics.

    def __post_init__(self) -> None:
        if min(self.batch_size, 1 if self.num_batches is None else self.num_batches) < 1:
            raise InputError(
                f"batch_size is {self.batch_size} and num_batches {self.num_batches}; expected at least 1."
            )
        if callable(self.step_size) and jax.tree_util.all_leaves([self.step_size]):
            vars(self)["step_size"] = jax.tree_util.Partial(self.step_size)

    @property
    def phases(self) -> tuple[Phase, ...]:
        return (Phase(50, converges=True),)

    @property
    def width(self) -> int:
        return self.em.width

    @property
    def warm_start(self) -> bool | None:  # type: ignore[override]
        return self.em.warm_start

    def adapt(self, corpus: Corpus, has_topics: bool = False) -> Self:
        num_batches = self.num_batches or -(-corpus.num_documents // self.batch_size)
        # Starting topics weigh as much as a pass, or the first mini-batch would wipe them out.
        delay = min(num_batches, MOST_DELAY) ** (1 / PowerDecay.power) if has_topics else PowerDecay.offset
        adapted = dataclasses.replace(self, em=self.em.adapt(corpus, has_topics), num_batches=num_batches)
        return adapted.with_defaults(step_size=PowerDecay(delay))

    def pack(self, corpus: Corpus, layout: Layout | None = None) -> Packed:
        """Padding would make empty mini-batches."""
        return super().pack(corpus, layout and layout._replace(shares_programs=False))

    def init(
        self, key: Key, data: Packed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> State:
        """The first state. It needs only `data.totals`: the corpus's size and its words' counts, or estimates."""
        return State(*run.call(_start, self.em, key, data.totals, topics), np.int32(0))

    def update(
        self, state: State, batch: Packed, num_documents: ArrayLike, *, run: Runner = IN_PLACE
    ) -> tuple[State, Info]:
        """Learn from one mini-batch, which stands for a corpus of `num_documents`."""
        statistics, _ = run.map_corpus(expect, (self.em, state.parameters), batch)
        return self.learn(state, statistics, batch, num_documents, run=run)

    def learn(
        self,
        state: State,
        statistics: Sequence[Statistics],
        batch: Packed,
        num_documents: ArrayLike,
        *,
        run: Runner,
    ) -> tuple[State, Info]:
        """The rest of `update`, from the mini-batch's statistics and its totals."""
        state, score = self._learn(state, statistics, (num_documents, batch.num_documents), run)
        return state, run.call(_report_batch, score, num_documents, batch.totals)

    def step(self, key: Key, state: State, data: Packed, *, run: Runner = IN_PLACE) -> tuple[State, Info]:
        buckets = [bucket for fold in data.folds for bucket in fold[0]]
        rows = sum(bucket.blocks.documents.size for bucket in buckets)
        count = min(
            self.num_batches or -(-rows // self.batch_size), max(len(t.blocks.words) for t in buckets)
        )

        def turn(state: State, index: Any) -> tuple[State, Scalar]:
            shared = self.em, state.parameters, _Batch(index, count)
            return self._learn(state, run.map_corpus(_expect_batch, shared, data)[0], (count, 1), run)

        indices = np.arange(count, dtype=np.int32)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((state, data))):
            state, scores = jax.lax.scan(turn, state, indices)
            return state, _report_pass(scores.mean(), data.totals)
        total = 0.0
        for index in indices:
            state, score = turn(state, index)
            total = run.call(add, [total, score])
        return state, run.call(_report_pass, total / count, data.totals)

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Tree:
        return run.call(type(self.em).conclude, self.em, state.parameters)

    def _learn(
        self, state: State, batch: Sequence[Statistics], sizes: tuple[Any, Any], run: Runner
    ) -> tuple[State, Scalar]:
        # The schedule runs outside the compiled parts, so that another one compiles nothing.
        count = state.count.astype(float_type())
        schedule = PowerDecay() if self.step_size is None else self.step_size
        size = schedule(count) if callable(schedule) else schedule
        if isinstance(size, jax.Array):
            size = size.astype(float_type())
        else:
            size = np.asarray(size, float_type())
            if not 0 <= size <= 1:
                raise InputError(f"The step size is {size:g}; expected a number from 0 to 1.")
        parameters, statistics, score = run.call(_blend, self.em, state, batch, size, sizes)
        return State(parameters, statistics, state.count + 1), score


@pytree
class _Batch:
    """Every `count`-th block, from `index` on."""

    index: Int[Array, ""]
    count: int = static()

    def of(self, bucket: LengthBucket) -> LengthBucket:
        total = len(bucket.blocks.words)
        size = -(-total // self.count)
        blocks_per_call = min(max(size, 2), bucket.blocks_per_call)  # One block would take the CPU's path.
        positions = self.index + self.count * jnp.arange(
            -(-size // blocks_per_call) * blocks_per_call, dtype=jnp.int32
        )
        blocks = (
            jnp.asarray(values).at[positions].get(mode="fill", fill_value=fill)
            for values, fill in zip(bucket.blocks, (0, 0, PADDING), strict=True)
        )
        used = None if bucket.used is None else -((self.index - bucket.used) // self.count)
        return LengthBucket(Blocks(*blocks), used, blocks_per_call)


def _expect_batch(
    shared: tuple[EM, Tree, _Batch], worker_slice: WorkerSlice, _: None
) -> tuple[Statistics, Tree]:
    em, parameters, batch = shared
    return expect((em, parameters), tuple(map(batch.of, worker_slice)), None)


def _start(em: EM, key: Key, data: Packed, topics: Array | None) -> tuple[Tree, Statistics]:
    """The average starts at zero, or at the counts of given topics. A random start fades slowly, so it is left out."""
    parameters = em.start(key, data, topics)
    ids = jnp.zeros((1, 1, 1), jnp.int32)
    shapes = jax.eval_shape(
        expect, (em, parameters), (LengthBucket(Blocks(ids, ids.astype(float), ids[0])),), None
    )[0]
    zeros = jax.tree.map(lambda s: jnp.zeros(s.shape, s.dtype), shapes)
    if topics is not None and hasattr(parameters, "by_word"):
        return parameters, dataclasses.replace(zeros, by_word=parameters.by_word)
    return parameters, zeros


def _blend(
    em: EM, state: State, batch: Sequence[Statistics], size: Array, sizes: tuple[Any, Any]
) -> tuple[Tree, Statistics, Scalar]:
    parameters, old, _ = state
    size, corpus, part = (jnp.asarray(value, old.by_word.dtype) for value in (size, *sizes))
    new = jax.tree.map(lambda values: values * (corpus / part), add(batch))
    average = jax.tree.map(lambda before, after: (1 - size) * before + size * after, old, new)
    return em.maximize(parameters, average), average, em.score(parameters, new)


def _report_pass(score: Scalar, data: Packed) -> Info:
    return Info(score / data.num_tokens)


def _report_batch(score: Scalar, num_documents: ArrayLike, batch: Packed) -> Info:
    scale = jnp.asarray(num_documents, score.dtype) / batch.num_documents
    return Info(score / (scale * batch.num_tokens + TINY))
