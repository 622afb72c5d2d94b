import dataclasses
import itertools

import jax
import numpy as np
import pytest
from scipy.special import betaln, gammaln

import jaxtopics as jt
from jaxtopics.evaluation import match_topics
from jaxtopics.fitting.driver import Driver
from jaxtopics.fitting.fitted import Provenance
from jaxtopics.models.atam.em import AilmentParameters
from jaxtopics.runners.backend import Backend

pytestmark = pytest.mark.usefixtures("quick_compilation")

VOCABULARY = tuple("w" + "".join(letters) for letters in itertools.product("bcdfghjklm", "bcdfghjklmnp"))
SYMPTOMS, TREATMENTS = VOCABULARY[:16], VOCABULARY[16:24]


def plant(topics, ailments, background, alpha, weights, gamma, foreground, shares, vocabulary=None, **lists):
    arrays = (
        topics,
        ailments,
        background,
        alpha,
        weights,
        gamma,
        foreground,
        0.01,
        0 * topics[:, 0],
        0 * alpha,
        shares,
    )
    parameters = AilmentParameters(*(np.asarray(each, np.float32) for each in arrays))
    corpus = jt.Corpus.from_counts(np.ones((1, topics.shape[1])), vocabulary)
    return jt.FittedATAM(jt.ATAM(*alpha.shape, **lists).bind(corpus), parameters, Provenance(vocabulary))


@pytest.fixture(scope="module")
def planted():
    """Four ailments and three topics, each on words of its own. Ailment a prefers topic a % 3."""

    def blocks(count, first, size):
        return (np.arange(len(VOCABULARY)) - first) // size == np.arange(count)[:, None]

    ailments = np.stack([blocks(4, 24, 12) / 12, blocks(4, 0, 4) / 4, blocks(4, 16, 2) / 2], 1)
    background = np.vstack([blocks(1, 108, 12) / 12, ailments[:, 1:].mean(0)])
    alpha = 0.2 + np.eye(3)[[0, 1, 2, 0]]
    return plant(
        blocks(3, 72, 12) / 12, ailments, background, alpha, [0.4, 0.3, 0.2, 0.1], [3, 4], 0.8, [0.75, 0.15, 0.1],
        VOCABULARY, symptoms=SYMPTOMS, treatments=TREATMENTS,
    )  # fmt: skip


@pytest.fixture(scope="module")
def small():
    """Two ailments, two topics and three words, of which "b" is a symptom."""
    rng = np.random.default_rng(0)
    words = rng.dirichlet(np.full(3, 0.7), (5, 3))
    alpha = np.array([[1.5, 0.3], [0.2, 0.6]])
    return plant(
        words[:2, 0], words[2:4], words[4], alpha, [0.7, 0.3], [0.8, 1.5], 0.75, [0.6, 0.3, 0.1],
        ("a", "b", "c"), symptoms=["b"],
    )  # fmt: skip


def probability(fitted, words):
    """p(words), as a sum over the ailment and every token's source."""
    p, total = fitted.parameters, 0
    for a in range(2):
        sources = np.vstack([p.topics, p.aspect_shares @ p.ailments[a], p.aspect_shares @ p.background])
        for choices in itertools.product(range(4), repeat=len(words)):
            *by_topic, ailing, background = np.bincount(np.array(choices, int), minlength=4)
            alpha, length = p.alpha[a], sum(by_topic)
            logs = (gammaln(alpha + by_topic) - gammaln(alpha)).sum() + gammaln(alpha.sum())
            logs += (
                betaln(p.gamma[0] + ailing, p.gamma[1] + length)
                - betaln(*p.gamma)
                - gammaln(alpha.sum() + length)
            )
            switches = p.foreground ** (ailing + length) * (1 - p.foreground) ** background
            total += p.weights[a] * np.exp(logs) * switches * sources[list(choices), list(words)].prod()
    return total


def test_a_fit_recovers_planted_ailments(planted):
    truth = planted.sample(800, 24)
    references = {"third": " ".join(SYMPTOMS[8:12])}
    model = jt.ATAM(4, 3, symptoms=SYMPTOMS, treatments=TREATMENTS, references=references)
    corpus = jt.Corpus.from_counts(truth.counts, VOCABULARY)
    fitted = jt.fit(model, corpus, num_threads=1)
    match = match_topics(planted.ailments[:, 0], fitted.ailments[:, 0])
    order = match.second[np.argsort(match.first)]
    topics = match_topics(planted.topics, fitted.topics)
    assert np.abs(fitted.ailments[order, 1:] - planted.ailments[:, 1:]).sum(2).max() / 2 < 0.2
    assert topics.distances.max() < 0.15
    assert order[2] == 0 and fitted.ailment_names[:2] == ["third", "ailment_1"]
    assert (fitted.ailment_probabilities(corpus).argmax(1) == order[truth.ailments]).mean() > 0.95
    np.testing.assert_allclose(np.asarray(fitted.weights)[order], planted.weights, atol=0.04)
    favourites = topics.second[np.argsort(topics.first)][[0, 1, 2, 0]]
    np.testing.assert_array_equal(np.asarray(fitted.alpha)[order].argmax(1), favourites)
    for a, found in enumerate(order):
        assert set(fitted.top_ailment_words(8)[found].words) <= set(VOCABULARY[24 + 12 * a : 36 + 12 * a])
        assert set(fitted.top_ailment_words(4)[found].symptoms) == set(SYMPTOMS[4 * a : 4 * a + 4])
        assert set(fitted.top_ailment_words(2)[found].treatments) == set(TREATMENTS[2 * a : 2 * a + 2])
    new = planted.sample(800, 24, seed=1).counts
    assert fitted.perplexity(new) < 1.05 * planted.perplexity(new)
    np.testing.assert_allclose(
        fitted.ailment_probabilities([[SYMPTOMS[0]], []])[1], fitted.weights, atol=1e-6
    )


@pytest.mark.slow
def test_carrying_empty_columns_changes_a_fit_only_by_rounding(planted, monkeypatch):
    corpus = jt.Corpus.from_counts(planted.sample(800, 24).counts, VOCABULARY)
    model = jt.ATAM(4, 3, symptoms=SYMPTOMS, treatments=TREATMENTS)
    algorithm = model.bind(corpus).algorithm(inner_steps=1)
    monkeypatch.setattr(type(algorithm), "num_folds", 2)
    data, backend = algorithm.pack(corpus), Backend(1)
    wide, narrow = (
        Driver(dataclasses.replace(algorithm, keeps_width=keeps), data, backend, max_steps=16).run()[0]
        for keeps in (True, False)
    )
    for ours, theirs in zip(wide, narrow, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0.01, atol=1e-4)


def test_ailments_come_apart_from_given_topics_under_their_own_weight_priors(planted):
    corpus = jt.Corpus.from_counts(planted.sample(800, 24).counts, VOCABULARY)
    model = jt.ATAM(4, 3, symptoms=SYMPTOMS, treatments=TREATMENTS, weight_prior=[4, 3, 2, 1])
    fitted = jt.fit(model, corpus, topics=planted.topics, num_threads=1, options={"inner_steps": 1})
    assert match_topics(planted.ailments[:, 1], fitted.ailments[:, 1]).distances.max() < 0.3


def test_samples_have_the_enumerated_law(small):
    sample = small.sample(40_000, 2)
    found = np.bincount(sample.words[::2] * 3 + sample.words[1::2]) / 40_000
    expected = [probability(small, words) for words in itertools.product(range(3), repeat=2)]
    np.testing.assert_allclose(found, expected, atol=4 * np.sqrt(0.25 / 40_000))
    assert abs((sample.sources == 4).mean() - 0.25) < 0.01 and abs(sample.switches.mean() - 0.8 / 2.3) < 0.01


def test_the_marginal_likelihood_is_the_enumerated_one(small):
    messages = [[0], [], [1, 1, 2], [0, 1, 2, 2, 0]]
    found = small.log_likelihood(jt.Corpus.from_tokens(messages, num_words=3), num_particles=1024)
    np.testing.assert_allclose(found, np.log([probability(small, words) for words in messages]), atol=0.02)


def test_held_out_words_get_a_distribution_over_the_vocabulary(small):
    rows = small.table[None]  # one message, with a slot for each word and aspect
    messages = jax.tree.map(lambda values: values[:1], small.infer([["a", "b"]]))
    chances = np.exp(small.model.log_predictive(small.parameters, rows, None, messages)).reshape(3, 3)
    np.testing.assert_allclose(chances.sum(1), 1, atol=1e-5)
    np.testing.assert_array_equal(chances[0], chances[1])


def test_the_split_is_that_of_other_models_with_or_without_order(small):
    tokens = np.random.default_rng(0).choice(["a", "b", "c"], (30, 7)).tolist()
    ordered = jt.Corpus.from_tokens(tokens, keep_order=True)
    assert small.held_out(ordered) == small.held_out(ordered.counts)
    assert small.held_out(ordered).num_tokens == jt.evaluation.completion.halve(ordered.counts)[1].sum()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": np.ones((3, 2))}, "ailments by topics"),
        ({"eta": [1, 2]}, "eta has shape"),
        ({"gamma": (1, 0)}, "second positive"),
        ({"foreground": 1.5}, "up to 1"),
        ({"weight_prior": [1, 2, 3]}, "one an ailment"),
        ({"weight_prior": None}, "cannot learn"),
        ({"references": "flu"}, "list of texts"),
        ({"references": ["a", "b", "c"]}, "3 references for 2"),
        ({"references": {"gout": "toe"}}, "'gout' has no word"),
        ({"symptoms": [7]}, "column 7"),
        ({"symptoms": ["dry mouth"]}, "order of the words"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(jt.InputError, match=message):
        jt.fit(jt.ATAM(2, 3, **settings), jt.Corpus.from_counts(np.ones((4, 2)), ["dry", "mouth"]))


def test_phrases_outside_the_vocabulary_are_listed():
    corpus = jt.Corpus.from_counts(np.ones((4, 2)), ["cough", "rain"])
    with pytest.warns(UserWarning, match="None of the treatments .* 'aspirin'"):
        bound = jt.ATAM(2, 2, symptoms=["cough", "fever"], treatments=["aspirin"]).bind(corpus)
    assert bound.absent_phrases == ("fever", "aspirin")
    with pytest.raises(jt.InputError, match="no vocabulary"):
        jt.fit(jt.ATAM(2, 2, symptoms=["cough"]), np.ones((4, 2)))
