"""What a fitted ATAM offers beyond other models."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, cast

import jax
import numpy as np
from jaxtyping import Array, Float
from scipy import sparse

from jaxtopics.checks import check_count
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.evaluation.completion import HeldOut, complete, halve, halve_tokens, infer_proportions
from jaxtopics.evaluation.marginal import marginal_log_likelihood
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.models.atam.aspects import NUM_ASPECTS, mark
from jaxtopics.models.atam.kernels import Messages
from jaxtopics.models.atam.model import ATAM


class Ailment(NamedTuple):
    """An ailment's most probable words of each aspect, or their columns if there is no vocabulary."""

    name: str  # that of its reference, or else "ailment_" and its number
    weight: float  # its share of the messages
    words: list[str] | list[int]
    symptoms: list[str] | list[int]
    treatments: list[str] | list[int]


class FittedATAM(Fitted, models=(ATAM,)):
    """Ailments, beside the `topics` that take up the rest of the messages."""

    model: ATAM

    @property
    def num_ailments(self) -> int:
        return self.model.num_ailments

    @property
    def ailment_names(self) -> list[str]:
        named = [name for name, _ in self.model.references]
        return named + [f"ailment_{number}" for number in range(len(named), self.num_ailments)]

    @property
    def absent_phrases(self) -> tuple[str | int, ...]:
        """The listed phrases that mark nothing, because the vocabulary lacks a word of theirs."""
        return self.model.absent_phrases

    def top_ailment_words(self, count: int = 10) -> list[Ailment]:
        """Each ailment's general words, symptoms and treatments. Words that only η gives it are left out."""
        rows = np.asarray(self.parameters.ailments).reshape(-1, self.num_words)
        used = rows * np.asarray(self.parameters.ailment_sizes).reshape(-1, 1) > float(self.parameters.eta)
        tops: list[Any] = self.name_top(rows, count)
        lists = [top[:length] for top, length in zip(tops, used.sum(1), strict=True)]
        weights = np.asarray(self.parameters.weights).tolist()
        return [
            Ailment(name, weights[a], *lists[NUM_ASPECTS * a : NUM_ASPECTS * (a + 1)])
            for a, name in enumerate(self.ailment_names)
        ]

    def token_shares(self) -> tuple[Float[np.ndarray, " K"], dict[str, Float[np.ndarray, " V"]]]:
        """The ailments and the background have the tokens that the topics do not."""
        found = jax.tree.map(lambda values: np.asarray(values, np.float64), self.parameters)
        model = self.model
        ailments, background = found.ailment_sizes.copy(), found.background_sizes
        num_references = len(model.references)
        reference = model.reference_weight / self.num_ailments  # its prior tokens, over the corpus's
        counted = found.sizes.sum() + ailments.sum()
        if background is None:
            total = counted / (found.foreground + num_references * reference)
            background = total * (1 - found.foreground) * found.aspect_shares
        total = (counted + background.sum()) / (1 + num_references * reference)
        ailments[:num_references] *= np.maximum(
            1 - reference * total / ailments[:num_references].sum(1)[:, None], 0
        )
        by_word = np.einsum("ay,ayv->av", ailments / total, found.ailments)
        sources = dict(zip(self.ailment_names, by_word, strict=True))
        return found.sizes / total, sources | {"the background": background / total @ found.background}

    def infer(self, documents: Any) -> Messages:
        """Each message's topic `proportions` (D, K), `ailments` (D, A) and `switch` (D,), as NumPy arrays."""
        return self._infer(self.table, mark(self.encode(documents), self.model.patterns))

    def ailment_probabilities(self, documents: Any) -> Float[np.ndarray, "D A"]:
        """The probability that each message is about each ailment. An empty one gets the `weights`."""
        return np.asarray(self.infer(documents).ailments)

    def transform(self, documents: Any) -> Float[np.ndarray, "D K"]:  # type: ignore[override]
        """Each message's proportions of the topics. For the ailments, see `ailment_probabilities`."""
        return np.asarray(self.infer(documents).proportions)

    def held_out(self, documents: Any, *, seed: int = 0) -> HeldOut:  # type: ignore[override]
        """Document completion, on the split that every model gets. Held-out words' aspects are not revealed."""
        corpus, patterns = self.encode(documents), self.model.patterns
        if corpus.sequences is None:
            observed = mark(Corpus(halve(corpus.counts, seed)[0]), patterns)
        else:
            observed = mark(corpus, patterns, halve_tokens(corpus, seed))
        return complete(
            self.model, self.parameters, self.table, corpus, self._infer(self.table, observed), seed
        )

    def log_likelihood(
        self, documents: Any, *, num_particles: int = 128, seed: int = 0
    ) -> Float[np.ndarray, " D"]:
        """An estimate of each message's log p(words), with the aspects summed out.

        Given the ailment and π the model is LDA, with topics (1 − λ) B + λ π φ_a + λ (1 − π) β_k. LDA's
        estimator is summed over the ailments whose probability reaches 1 / num_particles², and integrated
        over π at √num_particles points, so the result converges as `num_particles` grows.
        """
        from scipy.special import betaincinv

        check_count("num_particles", num_particles)
        counts = self.encode(documents).counts
        alpha, weights, gamma, share = (np.asarray(each, np.float64) for each in self.parameters.mixing)
        marginal = np.split(np.asarray(self.table)[: self.num_words], 2, axis=1)[1]
        topics, ailments, background = np.split(marginal.T, [self.num_topics, -1])
        chances = self._infer(jax.device_put(np.tile(marginal, 2)), counts).ailments
        likely = chances >= np.minimum(chances.max(1, keepdims=True), 1 / num_particles**2)
        nodes, masses = np.polynomial.legendre.leggauss(math.isqrt(num_particles) if gamma[0] else 1)
        switches = betaincinv(*gamma, (nodes + 1) / 2) if gamma[0] else [0.0]
        total = np.full(counts.shape[0], -np.inf)
        for a in np.flatnonzero(likely.any(0)):
            rows = np.flatnonzero(likely[:, a])
            messages = Corpus(counts[rows])
            for switch, mass in zip(switches, masses / 2, strict=True):
                mixed = (1 - share) * background + share * (switch * ailments[a] + (1 - switch) * topics)
                logs = marginal_log_likelihood(
                    mixed, alpha[a], messages, num_particles=num_particles, seed=seed
                )
                total[rows] = np.logaddexp(total[rows], np.log(weights[a] * mass) + logs)
        return np.where(np.diff(counts.indptr) > 0, total, 0)

    def _infer(self, table: Float[Array, "columns 2W"], counts: sparse.csr_array) -> Messages:
        return cast(Messages, infer_proportions(self.model, self.parameters, table, counts))
