"""The runner that reads parts of a stream ahead of the device, and adds their statistics over hosts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, islice, repeat
from typing import Any, TypeVar

import jax

from jaxtopics.algorithms.base import Job, ShardFunction, add
from jaxtopics.data.blocks import Fold
from jaxtopics.data.packing import Layout
from jaxtopics.data.streams import Part, Stream, map_ahead
from jaxtopics.fitting.backend import Backend, in_this_context, num_cores
from jaxtopics.fitting.mesh import sum_over_hosts
from jaxtopics.programs import compiled
from jaxtopics.types import Tree

T = TypeVar("T")

CORES_PER_READER = 4  # on a CPU, where packing takes a small share of a pass
MOST_READERS = 32


class Streaming(Backend):
    """Wraps the runner of this host's devices. Hosts work at their own pace, and meet once in each part."""

    def __init__(self, local: Backend, stream: Stream, layout: Layout, num_hosts: int = 1) -> None:
        vars(self).update(vars(local))
        self.local, self.stream, self.num_hosts, self.steps_per_check = local, stream, num_hosts, 1
        self._layout = layout
        self._depth = (
            -(-local.num_threads // CORES_PER_READER) if local.on_cpu else min(num_cores(), MOST_READERS)
        )
        self._readers, self._feeder = ThreadPoolExecutor(self._depth), ThreadPoolExecutor(1)
        self._pieces: Iterator[Fold | None] = iter(())
        self._next_part: Part | None = None

    def call(self, function: Callable[..., T], *arguments: Tree) -> T:
        return self.local.call(function, *arguments)

    def fetch(self, tree: Tree) -> Tree:
        return self.local.fetch(tree)

    def put_like(self, values: Any, like: Any) -> Any:
        return self.local.put_like(values, like)

    def map(self, function: ShardFunction, jobs: Sequence[Job]) -> list[tuple[Tree, Any]]:
        if not isinstance(jobs[0].fold, Part):
            return self.local.map(function, jobs)
        return [(self._sum_over_hosts(self._read(function, job)), None) for job in jobs]

    def agree(self, tree: Tree) -> Tree:
        """The first host's values, on every host."""
        if self.num_hosts == 1:
            return tree
        return self._sum_over_hosts(self.call(_scale, tree, jax.process_index() == 0))

    def close(self) -> None:
        for pool in self._feeder, self._readers:
            pool.shutdown(wait=False, cancel_futures=True)

    def _sum_over_hosts(self, tree: Tree) -> Tree:
        return tree if self.num_hosts == 1 else sum_over_hosts(tree, self.local)

    def _read(self, function: ShardFunction, job: Job) -> Tree:
        part = Part(*job.fold)
        if part != self._next_part:
            pieces = in_this_context(partial(next, self._all_pieces(part)))
            self._pieces = map_ahead(self._feeder, pieces, repeat(()), 1)
        self._next_part, total = None, None
        while (piece := next(self._pieces)) is not None:
            [(statistics, _)] = self.local.map(function, [Job(job.shared, piece)])
            # Waiting for the piece before keeps one queued on the device, and no more.
            total = statistics if total is None else _add_into(jax.block_until_ready(total), statistics)
        self._next_part = self.stream.following(part)
        return total

    def _all_pieces(self, first: Part) -> Iterator[Fold | None]:
        """The pieces of this part and of those that follow, round and round, with None after each part."""
        stream = self.stream

        def parts() -> Iterator[Part]:
            return accumulate(repeat(None), lambda part, _: stream.following(part), initial=first)

        wanted = ((spans,) for part in parts() for spans in stream.chunks(part))
        chunks = map_ahead(self._readers, in_this_context(stream.read), wanted, self._depth)
        for part in parts():
            own = islice(chunks, len(stream.chunks(part)))
            yield from map(self.local.put_fold, stream.pieces(part, own, self._layout))
            yield None


@partial(compiled, donate_argnums=0)
def _add_into(total: Tree, new: Tree) -> Tree:
    return add([total, new])


def _scale(tree: Tree, keep: Any) -> Tree:
    return jax.tree.map(lambda values: values * keep.astype(values.dtype), tree)
