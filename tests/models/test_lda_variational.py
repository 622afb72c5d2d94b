import numpy as np
import pytest
from scipy.special import gammaln

import jaxtopics as jt
from tests import planted

COUNTS = planted.draw(planted.bars(), 500, 60, 0.2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("warm_start", [False, True])
def test_the_elbo_never_falls(seed, warm_start):
    settings = {"seed": seed, "tolerance": 0, "max_steps": 60, "options": {"warm_start": warm_start}}
    elbo = jt.fit(jt.LDA(10), COUNTS, method="variational", **settings).history.objective
    assert np.diff(elbo).min() > -2e-5  # rounding, per token
    assert elbo[-1] > elbo[0] + (0 if warm_start else 0.3)


def test_the_limits_on_the_priors_do_not_lower_the_elbo():
    scarce = planted.draw(planted.sparse_topics(5, 3000, 1.0), 200, 6, 0.1)
    fitted = jt.fit(jt.LDA(5), scarce, method="variational", tolerance=0, max_steps=40)
    assert np.diff(fitted.history.objective).min() > -1e-4
    assert fitted.alpha.sum() == pytest.approx(1, rel=1e-3)


def test_estimates_alpha_and_the_topics():
    start = planted.bars() + 0.05 * np.random.default_rng(0).random((10, 25))
    long = planted.draw(planted.bars(), 500, 1000, 0.5)  # on short documents the bound favours a smaller α
    fitted = jt.fit(jt.LDA(10), long, method="variational", topics=start, tolerance=0)
    assert planted.worst_distance(fitted.topics, planted.bars()) < 0.1
    assert fitted.alpha.mean() == pytest.approx(0.5, rel=0.25)


def test_with_one_topic_the_elbo_is_the_marginal_likelihood():
    fitted = jt.fit(jt.LDA(1, eta=0.5), COUNTS, method="variational", max_steps=4)
    totals = COUNTS.sum(0)
    exact = (gammaln(totals + 0.5) - gammaln(0.5)).sum() - gammaln(totals.sum() + 12.5) + gammaln(12.5)
    assert fitted.history.objective[-1] == pytest.approx(exact / totals.sum(), rel=1e-4)
