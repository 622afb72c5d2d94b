"""The topic tree."""

from __future__ import annotations

from jaxtopics.cli.options import Kind, Option, whole
from jaxtopics.models.tree.model import TopicTree


def _shape(text: str) -> tuple[int, ...]:
    return tuple(map(whole(), text.replace(",", " ").split()))


OPTIONS = {"shape": Option("the topics on each level, from the root (default: 1,5,20)", "1,N,N", _shape)}
COMMAND_LINE = Kind(TopicTree, ("shape", "alpha", "eta"), sized=False)
