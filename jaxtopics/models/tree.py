"""A tree of topics: the nested hierarchical Dirichlet process of Paisley, Wang, Blei and Jordan (2015), truncated."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.algorithms.admixture import Priors
from jaxtopics.algorithms.base import Algorithm
from jaxtopics.algorithms.tree import Hierarchy, TreeEM
from jaxtopics.data.blocks import Blocks
from jaxtopics.kernels import nested
from jaxtopics.models.base import Model, check_count, check_numbers, sample_given
from jaxtopics.random import SampledCorpus, document_lengths, host_generator
from jaxtopics.types import InputError, Key, pytree, static


@pytree
class TopicTree(Model):
    """Topics from general to specific. Each token walks down from the root, and stops at its topic.

    At each topic a document has its own chance of stopping, and its own proportions of the children, so it can
    follow several paths. The number of topics on each level is given, and each one's parent is learned.

    Args:
        shape: The topics on each level, starting with the root's 1. Any depth from two.
        alpha: The total prior of a topic's children. Near 0, a document keeps to a single path.
        evenness: The prior tokens that hold each level to an equal share of a document.
        eta: The prior of a topic's words, a number. Learned if None.
    """

    shape: tuple[int, ...] = static(default=(1, 5, 20))
    alpha: ArrayLike = 0.5
    evenness: ArrayLike = 10.0
    eta: ArrayLike | None = None

    Parameters = Hierarchy

    def __post_init__(self) -> None:
        shape = tuple(self.shape) if isinstance(self.shape, Iterable) else ()
        for size in shape:
            check_count("A level's number of topics", size)
        if len(shape) < 2 or shape[0] != 1 or any(above > below for above, below in pairwise(shape)):
            raise InputError(
                f"shape is {self.shape!r:.60}; expected the number of topics on each level, "
                "starting with 1 and never falling, such as (1, 5, 20)."
            )
        vars(self).update(shape=tuple(map(int, shape)))
        check_numbers(self, learned=("eta",), required=("alpha", "evenness"))

    @property
    def num_topics(self) -> int:  # type: ignore[override]
        return sum(self.shape)

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        own: dict[str, Any] = {"shape": self.shape, "alpha": self.alpha, "evenness": self.evenness}
        return {"crossfit": partial(TreeEM, Priors(self.shape[-1], None, self.eta), **own)}

    def infer(
        self, parameters: Hierarchy, rows: Float[Array, "R S K"], block: Blocks, inputs: None
    ) -> Float[Array, "R K"]:
        prior = nested.factors(parameters.branching, len(self.shape))
        return nested.proportions(prior, nested.fold_in(rows, block.counts, prior, block.documents))

    def sample(self, key: Key, parameters: Hierarchy, num_documents: int, length: ArrayLike) -> SampledCorpus:
        lengths, rng = document_lengths(length, num_documents), host_generator(key)
        parents, branches, stops = map(np.asarray, parameters.branching)
        proportions = np.ones((num_documents, len(parents)))
        # Until its turn, a topic holds the share of its whole subtree.
        for topic, (stop, go) in enumerate(stops):
            children, onward = np.flatnonzero(parents == topic), rng.beta(go, stop, num_documents)
            choices = rng.dirichlet(branches[children].astype(np.float64), num_documents)
            proportions[:, children] = (proportions[:, topic] * onward)[:, None] * choices
            proportions[:, topic] *= 1 - onward
        drawn = rng.multinomial(lengths, proportions / proportions.sum(1, keepdims=True))
        assignments = np.repeat(np.tile(np.arange(len(parents)), num_documents), drawn.ravel())
        order = np.argsort(np.repeat(np.arange(num_documents), lengths) + rng.random(len(assignments)))
        for_words = rng.integers(2**32, size=2, dtype=np.uint32)
        return sample_given(for_words, parameters.topics, assignments[order], lengths, proportions)  # type: ignore[arg-type]
