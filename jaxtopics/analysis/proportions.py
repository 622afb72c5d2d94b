"""Documents' proportions that can be compared between groups.

A model that learned from labels or covariates has bent its topics towards them, and knows the training documents'
own words. Their proportions would differ by label even if the labels were dealt at random.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.duplicates import group_copies
from jaxtopics.corpus.matrices import count_words
from jaxtopics.fitting.fit import fit
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.metadata.labels import allowed_topics, as_label_sets
from jaxtopics.models.lda.model import LDA
from jaxtopics.types import TopicWarning, float_type

NUM_FOLDS, REFIT_STEPS = 4, 16
ALLOWED, BARRED = 0.1, 1e-6  # α of a topic that a document's labels allow, and of another
# Two documents of different folds each help to infer the other, so a chance likeness between them counts twice.
# Topics that have settled again keep a trace of the metadata, which on short texts measures nearly as much.
INFLATION = 2.0


def from_words_alone(
    fitted: Fitted, corpus: Corpus, labels: Any = None, clusters: Int[np.ndarray, " D"] | None = None
) -> tuple[Float[np.ndarray, "D K"], float]:
    """Proportions that owe nothing to a document's own metadata, and the factor on the variance of their means.

    For the training documents, the topics first settle again without the metadata. Topics that stand for labels
    cannot, so each fold of the documents is inferred under topics from the others' `labels`.
    """
    if not _was_trained_on(fitted, corpus):
        return fitted.transform(corpus), 1.0
    if not getattr(fitted.model, "classes", ()):
        topics = _refit(fitted, corpus.counts, np.asarray(fitted.topics), np.asarray(fitted.alpha))
        return _with_topics(fitted, topics).transform(corpus), INFLATION
    if labels is None:
        return fitted.transform(corpus), 1.0
    return _cross_fitted(fitted, corpus, labels, clusters), INFLATION


def _was_trained_on(fitted: Fitted, corpus: Corpus) -> bool:
    """Whether the corpus has all of the model's tokens, or is over half of them."""
    topics = np.asarray(fitted.topics, np.float64)
    prior = np.broadcast_to(fitted.model.word_prior(fitted.parameters), topics.shape)
    learned = (np.asarray(fitted.sizes) + prior.sum(1)) @ topics - prior.sum(0)
    excess, rounding = count_words(corpus.counts) - learned, 0.1 + 1e-3 * learned
    is_most = (excess < rounding).all() and 2 * corpus.num_tokens > learned.sum()
    return bool(is_most or (excess > -rounding).all())


def _cross_fitted(
    fitted: Fitted, corpus: Corpus, labels: Any, clusters: Int[np.ndarray, " D"] | None
) -> Float[np.ndarray, "D K"]:
    classes = fitted.model.classes  # type: ignore[attr-defined]
    allowed = np.zeros((len(corpus), fitted.num_topics), bool)
    found = allowed_topics(
        as_label_sets(labels, len(corpus)), classes, getattr(fitted.model, "free_topics", 0)
    )
    allowed[:, : found.shape[1]] = found
    alpha = np.where(allowed | ~allowed.any(1, keepdims=True), ALLOWED, BARRED)
    prior = fitted.model.word_prior(fitted.parameters)

    rng = np.random.default_rng(0)
    units = group_copies(corpus, rng) if clusters is None or clusters.max() < 4 * NUM_FOLDS else clusters
    fold_of = rng.permutation(units.max() + 1)[units] % NUM_FOLDS
    proportions = np.empty(allowed.shape, float_type())
    for fold in np.unique(fold_of):
        others = _only(corpus.counts, fold_of != fold)
        topics = np.array(fitted.topics, np.float64)
        topics[: len(classes)] = (others.T @ allowed[:, : len(classes)].astype(float)).T
        topics[: len(classes)] += np.broadcast_to(prior, topics.shape)[: len(classes)] + 1e-12
        if others.nnz and (allowed.sum(1) != 1).any():  # some tokens have a choice
            topics = _refit(fitted, others, topics, alpha)
        proportions[fold_of == fold] = _with_topics(fitted, topics).transform(corpus[fold_of == fold])
    return proportions


def _only(counts: sparse.csr_array, rows: Bool[np.ndarray, " D"]) -> sparse.csr_array:
    """The other rows stay, empty, so that the folds share their compiled programs."""
    kept = sparse.csr_array(counts.multiply(rows[:, None]))
    kept.eliminate_zeros()
    return kept


def _refit(
    fitted: Fitted,
    counts: sparse.csr_array,
    topics: Float[np.ndarray, "K V"],
    alpha: Float[np.ndarray, "*D K"],
) -> Float[np.ndarray, "K V"]:
    model = LDA(len(topics), alpha, np.maximum(fitted.model.word_prior(fitted.parameters), BARRED))
    with warnings.catch_warnings(action="ignore", category=TopicWarning):
        return np.asarray(
            fit(model, Corpus(counts), topics=topics, max_steps=REFIT_STEPS, progress=False).topics
        )


def _with_topics(fitted: Fitted, weights: Float[np.ndarray, "K V"]) -> Fitted:
    topics = (weights / weights.sum(1, keepdims=True)).astype(float_type())
    return Fitted.of(fitted.model, fitted.parameters._replace(topics=topics), fitted.provenance)
