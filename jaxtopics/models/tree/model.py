"""A tree of topics: the nested hierarchical Dirichlet process of Paisley, Wang, Blei and Jordan (2015), truncated."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms import Algorithm, Priors
from jaxtopics.checks import check_count
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.fitting.model import Model, check_priors
from jaxtopics.layout.blocks import Blocks
from jaxtopics.models.tree import kernels as nested
from jaxtopics.models.tree.em import Hierarchy, TreeEM
from jaxtopics.random import SampledCorpus, document_lengths, host_generator
from jaxtopics.random.corpora import sample_given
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
        check_priors(self, learned=("eta",), required=("alpha", "evenness"))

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


class Placement(NamedTuple):
    """Where documents lie in the tree."""

    proportions: Float[np.ndarray, "D K"]  # as `transform` gives them
    levels: Float[np.ndarray, "D depth"]  # the proportions summed by level
    path_shares: Float[np.ndarray, "D leaves"]  # of each row of the tree's `paths`, for a walk to the bottom
    paths: Int[np.ndarray, "D depth"]  # the topics on the path with the largest share


class FittedTopicTree(Fitted, models=(TopicTree,)):
    """Topics numbered level by level. Topic 0 is the root, and `parents` has each one's parent, or −1."""

    model: TopicTree

    @property
    def levels(self) -> Int[np.ndarray, " K"]:
        """Each topic's level, from 0 at the root."""
        return np.repeat(np.arange(len(self.model.shape)), self.model.shape)

    @property
    def paths(self) -> Int[np.ndarray, "leaves depth"]:
        """The topics from the root down to each leaf."""
        steps = [np.arange(self.num_topics - self.model.shape[-1], self.num_topics)]
        for _ in self.model.shape[1:]:
            steps.insert(0, np.asarray(self.parents)[steps[0]])
        return np.column_stack(steps)

    def children(self, topic: int) -> list[int]:
        return np.flatnonzero(np.asarray(self.parents) == topic).tolist()

    def with_descendants(self, values: Float[Any, "*D K"]) -> Float[np.ndarray, "*D K"]:
        """Each topic's value, such as a proportion or a size, plus those of all the topics below it."""
        sums, parents = np.array(values, np.float64), np.asarray(self.parents)
        for topic in range(self.num_topics - 1, 0, -1):
            sums[..., parents[topic]] += sums[..., topic]
        return sums

    def place(self, documents: Any) -> Placement:
        """Each document's topics, levels and paths."""
        return self.place_proportions(self.transform(documents))

    def place_proportions(self, proportions: Float[np.ndarray, "D K"]) -> Placement:
        """The same, from what `transform` gave."""
        within, paths = self.with_descendants(proportions), self.paths
        shares = np.prod(within[:, paths[:, 1:]] / (within - proportions)[:, paths[:, :-1]], axis=2)
        levels = np.add.reduceat(proportions, np.cumsum((0, *self.model.shape[:-1])), axis=1)
        return Placement(proportions, levels, shares, paths[shares.argmax(1)])

    def outline(self, count: int = 8) -> str:
        """The tree as indented lines, each with a topic's number, its share of the tokens and its top words."""
        words, levels, sizes = self.top_words(count), self.levels, np.asarray(self.sizes)

        def lines(topic: int) -> list[str]:
            share, top = sizes[topic] / sizes.sum(), " ".join(map(str, words[topic]))
            own = f"{'    ' * levels[topic]}{topic} ({share:.1%}) {top}"
            return [own, *(line for child in self.children(topic) for line in lines(child))]

        return "\n".join(lines(0))
