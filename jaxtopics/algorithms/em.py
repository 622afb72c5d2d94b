"""Batch EM, for any model whose E-step goes document by document."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from jaxtyping import Array, Float

from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Job, Runner, add
from jaxtopics.algorithms.sweep import Statistics, Visit, map_blocks, sweep
from jaxtopics.data.blocks import Blocks, Packed, Shard
from jaxtopics.types import Key, Scalar, Tree


class State(NamedTuple):
    parameters: Tree
    locals: tuple[tuple[Tree, ...], ...]  # by fold and shard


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
        results = run.map(start_locals, [Job((self, parameters), fold) for fold in data.folds])
        return State(parameters, tuple(states for _, states in results))

    def step(self, key: Key, state: State, data: Packed, *, run: Runner = IN_PLACE) -> tuple[State, Info]:
        shared = self, state.parameters
        jobs = [Job(shared, *each) for each in zip(data.folds, state.locals, strict=True)]
        statistics, states = zip(*run.map(expect, jobs), strict=True)
        parameters, info = run.call(_combine, *shared, statistics, data.totals)
        return State(parameters, states), info

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Tree:
        return run.call(type(self).conclude, self, state.parameters)


def expect(shared: tuple[EM, Tree], shard: Shard, local: Tree) -> tuple[Statistics, Tree]:
    """The E-step on one shard."""
    em, parameters = shared
    return sweep(partial(em.visit, parameters), em.table(parameters), shard, local)


def start_locals(shared: tuple[EM, Tree], shard: Shard, _: None) -> tuple[None, Tree]:
    em, parameters = shared
    return None, tuple(map_blocks(lambda block, _: em.start_local(parameters, block), tier) for tier in shard)


def _combine(em: EM, parameters: Tree, by_fold: tuple[Statistics, ...], data: Packed) -> tuple[Tree, Info]:
    statistics = add(by_fold)
    return em.maximize(parameters, statistics), Info(em.score(parameters, statistics) / data.num_tokens)
