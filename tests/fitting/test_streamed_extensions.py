"""Each document of a stream meets its own label, response or covariates, whichever shard and part it is in."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import jaxtopics as jt
from tests import planted

TRUTH = planted.sparse_topics(4, 300, 0.05)
THEMES = np.random.default_rng(0).integers(4, size=6000)
SMALL_SAMPLE = {"stream": True, "options": {"sample_tokens": 3000.0}}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    mixtures = 0.8 * TRUTH[THEMES] + 0.2 * TRUTH.mean(0)
    counts = sparse.csr_array(np.random.default_rng(1).multinomial(30, mixtures))
    words = [f"w{column}" for column in range(300)]
    batches = (jt.Corpus.from_counts(counts[first : first + 2000], words) for first in range(0, 6000, 2000))
    prepared = jt.prepare(batches, tmp_path_factory.mktemp("stream") / "corpus")
    assert len(prepared.shards) > 1
    return prepared


def topics_of_themes(fitted):
    columns = [int(word[1:]) for word in fitted.vocabulary]
    return cdist(TRUTH[:, columns], np.asarray(fitted.topics), "cityblock").argmin(1)


def test_labels(corpus):
    fitted = jt.fit(jt.LabeledLDA(), corpus, labels=THEMES, **SMALL_SAMPLE)
    assert fitted.provenance.settings["streamed"] and topics_of_themes(fitted).tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(fitted.sizes, 30 * np.bincount(THEMES), rtol=1e-3)


def test_a_mixture_with_some_labels(corpus):
    labels = [theme if row % 3 else None for row, theme in enumerate(THEMES.tolist())]
    streamed, held = (
        jt.fit(jt.MixtureOfUnigrams(4), corpus, labels=labels, stream=each) for each in (True, False)
    )
    assert topics_of_themes(streamed).tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(streamed.topics, held.topics, atol=1e-4)


def test_seeds(corpus):
    own = np.argsort(TRUTH[2] - TRUTH.sum(0) / 2)[-2:]
    fitted = jt.fit(jt.SeededLDA(4, seeds={"third": [f"w{each}" for each in own]}), corpus, **SMALL_SAMPLE)
    assert topics_of_themes(fitted)[2] == 0 and len(set(topics_of_themes(fitted))) == 4 and not fitted.drifted


@pytest.mark.slow
def test_responses_and_their_shuffle(corpus):
    response = THEMES + np.random.default_rng(2).normal(0, 0.3, len(THEMES))
    fitted = jt.fit(jt.SupervisedLDA(4), corpus, response=response, **SMALL_SAMPLE)
    assert (np.diff(fitted.effects[topics_of_themes(fitted)]) > 0.7).all() and fitted.accuracy.score < 0.45
    noise = jt.fit(
        jt.SupervisedLDA(4), corpus, response=np.random.default_rng(3).permutation(response), **SMALL_SAMPLE
    )
    assert noise.effects_low.max() < noise.effects_high.min()


@pytest.mark.slow
def test_covariates_and_their_shuffle(corpus):
    def gaps(values):
        fitted = jt.fit(jt.DMR(4), corpus, covariates={"first": values}, **SMALL_SAMPLE)
        shares = fitted.prevalence("first", [0.0, 1.0])
        return (shares[1.0] - shares[0.0])[topics_of_themes(fitted)]

    first = (THEMES == 0).astype(float)
    assert gaps(first)[0] > 0.7
    assert np.abs(gaps(np.random.default_rng(2).permutation(first))).max() < 0.06
