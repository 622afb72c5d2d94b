"""Running a function of a block over new sequences, and returning its results in the tokens' order."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

import numpy as np
from jaxtyping import Array, Bool, Float

from jaxtopics.algorithms.sweep import map_blocks
from jaxtopics.data.blocks import Blocks, Tier
from jaxtopics.data.sequences import Sequences
from jaxtopics.data.strands import strands
from jaxtopics.fitting.backend import Backend
from jaxtopics.kernels.rows import gather
from jaxtopics.types import Tree

TokenFunction = Callable[[Tree, Float[Array, "T L K"], Blocks], Array]  # its result starts with (T, L)

BATCH_ENTRIES = 1 << 23  # tokens × states at a time, which bounds the working memory


def map_tokens(
    function: TokenFunction,
    shared: Tree,
    table: Float[Array, "V K"],
    sequences: Sequences,
    seen: Bool[np.ndarray, " tokens"] | None = None,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each run of documents, their rows and a result for each of their tokens. Runs with none are skipped.

    Tokens that are not `seen` reach the function with count 0.
    """
    backend, offsets = Backend(), sequences.offsets
    step = max(BATCH_ENTRIES // table.shape[1], 1)
    cuts = np.unique([*offsets.searchsorted(np.arange(0, offsets[-1], step)), len(offsets) - 1])
    for first, end in pairwise(cuts):
        rows = np.arange(first, end)
        batch, result = sequences[rows], None
        layout = backend.layout(len(batch.words), table.shape[1])
        for tiers, tokens in strands(batch, layout, bits=2):
            if seen is not None:
                masks = seen[offsets[first] + np.maximum(tokens, 0)]
                tiers = tuple(map(_hide, tiers, masks))
            outputs = backend.spread(_program(function), [(shared, table, tier) for tier in tiers])
            for places, values in zip(tokens, map(np.asarray, outputs), strict=True):
                if result is None:
                    result = np.empty((len(batch.words), *values.shape[3:]), values.dtype)
                result[places[places >= 0]] = values[places >= 0]
        if result is not None:
            yield rows, result


def _hide(tier: Tier, seen: Bool[np.ndarray, "B T L"]) -> Tier:
    return dataclasses.replace(tier, blocks=tier.blocks._replace(counts=tier.blocks.counts * seen))


@cache
def _program(function: TokenFunction) -> Callable[..., Array]:
    def program(shared: Tree, table: Array, tier: Tier) -> Array:
        return map_blocks(lambda block, _: function(shared, gather(table, block.words), block), tier)

    return program
