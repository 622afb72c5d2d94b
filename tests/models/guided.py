"""A planted corpus for the models that learn from more than words."""

import jax
import numpy as np

import jaxtopics as jt

D, V, K, LENGTH = 800, 120, 4, 30
WORDS = tuple(f"w{a}{b}" for a in "abcdefghijkl" for b in "abcdefghij")


def plant(alpha=0.3):
    """The corpus, its true topics, and each document's true topic counts."""
    drawn = jt.random.sample_lda(
        jax.random.key(0), num_documents=D, num_words=V, num_topics=K, length=LENGTH, alpha=alpha, eta=0.1,
        keep_order=True,
    )  # fmt: skip
    by_document = np.eye(K)[drawn.assignments].reshape(D, LENGTH, K).sum(1)
    return jt.Corpus.from_counts(drawn.counts, WORDS), drawn.topics, by_document


def distances(found, truth):
    """Total variation, from each true topic to each found one."""
    return np.abs(truth[:, None] - np.asarray(found)[None]).sum(2) / 2


def order_of(fitted, truth):
    """The fitted topic that recovers each true one."""
    apart = distances(fitted.topics, truth)
    assert apart.min(1).max() < 0.1
    return apart.argmin(1)


def arrays_in(path):
    with np.load(path) as file:
        return [np.asarray(file[name]) for name in file.files]
