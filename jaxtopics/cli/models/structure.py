"""The HDP, polylingual LDA, topical n-grams and the topic tree."""

from __future__ import annotations

from jaxtopics.api import hdp, ngrams, polylingual, tree
from jaxtopics.cli.models.rows import Kind, Option
from jaxtopics.cli.options import whole
from jaxtopics.data.documents import Documents


def _shape(text: str) -> tuple[int, ...]:
    return tuple(map(whole(), text.replace(",", " ").split()))


OPTIONS = {
    "max_topics": Option("the most topics to use (default: 100)", "T", whole()),
    "shape": Option("the topics on each level, from the root (default: 1,5,20)", "1,N,N", _shape),
    "languages": Option("each document's language", "COLUMN", column=Documents.column),
    "links": Option(
        "ids that translations share, apart from the language", "COLUMN", column=Documents.column
    ),
}

MODELS = {
    "hdp": Kind(hdp.HDP, ("max_topics", "alpha", "eta"), sized=False),
    "ngrams": Kind(ngrams.TopicalNGrams, ("alpha", "eta")),
    "polylingual": Kind(
        polylingual.PolylingualLDA,
        ("languages", "links", "alpha", "eta"),
        needs=("languages", "links"),
        infers_with=("languages",),
    ),
    "tree": Kind(tree.TopicTree, ("shape", "alpha", "eta"), sized=False),
}
