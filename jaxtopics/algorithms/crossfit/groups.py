"""Many topics, coarse to fine, at a cost that hardly follows their number.

A short fit finds broad topics, and each becomes a group of 16. A document then works only on the few groups that it
uses most, and a group keeps rows only for the words that it uses. A document keeps no counts between passes: among
so many topics, those that it began with would hold it in a poor optimum.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxtopics.algorithms.sweep import map_blocks
from jaxtopics.kernels.leave_out import fold_in
from jaxtopics.kernels.merge import joining_costs, overlap
from jaxtopics.kernels.rows import TINY, gather
from jaxtopics.layout.blocks import GROUP, Blocks, GroupedBlocks, LengthBucket, WorkerSlice
from jaxtopics.layout.packing import MAX_SLOTS, round_up

KEPT_MASS = 0.99  # of the tokens, which the groups' own rows must hold
# Rare words are smeared over all the groups, so past this many rows a group gets only one for every few tokens.
MANY_ROWS, TOKENS_A_ROW = 1 << 15, 8
CHOOSING_STEPS, CHOOSING_ALPHA = 6, 0.05  # of the inference that finds a document's groups

DocumentGroups = tuple[Int[Array, "B R A"], ...]  # for each length bucket


class Vocabularies(NamedTuple):
    """Which words have a row in each group. The last row stands for all the others."""

    rows: Int[Array, "V G"]
    others: Float[Array, "V G"]  # each word's share of the last row


def choose_vocabularies(
    broad: Float[np.ndarray, "V G"], num_words: int
) -> tuple[Vocabularies, Float[np.ndarray, "M G"], Float[np.ndarray, " M"]]:
    """Each group's likeliest words, with the broad counts in their rows and the number of words in each row."""
    broad = broad[:num_words]  # Any further rows are padding.
    order = np.argsort(-broad, axis=0, kind="stable")
    ranked = np.maximum(np.take_along_axis(broad, order, 0), 0)
    mass = ranked.sum(1, dtype=np.float64).cumsum()
    supported = max(int(mass[-1] / (TOKENS_A_ROW * broad.shape[1])), MANY_ROWS)
    size = min(round_up(min(mass.searchsorted(KEPT_MASS * mass[-1]) + 2, supported), bits=3), len(broad))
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
    inputs: tuple[Any, Float[Array, "V G"]], worker_slice: WorkerSlice, _: None = None
) -> tuple[None, DocumentGroups]:
    """The groups that each row's document uses most under the broad topics."""
    em, broad = inputs

    def choose(num_active: int, block: Blocks, _: None) -> Int[Array, "R A"]:
        rows = block.gather(broad)
        alpha = jnp.full_like(rows[:, 0], CHOOSING_ALPHA)
        by_group = fold_in(rows, block.counts, alpha, block.documents, CHOOSING_STEPS)
        return jax.lax.top_k(by_group, min(num_active, broad.shape[1]))[1]

    def in_bucket(bucket: LengthBucket) -> Int[Array, "B R A"]:
        # The documents of the wider buckets are long, and use twice as many groups.
        wide = bucket.blocks.words.shape[2] > MAX_SLOTS
        return map_blocks(partial(choose, em.settings.active_groups * (1 + wide)), bucket)

    return None, tuple(map(in_bucket, worker_slice))


def worth_in_groups(counts: Float[Array, "M K"]) -> Float[Array, " K"]:
    """Each topic's worth beside the others of its group, which has spare topics if it has few themes."""
    overlaps = jax.vmap(overlap, 1)(counts.reshape(len(counts), -1, GROUP))
    return jax.vmap(joining_costs)(overlaps)[1].ravel()


def in_groups(worker_slice: WorkerSlice, groups: DocumentGroups, rows: Int[Array, "V G"]) -> WorkerSlice:
    """The blocks, with the place in a table of each slot's word in each of its document's groups."""
    num_groups = rows.shape[1]

    def grouped(bucket: LengthBucket, own: Int[Array, "B R A"]) -> LengthBucket:
        places = bucket.blocks.words[..., None] * num_groups + own[..., None, :]
        blocks: Any = GroupedBlocks(
            *bucket.blocks, own, gather(rows.ravel(), places) * num_groups + own[..., None, :]
        )
        return replace(bucket, blocks=blocks)

    return tuple(map(grouped, worker_slice, groups))
