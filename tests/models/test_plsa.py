import jax
import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.kernels import posterior_mode

PLANTED = jt.random.sample_lda(
    jax.random.key(0), num_documents=120, num_words=40, num_topics=3, length=60, alpha=0.3, eta=0.2
)
COUNTS = PLANTED.counts.toarray()
START = np.random.default_rng(0).dirichlet(np.ones(40), 3)


def rows(values):
    return values / values.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("alpha", "eta"),
    [(1, 1), (1.5, 1.2), (np.array([1, 2, 4]), 1 + START * 20)],
    ids=["ml", "map", "asymmetric"],
)
def test_steps_match_dense_em(alpha, eta):
    theta, topics = np.full((120, 3), 1 / 3), START
    for _ in range(5):
        ratio = COUNTS / (theta @ topics + 1e-300)
        theta, topics = (
            rows(theta * (ratio @ topics.T) + alpha - 1),
            rows(topics * (theta.T @ ratio) + eta - 1),
        )
    fitted = jt.fit(jt.PLSA(3, alpha, eta), COUNTS, topics=START, max_steps=5, options={"inner_steps": 1})
    np.testing.assert_allclose(fitted.topics, topics, atol=1e-6)
    np.testing.assert_allclose(fitted.proportions, theta, atol=1e-5)


@pytest.mark.parametrize("prior", [1, 1.1])
def test_planted_topics_are_found_and_the_objective_never_falls(prior):
    fitted = jt.fit(jt.PLSA(3, prior, prior), COUNTS)
    assert jt.evaluation.match_topics(PLANTED.topics, fitted.topics).distances.max() < 0.1
    assert np.diff(fitted.history.objective).min() > -1e-5 and fitted.stop_reason == "converged"
    np.testing.assert_allclose(fitted.transform(COUNTS), fitted.proportions, atol=0.03)


def test_the_mode_below_one_is_truncated_and_never_empty():
    counts = np.array([[3, 1, 0.2], [0.1, 0.3, 0.2], [0, 0, 0]], np.float32)
    np.testing.assert_allclose(
        posterior_mode(counts, -0.5), [[5 / 6, 1 / 6, 0], [0, 1, 0], [1 / 3] * 3], rtol=1e-6
    )


@pytest.mark.parametrize("prior", [0.5, 1e-4])
def test_negative_smoothing_gives_sparse_valid_distributions(prior):
    fitted, used = jt.fit(jt.PLSA(3, prior, prior), COUNTS), COUNTS.sum(0) > 0
    topics = np.asarray(fitted.topics)
    for values in (topics[:, used], np.asarray(fitted.proportions), fitted.transform(COUNTS)):
        assert values.min() == 0 and (values == 0).mean() > 0.15
        np.testing.assert_allclose(values.sum(1), 1, atol=1e-5)
    assert (topics.max(0) > 0)[used].all() and np.isfinite(fitted.perplexity(COUNTS))
    assert jt.evaluation.match_topics(PLANTED.topics, topics).distances.max() < 0.15


def test_samples_follow_the_marginal_likelihood():
    fitted = jt.fit(jt.PLSA(3), COUNTS)
    pairs = np.array([(first, second) for first in range(40) for second in range(40)])
    exact = np.exp(fitted.log_likelihood(jt.Corpus.from_tokens(pairs, num_words=40)))
    assert exact.sum() == pytest.approx(1, abs=1e-5)
    drawn = np.bincount(fitted.sample(100_000, 2).words.reshape(-1, 2) @ [40, 1], minlength=1600)
    assert (np.abs(drawn - 1e5 * exact) < 5 * np.sqrt(1e5 * exact + 1)).all()
