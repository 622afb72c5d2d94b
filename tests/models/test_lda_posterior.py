import itertools

import numpy as np
import pytest
from scipy import special, stats

import jaxtopics as jt
from jaxtopics.algorithms.admixture import Admixture
from jaxtopics.fitting.fitted import Provenance
from tests.two_topics import ALPHA, DOCUMENTS, TOPICS, WORDS

FITTED = jt.Fitted.of(jt.LDA(2), Admixture(TOPICS, ALPHA, np.float32(0.1), ALPHA), Provenance(WORDS))
LONGER = ["win", "tv", "president", "president", "president"]


def enumerate_topics(document, alpha=ALPHA):
    """Every assignment, its posterior probability, and the Beta posterior of θ that it gives."""
    words = [WORDS.index(word) for word in document]
    paths = np.array(list(itertools.product([0, 1], repeat=len(words))), int)
    a, b = alpha[0] + (paths == 0).sum(1), alpha[1] + (paths == 1).sum(1)
    joint = TOPICS[paths, words].prod(1) * special.beta(a, b)
    return paths, joint / joint.sum(), stats.beta(a, b)


def test_the_two_topic_values():
    found = FITTED.log_likelihood([*DOCUMENTS, LONGER], num_particles=50_000)
    np.testing.assert_allclose(found, [*np.log([0.065292, 0.007208, 0.00205024]), -10.519183], atol=0.04)
    singles = FITTED.log_likelihood([[word] for word in WORDS], num_particles=50_000)
    np.testing.assert_allclose(np.exp(singles), [0.242, 0.202, 0.110, 0.290, 0.048, 0.108], rtol=1e-4)
    draws = FITTED.posterior_draws([*DOCUMENTS, []], 20_000)
    np.testing.assert_allclose(draws.mean(1)[:, 0], [0.93076, 0.68879, 0.70205, 0.8], atol=0.01)
    np.testing.assert_allclose(draws.sum(2), 1, atol=1e-5)


@pytest.mark.parametrize("alpha", [ALPHA, np.array([0.5, 3.0])])
def test_intervals_hold_their_share_of_the_enumerated_posterior(alpha):
    documents = [*DOCUMENTS[1:], LONGER]
    lower, upper, mean = FITTED.credible_intervals(documents, 0.8, num_draws=20_000, alpha=alpha)
    for row, document in enumerate(documents):
        _, weights, posteriors = enumerate_topics(document, alpha)
        assert weights @ posteriors.cdf(lower[row, 0]) == pytest.approx(0.1, abs=0.015)
        assert weights @ posteriors.cdf(upper[row, 0]) == pytest.approx(0.9, abs=0.015)
        assert weights @ posteriors.mean() == pytest.approx(mean[row, 0], abs=0.01)


def test_draws_do_not_depend_on_the_batch():
    together = FITTED.posterior_draws(DOCUMENTS, 20_000)
    np.testing.assert_array_equal(FITTED.posterior_draws(DOCUMENTS[2:], 20_000)[0], together[2])
    assert not np.array_equal(FITTED.posterior_draws(DOCUMENTS, 20_000, seed=1), together)


def test_tokens_get_topics_in_their_order():
    text = ["president", "football", "oov", "tv", "baseball", "win", "football", "oov"]
    documents = [LONGER, [], [*text[:3], "unknown", *text[3:]]]
    assert FITTED.tokens(documents) == [LONGER, [], text]
    posteriors, topics = FITTED.token_posteriors(documents), FITTED.token_topics(documents)
    for row, document in [(0, LONGER), (2, text)]:
        paths, weights, _ = enumerate_topics(document)
        np.testing.assert_allclose(
            posteriors[row][:, 1], weights @ paths, atol=0.08
        )  # it is an approximation
        np.testing.assert_array_equal(topics[row], posteriors[row].argmax(1))
    assert posteriors[1].shape == (0, 2)
    counts = FITTED.encode(documents).counts
    assert FITTED.tokens(counts)[2] == sorted(text, key=WORDS.index)
    assert FITTED.token_topics(counts)[2].tolist() == [0, 0, 0, topics[2][3], topics[2][5], 1, 1, 1]


def test_measures_are_those_of_the_bare_matrix():
    documents = [*DOCUMENTS, LONGER]
    counts = FITTED.encode(documents).counts
    np.testing.assert_array_equal(
        FITTED.coherence(documents, top=3), jt.evaluation.coherence(TOPICS, counts, top=3)
    )
    bare = jt.evaluation.perplexity(TOPICS, documents, alpha=ALPHA, vocabulary=WORDS)
    assert FITTED.perplexity(counts) == pytest.approx(bare) == FITTED.perplexity(documents * 2)
    assert FITTED.diversity(3) == 5 / 6 and FITTED.stability(FITTED).overall == 1
    np.testing.assert_allclose(FITTED.exclusivity(1), [30 / 31, 38 / 42], rtol=1e-6)


def test_bad_requests_are_refused():
    with pytest.raises(jt.InputError, match="level"):
        FITTED.credible_intervals(DOCUMENTS, 95)
    with pytest.raises(jt.InputError, match="fractional"):
        FITTED.posterior_draws(np.full((1, 6), 1.5))
    with pytest.raises(jt.InputError, match="vocabularies"):
        FITTED.stability(jt.Fitted.of(FITTED.model, FITTED.parameters, Provenance(WORDS[::-1])))
