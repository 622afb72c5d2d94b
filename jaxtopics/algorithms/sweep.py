"""The loop over a slice's blocks. A kernel sees one block; how many run at once belongs to the back end."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtopics.algorithms.base import add
from jaxtopics.algorithms.recompute import recomputing
from jaxtopics.kernels.repeatable import add_in_fixed_point
from jaxtopics.layout.blocks import Blocks, LengthBucket, WorkerSlice
from jaxtopics.types import Scalar, Tree, pytree

SPAN_ROWS = 1 << 17  # a float32 sum stops growing after 2^24 terms, and drifts well before


@pytree
class Statistics:
    """Sufficient statistics. Those of slices or mini-batches combine by `+` or `psum`."""

    by_word: Float[Array, "V K"]  # expected counts
    objective: Scalar  # the documents' part of it
    totals: Tree = None  # whatever else the model sums over documents

    def __add__(self, other: Statistics) -> Statistics:
        return add([self, other])


class Visit(NamedTuple):
    """What a kernel makes of one block."""

    by_slot: Float[Array, "R S K"]  # expected counts
    objective: Scalar
    totals: Tree = None  # summed over blocks
    local: Tree = None  # kept for the block's next visit


Visitor = Callable[[Float[Array, "R S K"], Blocks, Tree], Visit]


def sweep(
    visit: Visitor, table: Float[Array, "V K"], worker_slice: WorkerSlice, local: tuple[Tree, ...] | None
) -> tuple[Statistics, tuple[Tree, ...]]:
    """Gather the table's rows for each block, visit it, and add its expected counts up by word.

    `local` has an entry for each bucket, whose arrays run over its blocks, or is None.
    """
    visit = jax.jit(visit)  # traced once for its shapes and its use
    statistics, states = None, []
    for bucket, state in zip(worker_slice, local or [None] * len(worker_slice), strict=True):
        statistics, state = _sweep_bucket(visit, table, bucket, state, statistics)
        states.append(state)
    assert statistics is not None
    return statistics, tuple(states)


def map_blocks(function: Callable[[Blocks, Tree], Tree], bucket: LengthBucket, inputs: Tree = None) -> Tree:
    """`function(block, inputs)` for every block in use, stacked. The others get zeros."""
    function = jax.jit(function)
    shapes = jax.eval_shape(function, *_one(bucket.blocks, inputs))
    outputs = jax.tree.map(lambda s: jnp.zeros((len(bucket.blocks.words), *s.shape), s.dtype), shapes)

    def turn(index: Array, outputs: Tree) -> Tree:
        new = _over_blocks(function, bucket)(*_take((bucket.blocks, inputs), index, bucket))
        return _put(outputs, _in_use(new, None, index, bucket), index, bucket)

    return jax.lax.fori_loop(0, _turns(bucket), turn, _like_blocks(outputs, bucket))


def _sweep_bucket(
    visit: Visitor, table: Array, bucket: LengthBucket, local: Tree, statistics: Statistics | None
) -> tuple[Statistics, Tree]:
    if statistics is None:
        rows = _one(bucket.blocks)[0].gather(table)
        shapes = jax.eval_shape(visit, rows, *_one(bucket.blocks, local))
        width = table.shape[1] if shapes.by_slot.shape == rows.shape else shapes.by_slot.shape[-1]
        by_word = jnp.zeros((len(table), width), shapes.by_slot.dtype)
        sums = jax.tree.map(lambda s: jnp.zeros(s.shape, s.dtype), (shapes.objective, shapes.totals))
        statistics = _like_blocks(Statistics(by_word, *sums), bucket)

    def visit_many(by_word: Array, blocks: Blocks, old: Tree, index: Array) -> tuple[Array, Tree, Tree]:
        by_slot, *sums, state = jax.vmap(visit)(blocks.gather(table), blocks, old)
        by_slot, sums = _in_use((by_slot, sums), None, index, bucket)
        sums = jax.tree.map(lambda values: values.sum(0), sums)
        return blocks.scatter(by_word, by_slot, add_in_fixed_point), sums, _in_use(state, old, index, bucket)

    def turn(index: Array, carry: tuple[Statistics, Tree]) -> tuple[Statistics, Tree]:
        statistics, local = carry
        block, old = _take((bucket.blocks, local), index, bucket)
        if bucket.blocks_per_call == 1:
            by_slot, *sums, state = visit(block.gather(table), block, old)
            by_word = block.scatter(statistics.by_word, by_slot)
        else:
            by_word, sums, state = recomputing(
                visit_many, block.words.shape, statistics.by_word, block, old, index
            )
        sums = add([[statistics.objective, statistics.totals], sums])
        return Statistics(by_word, *sums), _put(local, state, index, bucket)

    carry, turns = (statistics, _like_blocks(local, bucket)), _turns(bucket)
    span = max(SPAN_ROWS // bucket.blocks.words.shape[1], 1)
    if len(bucket.blocks.words) // bucket.blocks_per_call <= span:
        return jax.lax.fori_loop(0, turns, turn, carry)

    def sum_span(index: Array, carry: tuple[Statistics, Tree]) -> tuple[Statistics, Tree]:
        zeros = _like_blocks(jax.tree.map(jnp.zeros_like, carry[0]), bucket)
        end = jnp.minimum((index + 1) * span, turns)
        part, local = jax.lax.fori_loop(index * span, end, turn, (zeros, carry[1]))
        return carry[0] + part, local

    return jax.lax.fori_loop(0, -(-turns // span), sum_span, carry)


def _in_use(new: Tree, old: Tree, index: Array, bucket: LengthBucket) -> Tree:
    """A call's results, with the old values or else zeros for the blocks that lie past the sample."""
    if bucket.used is None or bucket.blocks_per_call == 1:
        return new
    used = index * bucket.blocks_per_call + jnp.arange(bucket.blocks_per_call, dtype=jnp.int32) < bucket.used

    def choose(values: Array, other: Array | int = 0) -> Array:
        return jnp.where(jnp.expand_dims(used, range(1, values.ndim)), values, other)

    return jax.tree.map(choose, new) if old is None else jax.tree.map(choose, new, old)


def _over_blocks(function: Callable[..., Tree], bucket: LengthBucket) -> Callable[..., Tree]:
    return function if bucket.blocks_per_call == 1 else jax.vmap(function)


def _turns(bucket: LengthBucket) -> int | Array:
    """A single call is always made, since the host would otherwise wait to learn whether it is needed."""
    most = len(bucket.blocks.words) // bucket.blocks_per_call
    if bucket.used is None or most == 1 < bucket.blocks_per_call:
        return most
    return -(-bucket.used // bucket.blocks_per_call)


def _one(*trees: Tree) -> Tree:
    return jax.tree.map(lambda values: values[0], trees)


def _take(tree: Tree, index: Array, bucket: LengthBucket) -> Tree:
    def take(values: Array) -> Array:
        taken = jax.lax.dynamic_slice_in_dim(
            values, index * bucket.blocks_per_call, bucket.blocks_per_call, allow_negative_indices=False
        )
        return taken[0] if bucket.blocks_per_call == 1 else taken

    return jax.tree.map(take, tree)


def _put(tree: Tree, new: Tree, index: Array, bucket: LengthBucket) -> Tree:
    def put(values: Array, part: Array) -> Array:
        part = part[None] if bucket.blocks_per_call == 1 else part
        return jax.lax.dynamic_update_slice_in_dim(
            values, part, index * bucket.blocks_per_call, 0, allow_negative_indices=False
        )

    return jax.tree.map(put, tree, new)


def _like_blocks(tree: Tree, bucket: LengthBucket) -> Tree:
    """A loop's carry must lie on the mesh of the blocks that feed it, and in `shard_map` vary over the same axes."""
    kind = jax.typeof(bucket.blocks.counts)
    axes, mesh = kind.manual_axis_type.varying, kind.sharding.mesh
    if mesh.are_all_axes_explicit:
        return jax.sharding.reshard(tree, jax.NamedSharding(mesh, jax.P()))

    def vary(values: Array) -> Array:
        missing = axes - jax.typeof(values).manual_axis_type.varying
        return jax.lax.pcast(values, tuple(missing), to="varying") if missing else values

    return jax.tree.map(vary, tree) if axes else tree
