"""What a fitted HMM offers beyond other models."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxtopics.api.fitted import Fitted, by_document, require_room_by_token
from jaxtopics.data.blocks import Blocks
from jaxtopics.data.sequences import Sequences
from jaxtopics.evaluation.completion import HeldOut, halve_tokens, unseen_share
from jaxtopics.fitting.sequences import TokenFunction, map_tokens
from jaxtopics.kernels import markov
from jaxtopics.models.hmm import HMM, Chain, on_block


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
        sequences = self.encode(documents).sequences
        assert sequences is not None
        return sequences

    def _map(
        self, function: TokenFunction, sequences: Sequences, seen: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return map_tokens(function, self.parameters, self.table, sequences, seen)

    def _by_token(self, function: TokenFunction, documents: Any, empty: np.ndarray) -> list[np.ndarray]:
        require_room_by_token(corpus := self.encode(documents), empty.shape[-1])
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


def _posteriors(chain: Chain, rows: Array, block: Blocks) -> Array:
    return on_block(markov.forward_backward, chain, rows, block).posteriors


def _log_evidence(chain: Chain, rows: Array, block: Blocks) -> Array:
    return on_block(markov.forward, chain, rows, block)[1]


def _log_hidden(chain: Chain, rows: Array, block: Blocks) -> Array:
    return jnp.where(block.counts == 0, jnp.log((_posteriors(chain, rows, block) * rows).sum(-1)), 0)


def _path(chain: Chain, rows: Array, block: Blocks) -> Array:
    return on_block(markov.viterbi, chain, rows, block)
