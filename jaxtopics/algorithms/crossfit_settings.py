"""How cross-fitted EM's settings follow the size and shape of a corpus."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from jaxtopics.data.corpus import Corpus

FEW_DOCUMENTS = 12  # for each topic; below this, surplus topics would starve
QUICK_PASS = 15e6  # rows × topics; a whole fit of such passes costs less than its compilation
QUICK_COLUMNS = 25e6  # rows × empty columns that cost less to carry than a second compilation
MANY_TOPICS = 300  # from here on a pass is dear, and the last ones gain least
LONG_DOCUMENT = 400  # tokens
SMALL_CORPUS = 150_000  # tokens
DISTINCT_SHARE = 0.8


class Settings(NamedTuple):
    """The fields of `CrossFittedEM` that may be left unset, with their values when no corpus is known."""

    surplus: float = 0.5
    explore_steps: int = 14
    overtime: int = 0
    keeps_width: bool = False
    has_background: bool = False
    progress_tolerance: float = 6e-3
    sample_tokens: Any = 15000.0
    distinct_share: float = 0.0


def suited_settings(algorithm: Any, corpus: Corpus) -> Settings:
    """They take few distinct values, so that programs are reused."""
    priors, width, plain = algorithm.priors, algorithm.width, algorithm.settings
    quick = _rows_in_a_pass(algorithm, corpus) * width < QUICK_PASS
    sample_tokens = max(float(plain.sample_tokens), 1.5 * corpus.num_words)  # or faint topics stay hidden
    # Long documents settle slowly. With a sample, most of the progress is the sample's growth.
    patience = np.clip(corpus.num_tokens / corpus.num_documents / LONG_DOCUMENT, 0.5, 4)
    if quick or corpus.num_tokens > sample_tokens * width:
        patience = 8
    many = priors.num_topics >= MANY_TOPICS and not quick
    few_documents = corpus.num_documents < FEW_DOCUMENTS * priors.num_topics
    patience /= 4 if many else 1
    learns_alpha = priors.alpha is None and not priors.symmetric_alpha
    has_room = priors.exchangeable and priors.num_topics - algorithm.pinned > 3
    explore_steps = round(plain.explore_steps * (2 if quick else 0.7 if many else 1))
    # With so few tokens, chance decides which topics a common word leads. With more, they really share it.
    scarce = corpus.num_tokens < min(SMALL_CORPUS, priors.num_topics * corpus.num_words)
    has_background = learns_alpha and has_room and _has_stop_words(corpus)
    separates = (scarce or has_background) and priors.exchangeable and not few_documents
    return Settings(
        surplus=plain.surplus / (2 if few_documents or many else 1),
        explore_steps=explore_steps,
        overtime=4 * explore_steps if algorithm.explore_steps is None else 0,
        keeps_width=is_cheap_to_carry(algorithm, corpus, width - priors.num_topics),
        has_background=has_background,
        progress_tolerance=plain.progress_tolerance / 2 ** round(np.log2(patience)),
        sample_tokens=sample_tokens,
        distinct_share=DISTINCT_SHARE if separates else 0.0,
    )


def is_cheap_to_carry(algorithm: Any, corpus: Corpus, empty_columns: int) -> bool:
    return _rows_in_a_pass(algorithm, corpus) * empty_columns < QUICK_COLUMNS


def whole_vectors(columns: int) -> int:
    """A CPU passes over 32 columns a third sooner than over 30. Few or many gain nothing from padding."""
    return -(-columns // 8) * 8 if 16 < columns < 512 else columns


def _rows_in_a_pass(algorithm: Any, corpus: Corpus) -> int:
    """A word's row in a fold's table costs about as much as a non-zero count."""
    return int(
        algorithm.visit_cost * corpus.counts.nnz + algorithm.num_folds * algorithm.num_rows(corpus.num_words)
    )


def _has_stop_words(corpus: Corpus) -> bool:
    """In running text, the ten commonest words are a fifth of the tokens. Without stop words, a twentieth."""
    sample = corpus.counts.indptr[min(corpus.num_documents, 5000)]
    totals = np.sort(np.bincount(corpus.counts.indices[:sample], corpus.counts.data[:sample]))
    return bool(np.count_nonzero(totals) > 500 and totals[-10:].sum() > 0.15 * totals.sum())
