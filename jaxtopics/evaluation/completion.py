"""Held-out perplexity by document completion: infer from half of each document, and predict the rest."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt64
from scipy import sparse

from jaxtopics.algorithms.admixture import alpha_by_row
from jaxtopics.checks import as_prior, check_count, check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.io.as_corpus import in_columns_of
from jaxtopics.kernels.leave_out import fold_in_leading
from jaxtopics.kernels.rows import normalize, over_topics
from jaxtopics.layout.blocks import Blocks
from jaxtopics.random.arguments import as_topics
from jaxtopics.runners.inference import map_documents
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.types import InputError, Tree, float_type, pytree

ALPHAS = (0.02, 0.05, 0.1, 0.2, 0.5)


@pytree
class Predictor:
    """The part of a model that document completion needs. As it stands it is LDA's, which scores bare topics."""

    def infer(
        self, parameters: Tree, rows: Float[Array, "R S K"], block: Blocks, inputs: Tree
    ) -> Float[Array, "R K"]:
        """The topic proportions of each row's document. `inputs` is what `document_inputs` gave, by row."""
        alpha = alpha_by_row(parameters.alpha, block.documents) if inputs is None else inputs
        return normalize(alpha + fold_in_leading(rows, block.counts, alpha, block.documents))

    def log_predictive(
        self, parameters: Tree, rows: Float[Array, "R S K"], block: Blocks, proportions: Float[Array, "R K"]
    ) -> Float[Array, "R S"]:
        """The log probability that a further word of the document is each slot's word."""
        return jnp.log(over_topics(rows, proportions))


class HeldOut(NamedTuple):
    """How well a model predicts the held-out halves of documents."""

    log_likelihood: float
    num_tokens: float  # that were predicted
    unseen_share: float  # of the documents' tokens, which were outside the vocabulary and not scored

    @property
    def perplexity(self) -> float:
        return float(np.exp(-self.log_likelihood / self.num_tokens))


def halve(counts: sparse.csr_array, seed: int = 0) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The observed and the held-out tokens, each token by a fair coin.

    The coins are a hash of the document, so its split depends on neither its place nor the other documents.
    """
    check_count("seed", seed, least=0)
    whole = np.floor(counts.data).astype(np.uint64)
    entries = _mix(_mix(counts.indices.astype(np.uint64)) + whole)
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(entries)])[counts.indptr]
    coins = _mix(_mix(np.repeat(np.diff(totals), np.diff(counts.indptr)) + np.uint64(seed)) + entries)
    tossed = np.minimum(whole, 63)  # the rest of a larger count is split evenly
    heads = np.bitwise_count(coins & ((np.uint64(1) << tossed) - np.uint64(1))) + (whole - tossed) // 2
    seen = (heads + (counts.data - whole) * (coins >> np.uint64(63))).astype(counts.dtype)
    observed, held_out = (
        sparse.csr_array((values, counts.indices, counts.indptr), counts.shape, copy=True)
        for values in (seen, counts.data - seen)
    )
    observed.eliminate_zeros()
    held_out.eliminate_zeros()
    return observed, held_out


def halve_tokens(corpus: Corpus, seed: int = 0) -> Bool[np.ndarray, " T"]:
    """Which ordered tokens are observed. The rest are the words that `halve` holds out, at random places."""
    assert corpus.sequences is not None
    words, offsets = corpus.sequences.words, corpus.sequences.offsets
    _, held_out = halve(corpus.counts, seed)
    _check_held_out(held_out)
    documents = np.repeat(np.arange(len(corpus)), np.diff(offsets))
    places = (np.arange(len(words)) - offsets[documents]).astype(np.uint64)
    cells = documents * corpus.num_words + words
    order = np.lexsort((_mix(_mix(words.astype(np.uint64) + np.uint64(seed)) + places), cells))
    ranks = np.empty_like(order)  # among the document's tokens of the same word
    ranks[order] = np.arange(len(order)) - cells[order].searchsorted(cells[order])
    return ranks >= held_out[documents, words]


def infer_proportions(
    model: Predictor,
    parameters: Tree,
    table: Float[Array, "V K"],
    counts: sparse.csr_array,
    inputs: Tree = None,
) -> Float[np.ndarray, "D K"]:
    return map_documents(_infer, (model, parameters), table, counts, inputs)


def complete(
    model: Predictor,
    parameters: Tree,
    table: Float[Array, "V K"],
    corpus: Corpus,
    inputs: Tree = None,
    seed: int = 0,
) -> HeldOut:
    """Score any model of bags of words."""
    observed, held_out = halve(corpus.counts, seed)
    _check_held_out(held_out)
    proportions = infer_proportions(model, parameters, table, observed, inputs)
    log_likelihood = score(model, parameters, table, held_out, proportions)
    return HeldOut(log_likelihood, held_out.data.sum(dtype=np.float64), unseen_share(corpus))


def score(
    model: Predictor,
    parameters: Tree,
    table: Float[Array, "V K"],
    held_out: sparse.csr_array,
    proportions: Tree,
) -> float:
    """The log probability of further tokens of documents whose proportions are known."""
    return map_documents(_score, (model, parameters), table, held_out, proportions).sum(dtype=np.float64)


def unseen_share(corpus: Corpus) -> float:
    unseen = corpus.unseen.sum()
    return float(unseen / max(unseen + corpus.num_tokens, 1))


def perplexity(
    topics: Any,
    documents: Any,
    *,
    alpha: Any = None,
    seed: int = 0,
    vocabulary: Iterable[str] | None = None,
    tokenizer: Tokenizer | None = None,
) -> float:
    """The document-completion perplexity of a (K, V) topic matrix from any tool.

    Without `alpha`, it is the best over a few symmetric priors, so that no tool is hurt by the choice.
    """
    topics = np.asarray(as_topics(topics), float_type())
    corpus = in_columns_of(topics, documents, vocabulary, tokenizer)
    model, table = Predictor(), jax.device_put(topics.T)

    def at(alpha: Any) -> float:
        check_shape("alpha", alpha, corpus.num_documents, len(topics), "documents by topics")
        priors = np.broadcast_to(as_prior("alpha", alpha), (corpus.num_documents, len(topics)))
        return complete(model, None, table, corpus, priors, seed).perplexity

    return min(map(at, ALPHAS if alpha is None else [alpha]))


def _check_held_out(held_out: sparse.csr_array) -> None:
    if not held_out.nnz:
        raise InputError("The documents have too few known words to hold any out. Pass more documents.")


def _infer(shared: tuple[Predictor, Tree], rows: Array, block: Blocks, inputs: Tree) -> Array:
    model, parameters = shared
    return model.infer(parameters, rows, block, inputs)


def _score(shared: tuple[Predictor, Tree], rows: Array, block: Blocks, proportions: Array) -> Array:
    model, parameters = shared
    logs = jnp.where(block.counts > 0, model.log_predictive(parameters, rows, block, proportions), 0)
    same = block.documents[:, None] == block.documents[None, :]  # a product would turn −∞ into NaN
    return jnp.where(same, (block.counts * logs).sum(1)[None, :], 0).sum(1)


def _mix(x: UInt64[np.ndarray, " N"]) -> UInt64[np.ndarray, " N"]:
    """The SplitMix64 hash."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
