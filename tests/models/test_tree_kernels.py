import itertools

import jax
import numpy as np
from scipy.special import betaln, gammaln

from jaxtopics.models.tree import kernels as nested

PRIOR = nested.Branching(
    np.array([-1, 0, 0, 1, 2, 1], np.int32),
    np.array([1, 0.7, 0.4, 0.5, 0.3, 0.9], np.float32),
    np.array([[1, 2], [1.5, 1], [2, 2]], np.float32),
)


def log_prior(counts):
    """log p of a sequence of topics, up to a constant: a Beta and a Dirichlet integral at each inner topic."""
    parents, branches, stops = PRIOR
    within, total = np.array(counts, float), 0
    for topic in range(5, 0, -1):
        within[parents[topic]] += within[topic]
    for topic, (stop, go) in enumerate(stops):
        children = (branches + within)[parents == topic]
        total += betaln(stop + counts[topic], go + within[topic] - counts[topic])
        total += gammaln(children).sum() - gammaln(children.sum())
    return total


@jax.jit
def proportions(counts):
    return nested.proportions(nested.factors(PRIOR, 3), counts)


def test_the_next_topic_has_the_probability_that_the_integrals_give():
    counts = np.random.default_rng(0).poisson(2, (4, 6)) * (np.arange(4) > 0)[:, None]
    expected = [[np.exp(log_prior(row + one) - log_prior(row)) for one in np.eye(6)] for row in counts]
    np.testing.assert_allclose(proportions(counts.astype(np.float32)), expected, rtol=1e-4)


def test_inference_is_close_to_enumeration():
    likelihood = np.random.default_rng(1).dirichlet(np.full(6, 0.5), (5, 4)).astype(np.float32)
    infer = jax.jit(lambda rows: nested.fold_in(rows, 1 + 0 * rows[..., 0], nested.factors(PRIOR, 3)))
    choices = np.array(list(itertools.product(range(6), repeat=4)))
    counts = np.eye(6)[choices].sum(1)
    weights = likelihood[:, np.arange(4), choices].prod(2) * np.exp([log_prior(row) for row in counts])
    exact = weights @ counts / weights.sum(1, keepdims=True)
    independent = likelihood * np.asarray(proportions(np.zeros((4, 6), np.float32)))[0]
    assert np.abs((independent / independent.sum(2, keepdims=True)).sum(1) - exact).max() > 0.3
    np.testing.assert_allclose(infer(likelihood), exact, atol=0.15)
