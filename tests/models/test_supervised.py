import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import jaxtopics as jt
from jaxtopics import SupervisedLDA
from jaxtopics.report import Report
from tests import planted
from tests.models.guided import LENGTH, D, K, arrays_in, order_of, plant

pytestmark = pytest.mark.usefixtures("quick_compilation")

EFFECTS = np.array([90.0, 100, 104, 115])
CORPUS, TOPICS, COUNTS = plant()
RESPONSE = COUNTS / LENGTH @ EFFECTS + np.random.default_rng(0).normal(0, 2, D)


def fit(response=None, weight=0.2, **known):
    return jt.fit(SupervisedLDA(K, response_weight=weight), CORPUS, response=response, num_threads=1, **known)


@pytest.fixture(scope="module")
def fitted():
    return fit(RESPONSE)


def test_it_recovers_planted_effects_and_agrees_with_least_squares(fitted):
    np.testing.assert_allclose(fitted.effects[order_of(fitted, TOPICS)], EFFECTS, atol=1.5)
    squares = np.linalg.lstsq(fitted.transform(CORPUS), RESPONSE)[0]
    np.testing.assert_allclose(fitted.effects, squares, atol=0.5)
    assert np.std(fitted.predict(CORPUS) - RESPONSE) == pytest.approx(float(fitted.noise), rel=0.05)
    assert fitted.predict([""])[0] == pytest.approx(RESPONSE.mean(), abs=1)


def test_a_missing_response_is_passed_over_however_it_is_spelled():
    half = np.where(np.arange(D) % 2, RESPONSE, np.nan)
    cells = [
        str(value).replace(".", ",") if row % 2 else [None, "", "NA"][row % 3]
        for row, value in enumerate(half)
    ]
    fitted = fit(half)
    np.testing.assert_array_equal(fit(cells).effects, fitted.effects)
    np.testing.assert_allclose(fitted.effects[order_of(fitted, TOPICS)], EFFECTS, atol=2)


def test_the_response_shapes_the_topics():
    """It depends on single words, so the words that raise it move to the topic that raises it."""
    by_word = np.random.default_rng(0).normal(size=CORPUS.num_words)
    response = CORPUS.counts @ by_word
    plain, pulled = (fit(response, weight) for weight in (0, 0.5))
    assert np.var(pulled.predict(CORPUS) - response) < np.var(plain.predict(CORPUS) - response)
    effects = np.asarray(pulled.effects)[order_of(pulled, TOPICS)]
    before, after = (np.asarray(each.topics)[order_of(each, TOPICS)] for each in (plain, pulled))
    moved = (effects - effects.mean()) @ np.log(after / before)
    shuffled = np.random.default_rng(0).permuted(np.tile(by_word, (1000, 1)), axis=1)
    assert np.corrcoef(moved, by_word)[0, 1] > np.quantile(np.corrcoef(moved, shuffled)[0, 1:], 0.99)


def test_it_samples_responses_and_saves_none(fitted, tmp_path):
    drawn = fitted.sample(D, LENGTH)
    assert np.std(fitted.predict(drawn.counts) - drawn.response) == pytest.approx(
        float(fitted.noise), rel=0.3
    )
    fitted.save(tmp_path / "model.npz")
    assert all(D not in array.shape for array in arrays_in(tmp_path / "model.npz"))
    np.testing.assert_array_equal(jt.load(tmp_path / "model.npz").predict(CORPUS), fitted.predict(CORPUS))
    with pytest.raises(jt.InputError, match="no classes"):
        fitted.class_probabilities(CORPUS)


def test_the_report_has_effects_and_predictions(fitted):
    report = Report(fitted, CORPUS)
    sheets = report.sheets()
    np.testing.assert_array_equal(sheets["effects"].columns()["effect"], fitted.effects)
    np.testing.assert_array_equal(sheets["documents"].columns()["prediction"], fitted.predict(CORPUS))
    assert "from the mean" in report.html()


def test_classes_agree_with_logistic_regression():
    logits = COUNTS / LENGTH @ np.array([[4, 0, 0], [0, 4, 0], [0, 0, 4], [2, 2, 0]])
    labels = (logits + np.random.default_rng(0).gumbel(size=logits.shape)).argmax(1) - 1
    fitted = fit(labels=[None, *labels[1:]])
    assert fitted.classes == (-1, 0, 1)
    proportions, chances = fitted.transform(CORPUS), fitted.class_probabilities(CORPUS)
    # Repeating each document 25 times is the prior's variance of 25.
    peer = LogisticRegression().fit(proportions, labels, sample_weight=np.full(D, 25))
    assert np.abs(chances - peer.predict_proba(proportions)).mean() < 0.015
    assert np.mean(fitted.predict(CORPUS) == logits.argmax(1) - 1) > 0.85
    assert set(fitted.sample(100, 10).response) == {-1, 0, 1}


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({}, "needs either"),
        ({"response": RESPONSE, "labels": RESPONSE}, "needs either"),
        ({"response": RESPONSE[1:]}, "799 values for 800"),
        ({"response": [None] * D}, "nothing to predict"),
        ({"labels": ["Same", "same "] * (D // 2)}, "nothing to predict"),
        ({"response": ["good", *RESPONSE[1:]]}, "document 1 has 'good'"),
        ({"response": [np.inf, *RESPONSE[1:]]}, "finite"),
        ({"labels": [["a", "b"]] * D}, "one name or number"),
        ({"response": "rating"}, "one value for each"),
    ],
)
def test_bad_responses(known, message):
    with pytest.raises(jt.InputError, match=message):
        fit(**known)


def test_intervals_hold_planted_effects_and_the_accuracy_is_that_on_new_documents(fitted):
    order = order_of(fitted, TOPICS)
    low, high = np.asarray(fitted.effects_low)[order], np.asarray(fitted.effects_high)[order]
    assert ((low < EFFECTS) & (high > EFFECTS) & (high - low < 6)).all()
    new = fitted.sample(D, LENGTH, seed=3).truth
    response = np.eye(K)[new.assignments].reshape(D, LENGTH, K).mean(1)[:, order] @ EFFECTS
    errors = fitted.predict(new.counts) - response + np.random.default_rng(1).normal(0, 2, D)
    assert fitted.accuracy == pytest.approx((D // 5, errors.std(), RESPONSE.std()), rel=0.15)
    assert fitted.response_mean == pytest.approx(RESPONSE.mean())


@pytest.mark.parametrize("keyword", ["response", "labels"])
@pytest.mark.slow
def test_pure_noise_has_no_effect(keyword):
    """Long documents with many rare words, which let the topics learn the responses by heart."""
    counts, found = planted.draw(planted.sparse_topics(10, 4000, 0.2), 300, 100, 0.2), []
    for seed in range(6):
        noise = np.random.default_rng(seed).normal(size=300)
        known = {keyword: noise if keyword == "response" else noise > 0}
        fitted = jt.fit(SupervisedLDA(10), counts, num_threads=1, **known)
        centre = fitted.response_mean if keyword == "response" else fitted.effects.mean(0)
        found.append(((fitted.effects_low > centre) | (fitted.effects_high < centre)).any())
        assert fitted.accuracy.score > 0.9 * fitted.accuracy.baseline or keyword == "labels"
    assert sum(found) <= 1


def test_too_few_responses_give_no_accuracy_and_the_report_says_so():
    fitted = fit(np.where(np.arange(D) < 60, RESPONSE, np.nan))
    assert fitted.accuracy is None and "accuracy is not known" in Report(fitted, CORPUS).html()
