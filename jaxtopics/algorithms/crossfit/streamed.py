"""Cross-fitted EM on a stream. A step reads some parts of the corpus, so progress and checkpoints stay frequent."""

from __future__ import annotations

from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Phase, Runner, add
from jaxtopics.algorithms.crossfit import state as stages
from jaxtopics.algorithms.crossfit.core import CrossFittedEM
from jaxtopics.algorithms.crossfit.groups import choose_groups, in_groups
from jaxtopics.algorithms.crossfit.state import GlobalState
from jaxtopics.algorithms.streamed import StreamedData, StreamedFit, StreamRequest
from jaxtopics.algorithms.sweep import Statistics, Visit, map_blocks, sweep
from jaxtopics.kernels.rows import TINY
from jaxtopics.layout.blocks import GROUP, Blocks, Packed, WorkerSlice
from jaxtopics.types import Key, Scalar, Tree, pytree, static

SAMPLE, EXPLORE, LINGER, SETTLE, FINISH = range(5)
MOST_EXPLORING, MOST_LINGERING, SETTLING, FINISHING = 40, 10, 8, 2  # rounds
ROUND_SAMPLES = 4  # A round reads this many times the sample.
FRESH_STEPS = 9  # updates that infer a document from nothing, before those of an ordinary E-step
ALPHA_STEPS = 24  # the same where α is learned, since a document looks mixed until it has settled

Inputs = tuple[CrossFittedEM, GlobalState, Float[Array, "V K"], Packed]
Sums = tuple[Scalar, stages.PassTotals]  # of a part: its objective and totals


def stream_crossfit(inner: CrossFittedEM, request: StreamRequest) -> StreamedFit:
    rounds = max(round(len(request.corpus) / (ROUND_SAMPLES * request.sample_documents)), 1)
    stream = request.cut(inner.num_folds * rounds)
    parts_in_step = -(-request.step_entries // max(stream.part_entries, 1))
    return StreamedFit(
        StreamedCrossFit(replace(inner, keeps_rare_words=True), len(stream), parts_in_step),
        stream,
        holds_sample=True,
    )


class State(NamedTuple):
    inner: stages.State  # Its `locals` are the sample's, until the surplus is joined.
    phase: Any  # This and the rest are counted on the host.
    steps: Any  # in this phase
    rounds: Any


@pytree
class StreamedCrossFit(Algorithm):
    """Explore on a sample and then in rounds, join the surplus, settle in rounds, and finish with one whole pass.

    A round replaces each fold's counts with those of the next part of the stream. Topics that fit only the
    noise of a sample do not survive new documents, and those too faint for it come out. Its data is `StreamedData`.

    Attributes:
        num_parts: A multiple of the number of folds. Part i always goes to fold i modulo that number.
        parts_in_step: How many a step of the last pass reads, once each fold has had one.
    """

    inner: CrossFittedEM
    num_parts: int = static()
    parts_in_step: int = static()

    objective = CrossFittedEM.objective
    tolerance = 1e-3  # Each round has other documents, so the objective is noisy.

    @property
    def phases(self) -> tuple[Phase, ...]:
        rest = -(-(self.num_parts - self.inner.num_folds) // self.parts_in_step)
        # The last few topics to come out hardly move the objective, and a large corpus can afford to wait.
        linger = min(2 * (self.num_parts // self.inner.num_folds - 1), MOST_LINGERING)
        explore = Phase(MOST_EXPLORING, converges=True)
        return (
            self.inner.phases[0],
            explore,
            Phase(linger),
            Phase(self.settling_rounds + FINISHING),
            Phase(1 + rest),
        )

    @property
    def settling_rounds(self) -> int:
        return max(SETTLING, self.inner.learning_steps)

    def schedule(self, max_steps: int | None = None) -> tuple[Phase, ...]:
        """The last pass is always whole, and counts as one of `max_steps`."""
        if max_steps is None:
            return self.phases
        sample, explore, _, settle, finish = self.phases
        last = min(settle.steps, max_steps // 4)
        first = min(sample.steps, (max_steps - last) // 2)
        explore = explore._replace(steps=max_steps - first - last - 1)
        return Phase(first), explore, Phase(0), Phase(last), finish

    def record(self) -> dict[str, Any]:
        return self.inner.record()

    def init(
        self, key: Key, data: Any, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> State:
        return State(
            self.inner.init(key, data.sample, topics, run=run), np.int64(SAMPLE), np.int64(0), np.int64(0)
        )

    def step(self, key: Key, state: State, data: Any, *, run: Runner = IN_PLACE) -> tuple[State, Info]:
        inner, phase, steps, rounds = state
        num_folds = len(inner.by_fold)
        if phase == SAMPLE:
            inner, info = self.inner.step(key, inner, data.sample, run=run)
        elif phase == FINISH and steps > 0:
            first = num_folds + int(steps - 1) * self.parts_in_step
            parts = range(first, min(first + self.parts_in_step, self.num_parts))
            shared, _, sums = self._read(inner.shared, None, parts, data, run)
            inner, info = inner._replace(shared=shared), run.call(_report, [sums])
        else:
            if phase == SETTLE and steps == self.settling_rounds:  # The last rounds are finishing ones.
                inner = self.inner.advance(stages.FINISH, inner, data.sample, run=run)
            first = 0 if phase == FINISH else int(rounds) * num_folds % self.num_parts
            shared, by_fold, by_part = inner.shared, list(inner.by_fold), []
            if rounds == 0:  # Each host has fitted the sample for itself.
                shared, by_fold = run.agree((shared, by_fold))
            for fold in range(num_folds):
                parts = range(first + fold, first + fold + 1)
                shared, by_fold[fold], sums = self._read(shared, by_fold[fold], parts, data, run)
                by_part.append(sums)
            if self.inner.learning_steps:
                shared = run.call(_learn_from_round, self.inner, shared, by_part)
            inner, info = inner._replace(shared=shared, by_fold=tuple(by_fold)), run.call(_report, by_part)
            rounds = rounds + 1
        return State(inner, phase, steps + 1, rounds), info

    def advance(self, phase: int, state: State, data: Any, *, run: Runner = IN_PLACE) -> State:
        inner, sample = state.inner, data.sample
        if phase == SETTLE:
            if state.rounds and self.inner.num_surplus:
                # Joining compares the topics' documents, and the sample's counts are from before the rounds.
                sample = replace(sample, folds=sample.folds[:2])
                _, fresh = run.map_corpus(_infer_afresh, self._inputs(inner.shared, None, data, run), sample)
                inner = inner._replace(locals=fresh)
            inner = self.inner.advance(stages.SETTLE, inner, sample, run=run)._replace(locals=())
        elif phase == FINISH:
            inner = self.inner.advance(stages.FINISH, inner, sample, run=run)
        return State(inner, np.int64(phase), np.int64(0), state.rounds)

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Tree:
        return self.inner.result(state.inner, run=run)

    def _read(
        self, shared: GlobalState, old: Array | None, parts: range, data: StreamedData, run: Runner
    ) -> tuple[GlobalState, Float[Array, "V K"], Sums]:
        """Put the parts' counts in place of `old`. With None they are added: new documents need no fold."""
        new = run.read(expect_afresh, self._inputs(shared, old, data, run), parts)
        counts, alpha, eta, steps = run.call(_exchange, self.inner, shared, old, new)
        shared = replace(shared, counts=counts, alpha=alpha, eta=eta, steps=steps)
        return shared, new.by_word, (new.objective, new.totals)

    def _inputs(self, shared: GlobalState, own: Array | None, data: StreamedData, run: Runner) -> Inputs:
        """The sample's size sets how many blocks α is learned from."""
        factors = run.call(_word_factors, self.inner, shared, own, data.totals)
        return self.inner, shared, factors, data.sample.totals


def expect_afresh(inputs: Inputs, worker_slice: WorkerSlice, _: None) -> tuple[Statistics, None]:
    inner, shared, word_factors, sample = inputs

    def e_step(rows: Array, block: Blocks, _: None) -> Visit:
        careful = (shared.stage == stages.SETTLE) & inner.teaches_alpha(shared, sample, block.documents)
        return inner.e_step_afresh(shared, sample, jnp.where(careful, ALPHA_STEPS, FRESH_STEPS), rows, block)

    if shared.vocabularies is not None:
        broad = word_factors.reshape(len(word_factors), -1, GROUP).mean(2)
        groups = choose_groups((inner, broad), worker_slice)[1]
        worker_slice = in_groups(worker_slice, groups, shared.vocabularies.rows)
    return sweep(e_step, word_factors, worker_slice, None)[0], None


def _infer_afresh(inputs: Inputs, worker_slice: WorkerSlice, _: None) -> tuple[None, stages.DocumentCounts]:
    inner, shared, word_factors, _sample = inputs

    def infer(block: Blocks, _: None) -> Array:
        return inner.infer_afresh(shared, FRESH_STEPS, block.gather(word_factors), block)

    return None, tuple(map(partial(map_blocks, infer), worker_slice))


def _word_factors(
    inner: CrossFittedEM, shared: GlobalState, own: Array | None, whole: Packed
) -> Float[Array, "V K"]:
    """There is no momentum: between counts of different documents it would only magnify the noise."""
    still = replace(shared, momentum=jnp.ones_like(shared.momentum))
    return inner.word_factors(still, jnp.zeros_like(shared.counts) if own is None else own, whole)


def _exchange(
    inner: CrossFittedEM, shared: GlobalState, old: Array | None, new: Statistics
) -> tuple[Array, ...]:
    counts = shared.counts + (new.by_word if old is None else new.by_word - old)
    after = inner.m_step(shared, counts, new.totals)
    # New documents look mixed while the topics are vague, and a larger α would keep them vague.
    alpha = jnp.where(shared.stage == stages.EXPLORE, shared.alpha, after.alpha)
    return counts, alpha, after.eta, after.steps


def _learn_from_round(inner: CrossFittedEM, shared: GlobalState, sums: list[Sums]) -> GlobalState:
    """A model's own fields learn from a whole round, because a rare category may be missing from a part."""
    after = inner.m_step(shared, shared.counts, add(sums)[1])
    return replace(after, **{field.name: getattr(shared, field.name) for field in fields(GlobalState)})


def _report(sums: list[Sums]) -> Info:
    objective, totals = add(sums)
    return Info(objective / (totals.tokens + TINY))
