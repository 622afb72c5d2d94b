import itertools

import jax
import numpy as np
import pytest
from scipy import optimize, stats

from jaxtopics.kernels.maximize import tables
from jaxtopics.kernels.regression import Regression, ascend, slope, tilt
from jaxtopics.models.dmr import prior_slope

pytestmark = pytest.mark.usefixtures("quick_compilation")


def test_tilting_gives_the_enumerated_posterior_given_a_response():
    phi = np.random.default_rng(0).dirichlet(np.ones(3), 7)
    effects, response, noise = np.array([-1.0, 0.2, 1.0]), 1.5, 1.0
    exact = np.zeros_like(phi)
    for z in map(list, itertools.product(range(3), repeat=7)):
        exact[range(7), z] += phi[range(7), z].prod() * np.exp(-((response - effects[z].mean()) ** 2) / 2)
    exact /= exact.sum(1, keepdims=True)
    pull = effects * (response - phi.mean(0) @ effects) / (7 * noise**2)
    tilted = jax.jit(tilt)(phi[None], np.ones((1, 7)), pull[None])[0]
    assert np.abs(tilted - exact).max() < 0.15 * np.abs(phi - exact).max()
    np.testing.assert_allclose(tilted.sum(1), 1, rtol=1e-5)


def test_the_curvature_bounds_the_hessian():
    rng = np.random.default_rng(0)
    features, variances = rng.normal(size=(30, 4)), rng.random((30, 1))
    bound = np.diag(jax.jit(slope)(features, variances, variances).curvature[:, 0])
    assert np.linalg.eigvalsh(bound - features.T @ (variances * features)).min() > 0


def test_ascent_reaches_the_ridge_solution():
    rng = np.random.default_rng(0)
    features, response = rng.dirichlet(np.full(4, 0.3), 50), rng.normal(3, 1, (50, 1))

    def step(_, regression):
        errors = response - features @ regression.weights
        return ascend(regression, slope(features, errors, np.ones((50, 1))), 0.5)

    found = jax.lax.fori_loop(0, 40, step, Regression.at(np.zeros((4, 1), np.float32)))
    exact = np.linalg.solve(features.T @ features + 0.5 * np.eye(4), features.T @ response)
    np.testing.assert_allclose(found.weights, exact, atol=1e-3)


def test_the_priors_gradient_is_that_of_the_dirichlet_multinomial():
    rng = np.random.default_rng(0)
    features, weights, counts = rng.normal(size=(9, 2)), rng.normal(size=(2, 3)), rng.poisson(2, (9, 3)) + 0.0
    counts[:, 0] += 1

    def log_likelihood(flat):
        alpha = np.exp(features @ flat.reshape(2, 3))
        return stats.dirichlet_multinomial.logpmf(counts, alpha, counts.sum(1)).sum()

    alpha = np.exp(features @ weights)
    found = jax.jit(lambda n, a: prior_slope(features, a, tables(n, a), n.sum(1)))(counts, alpha)
    expected = optimize.approx_fprime(weights.ravel(), log_likelihood, 1e-6)
    np.testing.assert_allclose(found.gradient.ravel(), expected, atol=1e-3)
