import jax
import numpy as np
import pytest
from scipy import special

from jaxtopics.evaluation import marginal_log_likelihood
from jaxtopics.types import InputError

TOPICS = np.array([[0.30, 0.25, 0.10, 0.30, 0.01, 0.04], [0.01, 0.01, 0.15, 0.25, 0.20, 0.38]])
ALPHA = np.array([0.8, 0.2])


def exact(counts, alpha):
    """Sums over all assignments, grouped by how many tokens the first topic gets."""
    ways = np.zeros(1)
    for word in np.repeat(np.arange(6), counts):
        first, second = np.log(TOPICS[:, word])
        ways = np.logaddexp(np.append(-np.inf, ways + first), np.append(ways + second, -np.inf))
    n = np.arange(len(ways))
    return special.logsumexp(ways + special.betaln(alpha[0] + n, alpha[1] + n[::-1])) - special.betaln(*alpha)


def test_converges_to_the_enumerated_values():
    counts = np.array(
        [[2, 0, 0, 0, 0, 0], [1, 0, 0, 0, 1, 0], [1, 0, 0, 1, 1, 0], [0, 0, 1, 1, 3, 0], [5, 3, 4, 6, 2, 7]]
    )
    expected = [*np.log([0.065292, 0.007208, 0.00205024]), -10.519183, exact(counts[4], ALPHA)]
    np.testing.assert_allclose([exact(row, ALPHA) for row in counts], expected, rtol=1e-6)
    found = marginal_log_likelihood(TOPICS, ALPHA, counts, num_particles=200_000)
    np.testing.assert_allclose(found, expected, atol=0.03)


def test_is_unbiased_with_few_particles():
    counts = np.array([[4, 2, 3, 5, 2, 3]])
    estimates = [
        marginal_log_likelihood(TOPICS, ALPHA, counts, num_particles=4, seed=s)[0] for s in range(400)
    ]
    ratios = np.exp(np.array(estimates) - exact(counts[0], ALPHA))
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / 20 < 0.2


@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e4])
def test_long_documents_and_extreme_priors(scale):
    counts = np.array([[900, 700, 600, 1400, 400, 1000], [30, 25, 10, 30, 1, 4]])
    alphas = scale * np.array([ALPHA, ALPHA[::-1]])
    expected = [exact(row, alpha) for row, alpha in zip(counts, alphas, strict=True)]
    np.testing.assert_allclose(marginal_log_likelihood(TOPICS, alphas, counts), expected, rtol=2e-3)


def test_a_document_scores_the_same_in_any_batch():
    counts = np.random.default_rng(0).poisson(20, (60, 6))
    counts[3] = 0
    together = marginal_log_likelihood(TOPICS, ALPHA, counts)
    np.testing.assert_array_equal(marginal_log_likelihood(TOPICS, ALPHA, counts[::-3]), together[::-3])
    assert together[3] == 0


def test_one_topic_is_the_unigram_in_strict_float64():
    counts = np.array([[3, 20, 0], [1, 0, 1], [0, 0, 0]])
    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        found = marginal_log_likelihood([[1, 3, 0]], 0.5, counts)
    np.testing.assert_allclose(found, [3 * np.log(0.25) + 20 * np.log(0.75), -np.inf, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"alpha": [1, 0]}, "alpha holds 0"),
        ({"alpha": [1, 1, 1]}, "alpha has shape"),
        ({"data": np.full((1, 6), 2.5)}, "fractional"),
        ({"data": np.ones((1, 5))}, "5.*6"),
        ({"num_particles": 0}, "num_particles"),
    ],
)
def test_bad_input_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        marginal_log_likelihood(**{"topics": TOPICS, "alpha": ALPHA, "data": np.ones((1, 6))} | changes)
