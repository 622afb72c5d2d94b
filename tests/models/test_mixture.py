import jax
import numpy as np
import pytest
from sklearn.naive_bayes import MultinomialNB

import jaxtopics as jt
from jaxtopics.fitting.fitted import Provenance
from jaxtopics.metadata.labels import number_labels
from jaxtopics.models.mixture import Mixture
from tests.two_topics import ALPHA, DOCUMENTS, TOPICS, WORDS

WEIGHTS = np.array([0.4, 0.3, 0.2, 0.1])


@pytest.fixture(scope="module")
def planted():
    topics = jt.random.sample_topics(jax.random.key(0), 4, 200, eta=0.5)
    return jt.MixtureOfUnigrams(4).sample(jax.random.key(1), Mixture(topics, WEIGHTS, WEIGHTS), 400, 40)


def test_the_two_topic_values():
    fitted = jt.Fitted.of(jt.MixtureOfUnigrams(2), Mixture(TOPICS, ALPHA, ALPHA), Provenance(WORDS))
    np.testing.assert_allclose(
        np.exp(fitted.log_likelihood(DOCUMENTS)), [0.07202, 0.0028, 0.00082], rtol=1e-5
    )
    np.testing.assert_allclose(
        fitted.transform([*DOCUMENTS, []])[:, 0], [0.072 / 0.07202, 24 / 28, 72 / 82, 0.8], rtol=1e-5
    )


@pytest.mark.parametrize("seed", range(3))
def test_planted_topics_and_weights_are_found_and_the_objective_never_falls(planted, seed):
    fitted = jt.fit(jt.MixtureOfUnigrams(4), planted.counts, seed=seed)
    matching = jt.evaluation.match_topics(planted.topics, fitted.topics)
    assert matching.distances.max() < 0.15
    np.testing.assert_allclose(np.asarray(fitted.weights)[matching.second], WEIGHTS, atol=0.06)
    assert np.diff(fitted.history.objective).min() > -1e-5


def test_with_labels_it_is_naive_bayes(planted, tmp_path):
    labels = np.array(["d", "b", "c", "a"])[planted.proportions.argmax(1)]
    labels[::3] = "a"
    jt.fit(jt.MixtureOfUnigrams(4, smoothing=1), planted.counts, labels=labels).save(tmp_path / "model")
    fitted, peer = jt.load(tmp_path / "model"), MultinomialNB(alpha=1).fit(planted.counts, labels)
    assert fitted.classes == ("a", "b", "c", "d") and fitted.model.labels is None
    np.testing.assert_allclose(np.log(fitted.topics), peer.feature_log_prob_, atol=1e-5)
    np.testing.assert_allclose(
        fitted.transform(planted.counts), peer.predict_proba(planted.counts), atol=1e-4
    )
    np.testing.assert_array_equal(fitted.predict(planted.counts), peer.predict(planted.counts))


def test_unlabelled_documents_improve_on_one_label_a_class(planted):
    truth = planted.proportions.argmax(1)
    rows = np.unique(truth, return_index=True)[1]
    labels = [int(label) if row in rows else None for row, label in enumerate(truth)]
    fitted = jt.fit(jt.MixtureOfUnigrams(4, smoothing=1), planted.counts, labels=labels)
    alone = MultinomialNB().fit(planted.counts[rows], truth[rows]).score(planted.counts, truth)
    assert (fitted.predict(planted.counts) == truth).mean() > 0.99 > alone
    assert np.diff(fitted.history.objective).min() > -1e-5


@pytest.mark.parametrize(
    ("labels", "numbers", "classes"),
    [
        (["Spam", " spam", "ham", ""], [1, 1, 0, -1], ("ham", "Spam")),
        (np.array([2.0, np.nan, 2.0, -1]), [2, -1, 2, -1], (0, 1, 2)),
        ([5, 10, None, 5], [0, 1, -1, 0], (5, 10)),
        ([True, False, None, True], [1, 0, -1, 1], (False, True, 2)),
        ([None] * 4, [-1] * 4, ()),
    ],
)
def test_labels_as_people_give_them(labels, numbers, classes):
    found = number_labels(labels, 4, 3)
    assert (found[0].tolist(), found[1]) == (numbers, classes)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "2 values for 4"),
        (list("abcd"), "4 classes"),
        ([-1, 0, 1, 1], "-1 could"),
        ([[0]] * 4, "a list in labels"),
    ],
)
def test_unusable_labels_are_refused(labels, message):
    with pytest.raises(jt.InputError, match=message):
        number_labels(labels, 4, 3)
