"""The marginal likelihood of documents under LDA, by sequential Monte Carlo.

    p(w) = Γ(A) / Γ(A + N) · Σ_z Π_i topics[z_i, w_i] · Π_k Γ(α_k + n_k) / Γ(α_k),        A = Σ α_k

Particles hold the topic counts n of the tokens so far, and are weighted and resampled after each block of
tokens. Left to themselves they would commit to topics on the evidence of the first words. So during a block
α is replaced by a guide, α plus the expected counts of the later blocks, and the weights correct for each
change of guide. The last guide is α itself, so the estimate of p(w) is unbiased however poor the guess.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int
from numpy.typing import ArrayLike
from scipy import sparse

from jaxtopics.checks import check_count
from jaxtopics.io.as_corpus import in_columns_of
from jaxtopics.memory import require_memory
from jaxtopics.programs import compiled
from jaxtopics.random import pick, uniform
from jaxtopics.random.arguments import as_concentrations, as_topics
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.types import InputError, Key

_BLOCK = 8  # tokens between two resamplings
_BLOCKS_AT_ONCE = 512
_GUESS_STEPS = 12


class _Blocks(NamedTuple):
    """Documents cut into blocks and laid end to end, so that one compiled program serves all lengths."""

    words: Int[np.ndarray, "B block"]
    size: Int[np.ndarray, " B"]  # how many of the words are real
    opens: Bool[np.ndarray, " B"]  # a document starts here
    before: Float[np.ndarray, "B K"]  # the previous block's guide, or α
    guide: Float[np.ndarray, "B K"]
    stream: Int[np.ndarray, " B"]  # of the key's random numbers


def marginal_log_likelihood(
    topics: ArrayLike,
    alpha: ArrayLike,
    data: Any,
    *,
    num_particles: int = 128,
    seed: int = 0,
    vocabulary: Iterable[str] | None = None,
    tokenizer: Tokenizer | None = None,
) -> Float[np.ndarray, " D"]:
    """log p(words | topics, alpha) of each document, as a sequence, with no multinomial coefficient.

    The logarithm is low on average and converges as `num_particles` grows. A document's value does not depend
    on the other documents. It is 0 for an empty one, and −inf if no topic can give one of its words.

    Args:
        topics: (K, V) probabilities or counts.
        alpha: A number, (K,) or (D, K).
        data: Whole counts with V columns, a `Corpus`, or texts or token lists.
        vocabulary: The word of each column of `topics`. Texts and lists of words need it.
        tokenizer: How to split texts.
    """
    from scipy.special import gammaln  # slow to import

    check_count("num_particles", num_particles)
    rows = as_topics(topics)
    corpus = in_columns_of(rows, data, vocabulary, tokenizer)
    counts, shape = corpus.counts, (corpus.num_documents, len(rows))
    if np.any(counts.data % 1):
        raise InputError(
            "The counts are fractional, but a marginal likelihood needs whole numbers of tokens."
        )
    alphas = np.broadcast_to(as_concentrations("alpha", alpha, *shape), shape)
    longest = float(corpus.lengths.max(initial=0))
    require_memory(
        longest * (32 + 3 * len(rows)) + 64 * num_particles * len(rows),
        f"The likelihood of a document of {longest:,.0f} tokens, with {num_particles:,} particles,",
        "Check the counts, split the document, or use perplexity, which does not visit single tokens.",
    )

    # Each word's largest probability is factored out, so that the rest cannot underflow.
    scale = rows.max(0)
    by_word = np.ascontiguousarray(
        (rows / np.where(scale > 0, scale, 1)).T, jax.dtypes.canonicalize_dtype(float)
    )
    with np.errstate(divide="ignore"):
        result = counts @ np.log(scale) + gammaln(alphas.sum(1)) - gammaln(alphas.sum(1) + corpus.lengths)
    documents = np.flatnonzero(np.isfinite(result) & (corpus.lengths > 0))
    if not len(documents):
        return result

    def blocks_of(document: int) -> _Blocks:
        span = slice(*counts.indptr[document : document + 2])
        words, repeats = counts.indices[span].astype(np.int64), counts.data[span].astype(np.int64)
        return _cut(words, repeats, by_word, alphas[document].astype(by_word.dtype), seed)

    key, table = jax.random.key(seed), jax.device_put(by_word)
    particles = jax.device_put(np.zeros((num_particles, len(rows)), by_word.dtype))
    gains = []
    for size, blocks in _batches(map(blocks_of, documents.tolist())):
        particles.block_until_ready()  # the host packs one batch ahead, and no more
        particles, gain = _filter(key, table, particles, blocks, size)
        gains.append(gain)
    num_blocks = -(-corpus.lengths[documents].astype(np.int64) // _BLOCK)
    by_block = np.concatenate(gains, dtype=np.float64)[: num_blocks.sum()]
    result[documents] += np.add.reduceat(by_block, np.cumsum(num_blocks) - num_blocks)
    return result


def _cut(
    words: np.ndarray, repeats: np.ndarray, by_word: np.ndarray, alpha: np.ndarray, seed: int
) -> _Blocks:
    """One document's tokens in a random order, with randomness that follows from its content alone."""
    rng = np.random.default_rng([seed % 2**32, zlib.crc32(words.tobytes()), zlib.crc32(repeats.tobytes())])
    tokens = rng.permutation(np.repeat(np.arange(len(words)), repeats))
    starts = np.arange(0, len(tokens), _BLOCK)
    padded = np.full((len(starts), _BLOCK), len(words))
    padded.ravel()[: len(tokens)] = tokens

    shares = _guess_shares(by_word[words], repeats.astype(by_word.dtype), alpha)
    shares = np.concatenate([shares, np.zeros_like(shares[:1])])
    later = np.cumsum(sum(shares[column] for column in padded[:0:-1].T), axis=0)[::-1]
    guides = np.concatenate([alpha[None], alpha + later, alpha[None]])
    return _Blocks(
        words=words.take(padded, mode="clip").astype(np.int32),
        size=np.minimum(len(tokens) - starts, _BLOCK).astype(np.int32),
        opens=starts == 0,
        before=guides[:-1],
        guide=guides[1:],
        stream=rng.integers(2**31, size=len(starts), dtype=np.int32),
    )


def _guess_shares(
    likelihoods: np.ndarray, repeats: np.ndarray, alpha: np.ndarray
) -> Float[np.ndarray, "N K"]:
    """Rough topic probabilities of each distinct word, each given all the document's other tokens."""
    shares = likelihoods / likelihoods.sum(1, keepdims=True)
    for _ in range(_GUESS_STEPS):
        shares = np.maximum(repeats @ shares + alpha - shares, alpha) * likelihoods
        shares /= (shares @ np.ones_like(alpha))[:, None]
    return shares


def _batches(documents: Iterable[_Blocks]) -> Iterator[tuple[int, _Blocks]]:
    """Batches of one shape, each with its number of real blocks."""
    waiting: list[_Blocks] = []
    count = 0
    for document in documents:
        waiting.append(document)
        count += len(document.size)
        if count >= _BLOCKS_AT_ONCE:
            joined = _Blocks(*map(np.concatenate, zip(*waiting, strict=True)))
            while count >= _BLOCKS_AT_ONCE:
                yield _BLOCKS_AT_ONCE, _Blocks(*(field[:_BLOCKS_AT_ONCE] for field in joined))
                joined = _Blocks(*(field[_BLOCKS_AT_ONCE:] for field in joined))
                count = count - _BLOCKS_AT_ONCE
            waiting = [joined]
    if count:
        fields = map(np.concatenate, zip(*waiting, strict=True))
        yield count, _Blocks(*(np.resize(field, (_BLOCKS_AT_ONCE, *field.shape[1:])) for field in fields))


@compiled
def _filter(
    key: Key, by_word: Float[Array, "V K"], particles: Float[Array, "P K"], blocks: _Blocks, size: int
) -> tuple[Float[Array, "P K"], Float[Array, " B"]]:
    """The particles after the first `size` blocks, and the log of their mean weight in each block."""
    num_particles, num_topics = particles.shape

    def block_step(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        block = jax.tree.map(lambda field: field[index], blocks)
        draws = uniform(key, (_BLOCK + 1, num_particles), particles.dtype, stream=block.stream)

        def token_step(i: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            counts, log_weights = state
            joint = (counts + block.guide[None]) * by_word[block.words[i]][None]
            chosen = jax.nn.one_hot(pick(joint, draws[i]), num_topics, dtype=counts.dtype)
            return counts + chosen, log_weights + jnp.log(joint.sum(1))

        counts = jnp.where(block.opens, 0, state[0])
        log_weights = _log_gamma_ratio(counts, block.guide[None], block.before[None]).sum(1)
        counts, log_weights = lax.fori_loop(np.int32(0), block.size, token_step, (counts, log_weights))
        peak = log_weights.max()
        weights = jnp.exp(log_weights - peak)
        return counts[_systematic(weights, draws[-1, 0])], state[1].at[index].set(
            peak + jnp.log(weights.mean())
        )

    return lax.fori_loop(0, size, block_step, (particles, jnp.zeros(len(blocks.size), particles.dtype)))


def _systematic(weights: Float[Array, " P"], offset: Float[Array, ""]) -> Int[Array, " P"]:
    """The ancestors that P evenly spaced points pick from the cumulative weights."""
    edges = weights.cumsum()
    firsts = jnp.floor(edges[:-1] * (len(weights) / edges[-1]) + offset).astype(np.int32)
    return jnp.zeros(len(weights), np.int32).at[firsts].add(1, mode="drop").cumsum()


def _log_gamma_ratio(n: Array, a: Array, b: Array) -> Array:
    """log Γ(n + a) − log Γ(n + b), to 1e-6, by four steps of the recurrence and Stirling's series.

    It costs less than two `gammaln`s, whose difference has few correct digits in a long document.
    """
    x, y, step = n + a + 4, n + b + 4, a - b
    steps = (n + a) / (n + b) * ((x - 3) / (y - 3)) * ((x - 2) * (x - 1) / ((y - 2) * (y - 1)))
    series = (1 / 12 - 1 / (360 * x * x)) / x - (1 / 12 - 1 / (360 * y * y)) / y
    return (y - 0.5) * jnp.log1p(step / y) + step * (jnp.log(x) - 1) + series - jnp.log(steps)


_ENTRIES_AT_ONCE = 1 << 22


def mixture_log_likelihood(
    topics: Float[ArrayLike, "K V"], weights: Float[ArrayLike, " K"], counts: sparse.csr_array
) -> Float[np.ndarray, " D"]:
    """log Σ_k weight_k Π_w topics_kw^count of each document, in float64."""
    from scipy.special import logsumexp  # slow to import

    with np.errstate(divide="ignore"):
        logs, log_weights = np.log(np.asarray(topics, float).T, order="C"), np.log(np.asarray(weights, float))
        step = _ENTRIES_AT_ONCE // len(log_weights) + 1
        parts = (counts[first : first + step] for first in range(0, counts.shape[0], step))
        return np.concatenate([np.zeros(0), *(logsumexp(part @ logs + log_weights, 1) for part in parts)])
