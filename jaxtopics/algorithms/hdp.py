"""Cross-fitted EM for the truncated hierarchical Dirichlet process."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.algorithms.admixture import Admixture
from jaxtopics.algorithms.base import IN_PLACE, Info, Job, Phase, Runner, add
from jaxtopics.algorithms.crossfit import SETTLE, Common, CrossFittedEM, Local, State, Totals, join, joined
from jaxtopics.algorithms.sweep import map_blocks
from jaxtopics.data.blocks import Blocks, Packed, Shard
from jaxtopics.kernels import evidence, leave_out
from jaxtopics.kernels.expected_priors import expected_tables
from jaxtopics.kernels.maximize import update_prior
from jaxtopics.kernels.merge import overlap
from jaxtopics.kernels.rows import TINY, first_rows, gather, normalize, sum_first
from jaxtopics.types import Key, Scalar, pytree, static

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

    surplus: float = static(default=0)
    concentration: ArrayLike | None = None  # Σα; learned if None
    gamma: ArrayLike = 1.0

    @property
    def width(self) -> int:
        return self.priors.num_topics

    @property
    def phases(self) -> tuple[Phase, ...]:
        explore, *rest = super().phases
        return explore, Phase(CONTEST_STEPS), *rest

    def schedule(self, max_steps: int | None = None) -> tuple[Phase, ...]:
        """Exploring is served first. Topics that have not formed are all alike, and would be joined into one."""
        if max_steps is None:
            return self.phases
        first = min(self.settings.explore_steps, max_steps)
        explore, contest, settle, finish = super().schedule(max_steps - first)
        return (
            explore._replace(steps=first),
            contest,
            settle._replace(steps=settle.steps + explore.steps),
            finish,
        )

    def advance(self, phase: int, state: State, data: Packed, *, run: Runner = IN_PLACE) -> State:
        """The contest is the start of settling, which must not stop before its end."""
        return state if phase == SETTLE + 1 else super().advance(max(phase - 1, SETTLE), state, data, run=run)

    def likelihoods(self, common: Common, own: Float[Array, "V K"], data: Packed) -> Float[Array, "V K"]:
        """In the contest, topics below half the typical size have a handicap, of a half at most.

        Some live on rare words that met by chance, and belong to no one partner. They collapse under it, while a
        topic with words of its own holds on.
        """
        sizes = jnp.maximum(sum_first(common.total), TINY)
        themes = sizes[self.num_kept :]  # beside the stop words' topic, all would look small
        handicap = jnp.clip(2 * sizes / evidence.typical_size(themes), 0.5, 1)
        contested = (common.phase == SETTLE) & (common.steps >= 2) & (common.steps < CONTEST_STEPS - 2)
        return super().likelihoods(common, own, data) * jnp.where(contested, handicap, 1)[None, :]

    def end_pass(
        self, before: Common, total: Float[Array, "V K"], sums: list[tuple[Scalar, Totals]]
    ) -> tuple[Array, Array, Array, Array, Info]:
        """The weights are their posterior mean under Dir(γ / K), and α is the concentration times those."""
        boost, alpha, eta, steps, info = super().end_pass(before, total, sums)
        totals = add(sums)[1]
        alive = (before.alpha > 0).astype(alpha.dtype)
        learned = alive * update_prior(totals.tables + self.gamma / self.width, totals.exposure)
        alpha = jnp.where((before.phase == SETTLE) & (totals.exposure > 0), learned, alpha)
        if self.concentration is not None:
            alpha *= self.concentration / alpha.sum()
        return boost, alpha, eta, steps, info

    def step(self, key: Key, state: State, data: Packed, *, run: Runner = IN_PLACE) -> tuple[State, Info]:
        phase, steps = state.common.phase, state.common.steps
        state, info = super().step(key, state, data, run=run)
        prune = partial(self._prune, steps, data, run)
        if isinstance(state.common.steps, jax.core.Tracer):
            return jax.lax.cond(_is_due(phase, steps), prune, lambda same: same, state), info
        return prune(state) if _is_due(int(phase), int(steps)) else state, info

    def _prune(self, steps: Int[Array, ""], data: Packed, run: Runner, state: State) -> State:
        """It has programs of its own, so that exploring does not wait for them to compile."""
        common = state.common._replace(steps=steps)  # for the sample of the pass that has just ended
        partners = run.call(_partners, common, self.overlaps(state._replace(common=common), data, run))
        parts = zip(state.by_fold, data.folds, state.locals, strict=True)
        jobs = [Job((self, common, own, data.totals, partners), *rest) for own, *rest in parts]
        found = [each for each, _ in run.map(_weigh, jobs)]
        matrix, common, changed = run.call(type(self).decide, self, state.common, partners, found)
        if isinstance(changed, jax.core.Tracer) or changed:
            return joined(state, matrix, common, run)
        return state

    def decide(
        self, common: Common, partners: Int[Array, " K"], found: list[Evidence]
    ) -> tuple[Float[Array, "K K"], Common, Bool[Array, ""]]:
        """The matrix that moves each topic's counts, what the folds then see, and whether any topic goes."""
        (joining, dissolving, tables), by_word = add(found), jnp.maximum(common.total, 0)
        index, alive, sizes = jnp.arange(self.width, dtype=jnp.int32), common.alpha > 0, sum_first(by_word)
        joining += evidence.word_gains(by_word, common.eta, partners)
        joining += evidence.process_gains(tables, jnp.asarray(self.gamma), partners)
        targets = evidence.destinations(partners, alive & ((sizes < 1) | (joining > 0)))
        moves = targets[:, None] == index[None, :]

        dissolving += evidence.prior_gains(tables, common.alpha) - evidence.word_evidence(by_word, common.eta)
        untouched = alive & (moves.sum(0) == 1) & (sizes < sizes.max())
        rates = jnp.where(untouched & (common.steps > FORMING_STEPS), dissolving / (sizes + TINY), 0)
        ranks = (rates[None, :] > rates[:, None]).sum(1, dtype=rates.dtype)
        dissolved = (rates > NOISE_GAIN) & (ranks < MOST_DISSOLVED * alive.sum(dtype=rates.dtype))

        # The others grow in proportion, so that no token is lost before the next pass places them.
        matrix = (moves & ~dissolved[:, None]).astype(sizes.dtype)
        matrix *= sizes.sum() / (join(sizes, matrix).sum() + TINY)
        changed = (dissolved | (targets != index)).any()
        alpha = normalize(join(common.alpha, matrix)) * common.alpha.sum()
        boost = jnp.where(changed, 1, common.boost)
        return matrix, common._replace(total=join(common.total, matrix), alpha=alpha, boost=boost), changed

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Admixture:
        """The topics in use, largest first. Under a trace shapes are fixed, so all stay, the unused with α = 0."""
        whole: Any = super().result(state, run=run)
        if isinstance(whole.sizes, jax.core.Tracer):
            return whole  # type: ignore[no-any-return]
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
        return jax.device_put(Admixture(topics[used], alpha[used], eta, sizes[used]))  # type: ignore[no-any-return]


def _is_due(phase: Any, steps: Any) -> Any:
    """Pruning costs two passes, and after the contest it finds little."""
    return (phase == SETTLE) & ((steps % 12 == 8) | ((steps < CONTEST_STEPS + 3) & (steps % 3 == 2)))


def _partners(common: Common, overlaps: list[Float[Array, "K K"]]) -> Int[Array, " K"]:
    least = jnp.where(common.steps < STRICT_STEPS, *LEAST_CORRELATIONS)
    return evidence.choose_partners(overlap(common.total), add(overlaps), least)


def _weigh(
    shared: tuple[PruningEM, Common, Array, Packed, Array], shard: Shard, local: Local
) -> tuple[Evidence, None]:
    algorithm, common, own, data, partners = shared
    table, share = algorithm.likelihoods(common, own, data), algorithm.share(common, data)

    def of(block: Blocks, local: Float[Array, "R K"]) -> Evidence:
        likelihood, counts, documents = gather(table, block.words), block.counts, block.documents
        alpha, removed = algorithm.prior(common, documents), algorithm.removed(common, counts)
        beliefs = leave_out.resume(likelihood, local, alpha)
        by_document, shares, scale = leave_out.update(beliefs, likelihood, counts, alpha, documents, removed)
        by_document = jnp.where(first_rows(documents)[:, None], by_document, 0)
        chances = shares * scale[..., None]
        return Evidence(
            evidence.document_gains(by_document, common.alpha, partners)
            - evidence.entropy_losses(chances, counts, partners),
            evidence.token_gains(chances, counts, scale)
            - evidence.document_evidence(by_document, common.alpha),
            sum_first(expected_tables(by_document, by_document, alpha)),
        )

    by_block = [
        map_blocks(of, tier.leading(share), counts) for tier, counts in zip(shard, local, strict=True)
    ]
    return add(jax.tree.map(sum_first, by_block)), None
