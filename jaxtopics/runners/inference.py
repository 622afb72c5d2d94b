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
from jaxtopics.kernels.rows import gather
from jaxtopics.layout.batching import fixed_batches, padded_rows, power_of_four
from jaxtopics.layout.blocks import Blocks, LengthBucket
from jaxtopics.layout.packing import pad
from jaxtopics.memory import require_memory
from jaxtopics.runners.backend import Backend
from jaxtopics.types import Tree

# function(shared, the table's rows, block, inputs by row) -> arrays by row, alike on a document's rows
BlockFunction = Callable[[Tree, Float[Array, "R S K"], Blocks, Tree], Tree]

BATCH_ENTRIES = 1 << 23  # packed at a time, which bounds the working memory


def map_documents(
    function: BlockFunction,
    shared: Tree,
    table: Float[Array, "V K"],
    counts: sparse.csr_array,
    inputs: Tree = None,
) -> Tree:
    """NumPy arrays with one row for each document. `inputs` holds arrays over the documents, or is None."""
    backend, program = Backend(), block_program(function)
    if counts.shape[0] <= 1:
        outputs = backend.call(program, shared, table, *_alone(counts, inputs))
        return jax.tree.map(lambda values: np.array(values)[0, : counts.shape[0]], outputs)
    results = None
    if padding := padded_rows(*table.shape) - len(table):
        table = jax.device_put(np.pad(table, ((0, padding), (0, 0))))
    for first, batch in batches(counts):
        buckets = list(fixed_batches(batch, backend.layout(batch.nnz, table.shape[1])))
        documents = [bucket.blocks.documents for bucket in buckets]
        calls = [
            (shared, table, bucket, jax.tree.map(lambda values: values[first + np.maximum(rows, 0)], inputs))  # noqa: B023
            for bucket, rows in zip(buckets, documents, strict=True)
        ]
        # The first call goes alone, so that a result that is too large is refused before the other work.
        outputs = [backend.call(program, *calls[0])]
        leaves, structure = jax.tree.flatten(outputs[0])
        results = results or _allocate(counts.shape[0], leaves)
        outputs += backend.spread(program, calls[1:])
        for rows, own in zip(documents, outputs, strict=True):
            for result, leaf in zip(results, jax.tree.leaves(own), strict=True):
                result[first + rows[rows >= 0]] = np.asarray(leaf)[rows >= 0]
    return jax.tree.unflatten(structure, results or [])


def _allocate(num_documents: int, leaves: list[Array]) -> list[np.ndarray]:
    row_bytes = sum(math.prod(leaf.shape[2:]) * leaf.dtype.itemsize for leaf in leaves)
    job = f"The result for {num_documents:,} documents"
    require_memory(num_documents * row_bytes, job, "Take fewer at a time, as transform_batches does.")
    return [np.empty((num_documents, *leaf.shape[2:]), leaf.dtype) for leaf in leaves]


@cache
def block_program(function: BlockFunction) -> Callable[..., Tree]:
    def program(shared: Tree, table: Array, bucket: LengthBucket, inputs: Tree) -> Tree:
        return map_blocks(
            lambda block, own: function(shared, gather(table, block.words), block, own), bucket, inputs
        )

    return program


def _alone(counts: sparse.csr_array, inputs: Tree) -> tuple[LengthBucket, Tree]:
    """A lone document as one row, whose width is a power of four so that few shapes are compiled."""
    slots = power_of_four(counts.nnz, 16)
    words, values = pad(counts if counts.shape[0] else sparse.csr_array((1, counts.shape[1])), slots)
    inputs = jax.tree.map(lambda values: np.resize(values, (1, 1, *values.shape[1:])), inputs)
    return LengthBucket(Blocks._make((words[None], values[None], np.zeros((1, 1), np.int32)))), inputs


def batches(counts: sparse.csr_array) -> Iterator[tuple[int, sparse.csr_array]]:
    work = counts.indptr + np.arange(len(counts.indptr))  # an empty document is work too
    cuts = np.unique([*work.searchsorted(np.arange(0, work[-1], BATCH_ENTRIES)), counts.shape[0]])
    for first, end in pairwise(cuts):
        yield first, counts if len(cuts) == 2 else counts[first:end]
