import jax
import numpy as np
import pytest
from scipy import optimize, stats

from jaxtopics.kernels import expected_counts, m_step, update_alpha, update_eta


def polya_counts(prior, rows, total):
    rng = np.random.default_rng(0)
    return rng.multinomial(total, rng.dirichlet(prior, rows))


def maximum_likelihood(counts, start):
    def loss(logs):
        prior = np.broadcast_to(np.exp(logs), counts.shape[1])
        return -stats.dirichlet_multinomial.logpmf(counts, prior, counts.sum(1)).mean()

    return np.exp(optimize.minimize(loss, np.log(start)).x)


def repeat(update, counts, start):
    return jax.lax.fori_loop(
        0, 500, lambda _, prior: update(counts.astype(np.float32), prior), np.float32(start)
    )


def test_topics_are_normalised_counts_plus_the_prior():
    counts = np.array([[3, 1, 0], [0, 0, 0]])
    np.testing.assert_allclose(m_step(counts), [[0.75, 0.25, 0], [1 / 3] * 3], rtol=1e-6)
    np.testing.assert_allclose(m_step(counts, 1.0)[0], [4 / 7, 2 / 7, 1 / 7], rtol=1e-6)
    np.testing.assert_allclose(m_step(counts, np.array([1.0, 1, 2])), [[0.5, 0.25, 0.25], [0.25, 0.25, 0.5]])


@pytest.mark.parametrize("shape", [(7,), (5, 7), (301, 9)])
def test_expected_counts_add_up_by_word(shape):
    rng = np.random.default_rng(0)
    words, counts, phi = (
        rng.integers(0, 6, shape),
        rng.integers(0, 3, shape),
        rng.dirichlet(np.ones(3), shape),
    )
    expected = [np.bincount(words.ravel(), (counts * phi[..., k]).ravel(), 6) for k in range(3)]
    np.testing.assert_allclose(expected_counts(words, counts, phi.astype(np.float32), 6), expected, rtol=1e-5)


def test_alpha_reaches_the_maximum_likelihood():
    counts = polya_counts([0.05, 0.3, 1.0], 400, 30)
    np.testing.assert_allclose(
        repeat(update_alpha, counts, np.ones(3)), maximum_likelihood(counts, np.ones(3)), 2e-3
    )


def test_eta_reaches_the_maximum_likelihood():
    counts = polya_counts(np.full(200, 0.03), 10, 2000)
    assert repeat(update_eta, counts, 1) == pytest.approx(maximum_likelihood(counts, [0.1])[0], rel=2e-3)


@pytest.mark.parametrize("start", [1e-4, 1e4])
def test_priors_stay_positive_with_unused_topics_and_no_counts(start):
    for counts in (np.float32([[5, 0], [0, 0]]), np.zeros((2, 2), np.float32)):
        for prior in (
            update_alpha(counts, np.full(2, start, np.float32)),
            update_eta(counts, np.float32(start)),
        ):
            assert np.all((prior >= 0.99e-4) & (prior <= 1e4))
