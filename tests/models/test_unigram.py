import numpy as np
import pytest

import jaxtopics as jt

COUNTS = np.array([[3, 0, 1, 0], [0, 0, 0, 0], [2, 4, 0, 0]])


@pytest.mark.parametrize("smoothing", [0, 1, 0.25])
def test_it_is_the_smoothed_frequencies(smoothing):
    fitted = jt.fit(jt.Unigram(smoothing), COUNTS)
    expected = (COUNTS.sum(0) + smoothing) / (10 + 4 * smoothing)
    np.testing.assert_allclose(fitted.topics, [expected], rtol=1e-6)
    np.testing.assert_allclose(fitted.log_likelihood(COUNTS), COUNTS[:, :3] @ np.log(expected[:3]), rtol=1e-6)
    assert fitted.stop_reason == "converged"
    assert np.isfinite(fitted.log_likelihood(np.array([0, 0, 0, 1]))) == (smoothing > 0)


def test_totals_past_the_reach_of_float32_are_right():
    counts = COUNTS + np.array([[2**25, 0, 0, 0], [0, 2**24, 0, 0], [0, 0, 0, 0]])
    np.testing.assert_allclose(
        jt.fit(jt.Unigram(0), counts).topics[0], counts.sum(0) / counts.sum(), rtol=1e-6
    )


@pytest.mark.parametrize(
    "model", [jt.MixtureOfUnigrams(1, smoothing=0.5), jt.PLSA(1, eta=1.5)], ids=["mixture", "plsa"]
)
def test_other_models_with_one_topic_are_the_unigram(model):
    fitted, unigram = jt.fit(model, COUNTS), jt.fit(jt.Unigram(0.5), COUNTS)
    np.testing.assert_allclose(fitted.topics, unigram.topics, rtol=1e-5)
    np.testing.assert_allclose(fitted.log_likelihood(COUNTS), unigram.log_likelihood(COUNTS), atol=1e-4)
    assert fitted.perplexity(COUNTS) == pytest.approx(unigram.perplexity(COUNTS), rel=1e-5)


@pytest.mark.parametrize("smoothing", [-1, None, np.nan, np.ones(3)])
def test_bad_smoothing_is_refused(smoothing):
    with pytest.raises(jt.InputError, match="smoothing"):
        jt.fit(jt.Unigram(smoothing), COUNTS)
