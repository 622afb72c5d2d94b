import itertools

import numpy as np
import pytest
from scipy import special

import jaxtopics as jt
from jaxtopics import LabeledLDA
from tests.models.guided import D, K, V, arrays_in, distances, plant

pytestmark = pytest.mark.usefixtures("quick_compilation")

NAMES = np.array(["art", "law", "war"])
ALLOWED = np.random.default_rng(0).random((D, K)) < [0.4, 0.4, 0.4, 1]  # the last topic is free
CORPUS, TOPICS, COUNTS = plant(np.where(ALLOWED, 0.3, 1e-9))
LABELS = [NAMES[row[:3]].tolist() for row in ALLOWED]


@pytest.fixture(scope="module")
def fitted():
    """A quarter of the documents' labels are not known."""
    labels = [labels if row % 4 else None for row, labels in enumerate(LABELS)]
    return jt.fit(LabeledLDA(1, alpha=0.3), CORPUS, labels=labels, num_threads=1)


def test_each_label_gets_its_planted_topic(fitted, tmp_path):
    assert fitted.classes == ("art", "law", "war")
    assert np.diag(distances(fitted.topics, TOPICS)).max() < 0.08
    clear = COUNTS[:, :3].max(1) > 20
    assert np.mean(fitted.predict(CORPUS[clear]) == NAMES[COUNTS[clear].argmax(1)]) > 0.98
    assert fitted.perplexity(CORPUS, labels=LABELS) < fitted.perplexity(CORPUS)
    fitted.save(tmp_path / "model.npz")
    assert all(D not in array.shape for array in arrays_in(tmp_path / "model.npz"))


def test_a_document_uses_only_its_labels_and_the_free_topics(fitted):
    np.testing.assert_array_equal(fitted.transform(CORPUS, labels=LABELS) > 0, ALLOWED)


def test_proportions_match_enumeration(fitted):
    words, topics = [*TOPICS[0].argsort()[-3:], *TOPICS[3].argsort()[-2:]], np.asarray(fitted.topics)
    exact = np.zeros(K)
    for z in map(list, itertools.product([0, 1, 3], repeat=5)):
        posterior = np.bincount(z, minlength=K)[[0, 1, 3]] + 0.3
        exact[[0, 1, 3]] += topics[z, words].prod() * special.gamma(posterior).prod() * posterior
    found = fitted.transform(np.bincount(words, minlength=V), labels=[["art", "law"]])
    np.testing.assert_allclose(found[0], exact / exact.sum(), atol=0.03)


def test_unknown_labels_are_ignored_with_a_warning(fitted):
    with pytest.warns(UserWarning, match="ignored.*'sport'"):
        found = fitted.transform(CORPUS[:3], labels=[[" ART", "sport"], "sport", ""])
    np.testing.assert_array_equal(found[0] > 0, [True, False, False, True])
    np.testing.assert_allclose(found[1:], fitted.transform(CORPUS[1:3]), atol=1e-6)


def test_one_label_each_and_no_free_topic_is_counting():
    labels = np.arange(D) % K
    fitted = jt.fit(LabeledLDA(eta=0.5), CORPUS, labels=labels, num_threads=1, max_steps=4)
    counts = np.eye(K)[labels].T @ CORPUS.counts + 0.5
    np.testing.assert_allclose(fitted.topics, counts / counts.sum(1, keepdims=True), rtol=1e-4)


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (LabeledLDA(), None, "needs labels"),
        (LabeledLDA(2), [None, []] * (D // 2), "needs labels"),
        (LabeledLDA(alpha=[1, 2]), LABELS, "alpha has shape"),
    ],
)
def test_bad_labels(model, labels, message):
    with pytest.raises(jt.InputError, match=message):
        jt.fit(model, CORPUS, labels=labels)
