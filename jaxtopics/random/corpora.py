"""Synthetic corpora, drawn on the host in time and memory proportional to their tokens.

A corpus's size depends on its draws, so none of this can be traced, and NumPy does it with no compilation.
Tokens are flat arrays, document after document, with the documents' `lengths` beside them.
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int
from numpy.typing import ArrayLike
from scipy import sparse

from jaxtopics.checks import check_count
from jaxtopics.memory import require_memory
from jaxtopics.random.alias import AliasTable
from jaxtopics.random.arguments import as_concentrations, as_topics, check_non_negative
from jaxtopics.types import InputError, Key

_CHUNK = 1 << 16  # entries worked on at a time, so that the temporaries stay in the cache


class SampledCorpus(NamedTuple):
    """A corpus and the truth behind it. What was not asked for is None."""

    counts: sparse.csr_array  # (D, V), int32
    topics: Float[np.ndarray, "K V"]
    proportions: Float[np.ndarray, "D K"] | None = None
    words: Int[np.ndarray, " T"] | None = None  # every token in order
    assignments: Int[np.ndarray, " T"] | None = None  # the topic of each
    offsets: Int[np.ndarray, " D+1"] | None = None  # document d is words[offsets[d] : offsets[d + 1]]


def sample_lda(
    key: Key,
    *,
    num_documents: int,
    num_words: int,
    num_topics: int,
    length: ArrayLike,
    alpha: ArrayLike = 0.1,
    eta: ArrayLike = 0.03,
    topics: ArrayLike | None = None,
    keep_proportions: bool = False,
    keep_order: bool = False,
) -> SampledCorpus:
    """Draw topics_k ~ Dir(eta), θ_d ~ Dir(alpha), and for each token z ~ θ_d and w ~ topics_z.

    `length` is a number or (D,); `alpha` a number, (K,) or (D, K); `eta` a number, (V,) or (K, V). Given
    `topics` are used as they are, so calls with different keys make further chunks of one corpus.
    `keep_proportions` adds θ and `keep_order` the tokens; neither changes the counts.
    """
    check_count("num_words", num_words)
    check_count("num_topics", num_topics)
    lengths = document_lengths(length, num_documents)
    alpha = as_concentrations("alpha", alpha, num_documents, num_topics)
    cells = num_topics * (6 * num_words + 2 * num_documents * keep_proportions)
    require_memory(
        4 * cells, f"Drawing from {num_topics:,} topics of {num_words:,} words", "Use fewer of either."
    )
    rng = host_generator(key)
    if topics is None:
        topics = _draw_topics(rng, num_topics, num_words, eta)
    else:
        topics = as_topics(topics).astype(np.float32)
        if topics.shape != (num_topics, num_words):
            raise InputError(f"topics has shape {topics.shape}; expected {(num_topics, num_words)}.")
    table = AliasTable(topics)

    def sample_part(documents: slice, rng: np.random.Generator) -> tuple:
        prior, sizes = alpha if len(alpha) == 1 else alpha[documents], lengths[documents]
        assignments = _polya_urn(rng, prior, sizes)
        words = table.draw(rng, assignments)
        proportions = None
        if keep_proportions:  # θ given z, which has the same joint law as z given θ
            proportions = _dirichlet_rows(rng, prior + _tally(assignments, sizes, num_topics).toarray())
        return (
            _tally(words, sizes, num_words),
            proportions,
            *((words, assignments) if keep_order else (None, None)),
        )

    parts = _parts(lengths)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        counts, *kept = zip(*pool.map(sample_part, parts, rng.spawn(len(parts))), strict=True)
    proportions, words, assignments = (
        None if pieces[0] is None else np.concatenate(pieces) for pieces in kept
    )
    offsets = _offsets(lengths) if keep_order else None
    return SampledCorpus(
        sparse.vstack(counts, format="csr"), topics, proportions, words, assignments, offsets
    )


def host_generator(key: Key) -> np.random.Generator:
    """A NumPy generator that the JAX key determines."""
    if not isinstance(key, jax.Array | np.ndarray):
        raise InputError(f"key is {key!r}; expected a JAX random key, such as jax.random.key(0).")
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def document_lengths(length: ArrayLike, num_documents: int) -> Int[np.ndarray, " D"]:
    """One checked length for each document, from a number or from D of them."""
    check_count("num_documents", num_documents)
    given = np.asarray(length)
    if given.shape not in ((), (num_documents,)):
        raise InputError(f"length has shape {given.shape}; expected a number or ({num_documents},).")
    check_non_negative("length", given, whole=True)
    tokens = float(given.sum(dtype=float) if given.ndim else float(given) * num_documents)
    job = f"Drawing {tokens:,.0f} tokens in {num_documents:,} documents"
    require_memory(16 * (tokens + num_documents) + 40 * float(given.max()), job, "Draw fewer at a time.")
    return np.broadcast_to(given, (num_documents,)).astype(np.int64)


def sample_topics(
    key: Key, num_topics: int, num_words: int, eta: ArrayLike = 0.03
) -> Float[np.ndarray, "K V"]:
    """Rows drawn from Dir(eta), in float32, where `eta` is a number, (V,) or (K, V)."""
    check_count("num_topics", num_topics)
    check_count("num_words", num_words)
    return _draw_topics(host_generator(key), num_topics, num_words, eta)


def sample_assignments(key: Key, alpha: ArrayLike, lengths: ArrayLike) -> Int[np.ndarray, " T"]:
    """A topic for each token, where each document has its own θ ~ Dir(alpha). `alpha` is (K,) or (D, K)."""
    lengths = document_lengths(lengths, np.size(lengths))
    if np.ndim(alpha) == 0:
        raise InputError(f"alpha is {alpha!r}; expected (K,) or (D, K), which gives the number of topics.")
    alpha, rng = as_concentrations("alpha", alpha, len(lengths), np.shape(alpha)[-1]), host_generator(key)
    parts = _parts(lengths)
    return np.concatenate(
        [_polya_urn(rng, alpha if len(alpha) == 1 else alpha[p], lengths[p]) for p in parts]
    )


def sample_words(key: Key, topics: ArrayLike, assignments: ArrayLike) -> Int[np.ndarray, "..."]:
    """A word for each token, drawn from the row of `topics` that its assignment names."""
    topics = as_topics(topics)
    rows = _ids("assignments", assignments, len(topics)).ravel()
    table, rng = AliasTable(topics), host_generator(key)
    words = [table.draw(rng, part) for part in np.array_split(rows, len(rows) // _CHUNK + 1)]
    return np.concatenate(words).reshape(np.shape(assignments))


def count_tokens(words: ArrayLike, lengths: ArrayLike, num_words: int) -> sparse.csr_array:
    """Documents-by-words counts, in int32, of flat tokens."""
    check_count("num_words", num_words)
    words, lengths = _ids("words", words, num_words), document_lengths(lengths, np.size(lengths))
    offsets = _offsets(lengths)
    if words.shape != (offsets[-1],):
        raise InputError(f"words has shape {words.shape}, but the lengths add up to {offsets[-1]} tokens.")
    parts = _parts(lengths)
    counts = [_tally(words[offsets[p.start] : offsets[p.stop]], lengths[p], num_words) for p in parts]
    return sparse.vstack(counts, format="csr")


def _polya_urn(rng: np.random.Generator, alpha: np.ndarray, lengths: np.ndarray) -> Int[np.ndarray, " T"]:
    """Topics with θ integrated out, at a cost that does not grow with K. `alpha` is (1, K) or (D, K).

    Token i of a document draws from α with probability Σα / (Σα + i), and else copies an earlier token.
    """
    totals = alpha.sum(1)
    starts = np.repeat(_offsets(lengths)[:-1], lengths)
    earlier = np.arange(len(starts)) - starts
    mass = totals[0] if len(alpha) == 1 else np.repeat(totals, lengths)
    ball = rng.random(len(starts))
    ball *= earlier + mass
    fresh = np.flatnonzero(ball >= earlier)
    source = np.minimum(ball, earlier).astype(np.intp) + starts  # a fresh token is its own source
    while not np.array_equal(further := source.take(source), source):
        source = further.take(further)

    num_topics = alpha.shape[1]
    row = 0 if len(alpha) == 1 else np.repeat(np.arange(len(lengths)), lengths)[fresh]
    edges = np.cumsum(alpha / totals[:, None])  # row r spans r to r + 1
    drawn = np.empty(len(starts), np.int32)
    drawn[fresh] = np.clip(
        edges.searchsorted(row + rng.random(len(fresh))) - row * num_topics, 0, num_topics - 1
    )
    return drawn.take(source)


def _tally(ids: np.ndarray, lengths: np.ndarray, width: int) -> sparse.csr_array:
    """Counts by one sort of document × width + id, which is several times faster than summing duplicates."""
    dtype = np.int32 if len(lengths) * width < 2**31 else np.int64
    bases = np.repeat(np.arange(len(lengths), dtype=dtype) * width, lengths)
    cells = bases + ids.astype(dtype, copy=False)
    cells.sort()
    is_first = np.ones(len(cells) + 1, bool)
    np.not_equal(cells[1:], cells[:-1], out=is_first[1:-1])
    firsts = np.flatnonzero(is_first)
    columns = (cells - bases).take(firsts[:-1]).astype(np.int32, copy=False)
    rows = firsts.searchsorted(_offsets(lengths)).astype(np.int32)
    return sparse.csr_array((np.diff(firsts).astype(np.int32), columns, rows), shape=(len(lengths), width))


def _draw_topics(rng: np.random.Generator, num_topics: int, num_words: int, eta: ArrayLike) -> np.ndarray:
    eta = as_concentrations("eta", eta, num_topics, num_words)
    return _dirichlet_rows(rng, np.broadcast_to(eta, (num_topics, num_words)))


def _dirichlet_rows(rng: np.random.Generator, alpha: np.ndarray) -> np.ndarray:
    """NumPy's own Dirichlet takes one vector of concentrations, and its gamma draws underflow."""
    rows = np.empty(alpha.shape, np.float32)
    step = _CHUNK // alpha.shape[1] + 1
    for first in range(0, len(alpha), step):
        a = alpha[first : first + step]
        logs = np.log(rng.standard_gamma(a + 1)) - rng.standard_exponential(a.shape) / a
        weights = np.exp(logs - logs.max(1, keepdims=True))
        rows[first : first + step] = weights / weights.sum(1, keepdims=True)
    return rows


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)])


def _parts(lengths: np.ndarray) -> list[slice]:
    """Runs of whole documents with about `_CHUNK` tokens in each."""
    starts = _offsets(lengths)[:-1]
    cuts = np.flatnonzero(np.diff(starts // _CHUNK)) + 1
    return [slice(first, last) for first, last in pairwise([0, *cuts, len(lengths)])]


def _ids(name: str, value: ArrayLike, size: int) -> np.ndarray:
    ids = np.asarray(value)
    if ids.size and (ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= size):
        raise InputError(f"{name} must be integers from 0 to {size - 1}, but they are {ids}.")
    return ids


def sample_given(
    key: Key,
    topics: Float[Array, "K V"],
    assignments: Int[np.ndarray, " T"],
    lengths: Int[np.ndarray, " D"],
    proportions: Float[np.ndarray, "D K"] | None = None,
) -> SampledCorpus:
    """The last step of a generative process: a word for each token, from the topic that it was assigned."""
    words, offsets = sample_words(key, topics, assignments), np.concatenate([[0], np.cumsum(lengths)])
    counts = count_tokens(words, lengths, topics.shape[1])
    return SampledCorpus(counts, np.asarray(topics), proportions, words, assignments, offsets)


def choose(rng: np.random.Generator, weights: Any, size: int) -> Int[np.ndarray, " size"]:
    """Indices drawn in proportion to the weights."""
    weights = np.asarray(weights, np.float64)
    return rng.choice(len(weights), size, p=weights / weights.sum())
