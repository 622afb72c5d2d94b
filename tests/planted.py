"""Corpora whose topics are known, drawn with NumPy alone."""

import numpy as np
from scipy import optimize, sparse


def draw(topics, num_documents, length, alpha, seed=0):
    rng = np.random.default_rng(seed)
    mixtures = rng.dirichlet(np.full(len(topics), alpha), num_documents)
    by_topic = rng.multinomial(length, mixtures)
    documents = np.concatenate([np.repeat(np.arange(num_documents), counts) for counts in by_topic.T])
    words = np.concatenate(
        [rng.choice(len(topic), total, p=topic) for topic, total in zip(topics, by_topic.sum(0), strict=True)]
    )
    return sparse.csr_array(
        (np.ones(len(words), np.int32), (documents, words)), (num_documents, topics.shape[1])
    )


def sparse_topics(num_topics=20, num_words=2000, eta=0.03, seed=0):
    return np.random.default_rng(seed).dirichlet(np.full(num_words, eta), num_topics)


def bars():
    """The rows and columns of a 5 × 5 grid, after Griffiths and Steyvers (2004)."""
    row, column = np.divmod(np.arange(25), 5)
    return np.array([line == k for line in (row, column) for k in range(5)]) / 5


def worst_distance(found, truth):
    """The largest total variation between matched topics."""
    distances = np.abs(np.asarray(found)[:, None] - truth).sum(2) / 2
    return distances[optimize.linear_sum_assignment(distances)].max()
