"""The forms of cross-fitted and online EM that keep nothing about single documents, and so can read a stream.

A step here reads one part of the corpus, not all of it, so that progress and checkpoints stay frequent.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtopics.algorithms import crossfit, online
from jaxtopics.algorithms.admixture import Admixture, alpha_by_row
from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Job, Phase, Runner, add
from jaxtopics.algorithms.crossfit import FINISH, SETTLE, Common, CrossFittedEM
from jaxtopics.algorithms.sweep import Statistics, Visit, sweep
from jaxtopics.data.blocks import Blocks, Packed, Shard, Tier
from jaxtopics.kernels.leave_out import fold_in
from jaxtopics.kernels.rows import TINY, sum_first
from jaxtopics.types import Key, Tree, pytree, static

STREAM = 2  # the phase after the two on the sample


class Streamed(NamedTuple):
    """The `data` of these algorithms."""

    whole: Packed  # each of its folds is one part, which the runner may have to read
    documents: tuple[int, ...]  # in each part
    sample: Packed | None = None  # in memory


class State(NamedTuple):
    common: Common
    by_fold: tuple[Float[Array, "V K"], ...]
    gathered: Statistics  # of the parts read so far of the current fold
    steps: Any  # counted on the host


@pytree
class StreamedCrossFit(Algorithm):
    """Explore and settle on a sample, then replace each fold's counts with those of an eighth of the stream.

    Attributes:
        passes: Over the whole corpus. The last one finishes.
        fresh_steps: Updates that infer a document from nothing, before those of an ordinary visit.
    """

    inner: CrossFittedEM
    num_parts: int = static()
    passes: int = static(default=2)
    fresh_steps: int = static(default=6)

    objective = CrossFittedEM.objective
    tolerance = CrossFittedEM.tolerance

    @property
    def progress_tolerance(self) -> float:  # type: ignore[override]
        return self.inner.progress_tolerance

    @property
    def phases(self) -> tuple[Phase, ...]:
        return *self.inner.phases[:STREAM], Phase(self.passes * self.num_parts)

    def schedule(self, max_steps: int | None = None) -> tuple[Phase, ...]:
        """`max_steps` counts passes, over the sample or the stream. The stream always has all of its own."""
        if max_steps is None:
            return self.phases
        left = max(max_steps - self.passes, 0)
        explore, settle, stream = self.phases
        first = min(explore.steps, left // 2)
        return Phase(first), settle._replace(steps=left - first), stream

    def init(  # type: ignore[override]
        self, key: Key, data: Streamed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> crossfit.State:
        assert data.sample is not None
        return self.inner.init(key, data.sample, topics, run=run)

    def advance(self, phase: int, state: Any, data: Streamed, *, run: Runner = IN_PLACE) -> Any:  # type: ignore[override]
        assert data.sample is not None
        if phase < STREAM:
            return self.inner.advance(phase, state, data.sample, run=run)
        return State(
            state.common,
            state.by_fold,
            run.call(_nothing, self.inner, state.common, data.sample.totals),
            np.int64(0),
        )

    def step(self, key: Key, state: Any, data: Streamed, *, run: Runner = IN_PLACE) -> tuple[Any, Info]:  # type: ignore[override]
        assert data.sample is not None
        if not isinstance(state, State):
            return self.inner.step(key, state, data.sample, run=run)
        common, by_fold, gathered, steps = state
        if steps == 0 and hasattr(run, "agree"):  # each host fitted the sample for itself
            common, by_fold = run.agree((common, by_fold))
        done, part = divmod(int(steps), self.num_parts)
        fold, following = (index * len(by_fold) // self.num_parts for index in (part, part + 1))
        common = common._replace(phase=np.int32(FINISH if done == self.passes - 1 else SETTLE))
        table = run.call(_table, self.inner, common, by_fold[fold], data.whole.totals)
        # The sample's size sets how many blocks α is learned from.
        shared = self.inner, self.fresh_steps, common, table, data.sample.totals
        [(statistics, _)] = run.map(expect_afresh, [Job(shared, data.whole.folds[part])])
        gathered, info = run.call(_gather, gathered, statistics)
        if following != fold:
            common = run.call(_replace_fold, self.inner, common, by_fold[fold], gathered)
            by_fold = (*by_fold[:fold], gathered.by_word, *by_fold[fold + 1 :])
            gathered = run.call(_nothing, self.inner, common, data.sample.totals)
        return State(common, by_fold, gathered, np.int64(steps + 1)), info

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Admixture:
        return run.call(CrossFittedEM.conclude, self.inner, state.common)


@pytree
class StreamedOnline(Algorithm):
    """Online EM with each part of the stream as a mini-batch."""

    inner: online.Online
    num_parts: int = static()
    passes: int = static(default=1)

    objective = online.Online.objective

    @property
    def phases(self) -> tuple[Phase, ...]:
        return self.schedule()

    def schedule(self, max_steps: int | None = None) -> tuple[Phase, ...]:
        return (Phase((max_steps or self.passes) * self.num_parts),)

    def init(  # type: ignore[override]
        self, key: Key, data: Streamed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> online.State:
        return self.inner.init(key, data.whole.totals, topics, run=run)

    def step(  # type: ignore[override]
        self, key: Key, state: online.State, data: Streamed, *, run: Runner = IN_PLACE
    ) -> tuple[online.State, Info]:
        part, whole = int(state.count) % self.num_parts, data.whole
        size = np.asarray(data.documents[part], whole.word_counts.dtype)
        # The part's expected word counts, which only scale the objective.
        batch = Packed((whole.folds[part],), whole.word_counts * (size / whole.num_documents), size)  # type: ignore[arg-type]
        return self.inner.update(state, batch, whole.num_documents, run=run)

    def result(self, state: online.State, *, run: Runner = IN_PLACE) -> Tree:
        return self.inner.result(state, run=run)


def expect_afresh(
    shared: tuple[CrossFittedEM, Any, Common, Float[Array, "V K"], Packed], shard: Shard, _: None
) -> tuple[Statistics, None]:
    inner, steps, common, table, sample = shared
    return sweep(partial(_visit_afresh, inner, steps, common, sample), table, shard, None)[0], None


def _visit_afresh(
    inner: CrossFittedEM, steps: Any, common: Common, sample: Packed, rows: Array, block: Blocks, _: None
) -> Visit:
    start = fold_in(rows, block.counts, alpha_by_row(common.alpha, block.documents), block.documents, steps)
    return inner.visit(common, sample, rows, block, start)._replace(local=None)


def _table(inner: CrossFittedEM, common: Common, own: Array, whole: Packed) -> Float[Array, "V K"]:
    """No momentum: counts that grow as the sample gives way to the stream show no direction."""
    table = inner.smoothed(common._replace(boost=jnp.ones_like(common.boost)), own, whole)
    return table * (1 / sum_first(table))[None, :]


def _nothing(inner: CrossFittedEM, common: Common, sample: Packed) -> Statistics:
    ids = jnp.zeros((1, 1, 1), jnp.int32)
    shard = (Tier(Blocks(ids, ids.astype(common.total.dtype), ids[0])),)
    shapes, _ = jax.eval_shape(expect_afresh, (inner, 0, common, common.total, sample), shard, None)
    return jax.tree.map(lambda each: jnp.zeros(each.shape, each.dtype), shapes)


def _gather(gathered: Statistics, new: Statistics) -> tuple[Statistics, Info]:
    return add([gathered, new]), Info(new.objective / (new.totals.tokens + TINY))


def _replace_fold(inner: CrossFittedEM, common: Common, old: Array, new: Statistics) -> Common:
    total = common.total + (new.by_word - old)
    _, alpha, eta, steps, _ = inner.end_pass(common, total, [(new.objective, new.totals)])
    return common._replace(total=total, alpha=alpha, eta=eta, steps=steps)
