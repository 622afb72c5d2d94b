"""What every algorithm offers, and how its work is handed out."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.layout.blocks import Fold, Packed, WorkerSlice
from jaxtopics.layout.packing import Layout, pack
from jaxtopics.layout.platform import current_layout
from jaxtopics.programs import compiled
from jaxtopics.types import Key, Scalar, Tree

SliceFunction = Callable[[Tree, Tree, Tree], tuple[Tree, Tree]]  # of shared values, a slice and its state


class Info(NamedTuple):
    """What a step reports. The next step needs none of it."""

    objective: Scalar  # per token; higher is better


class Phase(NamedTuple):
    """A run of steps over which the state keeps its shape."""

    steps: int
    converges: bool = False  # whether it may end sooner, once the objective has settled
    overtime: int = 0  # further steps that the driver may add while the objective still climbs fast


class Job(NamedTuple):
    """One fold's work: the values that its slices share, the slices, and each slice's own state."""

    shared: Tree
    fold: Fold
    locals: tuple[Tree, ...] | None = None

    def arguments(self) -> list[tuple[Tree, WorkerSlice, Tree]]:
        states = self.locals or [None] * len(self.fold)
        return [
            (self.shared, worker_slice, local) for worker_slice, local in zip(self.fold, states, strict=True)
        ]


class Runner:
    """Runs the pure parts of a step. This one calls them in place, so that a step is one traceable function.

    The driver's runners spread the slices over threads or devices. Functions handed to a runner are defined
    once and close over nothing, so that each is traced and compiled once, however many folds call it.
    """

    def call[T](self, function: Callable[..., T], *arguments: Tree) -> T:
        return compiled(function)(*arguments)

    def map(self, function: SliceFunction, jobs: Sequence[Job]) -> list[tuple[Tree, tuple[Tree, ...]]]:
        """For each job, the sum of its slices' statistics, and their new states.

        `function(shared, worker_slice, local)` returns `(statistics, local)`.
        """

        def do(_: None, job: Job) -> tuple[None, tuple[Tree, tuple[Tree, ...]]]:
            return None, self.collect([self.call(function, *each) for each in job.arguments()])

        return in_turn(do, None, jobs)[1]

    def map_corpus(
        self, function: SliceFunction, shared: Tree, data: Packed, locals: Sequence[Tree] | None = None
    ) -> tuple[tuple[Tree, ...], tuple[Tree, ...]]:
        """`map` over all the documents: the statistics of each fold, and its new states."""
        states = locals or [None] * len(data.folds)
        jobs = [Job(shared, *each) for each in zip(data.folds, states, strict=True)]
        by_fold, new = zip(*self.map(function, jobs), strict=True)
        return by_fold, new

    def read(self, function: SliceFunction, shared: Tree, parts: range) -> Tree:
        """The sum of the statistics over these parts of the runner's stream."""
        raise TypeError("This runner has no stream to read.")

    def fetch(self, tree: Tree) -> Tree:
        """Whole NumPy arrays."""
        return jax.device_get(tree)

    def agree(self, tree: Tree) -> Tree:
        """The first host's values, on every host."""
        return tree

    def collect(self, results: Sequence[tuple[Tree, Tree]]) -> tuple[Tree, tuple[Tree, ...]]:
        statistics, states = zip(*results, strict=True)
        return statistics[0] if len(results) == 1 else self.call(add, statistics), states


class Summed(Runner):
    """For a step inside the caller's `shard_map` or `vmap`: statistics are summed over the named axis."""

    def __init__(self, axis_name: Any) -> None:
        self.axis_name = axis_name

    def join(self, data: Packed) -> Packed:
        """One device's documents as part of the whole: numbered across the axis, with the totals of all."""
        first = jax.lax.axis_index(self.axis_name) * data.num_documents.astype(jnp.int32)

        def renumber(path: tuple[Any, ...], values: Array) -> Array:
            named = getattr(path[-1], "name", None) == "documents"
            return jnp.where(values < 0, values, values + first) if named else values

        totals = jax.lax.psum((data.word_counts, data.num_documents), self.axis_name)
        return Packed(jax.tree.map_with_path(renumber, data.folds), *totals)

    def collect(self, results: Sequence[tuple[Tree, Tree]]) -> tuple[Tree, tuple[Tree, ...]]:
        statistics, states = super().collect(results)
        return jax.lax.psum(statistics, self.axis_name), states


IN_PLACE = Runner()


class Algorithm:
    """A frozen pytree with `init` and `step`. Its priors are traced; its sizes are static.

    It runs its `phases` in turn, with `advance` between them. One that converges ends once the
    objective's relative change in a step is below `tolerance`.
    """

    objective: ClassVar[str]  # what Info.objective measures
    num_folds: ClassVar[int] = 1
    folds_at_once: ClassVar[int] = 1
    tolerance: ClassVar[float] = 1e-4
    # Whether `fit` starts it from the topics of the model's default method. With None, unless those are very large.
    warm_start: bool | None = False
    bytes_per_token: ClassVar[int] = 0  # for an algorithm that stores each token
    one_device: ClassVar[bool] = False  # whether its updates are too small to share among devices
    # A step is also small below this share of the phase's whole change.
    progress_tolerance: float | None = None

    @property
    def phases(self) -> tuple[Phase, ...]:
        return (Phase(100, converges=True),)

    def schedule(self, max_steps: int | None = None) -> tuple[Phase, ...]:
        """The phases, with `max_steps` between them. The one that converges takes up any slack."""
        phases = self.phases
        if max_steps is None:
            return phases
        main = next((i for i, phase in enumerate(phases) if phase.converges), len(phases) - 1)
        others = sum(phase.steps for phase in phases) - phases[main].steps
        allowed = (
            max_steps // 2 if phases[main].converges else max_steps * others // (others + phases[main].steps)
        )
        steps = [phase.steps * min(allowed, others) // max(others, 1) for phase in phases]
        steps[main] = max_steps - (sum(steps) - steps[main])
        return tuple(phase._replace(steps=count) for phase, count in zip(phases, steps, strict=True))

    @property
    def width(self) -> int:
        """The most numbers held for each slot of a block, which decides how many blocks fit in memory."""
        raise NotImplementedError

    def working_bytes(self, corpus: Corpus) -> float:
        """What a pass over this corpus holds besides its blocks and its tables."""
        return self.bytes_per_token * corpus.num_tokens

    def working_share(self) -> tuple[float, float]:
        """For estimates of memory: the share of the width that a document holds, and of the words that a table does."""
        return 1, 1

    def num_rows(self, num_words: int) -> int:
        """Of its tables, which may have rows for more than the words."""
        return num_words

    def adapt(self, corpus: Corpus, has_topics: bool = False) -> Self:
        """This algorithm with any sizes that depend on the corpus, or on having starting topics, filled in."""
        return self

    def with_defaults(self, **values: Any) -> Self:
        """These values in the fields that are None. What the caller gave stays."""
        own: Any = self
        unset = {name: value for name, value in values.items() if getattr(self, name) is None}
        return dataclasses.replace(own, **unset)

    def packing_key(self, corpus: Corpus) -> Hashable:
        """Fits of one class with equal keys can use the same packed data. None shares it with no other fit."""
        return ()

    def record(self) -> dict[str, Any]:
        """What the fitted model keeps of how this algorithm ran, as JSON."""
        return {}

    def pack(self, corpus: Corpus, layout: Layout | None = None) -> Packed:
        """The corpus as this algorithm's `data`, by default in the layout of the current device."""
        return pack(corpus.counts, num_folds=self.num_folds, layout=layout or current_layout(self.width))

    def init(
        self, key: Key, data: Packed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> Tree:
        """The first state: random, or at the given topics."""
        raise NotImplementedError

    def step(self, key: Key, state: Tree, data: Packed, *, run: Runner = IN_PLACE) -> tuple[Tree, Info]:
        raise NotImplementedError

    def advance(self, phase: int, state: Tree, data: Packed, *, run: Runner = IN_PLACE) -> Tree:
        """The first state of the given phase, from the last state of the one before."""
        return state

    def result(self, state: Tree, *, run: Runner = IN_PLACE) -> Tree:
        """The model's parameters, from a state of the last phase."""
        raise NotImplementedError


def run_steps(
    algorithm: Algorithm,
    key: Key,
    data: Packed,
    num_steps: int | None = None,
    topics: Float[Array, "K V"] | None = None,
    *,
    run: Runner = IN_PLACE,
) -> tuple[Tree, Info]:
    """A whole fit as one traceable function, with `num_steps` steps in all and no early stop.

    Returns the parameters and every step's `Info`, stacked.
    """
    phases = algorithm.schedule(num_steps)
    first, *keys = jax.random.split(key, 1 + len(phases))
    state, infos = algorithm.init(first, data, topics, run=run), []
    for phase, (length, *_) in enumerate(phases):
        if phase:
            state = algorithm.advance(phase, state, data, run=run)
        state, info = jax.lax.scan(
            lambda state, key: algorithm.step(key, state, data, run=run),
            state,
            jax.random.split(keys[phase], length),
        )
        infos.append(info)
    return algorithm.result(state, run=run), jax.tree.map(lambda *parts: jnp.concatenate(parts), *infos)


def in_turn[T](
    function: Callable[[Tree, Tree], tuple[Tree, T]], carry: Tree, items: Sequence[Tree]
) -> tuple[Tree, list[T]]:
    """`scan` over a list. Under a trace, items of one shape share one loop, so that the function compiles once."""
    flat = [jax.tree.flatten(item) for item in items]
    columns, structure = list(zip(*(leaves for leaves, _ in flat), strict=False)), flat[0][1]
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((carry, columns)))
    varying = {place: own for place, own in enumerate(columns) if traced and len(set(map(id, own))) > 1}
    if (
        not varying
        or len({other for _, other in flat}) > 1
        or any(len(set(map(jnp.shape, own))) > 1 for own in varying.values())
    ):
        results = []
        for item in items:
            carry, result = function(carry, item)
            results.append(result)
        return carry, results

    def turn(carry: Tree, own: dict[int, Array]) -> tuple[Tree, T]:
        return function(
            carry, jax.tree.unflatten(structure, [own.get(*each) for each in enumerate(flat[0][0])])
        )

    carry, stacked = jax.lax.scan(turn, carry, {place: jnp.stack(own) for place, own in varying.items()})
    return carry, [jax.tree.map(operator.itemgetter(index), stacked) for index in range(len(items))]


def add(trees: Sequence[Tree]) -> Tree:
    """The sum of pytrees of one structure."""
    total = trees[0]
    for tree in trees[1:]:
        total = jax.tree.map(operator.add, total, tree)
    return total
