"""A fitted HMM, and its inference on new sequences."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxtopics.corpus.sequences import Sequences
from jaxtopics.evaluation.completion import HeldOut, halve_tokens, unseen_share
from jaxtopics.fitting.fitted import Fitted, by_document, reserve_room_by_token
from jaxtopics.kernels import markov
from jaxtopics.layout.blocks import Blocks, LengthBucket
from jaxtopics.models.hmm.model import HMM, Chain, on_block
from jaxtopics.models.hmm.sequence_blocks import sequence_blocks
from jaxtopics.runners.backend import Backend
from jaxtopics.runners.inference import block_program
from jaxtopics.types import Tree


class FittedHMM(Fitted, models=(HMM,)):
    """States as topics, with the `initial` distribution and the `transitions`."""

    def transform(self, documents: Any) -> Float[np.ndarray, "D K"]:  # type: ignore[override]
        """The expected share of each document's tokens in each state. An empty one gets `initial`."""
        sequences = self._sequences(documents)
        totals = self._totals(_posteriors, sequences, (self.num_topics,))
        totals[np.diff(sequences.offsets) == 0] = self.initial
        return (totals / totals.sum(1, keepdims=True)).astype(self.topics.dtype)

    def log_likelihood(self, documents: Any) -> Float[np.ndarray, " D"]:
        """The exact log p(words) of each document, by the forward algorithm."""
        return self._totals(_log_evidence, self._sequences(documents), ())

    def held_out(self, documents: Any, *, seed: int = 0) -> HeldOut:  # type: ignore[override]
        """Document completion: each held-out word is predicted, in its place, from the observed ones."""
        corpus = self.encode(documents)
        seen = halve_tokens(corpus, seed)
        total = sum(
            values.sum(dtype=float) for _, values in self._map(_log_hidden, self._sequences(corpus), seen)
        )
        return HeldOut(total, float((~seen).sum()), unseen_share(corpus))

    def token_posteriors(self, documents: Any) -> list[Float[np.ndarray, "N K"]]:
        """For each document, p(state | all its words) of each of its `tokens`."""
        return self._by_token(_posteriors, documents, np.zeros((0, self.num_topics), self.topics.dtype))

    def token_topics(self, documents: Any) -> list[Int[np.ndarray, " N"]]:
        """For each document, the likeliest sequence of states for its `tokens`."""
        return self._by_token(_path, documents, np.zeros(0, np.int32))

    viterbi = token_topics

    def _sequences(self, documents: Any) -> Sequences:
        return self._ordered(documents)[1]

    def _map(
        self, function: TokenFunction, sequences: Sequences, seen: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return map_tokens(function, self.parameters, self.table, sequences, seen)

    def _by_token(self, function: TokenFunction, documents: Any, empty: np.ndarray) -> list[np.ndarray]:
        reserve_room_by_token(corpus := self.encode(documents), empty.shape[-1])
        sequences = self._sequences(corpus)
        values = np.concatenate([empty, *(values for _, values in self._map(function, sequences))])
        return by_document(values, sequences.offsets)

    def _totals(self, function: TokenFunction, sequences: Sequences, shape: tuple[int, ...]) -> np.ndarray:
        """Sums over each document's tokens, in float64."""
        offsets = sequences.offsets
        totals = np.zeros((len(offsets) - 1, *shape))
        for rows, values in self._map(function, sequences):
            rows = rows[offsets[rows + 1] > offsets[rows]]
            totals[rows] = np.add.reduceat(values, offsets[rows] - offsets[rows[0]], dtype=float)
        return totals


def _posteriors(chain: Chain, rows: Array, block: Blocks, _: None) -> Array:
    return on_block(markov.forward_backward, chain, rows, block).posteriors


def _log_evidence(chain: Chain, rows: Array, block: Blocks, _: None) -> Array:
    return on_block(markov.forward, chain, rows, block)[1]


def _log_hidden(chain: Chain, rows: Array, block: Blocks, _: None) -> Array:
    return jnp.where(block.counts == 0, jnp.log((_posteriors(chain, rows, block, None) * rows).sum(-1)), 0)


def _path(chain: Chain, rows: Array, block: Blocks, _: None) -> Array:
    return on_block(markov.viterbi, chain, rows, block)


TokenFunction = Callable[[Tree, Float[Array, "T L K"], Blocks, None], Array]  # its result starts with (T, L)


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
        for buckets, tokens in sequence_blocks(batch, layout, bits=2):
            if seen is not None:
                masks = seen[offsets[first] + np.maximum(tokens, 0)]
                buckets = tuple(map(_hide, buckets, masks))
            outputs = backend.spread(
                block_program(function), [(shared, table, bucket, None) for bucket in buckets]
            )
            for places, values in zip(tokens, map(np.asarray, outputs), strict=True):
                if result is None:
                    result = np.empty((len(batch.words), *values.shape[3:]), values.dtype)
                result[places[places >= 0]] = values[places >= 0]
        if result is not None:
            yield rows, result


def _hide(bucket: LengthBucket, seen: Bool[np.ndarray, "B T L"]) -> LengthBucket:
    return dataclasses.replace(bucket, blocks=bucket.blocks._replace(counts=bucket.blocks.counts * seen))
