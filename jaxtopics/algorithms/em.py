"""Batch EM, for any model whose E-step goes document by document."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from jaxtyping import Array, Float

from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Runner, add
from jaxtopics.algorithms.sweep import Statistics, Visit, map_blocks, sweep
from jaxtopics.layout.blocks import Blocks, Packed, WorkerSlice
from jaxtopics.types import Key, Scalar, Tree


class State(NamedTuple):
    parameters: Tree
    locals: tuple[tuple[Tree, ...], ...]  # by fold and worker


class EM(Algorithm):
    """A subclass is a pytree that says how to `start`, `visit` a block and `maximize`."""

    def start(self, key: Key, data: Packed, topics: Float[Array, "K V"] | None) -> Tree:
        """The first parameters. `data` has its totals but no blocks."""
        raise NotImplementedError

    def start_local(self, parameters: Tree, block: Blocks) -> Tree:
        """What a block keeps between visits, if anything."""
        return None

    def table(self, parameters: Tree) -> Float[Array, "V K"]:
        """The numbers that a visit needs for each word."""
        raise NotImplementedError

    def visit(self, parameters: Tree, rows: Float[Array, "R S K"], block: Blocks, local: Tree) -> Visit:
        """The E-step on one block, given the table's row for each slot. `local` is None on a one-off visit."""
        raise NotImplementedError

    def maximize(self, parameters: Tree, statistics: Statistics) -> Tree:
        raise NotImplementedError

    def score(self, parameters: Tree, statistics: Statistics) -> Scalar:
        """The objective at the parameters that gave the statistics. Add here any term for their prior."""
        return statistics.objective

    def conclude(self, parameters: Tree) -> Tree:
        """The parameters in the form that the model uses."""
        return parameters

    def init(
        self, key: Key, data: Packed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> State:
        parameters = run.call(type(self).start, self, key, data.totals, topics)
        return State(parameters, run.map_corpus(start_locals, (self, parameters), data)[1])

    def step(self, key: Key, state: State, data: Packed, *, run: Runner = IN_PLACE) -> tuple[State, Info]:
        statistics, states = run.map_corpus(expect, (self, state.parameters), data, state.locals)
        parameters, info = run.call(_combine, self, state.parameters, statistics, data.totals)
        return State(parameters, states), info

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Tree:
        return run.call(type(self).conclude, self, state.parameters)


def expect(shared: tuple[EM, Tree], worker_slice: WorkerSlice, local: Tree) -> tuple[Statistics, Tree]:
    """The E-step on one slice."""
    em, parameters = shared
    return sweep(partial(em.visit, parameters), em.table(parameters), worker_slice, local)


def start_locals(shared: tuple[EM, Tree], worker_slice: WorkerSlice, _: None) -> tuple[None, Tree]:
    em, parameters = shared
    return None, tuple(
        map_blocks(lambda block, _: em.start_local(parameters, block), bucket) for bucket in worker_slice
    )


def _combine(em: EM, parameters: Tree, by_fold: tuple[Statistics, ...], data: Packed) -> tuple[Tree, Info]:
    statistics = add(by_fold)
    return em.maximize(parameters, statistics), Info(em.score(parameters, statistics) / data.num_tokens)
