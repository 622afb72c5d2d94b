import numpy as np
import pytest
from scipy import optimize, special

import jaxtopics as jt
from jaxtopics import DMR
from jaxtopics.report import Report
from tests.models.guided import LENGTH, D, K, arrays_in, order_of, plant

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
DESK, AGE = RNG.integers(2, size=D), RNG.normal(40, 10, D)
FEATURES = np.stack([np.ones(D), DESK == 0, DESK == 1, (AGE - AGE.mean()) / AGE.std()], 1)
TRUTH = np.array([[-1.2] * K, [0.8, -0.8, 0, 0], [-0.8, 0.8, 0, 0], [0, 0, 0.7, -0.4]])
CORPUS, TOPICS, COUNTS = plant(np.exp(FEATURES @ TRUTH))
COVARIATES = {"desk": np.array(["news", "sport"])[DESK], "age": AGE}


@pytest.fixture(scope="module")
def fitted():
    return jt.fit(DMR(K), CORPUS, covariates=COVARIATES, num_threads=1)


def contrasts(coefficients):
    """What the data identify: each desk's log α, and the slope."""
    return np.array([[1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]]) @ np.asarray(coefficients)


def test_it_recovers_the_coefficients_that_the_true_assignments_give(fitted):
    def loss(flat):
        alpha = np.exp(FEATURES @ flat.reshape(4, K))
        totals = special.gammaln(alpha.sum(1)) - special.gammaln(alpha.sum(1) + LENGTH)
        return (
            flat @ flat / 2 - totals.sum() - (special.gammaln(alpha + COUNTS) - special.gammaln(alpha)).sum()
        )

    best = optimize.minimize(loss, np.zeros(4 * K), method="L-BFGS-B").x.reshape(4, K)
    found = contrasts(np.asarray(fitted.coefficients)[:, order_of(fitted, TOPICS)])
    assert fitted.features == ["intercept", "desk=news", "desk=sport", "age"]
    for expected, tolerance in (contrasts(best), 0.15), (contrasts(TRUTH), 0.3):
        # Like LDA's α, all the priors come out up to a quarter too large.
        level = (found - expected)[:2].mean()
        assert abs(level) < np.log(1.25)
        np.testing.assert_allclose(found - [[level], [level], [0]], expected, atol=tolerance)


def test_prevalence_says_who_talks_about_what(fitted):
    order, prevalence = order_of(fitted, TOPICS), fitted.prevalence("Desk")
    np.testing.assert_allclose(prevalence["news"][order], special.softmax(TRUTH[1]), atol=0.04)
    young, old = fitted.prevalence("age", [20, 60]).values()
    assert old[order[2]] > 3 * young[order[2]]
    assert fitted.perplexity(CORPUS, covariates=COVARIATES) < fitted.perplexity(CORPUS)
    drawn = fitted.sample(D, 5, covariates={"desk": ["sport"] * D, "age": [AGE.mean()] * D})
    np.testing.assert_allclose(np.bincount(drawn.assignments) / (5 * D), prevalence["sport"], atol=0.04)


def test_missing_and_unknown_values_add_nothing(fitted):
    with pytest.warns(UserWarning, match="ignored.*'arts'"):
        priors = fitted.priors(
            {"desk": ["arts", None, " NEWS", "news", ""], "age": [50, 50, None, AGE.mean(), ""]}
        )
    np.testing.assert_allclose(priors[[0, 2]], priors[[1, 3]], rtol=1e-5)
    np.testing.assert_array_equal(priors[4], fitted.alpha)
    np.testing.assert_allclose(fitted.alpha / fitted.alpha.sum(), fitted.sizes / (D * LENGTH), atol=0.04)
    assert np.isfinite(fitted.transform(CORPUS[:1], covariates={"desk": ["news"], "age": [1e9]})).all()
    with pytest.raises(jt.InputError, match="no covariate 'age'"):
        fitted.transform(CORPUS[:1], covariates={"desk": ["news"]})


def test_a_saved_model_reads_covariates_and_holds_none(fitted, tmp_path):
    fitted.save(tmp_path / "model.npz")
    assert all(D not in array.shape for array in arrays_in(tmp_path / "model.npz"))
    np.testing.assert_array_equal(
        jt.load(tmp_path / "model.npz").priors(COVARIATES), fitted.priors(COVARIATES)
    )


def test_a_number_with_two_values_is_shown_at_both():
    treated = jt.fit(DMR(K), CORPUS, covariates={"treated": DESK}, num_threads=1, max_steps=4)
    assert list(treated.prevalence("treated")) == [0, 1]
    assert Report(treated, CORPUS).sheets()["covariates"].columns()["value"] == ["0", "1"]
