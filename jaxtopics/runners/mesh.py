"""The runner for several devices, on one host or many: `shard_map` over documents, and `psum` of the statistics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxtopics.algorithms import Job
from jaxtopics.algorithms.base import SliceFunction
from jaxtopics.layout.blocks import Fold, Packed
from jaxtopics.layout.packing import Layout
from jaxtopics.layout.platform import accelerator_layout
from jaxtopics.programs import compiled
from jaxtopics.runners.backend import Backend
from jaxtopics.types import Tree

HOSTS, DOCUMENTS, TOPICS = "hosts", "documents", "topics"


class _Scalars(NamedTuple):
    """A number of each shard's own, such as how many blocks it uses."""

    values: Any


class Placement(NamedTuple):
    """Which arrays are split by topic: those with one axis of words and one that the mesh divides."""

    mesh: Mesh
    num_words: int

    def spec(self, shape: tuple[int, ...]) -> PartitionSpec:
        parts = self.mesh.shape[TOPICS]
        if parts > 1 and len(shape) == 2 and self.num_words in shape:
            by_word = shape[0] == self.num_words
            if shape[by_word] % parts == 0:
                return PartitionSpec(None, TOPICS) if by_word else PartitionSpec(TOPICS, None)
        return PartitionSpec()

    def constrain(self, tree: Tree) -> Tree:
        def constrain(values: Any) -> Any:
            spec = self.spec(np.shape(values))
            return (
                jax.lax.with_sharding_constraint(values, NamedSharding(self.mesh, spec)) if spec else values
            )

        return jax.tree.map(constrain, tree)


class MeshBackend(Backend):
    """A fold's shards are joined end to end into one, whose arrays are split over the mesh's documents axis.

    The topics axis is left to the compiler: it splits the kernels' arrays along K, and adds up what they contract.
    """

    def __init__(self, devices: Sequence[Any], num_words: int, topic_shards: int = 1) -> None:
        super().__init__(1, next(each for each in devices if each.process_index == jax.process_index()))
        self.mesh = Mesh(np.reshape(np.array(devices), (-1, topic_shards)), (DOCUMENTS, TOPICS))
        self.placement = Placement(self.mesh, num_words)
        self.num_hosts = len({each.process_index for each in devices})
        self.shape = self.mesh.shape[DOCUMENTS], topic_shards

    def layout(self, num_entries: int, width: int, folds_at_once: int = 1, num_folds: int = 1) -> Layout:
        one = (
            Layout()
            if self.on_cpu
            else accelerator_layout(-(-width // self.shape[1]), self.memory, self.resident)
        )
        return one._replace(num_slices=self.shape[0])

    def put(self, data: Packed) -> Packed:
        totals = jax.tree.map(partial(_spread, NamedSharding(self.mesh, PartitionSpec())), data.totals)
        return Packed(tuple(map(self.put_fold, data.folds)), totals.word_counts, totals.num_documents)

    def put_fold(self, fold: Fold) -> Fold:
        """Each host sends its own devices their shards."""
        sharding = NamedSharding(self.mesh, PartitionSpec(DOCUMENTS))

        def join(*parts: Any) -> Any:
            arrays = [np.atleast_1d(part) for part in parts]
            size, *rest = arrays[0].shape

            def part_at(index: Any) -> Any:
                return arrays[(index[0].start or 0) // size]

            joined = jax.make_array_from_callback((len(arrays) * size, *rest), sharding, part_at)
            return joined if np.ndim(parts[0]) else _Scalars(joined)

        return (jax.tree.map(join, *fold),)

    def put_like(self, values: Any, like: Any) -> Any:
        return (
            _spread(like.sharding, values)
            if getattr(like, "committed", False)
            else super().put_like(values, like)
        )

    def fetch(self, tree: Tree) -> Tree:
        def fetch(values: Any) -> Any:
            if not isinstance(values, jax.Array) or values.is_fully_addressable or values.is_fully_replicated:
                return np.asarray(values)
            return multihost_utils.process_allgather(values, tiled=True)

        return jax.tree.map(fetch, tree)

    def call[T](self, function: Callable[..., T], *arguments: Tree) -> T:
        if self.shape[1] == 1:
            return super().call(function, *arguments)
        return _constrained(function, self.placement)(*arguments)

    def map(self, function: SliceFunction, jobs: Sequence[Job]) -> list[tuple[Tree, tuple[Tree, ...]]]:
        results = []
        for job in jobs:
            [arguments] = job.arguments()
            statistics, local = mapped(function, self.placement)(*arguments)
            if self.on_cpu:  # its collectives can deadlock if many programs are queued
                jax.block_until_ready((statistics, local))
            results.append((statistics, (local,)))
        return results


@cache
def mapped(function: SliceFunction, placement: Placement) -> Any:
    def on_device(shared: Tree, shard: Tree, local: Tree) -> tuple[Tree, Tree]:
        statistics, local = function(shared, *_own((shard, local)))
        local = jax.tree.map(lambda values: values if values.ndim else _Scalars(values[None]), local)
        if mesh.shape[DOCUMENTS] == 1:  # XLA refuses a sum over one device while it splits the topics
            return statistics, local
        return jax.lax.psum(statistics, DOCUMENTS), local

    whole, split, mesh = PartitionSpec(), PartitionSpec(DOCUMENTS), placement.mesh
    over_documents = jax.shard_map(
        on_device,
        mesh=mesh,
        in_specs=(whole, split, split),
        out_specs=(whole, split),
        axis_names={DOCUMENTS} if mesh.shape[TOPICS] > 1 else {DOCUMENTS, TOPICS},
        check_vma=False,
    )

    def program(shared: Tree, shard: Tree, local: Tree) -> tuple[Tree, Tree]:
        statistics, local = over_documents(shared, shard, local)
        return placement.constrain(statistics), local

    return compiled(program)


def sum_over_hosts(tree: Tree, local: Backend) -> Tree:
    """Add up arrays that each host holds on its own devices. Every host must have as many."""
    placement = local.placement if isinstance(local, MeshBackend) else _alone(local.device)
    own = placement.mesh
    places = [jax.local_devices(backend=local.device.platform).index(device) for device in own.devices.flat]
    hosts = [jax.local_devices(host, local.device.platform) for host in range(jax.process_count())]
    everyone = Mesh(np.array(hosts)[:, places].reshape(-1, *own.devices.shape), (HOSTS, *own.axis_names))

    def total(values: Any) -> Any:
        spec = placement.spec(values.shape)
        parts = [
            shard.data[None] for shard in jax.device_put(values, NamedSharding(own, spec)).addressable_shards
        ]
        stacked = jax.make_array_from_single_device_arrays(
            (len(hosts), *values.shape), NamedSharding(everyone, PartitionSpec(HOSTS, *spec)), parts
        )
        parts = [
            shard.data for shard in _sum_first(NamedSharding(everyone, spec))(stacked).addressable_shards
        ]
        if own.size == 1:
            return jax.block_until_ready(parts[0])
        summed = jax.make_array_from_single_device_arrays(values.shape, NamedSharding(own, spec), parts)
        return jax.block_until_ready(summed)

    return jax.tree.map(total, tree)


def _alone(device: Any) -> Placement:
    return Placement(Mesh(np.array([[device]]), (DOCUMENTS, TOPICS)), 0)


@cache
def _sum_first(sharding: NamedSharding) -> Any:
    return compiled(lambda values: values.sum(0, dtype=values.dtype), out_shardings=sharding)


@cache
def _constrained[T](function: Callable[..., T], placement: Placement) -> Any:
    return compiled(lambda *arguments: placement.constrain(function(*arguments)))


def _spread(sharding: Any, values: Any) -> jax.Array:
    values = np.asarray(values)
    return jax.make_array_from_callback(values.shape, sharding, values.__getitem__)


def _own(tree: Tree) -> Tree:
    return jax.tree.map(
        lambda node: node.values[0] if isinstance(node, _Scalars) else node,
        tree,
        is_leaf=lambda node: isinstance(node, _Scalars),
    )
