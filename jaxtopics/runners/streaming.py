"""The runner that reads parts of a stream ahead of the device, and adds their statistics over hosts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, islice, repeat
from typing import Any

import jax

from jaxtopics.algorithms import Job, add
from jaxtopics.algorithms.base import SliceFunction
from jaxtopics.layout.blocks import Fold, Packed
from jaxtopics.layout.packing import Layout
from jaxtopics.layout.streams import Stream
from jaxtopics.programs import compiled
from jaxtopics.runners.backend import Backend, in_this_context, num_cores
from jaxtopics.runners.mesh import sum_over_hosts
from jaxtopics.threads import map_ahead
from jaxtopics.types import Tree

CORES_PER_READER = 4  # on a CPU, where packing takes a small share of a pass
MOST_READERS = 32


class Streaming(Backend):
    """Wraps the runner of this host's devices. Hosts work at their own pace, and meet once in each part."""

    def __init__(self, local: Backend, stream: Stream, layout: Layout, num_hosts: int = 1) -> None:
        vars(self).update(vars(local))
        self.local, self.stream, self.num_hosts = local, stream, num_hosts
        self._layout = layout
        self._depth = (
            -(-local.num_threads // CORES_PER_READER) if local.on_cpu else min(num_cores(), MOST_READERS)
        )
        self._readers, self._feeder = ThreadPoolExecutor(self._depth), ThreadPoolExecutor(1)
        self._batches: Iterator[Fold | None] = iter(())
        self._next_parts: range | None = None

    def call[T](self, function: Callable[..., T], *arguments: Tree) -> T:
        return self.local.call(function, *arguments)

    def fetch(self, tree: Tree) -> Tree:
        return self.local.fetch(tree)

    def put_like(self, values: Any, like: Any) -> Any:
        return self.local.put_like(values, like)

    def map(self, function: SliceFunction, jobs: Sequence[Job]) -> list[tuple[Tree, Any]]:
        return self.local.map(function, jobs)

    def map_corpus(
        self, function: SliceFunction, shared: Tree, data: Packed, locals: Sequence[Tree] | None = None
    ) -> tuple[tuple[Tree, ...], tuple[Tree, ...]]:
        """Data that holds no documents stands for the whole stream, where no document keeps a state."""
        if data.folds:
            return super().map_corpus(function, shared, data, locals)
        return (self.read(function, shared, range(len(self.stream))),), (None,)

    def read(self, function: SliceFunction, shared: Tree, parts: range) -> Tree:
        if parts != self._next_parts:
            batches = in_this_context(partial(next, self._all_batches(parts)))
            self._batches = map_ahead(self._feeder, batches, repeat(()), 1)
        self._next_parts, total = None, None
        while (batch := next(self._batches)) is not None:
            [(statistics, _)] = self.local.map(function, [Job(shared, batch)])
            # Waiting for the batch before keeps one queued on the device, and no more.
            total = statistics if total is None else _add_into(jax.block_until_ready(total), statistics)
        self._next_parts = self.stream.following(parts)
        return self._sum_over_hosts(total)

    def agree(self, tree: Tree) -> Tree:
        if self.num_hosts == 1:
            return tree
        return self._sum_over_hosts(self.call(_scale, tree, jax.process_index() == 0))

    def close(self) -> None:
        for pool in self._feeder, self._readers:
            pool.shutdown(wait=False, cancel_futures=True)

    def _sum_over_hosts(self, tree: Tree) -> Tree:
        return tree if self.num_hosts == 1 else sum_over_hosts(tree, self.local)

    def _all_batches(self, first: range) -> Iterator[Fold | None]:
        """The batches of these parts and of those that follow, round and round, with None after each range."""
        stream = self.stream

        def parts() -> Iterator[range]:
            return accumulate(repeat(None), lambda part, _: stream.following(part), initial=first)

        wanted = ((spans,) for part in parts() for spans in stream.chunks(part))
        chunks = map_ahead(self._readers, in_this_context(stream.read), wanted, self._depth)
        for part in parts():
            own = islice(chunks, len(stream.chunks(part)))
            yield from map(self.local.put_fold, stream.batches(part, own, self._layout))
            yield None


@partial(compiled, donate_argnums=0)
def _add_into(total: Tree, new: Tree) -> Tree:
    return add([total, new])


def _scale(tree: Tree, keep: Any) -> Tree:
    return jax.tree.map(lambda values: values * keep.astype(values.dtype), tree)
