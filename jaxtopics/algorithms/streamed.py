"""The forms of cross-fitted and online EM that keep nothing about single documents, and so can read a stream.

A step here reads some parts of the corpus, not all of it, so that progress and checkpoints stay frequent.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtopics.algorithms import crossfit, online
from jaxtopics.algorithms.admixture import Admixture
from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Job, Phase, Runner, add
from jaxtopics.algorithms.crossfit import Common, CrossFittedEM
from jaxtopics.algorithms.sweep import Statistics, Visit, map_blocks, sweep
from jaxtopics.data.blocks import Blocks, Packed, Shard
from jaxtopics.data.streams import Part
from jaxtopics.kernels.leave_out import fold_in
from jaxtopics.kernels.rows import TINY, gather
from jaxtopics.types import Key, Scalar, Tree, pytree, static

SAMPLE, EXPLORE, LINGER, SETTLE, FINISH = range(5)
MOST_EXPLORING, MOST_LINGERING, SETTLING = 40, 10, 3  # rounds
FRESH_STEPS = 6  # updates that infer a document from nothing, before those of an ordinary visit

Shared = tuple[CrossFittedEM, Common, Float[Array, "V K"], Packed]


class Streamed(NamedTuple):
    """The `data` of these algorithms. The runner reads the parts that they name."""

    whole: Packed  # its totals
    documents: tuple[int, ...]  # in each part
    sample: Packed | None = None  # in memory


class State(NamedTuple):
    inner: crossfit.State  # its `locals` are the sample's, until the surplus is joined
    phase: Any  # this and the rest are counted on the host
    steps: Any  # in this phase
    rounds: Any


@pytree
class StreamedCrossFit(Algorithm):
    """Explore on a sample and then in rounds, join the surplus, settle in rounds, and finish with one whole pass.

    A round replaces each fold's counts with those of the next part of the stream. Topics that fit only the
    noise of a sample do not survive new documents, and those too faint for it come out.

    Attributes:
        num_parts: A multiple of the number of folds. Part i always goes to fold i modulo that number.
        parts_in_step: How many a step of the last pass reads, once each fold has had one.
    """

    inner: CrossFittedEM
    num_parts: int = static()
    parts_in_step: int = static()

    objective = CrossFittedEM.objective
    tolerance = 1e-3  # each round has other documents, so the objective is noisy

    @property
    def phases(self) -> tuple[Phase, ...]:
        rest = -(-(self.num_parts - self.inner.num_folds) // self.parts_in_step)
        # The last few topics to come out hardly move the objective, and a large corpus can afford to wait.
        linger = min(2 * (self.num_parts // self.inner.num_folds - 1), MOST_LINGERING)
        explore = Phase(MOST_EXPLORING, converges=True)
        return self.inner.phases[0], explore, Phase(linger), Phase(SETTLING), Phase(1 + rest)

    def schedule(self, max_steps: int | None = None) -> tuple[Phase, ...]:
        """The last pass is always whole, and counts as one of `max_steps`."""
        if max_steps is None:
            return self.phases
        sample, explore, _, settle, finish = self.phases
        last = min(settle.steps, max_steps // 4)
        first = min(sample.steps, (max_steps - last) // 2)
        return (
            Phase(first),
            explore._replace(steps=max_steps - first - last - 1),
            Phase(0),
            Phase(last),
            finish,
        )

    def init(  # type: ignore[override]
        self, key: Key, data: Streamed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> State:
        assert data.sample is not None
        return State(
            self.inner.init(key, data.sample, topics, run=run), np.int64(SAMPLE), np.int64(0), np.int64(0)
        )

    def step(self, key: Key, state: State, data: Streamed, *, run: Runner = IN_PLACE) -> tuple[State, Info]:  # type: ignore[override]
        assert data.sample is not None
        inner, phase, steps, rounds = state
        num_folds = len(inner.by_fold)
        if phase == SAMPLE:
            inner, info = self.inner.step(key, inner, data.sample, run=run)
        elif phase == FINISH and steps > 0:
            first = num_folds + int(steps - 1) * self.parts_in_step
            part = Part(first, min(first + self.parts_in_step, self.num_parts))
            common, sums = self._read(inner.common, None, part, data, run)[::2]
            inner, info = inner._replace(common=common), run.call(_report, [sums])
        else:
            first = 0 if phase == FINISH else int(rounds) * num_folds % self.num_parts
            common, by_fold, by_part = inner.common, list(inner.by_fold), []
            if rounds == 0:  # each host has fitted the sample for itself
                common, by_fold = run.agree((common, by_fold))  # type: ignore[attr-defined]
            for fold in range(num_folds):
                part = Part(first + fold, first + fold + 1)
                common, by_fold[fold], sums = self._read(common, by_fold[fold], part, data, run)
                by_part.append(sums)
            inner, info = inner._replace(common=common, by_fold=tuple(by_fold)), run.call(_report, by_part)
            rounds = rounds + 1
        return State(inner, phase, steps + 1, rounds), info

    def advance(self, phase: int, state: State, data: Streamed, *, run: Runner = IN_PLACE) -> State:  # type: ignore[override]
        assert data.sample is not None
        inner = state.inner
        if phase == SETTLE:
            sample = data.sample
            if state.rounds and self.inner.width > self.inner.priors.num_topics:
                # Joining compares the topics' documents, and the sample's counts are from before the rounds.
                sample = Packed(sample.folds[:2], sample.word_counts, sample.num_documents)
                shared = self._shared(inner.common, None, data, run)
                fresh = run.map(_infer_afresh, [Job(shared, fold) for fold in sample.folds])
                inner = inner._replace(locals=tuple(local for _, local in fresh))
            inner = self.inner.advance(crossfit.SETTLE, inner, sample, run=run)._replace(locals=())
        elif phase == FINISH:
            inner = self.inner.advance(crossfit.FINISH, inner, data.sample, run=run)
        return State(inner, np.int64(phase), np.int64(0), state.rounds)

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Admixture:
        return self.inner.result(state.inner, run=run)

    def _read(
        self, common: Common, old: Array | None, part: Part, data: Streamed, run: Runner
    ) -> tuple[Common, Float[Array, "V K"], tuple[Scalar, Scalar]]:
        """Put a part's counts in place of `old`. With None they are added: documents not yet counted need no fold."""
        [(new, _)] = run.map(expect_afresh, [Job(self._shared(common, old, data, run), part)])
        total, alpha, eta, steps = run.call(_replace, self.inner, common, old, new)
        common = common._replace(total=total, alpha=alpha, eta=eta, steps=steps)
        return common, new.by_word, (new.objective, new.totals.tokens)

    def _shared(self, common: Common, own: Array | None, data: Streamed, run: Runner) -> Shared:
        assert data.sample is not None  # whose size sets how many blocks α is learned from
        table = run.call(_table, self.inner, common, own, data.whole)
        return self.inner, common, table, data.sample.totals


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
        return self.inner.init(key, data.whole, topics, run=run)

    def step(  # type: ignore[override]
        self, key: Key, state: online.State, data: Streamed, *, run: Runner = IN_PLACE
    ) -> tuple[online.State, Info]:
        part, whole = int(state.count) % self.num_parts, data.whole
        size = np.asarray(data.documents[part], whole.word_counts.dtype)
        # The part's expected word counts, which only scale the objective.
        batch = Packed((Part(part, part + 1),), whole.word_counts * (size / whole.num_documents), size)  # type: ignore[arg-type]
        return self.inner.update(state, batch, whole.num_documents, run=run)

    def result(self, state: online.State, *, run: Runner = IN_PLACE) -> Tree:
        return self.inner.result(state, run=run)


def expect_afresh(shared: Shared, shard: Shard, _: None) -> tuple[Statistics, None]:
    inner, common, table, sample = shared

    def visit(rows: Array, block: Blocks, _: None) -> Visit:
        return inner.visit(common, sample, rows, block, _from_nothing(shared, rows, block))._replace(
            local=None
        )

    return sweep(visit, table, shard, None)[0], None


def _infer_afresh(shared: Shared, shard: Shard, _: None) -> tuple[None, crossfit.Local]:
    def infer(block: Blocks, _: None) -> Array:
        return _from_nothing(shared, gather(shared[2], block.words), block)

    return None, tuple(map(partial(map_blocks, infer), shard))


def _from_nothing(shared: Shared, rows: Float[Array, "R S K"], block: Blocks) -> Float[Array, "R K"]:
    inner, common, _, _ = shared
    return fold_in(rows, block.counts, inner.prior(common, block.documents), block.documents, FRESH_STEPS)


def _table(inner: CrossFittedEM, common: Common, own: Array | None, whole: Packed) -> Float[Array, "V K"]:
    """No momentum: between counts of different documents it would only magnify the noise."""
    still = common._replace(boost=jnp.ones_like(common.boost))
    return inner.likelihoods(still, jnp.zeros_like(common.total) if own is None else own, whole)


def _replace(inner: CrossFittedEM, common: Common, old: Array | None, new: Statistics) -> tuple[Array, ...]:
    total = common.total + (new.by_word if old is None else new.by_word - old)
    _, alpha, eta, steps, _ = inner.end_pass(common, total, [(new.objective, new.totals)])
    # New documents look mixed while the topics are vague, and a larger α would keep them vague.
    return total, jnp.where(common.phase == crossfit.EXPLORE, common.alpha, alpha), eta, steps


def _report(sums: list[tuple[Scalar, Scalar]]) -> Info:
    objective, tokens = add(sums)
    return Info(objective / (tokens + TINY))
