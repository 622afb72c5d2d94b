"""The evaluator, against plain NumPy."""

from itertools import combinations

import numpy as np
import pytest
from harness import corpora, scoring
from scipy import sparse


@pytest.fixture(scope="module")
def sample():
    return corpora.planted(150, 60, 4, 25, alpha=0.3, eta=0.2)


def plain_perplexity(topics, split, alpha):
    total = 0.0
    for seen, unseen in zip(split.observed.toarray(), split.held_out.toarray(), strict=True):
        tokens = topics[:, np.repeat(np.arange(len(seen)), seen)].T
        phi = tokens / tokens.sum(1, keepdims=True)
        for _ in range(30):
            phi = tokens * (alpha + phi.sum(0) - phi)
            phi /= phi.sum(1, keepdims=True)
        theta = alpha + phi.sum(0)
        total += unseen @ np.log(theta @ topics / theta.sum())
    return np.exp(-total / split.held_out.sum())


def plain_npmi(topics, counts):
    present, scores = counts.toarray() > 0, []
    for topic in topics:
        for a, b in combinations(present[:, np.argsort(-topic)[:10]].T, 2):
            both = (a & b).mean()
            scores.append(np.log(both / a.mean() / b.mean()) / -np.log(both) if both else -1)
    return np.mean(scores)


def test_scores_agree_with_numpy_whatever_the_scale_of_the_topics(sample):
    split, topics = corpora.split(sample.counts), sample.topics.astype(float) + 1e-4
    topics /= topics.sum(1, keepdims=True)
    scores = scoring.score(topics * [[1], [20], [300], [4000]], split)
    best = min(plain_perplexity(topics, split, alpha) for alpha in scoring.ALPHAS)
    assert scores["perplexity"] == pytest.approx(best, rel=1e-4)
    assert scores["npmi"] == pytest.approx(plain_npmi(topics, split.train))
    assert scores["small_topics"] == 0 and scores["smallest_topic"] > 0.5


def test_a_topic_that_explains_nothing_is_small(sample):
    counts = sparse.hstack([sample.counts, sparse.csr_array((150, 1), dtype=np.int32)], format="csr")
    topics = np.pad(sample.topics, [(0, 1), (0, 1)]) + 1e-6
    topics[-1, -1] = 1
    assert scoring.score(topics, corpora.split(counts))["small_topics"] == 1


def test_the_split_loses_only_words_that_training_lacks():
    common = np.random.default_rng(0).integers(1, 9, (30, 3))
    split = corpora.split(sparse.csr_array(np.hstack([common, np.eye(30, dtype=int)])))
    test = (split.observed + split.held_out).toarray()
    assert len(test) == 3 and not test[:, 3:].any()
    assert (test[:, :3].sum(0) + split.train.sum(0)[:3] == common.sum(0)).all()


def test_spelled_words_return_to_their_columns(sample):
    document = corpora.token_lists(sample.counts)[7]
    words, counts = np.unique(document, return_counts=True)
    assert (corpora.in_columns([counts], words, 60) == sample.counts[[7]].toarray()).all()
