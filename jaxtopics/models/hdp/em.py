"""Cross-fitted EM for the truncated hierarchical Dirichlet process."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.algorithms import IN_PLACE, Admixture, Job, Phase, Runner, add
from jaxtopics.algorithms.crossfit import (
    SETTLE,
    CrossFittedEM,
    GlobalState,
    PassTotals,
    State,
)
from jaxtopics.algorithms.crossfit.state import DocumentCounts
from jaxtopics.algorithms.sweep import map_blocks
from jaxtopics.kernels import leave_out
from jaxtopics.kernels.expected_priors import expected_tables
from jaxtopics.kernels.maximize import update_prior
from jaxtopics.kernels.merge import overlap
from jaxtopics.kernels.rows import TINY, first_rows, gather, matmul, normalize, sum_first
from jaxtopics.layout.blocks import Blocks, Packed, WorkerSlice
from jaxtopics.models.hdp import evidence
from jaxtopics.types import pytree

CROWDED = 0.8  # of the truncation; topics need spare ones to form among
CONTEST_STEPS = 16
FORMING_STEPS = 8  # of the contest, before any topic is dissolved
STRICT_STEPS = 14  # of the contest, in which only close topics are joined, as a vague one may yet form
LEAST_CORRELATIONS = 0.3, 0.1  # during those, and after
# The bound favours dissolving. On planted corpora, true topics gain up to 0.4 a token, and noise 0.6 or more.
NOISE_GAIN = 0.55
MOST_DISSOLVED = 0.25  # of the topics at once, since each gain counts on the others staying


class TruncationWarning(UserWarning):
    """The data may hold more topics than `max_topics` leaves room for."""


class Evidence(NamedTuple):
    """For each topic, the documents' part in the gain of each way to remove it."""

    joining: Float[Array, " K"]
    dissolving: Float[Array, " K"]
    tables: Float[Array, " K"]


@pytree
class PruningEM(CrossFittedEM):
    """Start with every topic of the truncation, and join or dissolve those that the data is likelier without.

    A topic that has gone keeps its column, with α = 0.
    """

    concentration: ArrayLike | None = None  # Σα; learned if None
    gamma: ArrayLike = 1.0

    forming_steps = CONTEST_STEPS

    @property
    def model_settings(self) -> dict[str, Any]:
        return {"surplus": 0}

    @property
    def width(self) -> int:
        return self.priors.num_topics

    def schedule(self, max_steps: int | None = None) -> tuple[Phase, ...]:
        """Exploring is served first. Topics that have not formed are all alike, and would be joined into one."""
        if max_steps is None:
            return self.phases
        first = min(self.settings.explore_steps, max_steps)
        explore, contest, settle, finish = super().schedule(max_steps - first)
        settle = settle._replace(steps=settle.steps + explore.steps)
        return explore._replace(steps=first), contest, settle, finish

    def word_factors(
        self, shared: GlobalState, own: Float[Array, "V K"], data: Packed
    ) -> Float[Array, "V K"]:
        """In the contest, topics below half the typical size have a handicap, of a half at most.

        Some live on rare words that met by chance, and belong to no one partner. They collapse under it, while a
        topic with words of its own holds on.
        """
        sizes = jnp.maximum(sum_first(shared.counts), TINY)
        themes = sizes[self.num_kept :]  # beside the stop words' topic, all would look small
        handicap = jnp.clip(2 * sizes / evidence.typical_size(themes), 0.5, 1)
        contested = (shared.stage == SETTLE) & (shared.steps >= 2) & (shared.steps < CONTEST_STEPS - 2)
        return super().word_factors(shared, own, data) * jnp.where(contested, handicap, 1)[None, :]

    def next_alpha(
        self, before: GlobalState, counts: Float[Array, "V K"], totals: PassTotals
    ) -> Float[Array, " K"]:
        """The weights are their posterior mean under Dir(γ / K), and α is the concentration times those."""
        alpha = super().next_alpha(before, counts, totals)
        alive = (before.alpha > 0).astype(alpha.dtype)
        learned = alive * update_prior(totals.tables + self.gamma / self.width, totals.exposure)
        alpha = jnp.where((before.stage == SETTLE) & (totals.exposure > 0), learned, alpha)
        return alpha if self.concentration is None else alpha * (self.concentration / alpha.sum())

    def after_pass(self, before: GlobalState, state: State, data: Packed, run: Runner) -> State:
        prune = partial(self._prune, before.steps, data, run)
        if isinstance(state.shared.steps, jax.core.Tracer):
            return jax.lax.cond(_is_due(before.stage, before.steps), prune, lambda same: same, state)
        return prune(state) if _is_due(int(before.stage), int(before.steps)) else state

    def _prune(self, steps: Int[Array, ""], data: Packed, run: Runner, state: State) -> State:
        """It has programs of its own, so that exploring does not wait for them to compile."""
        shared = replace(state.shared, steps=steps)  # for the sample of the pass that has just ended
        partners = run.call(_partners, shared, self.overlaps(state._replace(shared=shared), data, run))
        parts = zip(state.by_fold, data.folds, state.locals, strict=True)
        jobs = [Job((self, shared, own, data.totals, partners), *rest) for own, *rest in parts]
        found = [each for each, _ in run.map(_weigh, jobs)]
        matrix, shared, changed = run.call(type(self).decide, self, state.shared, partners, found)
        if isinstance(changed, jax.core.Tracer) or changed:
            return state.joined(matrix, shared, run)
        return state

    def decide(
        self, shared: GlobalState, partners: Int[Array, " K"], found: list[Evidence]
    ) -> tuple[Float[Array, "K K"], GlobalState, Bool[Array, ""]]:
        """The matrix that moves each topic's counts, what the folds then see, and whether any topic goes."""
        (joining, dissolving, tables), by_word = add(found), jnp.maximum(shared.counts, 0)
        index, alive, sizes = jnp.arange(self.width, dtype=jnp.int32), shared.alpha > 0, sum_first(by_word)
        joining += evidence.word_gains(by_word, shared.eta, partners)
        joining += evidence.process_gains(tables, jnp.asarray(self.gamma), partners)
        targets = evidence.destinations(partners, alive & ((sizes < 1) | (joining > 0)))
        moves = targets[:, None] == index[None, :]

        dissolving += evidence.prior_gains(tables, shared.alpha) - evidence.word_evidence(by_word, shared.eta)
        untouched = alive & (moves.sum(0) == 1) & (sizes < sizes.max())
        rates = jnp.where(untouched & (shared.steps > FORMING_STEPS), dissolving / (sizes + TINY), 0)
        ranks = (rates[None, :] > rates[:, None]).sum(1, dtype=rates.dtype)
        dissolved = (rates > NOISE_GAIN) & (ranks < MOST_DISSOLVED * alive.sum(dtype=rates.dtype))

        # The others grow in proportion, so that no token is lost before the next pass places them.
        matrix = (moves & ~dissolved[:, None]).astype(sizes.dtype)
        matrix *= sizes.sum() / (matmul(sizes, matrix).sum() + TINY)
        changed = (dissolved | (targets != index)).any()
        alpha = normalize(matmul(shared.alpha, matrix)) * shared.alpha.sum()
        boost = jnp.where(changed, 1, shared.momentum)
        return (
            matrix,
            replace(shared, counts=matmul(shared.counts, matrix), alpha=alpha, momentum=boost),
            changed,
        )

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Admixture:
        """The topics in use, largest first. Under a trace shapes are fixed, so all stay, the unused with α = 0."""
        whole: Any = super().result(state, run=run)
        if isinstance(whole.sizes, jax.core.Tracer):
            return whole
        topics, alpha, eta, sizes = jax.device_get(whole)
        order = np.argsort(-sizes, kind="stable")
        used = order[: max(np.count_nonzero(sizes >= 1), 1)]
        if len(used) > CROWDED * self.width:
            warnings.warn(
                f"The HDP uses {len(used)} of its {self.width} topics, so it has reached its truncation "
                "and the data may hold more. Raise max_topics, or max_steps if that cut the fit short.",
                TruncationWarning,
                stacklevel=5,
            )
        return jax.device_put(Admixture(topics[used], alpha[used], eta, sizes[used]))


def _is_due(stage: Any, steps: Any) -> Any:
    """Pruning costs two passes, and after the contest it finds little."""
    return (stage == SETTLE) & ((steps % 12 == 8) | ((steps < CONTEST_STEPS + 3) & (steps % 3 == 2)))


def _partners(shared: GlobalState, overlaps: Sequence[Float[Array, "K K"]]) -> Int[Array, " K"]:
    least = jnp.where(shared.steps < STRICT_STEPS, *LEAST_CORRELATIONS)
    return evidence.choose_partners(overlap(shared.counts), add(overlaps), least)


def _weigh(
    inputs: tuple[PruningEM, GlobalState, Array, Packed, Array],
    worker_slice: WorkerSlice,
    local: DocumentCounts,
) -> tuple[Evidence, None]:
    algorithm, shared, own, data, partners = inputs
    table, share = algorithm.word_factors(shared, own, data), algorithm.sampled_share(shared, data)

    def of(block: Blocks, local: Float[Array, "R K"]) -> Evidence:
        likelihood, counts, documents = gather(table, block.words), block.counts, block.documents
        alpha, removed = algorithm.document_prior(shared, documents), algorithm.removed_tokens(shared, counts)
        beliefs = leave_out.resume(likelihood, local, alpha)
        by_document, shares, scale = leave_out.update(beliefs, likelihood, counts, alpha, documents, removed)
        by_document = jnp.where(first_rows(documents)[:, None], by_document, 0)
        chances = shares * scale[..., None]
        return Evidence(
            evidence.document_gains(by_document, shared.alpha, partners)
            - evidence.entropy_losses(chances, counts, partners),
            evidence.token_gains(chances, counts, scale)
            - evidence.document_evidence(by_document, shared.alpha),
            sum_first(expected_tables(by_document, by_document, alpha)),
        )

    by_block = [
        map_blocks(of, bucket.leading(share), counts)
        for bucket, counts in zip(worker_slice, local, strict=True)
    ]
    return add(jax.tree.map(sum_first, by_block)), None
