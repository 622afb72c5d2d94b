"""Cross-fitted EM for a tree of topics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.algorithms import Visit, add
from jaxtopics.algorithms.crossfit import CrossFittedEM, GlobalState, PassTotals
from jaxtopics.algorithms.crossfit.schedule import whole_vectors
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.kernels import leave_out
from jaxtopics.kernels.maximize import m_step, tables
from jaxtopics.kernels.merge import merge_matrix, overlap
from jaxtopics.kernels.rows import first_rows, matmul, sum_first
from jaxtopics.layout.blocks import Blocks, Packed
from jaxtopics.models.tree import kernels as nested
from jaxtopics.models.tree.kernels import Branching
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
class TreeState(GlobalState):
    """Once there is a tree, its prior takes the place of `alpha`. Exploring has a plain `GlobalState`."""

    branching: Branching


@pytree
class TreeEM(CrossFittedEM):
    """Explore as LDA with a background, group the topics into a tree, join its surplus leaves, then settle.

    `priors` has a topic for each leaf. The background becomes the root. Any other parent starts as the sum of its
    children and draws up what they share, which drains the leaves that held only that. An empty column has γ = 0.
    """

    shape: tuple[int, ...] = static(default=(1, 1))  # the topics on each level
    alpha: ArrayLike = 0.5
    evenness: ArrayLike = 10.0

    entry_cost = 2
    forming_steps = DRAINING_STEPS

    @property
    def model_settings(self) -> dict[str, Any]:
        return {"has_background": True, "distinct_share": 0.0}  # A parent and its children share words.

    @property
    def width(self) -> int:
        return max(super().width, self.priors.num_topics + 1)

    def adapt(self, corpus: Corpus, has_topics: bool = False) -> Self:
        if has_topics:
            raise InputError(
                "A topic tree cannot start from given topics, because it learns their places too."
            )
        return super().adapt(corpus)

    def merge(
        self, shared: GlobalState, overlaps: Sequence[Float[Array, "W W"]]
    ) -> tuple[Float[Array, "W K"], TreeState]:
        """The first merge grows the tree, and the second joins its surplus leaves."""
        both = overlap(shared.counts), add(overlaps)
        if isinstance(shared, TreeState):
            matrix, parents = self._prune(shared.branching.parents, *both)
            columns = len(matrix) if self.keeps_width else whole_vectors(len(parents))
        else:
            matrix, parents = self._grow(*both)
            columns = whole_vectors(len(parents))
        empty = 0, columns - len(parents)
        matrix, parents = jnp.pad(matrix, ((0, 0), empty)), jnp.pad(parents, empty, "edge")
        total = matmul(shared.counts, matrix)
        # Each level is expected to take an equal share of a document.
        stop = np.repeat(1 / np.arange(len(self.shape), 1, -1), self.shape[:-1])
        stops = jnp.asarray(np.column_stack([stop, 1 - stop]), total.dtype) * self.evenness
        prior = Branching(parents, self._branches(parents, sum_first(total), matrix.any(0)), stops)
        alpha = jnp.ones_like(prior.branches)  # unused from here on
        return matrix, shared.extended(
            TreeState, counts=total, momentum=jnp.ones_like(total), alpha=alpha, branching=prior
        )

    def block_e_step(
        self,
        shared: GlobalState,
        data: Packed,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"],
    ) -> Visit:
        if not isinstance(shared, TreeState):
            return super().block_e_step(shared, data, likelihood, block, local)
        prior, counts = nested.factors(shared.branching, len(self.shape)), block.counts
        weights, removed = nested.proportions(prior, local), self.removed_tokens(shared, counts)
        beliefs = leave_out.resume(likelihood, weights, 0 * weights)._replace(by_document=local)
        objective = -(counts * jnp.log(beliefs.scale)).sum()
        for _ in range(self.settings.inner_steps):
            beliefs = nested.update(beliefs, likelihood, counts, prior, block.documents, removed)
        by_document, shares, scale = beliefs
        first = first_rows(block.documents).astype(counts.dtype)
        within = matmul(
            by_document, nested.lineage(shared.branching.parents, len(self.shape)).astype(counts.dtype)
        )
        entered = sum_first(first[:, None] * tables(within, shared.branching.branches[None, :]))
        totals = PassTotals(counts.sum(), first.sum(), entered, 0 * objective)  # with no exposure, α stays
        return Visit(shares * (counts * scale)[..., None], objective, totals, by_document)

    def m_step(self, before: GlobalState, counts: Float[Array, "V K"], totals: PassTotals) -> GlobalState:
        after = super().m_step(before, counts, totals)
        if not isinstance(after, TreeState):
            return after
        prior = after.branching
        branches = self._branches(prior.parents, totals.tables, prior.branches > 0)
        return replace(after, branching=prior._replace(branches=branches))

    def conclude(self, shared: TreeState) -> Hierarchy:
        used, (parents, branches, stops) = sum(self.shape), shared.branching
        counts = jnp.maximum(shared.counts[:, :used], 0)
        topics = m_step(counts.T, shared.eta)
        return Hierarchy(topics, shared.eta, sum_first(counts), parents[:used], branches[:used], stops)

    def _grow(self, *overlaps: Float[Array, "W W"]) -> tuple[Float[Array, "W K"], Int[Array, " K"]]:
        """The matrix that shares each explored topic's counts evenly along its path, and the parents."""
        root, leaves = jnp.split(jnp.eye(self.width, dtype=overlaps[0].dtype), [1], axis=1)
        members = [leaves]
        parents: list[Array] = []
        for level in range(len(self.shape) - 2, 0, -1):
            groups = merge_matrix(*_among(members[0], *overlaps), self.shape[level])
            parents.insert(0, groups.argmax(1).astype(jnp.int32) + sum(self.shape[:level]))
            members.insert(0, matmul(members[0], groups))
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
        matrix = jnp.hstack([everything[:, :inner], matmul(leaves, groups)])
        return matrix, jnp.concatenate([parents[:inner], parents[order[weights.argmax(0)]]])

    def _branches(
        self, parents: Int[Array, " K"], uses: Float[Array, " K"], alive: Bool[Array, " K"]
    ) -> Float[Array, " K"]:
        """Siblings share α in proportion to their uses."""
        siblings, uses = (
            (parents[:, None] == parents[None, :]).astype(uses.dtype),
            jnp.where(alive, uses + 1, 0),
        )
        return jnp.where(parents < 0, 1, self.alpha * uses / matmul(siblings, uses))


def _among(
    members: Float[Array, "W K"], by_word: Float[Array, "W W"], by_document: Float[Array, "W W"]
) -> tuple[Float[Array, "K K"], Float[Array, "K K"]]:
    """The overlaps of groups of topics."""
    return matmul(matmul(by_word, members).T, members), matmul(matmul(by_document, members).T, members)
