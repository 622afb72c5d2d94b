"""Running a function of a block over new documents, and returning its results in the documents' order."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

import jax
import numpy as np
from jaxtyping import Array, Float
from scipy import sparse

from jaxtopics.algorithms.sweep import map_blocks
from jaxtopics.data.blocks import Blocks, Tier
from jaxtopics.data.packing import pack, pad, round_up
from jaxtopics.fitting.backend import Backend
from jaxtopics.kernels.rows import gather
from jaxtopics.memory import require_memory
from jaxtopics.types import Tree, on_host

# function(shared, the table's rows, block, inputs by row) -> arrays by row, alike on a document's rows
BlockFunction = Callable[[Tree, Float[Array, "R S K"], Blocks, Tree], Tree]

BATCH_ENTRIES = 1 << 23  # packed at a time, which bounds the working memory
CALL_SLOTS = 1 << 16  # in one call on a CPU; one shape then serves corpora of any size


def map_documents(
    function: BlockFunction,
    shared: Tree,
    table: Float[Array, "V K"],
    counts: sparse.csr_array,
    inputs: Tree = None,
) -> Tree:
    """NumPy arrays with one row for each document. `inputs` holds arrays over the documents, or is None."""
    backend, program = Backend(), _program(function)
    if counts.shape[0] <= 1:
        outputs = backend.call(program, shared, table, *_alone(counts, inputs))
        return jax.tree.map(lambda values: np.array(values)[0, : counts.shape[0]], outputs)
    results = None
    for first, batch in batches(counts):
        tiers = list(pieces(batch, backend, table.shape[1]))
        documents = [tier.blocks.documents for tier in tiers]
        calls = [
            (shared, table, tier, jax.tree.map(lambda values: values[first + np.maximum(rows, 0)], inputs))  # noqa: B023
            for tier, rows in zip(tiers, documents, strict=True)
        ]
        for rows, outputs in zip(documents, backend.spread(program, calls), strict=True):
            leaves, structure = jax.tree.flatten(outputs)
            results = results or _allocate(counts.shape[0], leaves)
            for result, leaf in zip(results, leaves, strict=True):
                result[first + rows[rows >= 0]] = np.asarray(leaf)[rows >= 0]
    return jax.tree.unflatten(structure, results or [])


def _allocate(num_documents: int, leaves: list[Array]) -> list[np.ndarray]:
    row_bytes = sum(math.prod(leaf.shape[2:]) * leaf.dtype.itemsize for leaf in leaves)
    job = f"The result for {num_documents:,} documents"
    require_memory(num_documents * row_bytes, job, "Take fewer at a time, as transform_batches does.")
    return [np.empty((num_documents, *leaf.shape[2:]), leaf.dtype) for leaf in leaves]


@cache
def _program(function: BlockFunction) -> Callable[..., Tree]:
    def program(shared: Tree, table: Array, tier: Tier, inputs: Tree) -> Tree:
        return map_blocks(
            lambda block, own: function(shared, gather(table, block.words), block, own), tier, inputs
        )

    return program


def _alone(counts: sparse.csr_array, inputs: Tree) -> tuple[Tier, Tree]:
    """A lone document as one row, whose width is a power of four so that few shapes are compiled."""
    slots = 4 ** max(-(-(max(counts.nnz, 1) - 1).bit_length() // 2), 2)
    words, values = pad(counts if counts.shape[0] else sparse.csr_array((1, counts.shape[1])), slots)
    inputs = jax.tree.map(lambda values: np.resize(values, (1, 1, *values.shape[1:])), inputs)
    return Tier(Blocks._make((words[None], values[None], np.zeros((1, 1), np.int32)))), inputs


def batches(counts: sparse.csr_array) -> Iterator[tuple[int, sparse.csr_array]]:
    work = counts.indptr + np.arange(len(counts.indptr))  # an empty document is work too
    cuts = np.unique([*work.searchsorted(np.arange(0, work[-1], BATCH_ENTRIES)), counts.shape[0]])
    for first, end in pairwise(cuts):
        yield first, counts if len(cuts) == 2 else counts[first:end]


def pieces(counts: sparse.csr_array, backend: Backend, width: int) -> Iterator[Tier]:
    """The packed documents, in pieces whose number of blocks is a power of two."""
    launch_slots = backend.layout(counts.nnz, width).launch_slots
    for tier in pack(counts).folds[0][0]:
        used, slots = int(tier.used or 0), tier.blocks.words[0].size
        most = round_up(max((launch_slots or CALL_SLOTS) // slots, 1) + 1) // 2
        size = min(round_up(used), most) if launch_slots else most
        for start in range(0, used, size):
            taken = np.minimum(np.arange(start, start + size), used - 1)  # the last block fills the shape
            blocks = Blocks(*(values[taken] for values in tier.blocks))
            blocks.documents[used - start :] = -1
            yield Tier(blocks, on_host(min(size, used - start)), size if launch_slots else 1)
