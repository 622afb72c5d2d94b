"""Cross-fitted EM for the truncated hierarchical Dirichlet process."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.algorithms.admixture import Admixture
from jaxtopics.algorithms.base import IN_PLACE, Info, Phase, Runner, add
from jaxtopics.algorithms.crossfit import SETTLE, Common, CrossFittedEM, State, Totals, join
from jaxtopics.algorithms.sweep import Visit
from jaxtopics.data.blocks import Blocks, Packed
from jaxtopics.kernels import evidence
from jaxtopics.kernels.maximize import update_prior
from jaxtopics.kernels.merge import overlap
from jaxtopics.kernels.rows import TINY, first_rows, sum_first
from jaxtopics.types import Key, Scalar, pytree, static

CROWDED = 0.8  # of the truncation; topics need spare ones to form among
CONTEST_STEPS = 16
REST, PROPOSE, WEIGH = range(3)


class TruncationWarning(UserWarning):
    """The data may hold more topics than `max_topics` leaves room for."""


class Joins(NamedTuple):
    """Passes take turns: one finds each topic a partner, and the next weighs joining them."""

    partners: Int[Array, " K"]
    matrix: Float[Array, "K K"]  # the joins that were accepted
    due: Bool[Array, ""]  # whether there are any


@pytree
class JoiningEM(CrossFittedEM):
    """Start with every topic of the truncation, and join two whenever that makes the data likelier.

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
        first = min(self.explore_steps, max_steps)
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
        handicap = jnp.clip(2 * sizes / evidence.typical_size(sizes), 0.5, 1)
        contested = (common.phase == SETTLE) & (common.steps >= 2) & (common.steps < CONTEST_STEPS - 2)
        return super().likelihoods(common, own, data) * jnp.where(contested, handicap, 1)[None, :]

    def start(self, data: Packed, topics: Float[Array, "K V"] | None) -> tuple[Common, Float[Array, "V K"]]:
        common, zeros = super().start(data, topics)
        partners, matrix = jnp.arange(self.width, dtype=jnp.int32), jnp.eye(self.width, dtype=zeros.dtype)
        return common._replace(extra=Joins(partners, matrix, jnp.bool(False))), zeros

    def visit(
        self,
        common: Common,
        data: Packed,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"],
    ) -> Visit:
        visit = super().visit(common, data, likelihood, block, local)
        counts = jnp.where(first_rows(block.documents)[:, None], visit.local, 0)
        partners, nothing = common.extra.partners, jnp.zeros_like(counts[0])

        def weigh() -> Array:
            gains = evidence.document_gains(counts, common.alpha, partners)
            return gains - evidence.entropy_losses(visit.by_slot.reshape(-1, self.width), partners)

        gains = jax.lax.cond(_turn(common) == WEIGH, weigh, lambda: nothing)
        return visit._replace(totals=visit.totals._replace(extra=(overlap(counts), gains)))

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

    def learn(self, before: Common, sums: list[tuple[Scalar, Totals]]) -> Joins:
        totals, partners = add(sums)[1], before.extra.partners
        (by_document, gains), index = totals.extra, jnp.arange(self.width, dtype=jnp.int32)

        def weigh() -> tuple[Array, Array]:
            words = evidence.word_gains(jnp.maximum(before.total, 0), before.eta, partners)
            worth = gains + words + evidence.process_gains(totals.tables, jnp.asarray(self.gamma), partners)
            empty = jnp.diagonal(by_document) < 1
            return partners, evidence.destinations(partners, (before.alpha > 0) & (empty | (worth > 0)))

        def propose() -> tuple[Array, Array]:
            return evidence.choose_partners(overlap(before.total), by_document), index

        partners, targets = jax.lax.switch(_turn(before), [lambda: (partners, index), propose, weigh])
        matrix = (targets[:, None] == index[None, :]).astype(gains.dtype)
        return Joins(partners, matrix, (targets != index).any())

    def step(self, key: Key, state: State, data: Packed, *, run: Runner = IN_PLACE) -> tuple[State, Info]:
        state, info = super().step(key, state, data, run=run)
        joins = state.common.extra
        if not isinstance(joins.due, jax.core.Tracer) and not joins.due:
            return state, info
        rest = jax.tree.map(
            lambda counts: run.call(join, counts, joins.matrix), (state.by_fold, state.locals)
        )
        return State(run.call(_join_common, state.common), *rest), info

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
                "and the data may hold more. Raise max_topics.",
                TruncationWarning,
                stacklevel=5,
            )
        return jax.device_put(Admixture(topics[used], alpha[used], eta, sizes[used]))  # type: ignore[no-any-return]


def _turn(common: Common) -> Int[Array, ""]:
    """After the contest there is little left to join, so most passes rest."""
    turn = PROPOSE + common.steps % jnp.where(common.steps < CONTEST_STEPS, 2, 6)
    return jnp.where((common.phase == SETTLE) & (turn <= WEIGH), turn, REST)


def _join_common(common: Common) -> Common:
    _, matrix, due = common.extra
    boost = jnp.where(due, 1, common.boost)
    return common._replace(total=join(common.total, matrix), alpha=join(common.alpha, matrix), boost=boost)
