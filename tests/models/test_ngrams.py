import itertools

import jax
import numpy as np
import pytest
from scipy.special import gammaln

import jaxtopics as jt
from jaxtopics.evaluation import match_topics
from jaxtopics.evaluation.completion import halve_tokens
from jaxtopics.models.ngrams.em import NGrams
from jaxtopics.models.ngrams.pairs import count_pairs, find_pairs
from jaxtopics.report import Report

pytestmark = pytest.mark.usefixtures("quick_compilation")

# Word 0 goes on to 60 in the first topic and to 61 in the second. The third has the phrase "1 62 63".
TOPICS = np.pad(0.9 * np.random.default_rng(0).dirichlet(np.full(58, 0.2), 3), ((0, 0), (2, 4)))
TOPICS[[0, 1, 2], [0, 0, 1]] = 0.1
CHANCES = np.zeros(64)
CHANCES[[0, 1, 62]] = 0.7, 0.9, 0.9
PAIRS, SUCCESSORS = (
    np.array([[0, 0, 1, 62], [60, 61, 62, 63]]),
    np.array([[1, 0, 1, 1], [0, 1, 1, 1], [0.5, 0.5, 1, 1]]),
)
TRUTH = NGrams(TOPICS, np.full(3, 0.1), 0.2, None, PAIRS, CHANCES, SUCCESSORS, None, None)
MODEL = jt.TopicalNGrams(3)


def corpus_of(documents):
    return jt.Corpus.from_tokens(documents, num_words=64, keep_order=True)


def sample(seed):
    return corpus_of(MODEL.sample(jax.random.key(seed), TRUTH, 400, 30).words.reshape(400, 30))


@pytest.fixture(scope="module")
def fitted(quick_compilation):
    return jt.fit(MODEL, sample(0))


def chances(fitted, before, word):
    """p(word | topic, the word before), straight from the model's definition."""
    topics, (first, second) = np.asarray(fitted.topics, float), np.asarray(fitted.pairs)
    if before is None:
        return topics[:, word]
    chance = float(np.asarray(fitted.continuation)[before])
    successors = np.asarray(fitted.successors)[:, (first == before) & (second == word)].sum(1)
    return (1 - chance) * topics[:, word] + chance * successors


def test_it_recovers_the_topics_and_their_own_phrases(fitted):
    _, found, distances = match_topics(TOPICS, fitted.topics)
    assert distances.max() < 0.1
    assert [fitted.top_phrases(1)[topic][0].text for topic in found] == ["0 60", "0 61", "1 62 63"]
    continuation = np.asarray(fitted.continuation)
    np.testing.assert_allclose(continuation[[0, 1, 62]], [0.7, 0.9, 0.9], atol=0.06)
    assert np.delete(continuation, [0, 1, 62]).mean() < 0.04  # common pairs that are no phrases
    view = Report(fitted, sample(0)).views[0].view
    assert view.cards[found[2]].lists[0][1][0][0] == "1 62 63"


def test_the_next_word_has_a_distribution(fitted):
    for before in (0, 1, 30, 63):
        np.testing.assert_allclose(sum(chances(fitted, before, word) for word in range(64)), 1, atol=1e-4)


def test_inference_agrees_with_enumeration(fitted):
    words, alpha = [0, 61, 1, 62, 60], np.asarray(fitted.alpha, float)
    rows = np.array([chances(fitted, *pair) for pair in zip([None, *words], words, strict=False)])
    choices = np.array(list(itertools.product(range(3), repeat=5)))
    posterior = np.eye(3)[choices].sum(1) + alpha
    logs = (gammaln(posterior) - gammaln(alpha)).sum(1) - gammaln(alpha.sum() + 5) + gammaln(alpha.sum())
    weights = rows[np.arange(5), choices].prod(1) * np.exp(logs)
    exact = weights @ posterior / (weights.sum() * (5 + alpha.sum()))
    np.testing.assert_allclose(fitted.transform(corpus_of([words]))[0], exact, atol=0.05)
    estimate = fitted.log_likelihood(corpus_of([words]), num_particles=2048)
    assert estimate[0] == pytest.approx(np.log(weights.sum()), abs=0.1)


def test_held_out_words_are_scored_given_the_word_before(fitted):
    # With one topic the proportions are known, so the score has a closed form.
    first = {name: np.asarray(getattr(fitted, name))[:1] for name in ("topics", "alpha", "successors")}
    single, new = jt.Fitted.of(jt.TopicalNGrams(1), fitted.parameters._replace(**first)), sample(1)[:20]
    words, places = new.sequences.words, np.flatnonzero(~halve_tokens(new))
    expected = [chances(single, words[place - 1] if place % 30 else None, words[place]) for place in places]
    assert single.held_out(new)[:2] == (pytest.approx(np.log(expected).sum(), rel=1e-4), len(places))


def test_pairs_span_no_gap_and_take_memory_only_when_repeated():
    texts = ["red wine, white wine", "red wine and white. Wine", "white wine white wine", "red of wine"]
    corpus = jt.Corpus.from_texts(texts, keep_order=True)
    pairs = find_pairs(corpus.sequences, 3, 2)
    assert [[corpus.vocabulary[word] for word in pair] for pair in pairs.words.T] == [
        ["red", "wine"],
        ["white", "wine"],
    ]
    counts = count_pairs(corpus.sequences, pairs.words, 3)
    assert counts.sum(1).tolist() == corpus.lengths.tolist() and counts.sum(0)[3:].tolist() == [2, 3]


def test_text_without_order_or_pairs_is_refused():
    with pytest.raises(jt.InputError, match="order of the words"):
        jt.fit(MODEL, sample(0).counts)
    with pytest.raises(jt.InputError, match="No pair"):
        jt.fit(MODEL, [["a", "b"], ["b", "a"]])
