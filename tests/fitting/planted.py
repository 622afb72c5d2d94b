"""One small planted corpus. Every test of a fit's plumbing uses it, so that they share compilations."""

from functools import cache

import jax
import numpy as np

import jaxtopics as jt

NUM_TOPICS, NUM_WORDS = 4, 60
MODEL = jt.LDA(NUM_TOPICS)
SETTINGS = {"max_steps": 16, "tolerance": 0, "num_threads": 1}


@cache
def corpus():
    sizes = {"num_documents": 640, "num_words": NUM_WORDS, "num_topics": NUM_TOPICS, "length": 30}
    return jt.random.sample_lda(jax.random.key(3), **sizes, eta=0.2)


def distance_from_truth(topics):
    """The total variation between the worst-found planted topic and its nearest."""
    return np.abs(corpus().topics[:, None] - np.asarray(topics)).sum(2).min(1).max() / 2


def one_step(**where):
    """From the planted topics, which leaves nothing to chance."""
    settings = SETTINGS | {"max_steps": 1, "topics": corpus().topics}
    return jt.fit(MODEL, corpus().counts, method="variational", **settings, **where).topics
