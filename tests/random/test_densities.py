import jax
import numpy as np
import pytest
from scipy import special, stats

from jaxtopics import random

SCALES = [1e-4, 0.02, 1.0, 9.0, 300.0, 1e4]


def concentrations(scale, size=50, seed=0):
    """Values that float32 holds exactly, so that SciPy sees the same numbers."""
    return (scale * np.random.default_rng(seed).uniform(0.5, 2, size)).astype(np.float32).astype(float)


def log_beta(alpha):
    return special.gammaln(alpha).sum() - special.gammaln(alpha.sum())


def mean_log(alpha):
    return special.digamma(alpha) - special.digamma(alpha.sum(-1, keepdims=True))


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=5e-5, atol=1e-3)


@pytest.mark.parametrize("scale", SCALES)
def test_continuous_densities_in_float32(scale):
    alpha, beta = concentrations(scale), concentrations(scale, seed=1)
    logs = stats.loggamma.rvs(alpha, random_state=0).astype(np.float32).astype(float)
    close(random.loggamma_log_density(logs, alpha), stats.loggamma.logpdf(logs, alpha))
    logs = special.log_softmax(logs)
    close(random.dirichlet_log_density(logs, alpha, from_logs=True), (alpha - 1) @ logs - log_beta(alpha))
    close(random.dirichlet_mean_log(alpha), mean_log(alpha))
    close(random.dirichlet_entropy(alpha), stats.dirichlet.entropy(alpha))
    close(
        random.dirichlet_kl(alpha, beta), log_beta(beta) - log_beta(alpha) + (alpha - beta) @ mean_log(alpha)
    )
    close(random.dirichlet_kl(alpha, alpha), 0)


@pytest.mark.parametrize("total", [0, 3, 500, 1_000_000])
@pytest.mark.parametrize("scale", SCALES)
def test_count_densities_in_float32(scale, total):
    alpha, rng = concentrations(scale), np.random.default_rng(0)
    counts = rng.multinomial(total, alpha / alpha.sum())
    close(
        random.multinomial_log_density(counts, alpha),
        stats.multinomial.logpmf(counts, total, alpha / alpha.sum()),
    )
    counts = rng.multinomial(total, rng.dirichlet(alpha))
    expected = stats.dirichlet_multinomial.logpmf(counts, alpha, total) if total else 0
    close(random.dirichlet_multinomial_log_density(counts, alpha), expected)


def test_edges_of_the_support():
    points = np.array([[0, 0.4, 0.6], [0.4, 0, 0.6], [0.2, 0.3, 0.5]])
    alpha = np.array([1.0, 2.0, 3.0])
    close(random.dirichlet_log_density(points, alpha), stats.dirichlet.logpdf(points.T, alpha))
    close(random.multinomial_log_density(np.array([0, 1, 1]), points), [np.log(0.48), -np.inf, np.log(0.3)])
    found = random.categorical_log_density(np.array([-1, 0, 2, 3]), np.log(alpha))
    close(found, [-np.inf, np.log(1 / 6), np.log(1 / 2), -np.inf])


def test_gradient_of_the_count_density_is_finite_at_zero_counts():
    alpha, counts = np.array([1e-3, 2.0, 40.0]), np.array([0, 5, 0])
    slope = jax.jit(jax.grad(random.dirichlet_multinomial_log_density, 1))(counts, alpha)
    close(slope, mean_log(alpha + counts) - mean_log(alpha))


@pytest.mark.parametrize("size", [2, 1000])
def test_fit_recovers_alpha_from_any_start(size):
    rng = np.random.default_rng(size)
    rows = [concentrations(scale, size) for scale in SCALES]
    alpha = np.array(rows + [10 ** rng.uniform(-4, top, size) for top in (0, 2, 2)])
    for initial in (None, 1e-4, 1e4):
        fitted = random.fit_dirichlet(mean_log(alpha), initial)
        np.testing.assert_allclose(fitted, alpha, rtol=0.03)
        np.testing.assert_allclose(fitted[:4], alpha[:4], rtol=1e-3)


def test_fit_stays_finite_where_the_maximum_is_not():
    proportions = np.random.default_rng(0).dirichlet([3, 3], 9)
    fitted = np.asarray(random.fit_dirichlet(np.log(proportions)))
    assert ((fitted > 1e3) & (fitted < 1e6)).all()
    np.testing.assert_allclose(fitted / fitted.sum(1, keepdims=True), proportions, rtol=1e-3)
    np.testing.assert_array_equal(random.fit_dirichlet(np.zeros(1), np.array([0.25])), [0.25])


def test_gradient_of_the_fit_is_the_inverse_information():
    alpha = np.array([0.1, 1.0, 4.0])
    information = np.diag(special.polygamma(1, alpha)) - special.polygamma(1, alpha.sum())
    close(jax.jit(jax.jacrev(random.fit_dirichlet))(mean_log(alpha)), np.linalg.inv(information))
