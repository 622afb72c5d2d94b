"""What a fitted topic tree offers beyond other models."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtopics.api.fitted import Fitted
from jaxtopics.models.tree import TopicTree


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
        return np.flatnonzero(np.asarray(self.parents) == topic).tolist()  # type: ignore[no-any-return]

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
