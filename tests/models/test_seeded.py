import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics import FittedSeededLDA, SeededLDA
from tests import planted
from tests.models.guided import WORDS, K, distances, order_of, plant

pytestmark = pytest.mark.usefixtures("quick_compilation")

CORPUS, TOPICS, _ = plant()
TOTALS = CORPUS.counts.sum(0)
# Two words of each topic that are its own, but not among its commonest.
OWN = [
    np.flatnonzero((topic > 0.9 * TOPICS.sum(0)) & (topic > 0.003) & (topic < 0.04))[:2] for topic in TOPICS
]
SEEDS = {"Third": [WORDS[word].upper() for word in OWN[2]], "First": [WORDS[word] for word in OWN[0]]}


@pytest.mark.parametrize("seed", range(3))
def test_seeded_topics_get_their_names_and_places(seed):
    fitted = jt.fit(SeededLDA(K, seeds=SEEDS), CORPUS, seed=seed, num_threads=1)
    assert fitted.names == ("Third", "First") and fitted.drifted == ()
    assert order_of(fitted, TOPICS)[[2, 0]].tolist() == [0, 1]


def test_the_topics_are_the_posterior_mean_under_the_seeds_prior():
    fitted = jt.fit(SeededLDA(K, seeds=SEEDS), CORPUS, num_threads=1)
    prior = np.full(TOPICS.shape, np.min(fitted.eta))
    prior[0, OWN[2]] += 0.1 * TOTALS[OWN[2]]
    prior[1, OWN[0]] += 0.1 * TOTALS[OWN[0]]
    np.testing.assert_allclose(fitted.eta, prior, rtol=1e-5)
    # One step of plain EM, from the documents' proportions, leaves them nearly where they are.
    theta, topics = fitted.transform(CORPUS), np.asarray(fitted.topics)
    counts = topics * (theta.T @ (CORPUS.counts.toarray() / (theta @ topics))) + prior
    assert np.abs(counts / counts.sum(1, keepdims=True) - topics).sum(1).max() / 2 < 0.025
    lost = np.array(topics)
    lost[1, OWN[0]] = 0
    assert FittedSeededLDA(fitted.model, fitted.parameters._replace(topics=lost)).drifted == ("First",)


def test_a_seed_word_outside_the_vocabulary_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="left out: 'zebra'"):
        bound = SeededLDA(K, seeds={"A": [WORDS[OWN[0][0]], "zebra"]}).bind(CORPUS)
    assert bound.absent == ("zebra",) and bound.columns == ((OWN[0][0],),)
    with pytest.raises(jt.InputError, match="none of the seed words of 'B'"):
        jt.fit(SeededLDA(K, seeds={**SEEDS, "B": ["zebra"]}), CORPUS)
    with pytest.raises(jt.InputError, match="2 seeded topics"):
        SeededLDA(1, seeds=SEEDS)


@pytest.mark.slow
def test_the_named_topics_are_their_seeds_themes_in_twenty_corpora():
    for seed in range(20):
        truth = planted.sparse_topics(10, 400, 0.05, seed)
        seeds = {name: np.argsort(-truth[k])[:3].tolist() for name, k in (("a", 3), ("b", 7))}
        fitted = jt.fit(SeededLDA(10, seeds=seeds), planted.draw(truth, 700, 60, 0.1, seed), seed=seed)
        assert distances(fitted.topics, truth[[3, 7]]).diagonal().max() < 0.2 and fitted.drifted == ()


def test_a_rare_theme_keeps_its_topic_to_itself():
    """Twelve themes compete for five topics, and the seeded one has 1% of the documents."""
    truth = planted.sparse_topics(12, 1500, 0.02)
    themes = np.where(np.arange(2000) < 20, 0, 1 + np.arange(2000) % 11)
    own = np.flatnonzero(truth[0] > 0.95 * truth.sum(0))
    seeds = {"rare": own[np.argsort(-truth[0, own])[:3]].tolist()}
    fitted = jt.fit(SeededLDA(5, seeds=seeds), np.random.default_rng(0).multinomial(20, truth[themes]))
    assert distances(fitted.topics, truth)[:, 0].argmin() == 0 and fitted.sizes[0] < 0.03 * fitted.sizes.sum()


def test_drift_goes_by_the_share_of_the_seeds_tokens():
    fitted = jt.fit(SeededLDA(K, seeds=SEEDS), CORPUS, num_threads=1)
    assert fitted.seed_shares.diagonal().min() > 0.8
    counts = np.array(fitted.parameters.concentration - fitted.eta)
    counts[3, OWN[0]], counts[1, OWN[0]] = 0.7 * counts[1, OWN[0]], 0.3 * counts[1, OWN[0]]
    topics = jt.kernels.m_step(counts, fitted.eta)
    moved = FittedSeededLDA(fitted.model, fitted.parameters._replace(topics=topics, sizes=counts.sum(1)))
    assert moved.drifted == ("First",) and "'First' has drifted" in moved.cautions()[0]
