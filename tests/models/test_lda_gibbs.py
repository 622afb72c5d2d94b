from collections import Counter
from itertools import product

import jax
import numpy as np
import pytest
from scipy.special import gammaln

import jaxtopics as jt
from jaxtopics.layout.packing import Layout
from tests import planted

COUNTS = np.array([[2, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1], [0, 0, 0]])
ALPHA, ETA = np.array([0.9, 0.3]), 0.4


def enumerated():
    """The posterior of the word-topic counts, from every assignment."""
    documents, words = (np.repeat(ids, COUNTS[COUNTS > 0]) for ids in COUNTS.nonzero())
    posterior = Counter()
    for topics in product(range(2), repeat=len(words)):
        by_document, by_word = np.zeros((len(COUNTS), 2)), np.zeros((3, 2))
        np.add.at(by_document, (documents, topics), 1)
        np.add.at(by_word, (words, topics), 1)
        log = (
            gammaln(by_document + ALPHA).sum()
            + gammaln(by_word + ETA).sum()
            - gammaln(by_word.sum(0) + 3 * ETA).sum()
        )
        posterior[tuple(by_word[:, 0])] += np.exp(log)
    return {state: weight / posterior.total() for state, weight in posterior.items()}


def distance(samples):
    seen = Counter(map(tuple, np.asarray(samples)[:, :, 0]))
    return sum(abs(seen[state] / len(samples) - p) for state, p in enumerated().items()) / 2


def test_fit_samples_the_enumerated_posterior_and_averages_it():
    samples = []
    fitted = jt.fit(
        jt.LDA(2, ALPHA, ETA), COUNTS, method="gibbs", options={"burn_in": 50, "num_samples": 6000},
        callback=lambda progress: samples.append(np.asarray(progress.state.chain.by_word)),
    )  # fmt: skip
    assert distance(samples) < 0.06
    mean = sum(np.array(state) * p for state, p in enumerated().items())
    assert fitted.sizes[0] == pytest.approx(mean.sum(), abs=0.2)


def test_shards_sample_the_same_posterior():
    algorithm = jt.LDA(2, ALPHA, ETA).algorithm("gibbs")
    data = algorithm.pack(jt.Corpus.from_counts(COUNTS), Layout(num_slices=2))

    @jax.jit
    def chain(key, data):
        def step(state, key):
            state = algorithm.step(key, state, data)[0]
            return state, state.chain.by_word

        return jax.lax.scan(step, algorithm.init(key, data), jax.random.split(key, 100_000))[1]

    assert distance(chain(jax.random.key(0), data)) < 0.015


def test_recovers_the_bars_and_alpha():
    fitted = jt.fit(jt.LDA(10), planted.draw(planted.bars(), 600, 60, 0.3), method="gibbs", max_steps=400)
    assert planted.worst_distance(fitted.topics, planted.bars()) < 0.1
    assert fitted.alpha.mean() == pytest.approx(0.3, rel=0.25)


def test_refuses_fractional_counts():
    with pytest.raises(jt.InputError, match=r"Row 1 has the count 0\.5"):
        jt.fit(jt.LDA(2), np.array([[1, 2], [0.5, 3]]), method="gibbs")
