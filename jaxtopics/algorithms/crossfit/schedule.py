"""The schedule of a cross-fitted fit, which follows from the corpus's shape and the user's options alone."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxtopics.algorithms.admixture import Priors
from jaxtopics.corpus.corpus import Corpus

FEW_DOCUMENTS = 12  # for each topic; with fewer, surplus topics would starve
WHOLE_SURPLUS = 144  # topics; past it, the surplus grows as the root of their number
QUICK_DOCUMENT = 100  # tokens; longer ones settle more slowly
MOST_PATIENCE = 32
CHEAP_PASS, CHEAP_PATIENCE = 3e6, 8  # tokens × topics; dozens of such passes cost less than compiling one
SMALL_CORPUS = 150_000  # tokens
DISTINCT_SHARE = 0.8
MANY_TOPICS, ACTIVE_GROUPS = 250, 8
# The broad topics have done the exploring, and a row of the counts is no longer one word in all the topics.
IN_GROUPS: dict[str, Any] = {
    "surplus": 0.25,
    "inner_steps": 1,
    "explore_steps": 6,
    "progress_tolerance": 0.5,
    "distinct_share": 0.0,
}


class Schedule(NamedTuple):
    """How a cross-fitted fit proceeds. Each field is an option of `fit`; these defaults hold if no corpus is known.

    Attributes:
        surplus: Extra topics to explore with, as a share of K.
        explore_steps: The passes that explore.
        overtime: Further exploring passes, taken while the objective still climbs fast.
        has_background: Keep one topic that every document uses, for stop words to gather in. Left to
            themselves they settle in all the topics.
        inner_steps: Updates of each document in a pass.
        progress_tolerance: Settling ends when a pass brings less than this share of its progress so far.
        sample_tokens: The tokens for each topic that exploring needs. A larger corpus is sampled at first.
        distinct_share: Of all the topics' top ten words. Finishing parts the topics until it is reached.
        leave_out_weight: How many times a token is taken out of its document while exploring. While settling
            it falls towards 1, where the priors come out unbiased.
        finish_leave_out_weight: The same while finishing. With None, it is 2 if the topics share their words,
            as those of real text do, and otherwise stays as it was.
        finish_softness: The factor on η in the topics that the finishing passes see. With None, it is 4 or 1,
            likewise.
        active_groups: With many topics, how many groups of 16 a document works on. With 0 it works on all topics.
    """

    surplus: float = 0.5
    explore_steps: int = 12
    overtime: int = 0
    has_background: bool = False
    inner_steps: int = 3
    progress_tolerance: float = 0.024
    sample_tokens: Any = 15000.0
    distinct_share: float = 0.0
    leave_out_weight: Any = 1.6
    finish_leave_out_weight: Any = None
    finish_softness: Any = None
    active_groups: int = 0


class CorpusShape(NamedTuple):
    """All that a schedule knows of a corpus."""

    num_documents: int
    num_words: int
    num_tokens: float
    has_stop_words: bool


def make_schedule(
    shape: CorpusShape,
    priors: Priors,
    options: Mapping[str, Any],
    model_settings: Mapping[str, Any],
    pinned: int = 0,
    has_topics: bool = False,
    may_group: bool = False,
) -> Schedule:
    """The user's options come first, then the model's own settings, then what suits the corpus.

    Starting topics need no exploring, and leave no room for surplus ones.
    """
    if has_topics:
        chosen = Schedule(explore_steps=0)._replace(**{**model_settings, "surplus": 0})
    else:
        chosen = _suited(shape, priors, Schedule(**{**model_settings, **options}), pinned)
        groups = suited_groups(priors) if may_group else 0
        if options.get("active_groups", groups):
            chosen = chosen._replace(**IN_GROUPS, active_groups=groups)
        chosen = chosen._replace(**model_settings)
    overtime = 0 if "explore_steps" in options or chosen.active_groups else 4 * chosen.explore_steps
    return chosen._replace(overtime=overtime)._replace(**options)


def _suited(shape: CorpusShape, priors: Priors, plain: Schedule, pinned: int) -> Schedule:
    """The values are few and distinct, so that similar corpora get the same schedule."""
    num_topics, width = priors.num_topics, exploring_width(priors, plain.surplus)
    few_documents = shape.num_documents < FEW_DOCUMENTS * num_topics
    sample_tokens = max(float(plain.sample_tokens), 1.5 * shape.num_words)  # or faint topics stay hidden
    # With a sample, most of the progress is the sample's growth.
    patience = np.clip(shape.num_tokens / shape.num_documents / QUICK_DOCUMENT, 1, MOST_PATIENCE)
    if shape.num_tokens > sample_tokens * width:
        patience = MOST_PATIENCE
    # Faint topics form late, so a fit takes its time where that costs nothing.
    if cheap := shape.num_tokens * width < CHEAP_PASS:
        patience = max(patience, CHEAP_PATIENCE)
    learns_alpha = priors.alpha is None and not priors.symmetric_alpha
    has_background = learns_alpha and priors.exchangeable and num_topics - pinned > 3 and shape.has_stop_words
    # With so few tokens, chance decides which topics a common word leads. With more, they really share it.
    scarce = shape.num_tokens < min(SMALL_CORPUS, num_topics * shape.num_words)
    separates = (scarce or has_background) and priors.exchangeable and not few_documents
    return Schedule(
        surplus=plain.surplus * min(0.5 if few_documents else 1, math.sqrt(WHOLE_SURPLUS / num_topics)),
        explore_steps=plain.explore_steps * (3 if cheap else 1),
        has_background=has_background,
        progress_tolerance=plain.progress_tolerance / 2 ** round(np.log2(patience)),
        sample_tokens=sample_tokens,
        distinct_share=DISTINCT_SHARE if separates else 0.0,
    )


def suited_groups(priors: Priors) -> int:
    """How many groups a document works on, if that saves about half of the work, and else 0."""
    return ACTIVE_GROUPS if priors.exchangeable and priors.num_topics >= MANY_TOPICS else 0


def exploring_width(priors: Priors, surplus: float) -> int:
    """The number of topics with the surplus. Priors that tell the topics apart allow none."""
    num_topics = priors.num_topics
    if not (surplus and priors.exchangeable):
        return num_topics
    wanted = num_topics + max(num_topics * surplus, 1)
    unit = 16 if wanted > 64 else 4 if wanted > 8 else 1
    return whole_vectors(max(round(wanted / unit) * unit, num_topics + 1))


def whole_vectors(columns: int) -> int:
    """A CPU passes over 32 columns a third sooner than over 30. Few or many gain nothing from padding."""
    return -(-columns // 8) * 8 if 16 < columns < 512 else columns


def has_stop_words(corpus: Corpus) -> bool:
    """In running text, the ten commonest words are a fifth of the tokens. Without stop words, a twentieth."""
    sample = corpus.counts.indptr[min(corpus.num_documents, 5000)]
    totals = np.sort(np.bincount(corpus.counts.indices[:sample], corpus.counts.data[:sample]))
    return bool(np.count_nonzero(totals) > 500 and totals[-10:].sum() > 0.15 * totals.sum())
