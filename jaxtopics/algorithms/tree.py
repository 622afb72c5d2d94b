"""Cross-fitted EM for a tree of topics. `Common.extra` holds the tree's `Branching`, once there is a tree."""

from __future__ import annotations

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.algorithms.base import IN_PLACE, Phase, Runner, add
from jaxtopics.algorithms.crossfit import SETTLE, Common, CrossFittedEM, State, Totals, join
from jaxtopics.algorithms.crossfit_settings import whole_vectors
from jaxtopics.algorithms.sweep import Visit
from jaxtopics.data.blocks import Blocks, Packed
from jaxtopics.data.corpus import Corpus
from jaxtopics.kernels import leave_out, nested
from jaxtopics.kernels.maximize import m_step, tables
from jaxtopics.kernels.merge import merge_matrix, overlap
from jaxtopics.kernels.nested import Branching
from jaxtopics.kernels.rows import EXACT, first_rows, sum_first
from jaxtopics.types import InputError, Scalar, pytree, static

DRAINING_STEPS = 12


class Hierarchy(NamedTuple):
    """What a fit of a topic tree ends with. Topics are numbered level by level, from the root."""

    topics: Float[Array, "K V"]
    eta: Scalar
    sizes: Float[Array, " K"]  # each topic's expected number of training tokens
    parents: Int[Array, " K"]  # this and the rest as in `Branching`
    branches: Float[Array, " K"]
    stops: Float[Array, "I 2"]

    @property
    def branching(self) -> Branching:
        return Branching(self.parents, self.branches, self.stops)


@pytree
class TreeEM(CrossFittedEM):
    """Explore as LDA with a background, group the topics into a tree, join its surplus leaves, then settle.

    `priors` has a topic for each leaf. The background becomes the root. Any other parent starts as the sum of its
    children and draws up what they share, which drains the leaves that held only that. An empty column has γ = 0.
    """

    has_background: bool = static(default=True)
    distinct_share: float = static(default=0.0, kw_only=True)  # a parent and its children share words
    shape: tuple[int, ...] = static(default=(1, 1))  # the topics on each level
    alpha: ArrayLike = 0.5
    evenness: ArrayLike = 10.0

    visit_cost = 2

    @property
    def phases(self) -> tuple[Phase, ...]:
        explore, *rest = super().phases
        return explore, Phase(DRAINING_STEPS), *rest

    @property
    def width(self) -> int:
        return max(super().width, self.priors.num_topics + 1)

    def adapt(self, corpus: Corpus, has_topics: bool = False) -> Self:
        if has_topics:
            raise InputError(
                "A topic tree cannot start from given topics, because it learns their places too."
            )
        return super().adapt(corpus)

    def advance(self, phase: int, state: State, data: Packed, *, run: Runner = IN_PLACE) -> State:
        """Both middle phases settle, and each starts with a `merge`."""
        return super().advance(max(phase - 1, SETTLE), state, data, run=run)

    def merge(
        self, common: Common, overlaps: list[Float[Array, "W W"]]
    ) -> tuple[Float[Array, "W K"], Common]:
        both = overlap(common.total), add(overlaps)
        matrix, parents = (
            self._grow(*both) if common.extra is None else self._prune(common.extra.parents, *both)
        )
        columns = (
            len(matrix)
            if self.settings.keeps_width and common.extra is not None
            else whole_vectors(len(parents))
        )
        empty = 0, columns - len(parents)
        matrix, parents = jnp.pad(matrix, ((0, 0), empty)), jnp.pad(parents, empty, "edge")
        total = join(common.total, matrix)
        # Each level is expected to take an equal share of a document.
        stop = np.repeat(1 / np.arange(len(self.shape), 1, -1), self.shape[:-1])
        stops = jnp.asarray(np.column_stack([stop, 1 - stop]), total.dtype) * self.evenness
        prior = Branching(parents, self._branches(parents, sum_first(total), matrix.any(0)), stops)
        alpha = jnp.ones_like(prior.branches)  # unused from here on
        return matrix, common._replace(total=total, boost=jnp.ones_like(total), alpha=alpha, extra=prior)

    def visit(
        self,
        common: Common,
        data: Packed,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"],
    ) -> Visit:
        if common.extra is None:
            return super().visit(common, data, likelihood, block, local)
        prior, counts = nested.factors(common.extra, len(self.shape)), block.counts
        weights, removed = nested.proportions(prior, local), self.removed(common, counts)
        beliefs = leave_out.resume(likelihood, weights, 0 * weights)._replace(by_document=local)
        objective = -(counts * jnp.log(beliefs.scale)).sum()
        for _ in range(self.inner_steps):
            beliefs = nested.update(beliefs, likelihood, counts, prior, block.documents, removed)
        by_document, shares, scale = beliefs
        first = first_rows(block.documents).astype(counts.dtype)
        within = join(by_document, nested.lineage(common.extra.parents, len(self.shape)).astype(counts.dtype))
        entered = sum_first(first[:, None] * tables(within, common.extra.branches[None, :]))
        totals = Totals(counts.sum(), first.sum(), entered, 0 * objective)  # with no exposure, α stays
        return Visit(shares * (counts * scale)[..., None], objective, totals, by_document)

    def learn(self, before: Common, sums: list[tuple[Scalar, Totals]]) -> Branching:
        prior: Branching = before.extra
        return prior._replace(branches=self._branches(prior.parents, add(sums)[1].tables, prior.branches > 0))

    def conclude(self, common: Common) -> Hierarchy:  # type: ignore[override]
        used, (parents, branches, stops) = sum(self.shape), common.extra
        counts = jnp.maximum(common.total[:, :used], 0)
        topics = m_step(counts.T, common.eta)
        return Hierarchy(topics, common.eta, sum_first(counts), parents[:used], branches[:used], stops)

    def _grow(self, *overlaps: Float[Array, "W W"]) -> tuple[Float[Array, "W K"], Int[Array, " K"]]:
        """The matrix that shares each explored topic's counts evenly along its path, and the parents."""
        root, leaves = jnp.split(jnp.eye(self.width, dtype=overlaps[0].dtype), [1], axis=1)
        members = [leaves]
        parents: list[Array] = []
        for level in range(len(self.shape) - 2, 0, -1):
            groups = merge_matrix(*_among(members[0], *overlaps), self.shape[level])
            parents.insert(0, groups.argmax(1).astype(jnp.int32) + sum(self.shape[:level]))
            members.insert(0, join(members[0], groups))
        top = np.append(-1, np.zeros(members[0].shape[1])).astype(np.int32)
        return jnp.hstack([root, jnp.hstack(members) / len(members)]), jnp.concatenate([top, *parents])

    def _prune(
        self, parents: Int[Array, " K"], *overlaps: Float[Array, "K K"]
    ) -> tuple[Float[Array, "K K"], Int[Array, " K"]]:
        """The matrix that joins the surplus leaves, and the parents. Each parent keeps its largest leaf."""
        inner, (num_parents, num_leaves) = sum(self.shape[:-1]), self.shape[-2:]
        everything = jnp.eye(len(parents), dtype=overlaps[0].dtype)
        owned = parents[None, inner:] == jnp.arange(inner - num_parents, inner, dtype=jnp.int32)[:, None]
        sizes = jnp.diagonal(overlaps[0])[inner:]
        largest = jnp.where(owned, sizes[None, :], -1).argmax(1)
        order = inner + jnp.argsort(jnp.ones_like(sizes).at[largest].set(0))
        leaves = everything[:, order]
        groups = merge_matrix(*_among(leaves, *overlaps), num_leaves, num_parents)
        weights = groups * (1 + sizes[order - inner][:, None])
        weights = weights.at[:num_parents].multiply(weights.max())  # a pinned leaf decides its group's parent
        matrix = jnp.hstack([everything[:, :inner], join(leaves, groups)])
        return matrix, jnp.concatenate([parents[:inner], parents[order[weights.argmax(0)]]])

    def _branches(
        self, parents: Int[Array, " K"], uses: Float[Array, " K"], alive: Bool[Array, " K"]
    ) -> Float[Array, " K"]:
        """Siblings share α in proportion to their uses."""
        siblings, uses = (
            (parents[:, None] == parents[None, :]).astype(uses.dtype),
            jnp.where(alive, uses + 1, 0),
        )
        return jnp.where(parents < 0, 1, self.alpha * uses / jnp.matmul(siblings, uses, precision=EXACT))


def _among(
    members: Float[Array, "W K"], by_word: Float[Array, "W W"], by_document: Float[Array, "W W"]
) -> tuple[Float[Array, "K K"], Float[Array, "K K"]]:
    """The overlaps of groups of topics."""
    return join(join(by_word, members).T, members), join(join(by_document, members).T, members)
