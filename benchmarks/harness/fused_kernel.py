"""A candidate for the default method's E-step on a Hopper GPU: gather, updates and add in one Mosaic kernel.

Each document is one row of 64 or 128 slots, over 128 topics. No array of slots × topics leaves the chip.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams  # JAX 0.12 does not export it.
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array, Float, Int

from jaxtopics.kernels import leave_out
from jaxtopics.kernels.repeatable import add_in_fixed_point
from jaxtopics.kernels.rows import TINY, gather

TOPICS, STEPS = 128, 3
Result = tuple[Float[Array, "V K"], Float[Array, "D K"]]  # the expected counts by word, and by document


def unfused(
    table: Float[Array, "V K"],
    alpha: Float[Array, " K"],
    words: Int[Array, "D N"],
    counts: Float[Array, "D N"],
    by_document: Float[Array, "D K"],
) -> Result:
    """The same work by the library's kernels."""
    likelihood, prior = gather(table, words), jnp.broadcast_to(alpha, by_document.shape)
    beliefs = leave_out.resume(likelihood, by_document, prior)
    for _ in range(STEPS):
        beliefs = leave_out.update(beliefs, likelihood, counts, prior, None, jnp.minimum(counts, 1))
    by_slot = beliefs.shares * (counts * beliefs.scale)[..., None]
    return add_in_fixed_point(jnp.zeros_like(table), words, by_slot), beliefs.by_document


def fused(
    table: Float[Array, "V K"],
    alpha: Float[Array, " K"],
    words: Int[Array, "D N"],
    counts: Float[Array, "D N"],
    by_document: Float[Array, "D K"],
    interpret: bool = False,
) -> Result:
    """The sums are in fixed point, with each word's unit set by its count."""
    num_documents, slots = words.shape
    tile = plgpu.Layout.WGMMA
    totals = jnp.zeros(len(table), jnp.int32).at[words].add(jnp.ceil(counts).astype(jnp.int32))
    units = 2.0**30 / jnp.maximum(totals, 1).astype(table.dtype)
    sums = jax.new_ref(jnp.zeros(table.shape, jnp.int32))

    def by_slot(values: Array) -> Array:
        return plgpu.layout_cast(jax.lax.broadcast_in_dim(values, (slots, TOPICS), (0,)), tile)

    def by_topic(values: Array) -> Array:
        return plgpu.layout_cast(jax.lax.broadcast_in_dim(values, (slots, TOPICS), (1,)), tile)

    def kernel(*references: Any) -> None:
        table, alpha, words, counts, weights, old, rows, new, staged = references
        document = jax.lax.axis_index("document")
        ids = [words[document, slot] for slot in range(slots)]
        for slot, row in enumerate([table[word] for word in ids]):
            staged[slot] = row
        likelihood = plgpu.load(staged, layout=tile, optimized=False)
        tokens, weight = (
            plgpu.load(each.at[document], layout=tile.reduce(1), optimized=False)
            for each in (counts, weights)
        )
        prior, found = (
            plgpu.load(each, layout=tile.reduce(0), optimized=False) for each in (alpha, old.at[document])
        )
        shares = by_topic(found + prior) * likelihood
        scale = 1 / (shares.sum(1) + TINY)
        for _ in range(STEPS):
            others = by_topic(found) - shares * by_slot(jnp.minimum(tokens, 1) * scale)
            shares = (jnp.maximum(others, 0) + by_topic(prior)) * likelihood
            scale = 1 / (shares.sum(1) + TINY)
            found = (shares * by_slot(tokens * scale)).sum(0)
        new[document] = found
        staged[...] = shares * by_slot(weight * scale) + 0.5
        for slot, row in enumerate([staged[slot].astype(jnp.int32) for slot in range(slots)]):
            if interpret:
                rows[document, slot] = row
            else:
                plgpu.atomic_add(sums.at[ids[slot]], row)

    # The interpreter has no atomics, so there the kernel writes out what it would add.
    shape = (num_documents, slots, TOPICS) if interpret else (TOPICS,)
    rows, new = plgpu.kernel(
        kernel,
        out_type=(
            jax.ShapeDtypeStruct(shape, jnp.int32),
            jax.ShapeDtypeStruct(by_document.shape, table.dtype),
        ),
        scratch_types=[plgpu.SMEM((slots, TOPICS), table.dtype)],
        grid=(num_documents,),
        grid_names=("document",),
        interpret=InterpretGPUParams() if interpret else None,
    )(table, alpha, words, counts, counts * units[words], by_document)
    by_word = sums[...].at[words].add(rows) if interpret else sums[...]
    return by_word.astype(table.dtype) / units[:, None], new
