"""A corpus as fixed-shape arrays, which is what algorithms take as `data`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxtopics.kernels.rows import UNCHECKED, gather, matmul, scatter
from jaxtopics.types import Scalar, Tree, float_type, pytree, static

PADDING = -1
SLOTS_PER_BLOCK = 512
GROUP = 16  # topics, whose float32 numbers fill one cache line

Adder = Callable[[Array, Array, Array], Array]  # of a table, its rows and the values to add to them


class Blocks(NamedTuple):
    """Whole documents, each on one or more adjacent rows of one block. Unused slots have count 0."""

    words: Int[Array, "*B R S"]
    counts: Float[Array, "*B R S"]
    documents: Int[Array, "*B R"]  # each row's document in the corpus, or PADDING

    def gather(self, table: Float[Array, "V K"]) -> Float[Array, "*B R S K"]:
        """The table's numbers for each slot."""
        return gather(table, self.words)

    def scatter(
        self, table: Float[Array, "V K"], by_slot: Float[Array, "*B R S K"], add: Adder = scatter
    ) -> Float[Array, "V K"]:
        """The table, with each slot's numbers added where `gather` takes them from."""
        return add(table, self.words, by_slot)

    def narrow(self, by_topic: Float[Array, "R K"]) -> Float[Array, "R K"]:
        """Each row's values for the topics that it works on, which here are all of them."""
        return by_topic

    def widen(self, values: Float[Array, "R K"], num_topics: int) -> Float[Array, "R K"]:
        """The reverse of `narrow`."""
        return values


class GroupedBlocks(NamedTuple):
    """Blocks whose documents each work on A groups of adjacent topics, so that a slot's cost does not follow K.

    Arrays by slot and by row then have C = A × GROUP columns.
    """

    words: Int[Array, "*B R S"]
    counts: Float[Array, "*B R S"]
    documents: Int[Array, "*B R"]
    groups: Int[Array, "*B R A"]
    cells: Int[Array, "*B R S A"]  # the rows of a table that is cut into rows of GROUP numbers

    def gather(self, table: Float[Array, "V K"]) -> Float[Array, "*B R S C"]:
        return gather(table.reshape(-1, GROUP), self.cells).reshape(*self.words.shape, -1)

    def scatter(
        self, table: Float[Array, "V K"], by_slot: Float[Array, "*B R S C"], add: Adder = scatter
    ) -> Float[Array, "V K"]:
        cells = self.cells
        return add(table.reshape(-1, GROUP), cells, by_slot.reshape(*cells.shape, GROUP)).reshape(table.shape)

    def narrow(self, by_topic: Float[Array, "R K"]) -> Float[Array, "R C"]:
        by_group = by_topic.reshape(len(by_topic), -1, GROUP)
        return jnp.take_along_axis(by_group, self.groups[..., None], 1, mode=UNCHECKED).reshape(
            len(by_topic), -1
        )

    def widen(self, values: Float[Array, "R C"], num_topics: int) -> Float[Array, "R K"]:
        chosen = jax.nn.one_hot(self.groups, num_topics // GROUP, dtype=values.dtype, axis=1)
        return matmul(chosen, values.reshape(len(values), -1, GROUP)).reshape(len(values), -1)


@pytree
class LengthBucket:
    """Blocks of one shape. Long documents have buckets of their own, so that they widen no other block."""

    blocks: Blocks
    used: Int[Array, ""] | None = None  # how many leading blocks hold documents; None for all
    blocks_per_call: int = static(default=1)  # how many blocks one turn of the loop takes; it divides B

    def leading(self, share: Scalar) -> LengthBucket:
        """A random sample: this share of the blocks, which `pack` has shuffled. Without `used`, all of them."""
        if self.used is None:
            return self
        return replace(self, used=jnp.ceil(share * self.used.astype(share.dtype)).astype(jnp.int32))


WorkerSlice = tuple[LengthBucket, ...]  # the work of one thread or device
Fold = tuple[Any, ...]  # a random part of the documents, as slices of blocks or of another layout


@pytree
class Packed:
    """Folds of slices, all of one shape."""

    folds: tuple[Fold, ...]
    word_counts: Float[Array, " V"]
    num_documents: Scalar
    padding_words: Any = dataclasses.field(
        default=None, kw_only=True
    )  # how many of the last words are padding

    @property
    def row_words(self) -> Float[Array, " V"]:
        """1 for a word, and 0 for padding."""
        padding = 0 if self.padding_words is None else self.padding_words
        return (jnp.arange(self.num_words, dtype=jnp.int32) < self.num_words - padding).astype(float_type())

    @property
    def num_words(self) -> int:
        return self.word_counts.shape[0]

    @property
    def num_tokens(self) -> Scalar:
        return self.word_counts.sum()

    def tokens_per_entry(self, num_topics: int) -> Scalar:
        """The mean count of a word in a topic."""
        return self.num_tokens / (self.row_words.sum() * num_topics)

    @property
    def totals(self) -> Packed:
        """The same without the blocks, for functions that should not recompile when those change shape."""
        return Packed((), self.word_counts, self.num_documents, padding_words=self.padding_words)


def renumbered(tree: Tree, documents: Int[np.ndarray, " D"]) -> Tree:
    """With each block's documents numbered as in the corpus that they were taken from."""
    # Only a model with a value for each document looks the numbers up, and those fit in memory and so in 31 bits.
    numbers = np.append(documents % 2**31, PADDING).astype(np.int32)
    return jax.tree.map(
        lambda node: node._replace(documents=numbers[node.documents]) if isinstance(node, Blocks) else node,
        tree,
        is_leaf=lambda node: isinstance(node, Blocks),
    )


def totals_of(
    word_counts: Float[np.ndarray, " V"], num_documents: int, folds: tuple[Fold, ...] = ()
) -> Packed:
    """A corpus's totals in JAX's float type, with any folds. They stay on the host."""
    totals: Any = word_counts.astype(float_type()), float_type().type(num_documents)
    return Packed(folds, *totals)
