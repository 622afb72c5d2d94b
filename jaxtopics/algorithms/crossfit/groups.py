"""Many topics, coarse to fine, at a cost that hardly follows their number.

A short fit finds broad topics, and each becomes a group of 16. A document then works only on the few groups that it
uses most, and a group keeps rows only for the words that it uses.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxtopics.algorithms.sweep import Statistics, Visitor, map_blocks, sweep
from jaxtopics.kernels.leave_out import fold_in
from jaxtopics.kernels.rows import TINY, gather, normalize
from jaxtopics.layout.blocks import GROUP, Blocks, GroupedBlocks, LengthBucket, WorkerSlice
from jaxtopics.layout.packing import MAX_SLOTS, round_up
from jaxtopics.random import uniform
from jaxtopics.types import Key, Tree

KEPT_MASS = 0.99  # of the tokens, which the groups' own rows must hold
CHOOSING_STEPS, CHOOSING_ALPHA = 6, 0.05  # of the inference that finds a document's groups
NOISE = 0.1  # A group's topics start nearly alike, because those that part slowly end up better.


class Vocabularies(NamedTuple):
    """Which words have a row in each group. The last row stands for all the others."""

    rows: Int[Array, "V G"]
    others: Float[Array, "V G"]  # each word's share of the last row


class GroupedCounts(NamedTuple):
    """The documents of a length bucket: their counts in their own groups."""

    counts: Float[Array, "B R C"]
    groups: Int[Array, "B R A"]


def choose_vocabularies(
    broad: Float[np.ndarray, "V G"], num_words: int
) -> tuple[Vocabularies, Float[np.ndarray, "M G"], Float[np.ndarray, " M"]]:
    """Each group's likeliest words, with the broad counts in their rows and the number of words in each row."""
    broad = broad[:num_words]  # Any further rows are padding.
    order = np.argsort(-broad, axis=0, kind="stable")
    ranked = np.maximum(np.take_along_axis(broad, order, 0), 0)
    mass = ranked.sum(1, dtype=np.float64).cumsum()
    size = min(round_up(mass.searchsorted(KEPT_MASS * mass[-1]) + 2, bits=3), len(broad))
    rows = np.minimum(np.argsort(order, axis=0), size - 1).astype(np.int32)
    rest = ranked[size - 1 :].sum(0, keepdims=True)
    others = np.where(rows == size - 1, np.maximum(broad, 0) / (rest + TINY), 0)
    row_words = np.append(np.ones(size - 1), num_words - size + 1).astype(broad.dtype)
    return Vocabularies._make((rows, others)), np.vstack([ranked[: size - 1], rest]), row_words


def whole_vocabularies(broad: Float[Array, "V G"]) -> Vocabularies:
    """A row for every word in every group."""
    rows = jnp.broadcast_to(jnp.arange(len(broad), dtype=jnp.int32)[:, None], broad.shape)
    return Vocabularies(rows, jnp.ones_like(broad))


def in_all_words(counts: Float[Array, "M K"], vocabularies: Vocabularies) -> Float[Array, "V K"]:
    rows, others = vocabularies
    own = gather(
        counts.reshape(-1, GROUP), rows * rows.shape[1] + jnp.arange(rows.shape[1], dtype=jnp.int32)[None, :]
    )
    return (own * jnp.where(rows == len(counts) - 1, others, 1)[..., None]).reshape(len(rows), -1)


def choose_groups(
    broad: Float[Array, "V G"], num_active: int, block: Blocks
) -> tuple[Float[Array, "R A"], Int[Array, "R A"]]:
    """The groups that each row's document uses most under the broad topics, after its counts in them."""
    rows = block.gather(broad)
    by_group = fold_in(
        rows, block.counts, jnp.full_like(rows[:, 0], CHOOSING_ALPHA), block.documents, CHOOSING_STEPS
    )
    return tuple(jax.lax.top_k(by_group, min(num_active, broad.shape[1])))  # type: ignore[return-value]


def with_groups(blocks: Blocks, groups: Int[Array, "*B R A"], rows: Int[Array, "V G"]) -> GroupedBlocks:
    """The blocks, with the place in a table of each slot's word in each of its document's groups."""
    num_groups, own = rows.shape[1], groups[..., None, :]
    cells = gather(rows.ravel(), blocks.words[..., None] * num_groups + own) * num_groups + own
    return GroupedBlocks(*blocks, groups, cells)


def sweep_groups(
    e_step: Visitor,
    table: Float[Array, "M K"],
    worker_slice: WorkerSlice,
    local: Any,
    rows: Int[Array, "V G"],
) -> tuple[Statistics, tuple[GroupedCounts, ...]]:
    counts, groups = zip(*local, strict=True)
    buckets = tuple(
        replace(bucket, blocks=with_groups(bucket.blocks, own, rows))  # type: ignore[arg-type]
        for bucket, own in zip(worker_slice, groups, strict=True)
    )
    statistics, counts = sweep(e_step, table, buckets, counts)
    return statistics, tuple(map(GroupedCounts, counts, groups))


def deal_within_groups(
    inputs: tuple[Any, Key, Array], worker_slice: WorkerSlice, _: None
) -> tuple[None, Tree]:
    """Each document's groups, with its tokens in each dealt at random among the group's topics."""
    em, key, broad = inputs

    def deal(num_active: int, block: Blocks, _: None) -> GroupedCounts:
        counts, groups = choose_groups(broad, num_active, block)
        shape = groups.shape[1], GROUP
        draws = (
            jax.vmap(lambda row: -jnp.log(uniform(key, shape, stream=jnp.maximum(row, 0))))(block.documents)
            ** NOISE
        )
        return GroupedCounts((normalize(draws) * counts[..., None]).reshape(len(counts), -1), groups)

    return None, tuple(map_blocks(partial(deal, num_active(em, bucket)), bucket) for bucket in worker_slice)


def num_active(em: Any, bucket: LengthBucket) -> int:
    """The documents of the wider buckets are long, and use twice as many groups."""
    return em.settings.active_groups * (1 + (bucket.blocks.words.shape[2] > MAX_SLOTS))  # type: ignore[no-any-return]
