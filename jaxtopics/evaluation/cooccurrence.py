"""How often each topic's top words occur together, in documents or in sliding windows.

Both counts give a symmetric (top, top) matrix for each topic, whose diagonal holds the single words.
"""

from __future__ import annotations

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

_DOCUMENTS_AT_ONCE = 1 << 14
_EVENTS_AT_ONCE = 1 << 13


def in_documents(counts: sparse.csr_array, ids: Int[np.ndarray, "K top"]) -> Float[np.ndarray, "K top top"]:
    """The documents that hold both words: each word is a row of bits, and a pair is their AND."""
    slot_of, slots = _slots(ids, counts.shape[1])
    joint = np.zeros((*ids.shape, ids.shape[1]))
    for first in range(0, counts.shape[0], _DOCUMENTS_AT_ONCE):
        offsets = counts.indptr[first : first + _DOCUMENTS_AT_ONCE + 1]
        entries = slot_of.take(counts.indices[offsets[0] : offsets[-1]])
        wanted = np.flatnonzero(entries >= 0)
        documents = np.repeat(np.arange(len(offsets) - 1), np.diff(wanted.searchsorted(offsets - offsets[0])))
        bits = np.zeros((slots.max() + 1, len(offsets) // 64 + 1), np.uint64)
        cells = entries.take(wanted).astype(np.intp) * bits.shape[1] + (documents >> 6)
        np.add.at(bits.ravel(), cells, np.uint64(1) << (documents & 63).view(np.uint64))
        rows = bits[slots]
        for i in range(ids.shape[1]):
            joint[:, i, i:] += np.bitwise_count(rows[:, i, None] & rows[:, i:]).sum(2, dtype=np.uint32)
    return joint + np.triu(joint, 1).transpose(0, 2, 1)


def in_windows(
    words: Int[np.ndarray, " T"], offsets: Int[np.ndarray, " D+1"], ids: Int[np.ndarray, "K top"], window: int
) -> tuple[Float[np.ndarray, "K top top"], int]:
    """The windows that hold both words, and the number of windows. A shorter document is one window.

    A token lies in a run of consecutive windows, so the work follows the top words' tokens, whatever the
    window's width.
    """
    slot_of, slots = _slots(ids, max(ids.max(), words.max(initial=0)) + 1)
    window_offsets = np.concatenate([[0], np.cumsum(np.maximum(np.diff(offsets) - window + 1, 1))])
    entries = slot_of.take(words)
    tokens = np.flatnonzero(entries >= 0)
    entries = entries.take(tokens)
    documents = np.repeat(np.arange(len(offsets) - 1), np.diff(tokens.searchsorted(offsets)))
    own_window = window_offsets[documents] + tokens - offsets[documents]
    starts = np.maximum(own_window - window + 1, window_offsets[documents])
    stops = np.minimum(own_window + 1, window_offsets[documents + 1])

    order = np.argsort(entries, kind="stable")
    cuts = np.cumsum(np.bincount(entries, minlength=slots.max() + 1))[:-1]
    edges = [_merge_runs(starts[group], stops[group]) for group in np.split(order, cuts)]
    return np.stack([_overlaps([edges[slot] for slot in topic]) for topic in slots]), int(window_offsets[-1])


def _slots(ids: np.ndarray, num_words: int) -> tuple[np.ndarray, np.ndarray]:
    """Numbers the distinct top words: the number of each word of the vocabulary (or −1), and of each id."""
    distinct = np.unique(ids)
    slot_of = np.full(num_words, -1, np.int16 if len(distinct) < 2**15 else np.int32)  # int16 sorts by radix
    slot_of[distinct] = np.arange(len(distinct))
    return slot_of, slot_of[ids].astype(np.intp)


def _merge_runs(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The windows at which a word comes and goes, alternately."""
    gaps = np.flatnonzero(starts[1:] > stops[:-1])
    return np.concatenate([starts[:1], np.column_stack([stops[gaps], starts[gaps + 1]]).ravel(), stops[-1:]])


def _overlaps(edges: list[np.ndarray]) -> Float[np.ndarray, "top top"]:
    """Between one word's coming or going and the next, every window holds the same words."""
    times = np.concatenate(edges)
    order = np.argsort(times, kind="stable")
    owners = np.repeat(np.arange(len(edges)), [len(edge) for edge in edges])[order]
    spans = np.diff(times[order], append=times.max(initial=0))
    joint, present = np.zeros((len(edges), len(edges))), np.zeros((len(edges), 1), bool)
    for first in range(0, len(times), _EVENTS_AT_ONCE):
        part = slice(first, first + _EVENTS_AT_ONCE)
        flips = owners[part] == np.arange(len(edges))[:, None]
        present = present[:, -1:] ^ np.logical_xor.accumulate(flips, axis=1)
        indicator = present.astype(np.float64)
        joint += (indicator * spans[part]) @ indicator.T
    return joint
