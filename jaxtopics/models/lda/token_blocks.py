"""A corpus as lanes of single tokens, for samplers that must take a document's tokens one after another."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int
from scipy import sparse

from jaxtopics.corpus.matrices import count_words
from jaxtopics.corpus.sequences import ranges
from jaxtopics.kernels.repeatable import add_at
from jaxtopics.layout.blocks import PADDING, Packed, totals_of
from jaxtopics.layout.packing import Layout, deal, round_up
from jaxtopics.layout.padded import whole
from jaxtopics.limits import MAX_TOKENS
from jaxtopics.types import InputError, float_type, pytree

CACHED_ENTRIES = 1 << 16  # lanes × topics on a CPU, so that a turn's arrays stay in the cache
MAX_CPU_LANES = 1024
# Each turn launches kernels, so an accelerator splits the documents that are longer than both of these.
PIECE_TOKENS, PIECE_LENGTHS = 512, 4  # tokens, and mean lengths


@pytree
class TokenBlock:
    """A worker's slice. Each of its L lanes holds whole documents end to end, so a turn takes tokens of L documents."""

    words: Int[Array, "T L"]
    owners: Int[Array, "T L"]  # each token's document, as a position in `documents`
    documents: Int[Array, " M"]  # rows of the corpus. The last is PADDING, and owns the unused places.
    lengths: Int[Array, " M"]  # in the narrowest type that holds them, which the topic counts take too
    split: Bool[Array, " J"] | None = None  # which of the leading documents lie in several lanes


def pack_tokens(counts: sparse.csr_array, width: int, layout: Layout | None = None) -> Packed:
    """Deal the documents, longest first, into lanes of nearly equal length."""
    layout = layout or Layout()
    repeats = counts.data.astype(np.int64)
    if (fractional := np.flatnonzero(repeats != counts.data)).size:
        row = counts.indptr.searchsorted(fractional[0], "right") - 1
        raise InputError(
            f"Row {row} has the count {counts.data[fractional[0]]:g}, but a sampler needs whole numbers. "
            "Use the default method for weights."
        )
    offsets = np.concatenate([[0], np.cumsum(repeats)])[counts.indptr]
    if offsets[-1] > MAX_TOKENS:
        raise InputError(
            f"The corpus has {offsets[-1]:,} tokens, but a sampler stores each and takes {MAX_TOKENS:,} at most. "
            "Use the default method."
        )
    lengths, slices = np.diff(offsets), layout.num_slices
    if (len(lengths) + 1) * width > MAX_TOKENS // 2:
        raise InputError(
            f"Documents × topics is {len(lengths):,} × {width:,}, but a sampler counts each pair and takes "
            f"{MAX_TOKENS // 2:,} at most. Use the default method."
        )
    longest = max(int(lengths.max()), 1)
    piece = (
        min(max(PIECE_TOKENS, int(PIECE_LENGTHS * lengths.mean())), longest)
        if layout.slots_per_call
        else longest
    )
    # More lanes than this would only wait for the one that holds the longest piece.
    useful = offsets[-1] // (slices * piece)
    width = int(max(min(useful, layout.slots_per_call or min(CACHED_ENTRIES // width, MAX_CPU_LANES)), 1))
    is_split = lengths > piece
    if is_split.any():
        of_document, pieces, lane, start = _deal_pieces(lengths, piece, slices, width)
    else:
        of_document, pieces, (lane, start) = np.arange(len(lengths)), lengths, deal(lengths, slices * width)
    turns = round_up((start + pieces).max(), bits=6)
    positions = ranges(lane * turns + start, pieces)
    first = of_document.searchsorted(np.arange(len(lengths)))
    worker_slice = lane[first] // width
    order = np.lexsort((start[first], lane[first], ~is_split, worker_slice))
    owner = np.empty_like(order)
    owner[order] = np.arange(len(order)) - worker_slice[order].searchsorted(worker_slice[order])
    size = round_up(owner.max() + 2, bits=6)

    def lay_out(values: np.ndarray, fill: int) -> np.ndarray:
        flat = np.full(slices * width * turns, fill, np.int32)
        flat[positions] = values
        return np.ascontiguousarray(flat.reshape(slices, width, turns).transpose(0, 2, 1))

    documents = np.full((slices, size), PADDING, np.int32)
    sizes = np.zeros((slices, size), np.min_scalar_type(-1 - max(lengths.max(), 0)))
    documents[worker_slice, owner], sizes[worker_slice, owner] = np.arange(len(lengths)), lengths
    arrays = lay_out(np.repeat(counts.indices, repeats), 0), lay_out(np.repeat(owner, lengths), size - 1)
    columns: list[Any] = [*arrays, documents, sizes]
    if is_split.any():
        by_slice = np.bincount(worker_slice[is_split], minlength=slices)
        columns.append(np.arange(by_slice.max())[None, :] < by_slice[:, None])
    fold = tuple(map(TokenBlock, *columns))
    return totals_of(count_words(counts), len(lengths), (fold,))


def _deal_pieces(
    lengths: Int[np.ndarray, " D"], piece: int, slices: int, width: int
) -> tuple[Int[np.ndarray, " P"], ...]:
    """Each piece's document, length, lane and first turn. A document's pieces stay in one slice."""
    numbers = np.maximum(-(-lengths // piece), 1)
    documents = np.repeat(np.arange(len(lengths)), numbers)
    pieces = np.minimum(lengths[documents] - piece * ranges(0 * numbers, numbers), piece)
    in_slice, lane, start = deal(lengths, slices)[0][documents], np.empty_like(pieces), np.empty_like(pieces)
    for index in np.unique(in_slice):
        own = in_slice == index
        lane[own], start[own] = deal(pieces[own], width)
    return documents, pieces, in_slice * width + lane, start


def from_tokens(words: Int[Array, "D N"], present: Bool[Array, "D N"], num_words: int) -> Packed:
    """A block from one padded row of tokens for each document. Traceable; the ids must be in range."""
    words, present = whole(words), whole(present)
    documents = jnp.arange(len(words), dtype=jnp.int32)
    lanes = TokenBlock(
        jnp.where(present, words, 0).astype(jnp.int32).T,
        jnp.where(present, documents[:, None], len(words)).T,
        jnp.pad(documents, (0, 1), constant_values=PADDING),
        jnp.pad(present.astype(jnp.int32).sum(1, dtype=jnp.int32), (0, 1)),
    )
    word_counts = add_at(jnp.zeros(num_words, float_type()), words, present.astype(float_type()))
    return Packed(((lanes,),), word_counts, jnp.asarray(len(words), float_type()))
