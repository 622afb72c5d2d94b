import itertools
import math

import numpy as np
import pytest
from scipy import sparse

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.evaluation import coherence, cooccurrence
from jaxtopics.types import InputError

RNG = np.random.default_rng(0)
TOPICS = RNG.dirichlet(np.ones(14), 4)
# The last word never occurs, and is in the first topic's top five.
TOPICS[0, -1] = np.sort(TOPICS[0])[-3] + 1e-6
DOCUMENTS = [RNG.integers(13, size=size).tolist() for size in [0, 1, 2, 150, *RNG.integers(0, 25, 130), 0]]
CORPUS = Corpus.from_tokens(DOCUMENTS, num_words=14, keep_order=True)


def brute_force(words, measure, window):
    width = 10**6 if window == "document" else window
    windows = [set(d[i : i + width]) for d in DOCUMENTS for i in range(max(len(d) - width + 1, 1))]

    def p(*wanted):
        return sum(held.issuperset(wanted) for held in windows) / len(windows)

    def npmi(a, b, epsilon):
        return math.log((p(a, b) + epsilon) / (p(a) * p(b))) / -math.log(p(a, b) + epsilon)

    pairs, one = list(itertools.combinations(words, 2)), 1 / len(windows)
    if measure == "npmi":
        return np.mean([npmi(a, b, 0) if p(a, b) else -1 for a, b in pairs])
    if measure == "umass":
        return np.mean([math.log((p(a, b) + one) / p(a) if p(a) and p(b) else one) for a, b in pairs])
    present = [word for word in words if p(word)]
    vectors = np.array([[npmi(a, b, 1e-12) for a in present] for b in present])
    whole = vectors.sum(0)
    return sum(v @ whole / np.linalg.norm(v) / np.linalg.norm(whole) for v in vectors) / len(words)


@pytest.mark.parametrize("window", ["document", 2, 7, 110])
@pytest.mark.parametrize("measure", ["npmi", "umass", "c_v"])
def test_agrees_with_a_brute_force_count(measure, window, monkeypatch):
    expected = [brute_force(np.argsort(-row)[:5].tolist(), measure, window) for row in TOPICS]
    np.testing.assert_allclose(coherence(TOPICS, CORPUS, measure, top=5, window=window), expected, atol=1e-12)
    monkeypatch.setattr(cooccurrence, "_DOCUMENTS_AT_ONCE", 64)
    monkeypatch.setattr(cooccurrence, "_EVENTS_AT_ONCE", 37)
    np.testing.assert_allclose(coherence(TOPICS, CORPUS, measure, top=5, window=window), expected, atol=1e-12)


def test_limits_and_topics_of_missing_words():
    counts = sparse.csr_array([[1, 2, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0], [3, 1, 0, 1, 0, 0]])
    topics = np.kron(np.eye(3), [2, 1])  # always together, never together, never seen
    np.testing.assert_array_equal(coherence(topics, counts, top=2), [1, -1, -1])
    np.testing.assert_allclose(coherence(topics, counts, "umass", top=2), np.log([4 / 3, 1, 1 / 3]))
    np.testing.assert_allclose(coherence(topics, counts, "c_v", top=2, window="document")[[0, 2]], [1, 0])


def test_words_and_texts_give_the_same_as_ids():
    vocabulary = [f"word{letter}" for letter in "nmlkjihgfedcba"]
    lists = [[vocabulary[word] for word in document] for document in DOCUMENTS]
    expected = coherence(TOPICS, CORPUS, "c_v", window=110)
    for data in (lists, [" ".join(words) for words in lists], Corpus.from_tokens(lists, keep_order=True)):
        np.testing.assert_allclose(coherence(TOPICS, data, "c_v", vocabulary=vocabulary), expected)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"measure": "cv"}, "measure is 'cv'"),
        ({"top": 1}, "pairs of words"),
        ({"window": 0}, "window is 0"),
        ({"data": CORPUS.counts, "window": 10}, "order"),
        ({"topics": TOPICS[:, :9]}, "14.*9"),
        ({"topics": np.log(TOPICS)}, "negative"),
        ({"data": [["a"]], "vocabulary": ["a", "b"]}, "14.*2"),
        ({"data": np.zeros((2, 14))}, "no word"),
    ],
)
def test_bad_input_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        coherence(**{"topics": TOPICS, "data": CORPUS} | changes)
