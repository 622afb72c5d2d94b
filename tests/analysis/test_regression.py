import numpy as np
import pytest
from scipy import sparse

from jaxtopics.analysis import regression
from jaxtopics.report import by_group, over_time

K = 30


def speeches(rng, count, paragraphs=40):
    """Each speech leans to topics of its own, and each of its paragraphs is on one or two of those."""
    leanings = rng.dirichlet(np.full(K, 0.3), count)
    speech = np.repeat(np.arange(count), rng.integers(paragraphs // 4, 2 * paragraphs, count))
    draws = rng.gamma(1.5 * leanings[speech] + 0.005) + 1e-12
    return draws / draws.sum(1, keepdims=True), speech


def coverage(found):
    low, high = found.interval
    return ((low <= 1 / K) & (high >= 1 / K)).mean()


def test_the_sandwich_is_the_textbook_cr2(monkeypatch):
    """With a design that is constant in a cluster, as dates are among a speech's paragraphs."""
    monkeypatch.setattr(regression, "CELLS_AT_ONCE", 2000)
    shares, speech = speeches(rng := np.random.default_rng(0), 12, 10)
    design = np.column_stack([np.ones(12), rng.random((12, 2))])[speech]
    weights = np.linalg.pinv(design)
    residuals, variance = shares - design @ weights @ shares, 0
    for own in (speech == each for each in range(12)):
        values, vectors = np.linalg.eigh(np.eye(own.sum()) - design[own] @ weights[:, own])
        variance += (weights[:, own] @ (vectors / np.sqrt(values)) @ vectors.T @ residuals[own]) ** 2
    found = regression.regress(sparse.csr_array(design), shares, np.arange(len(speech)), speech)
    np.testing.assert_allclose(found.value, weights @ shares, atol=1e-12)
    np.testing.assert_allclose(found.sandwich, variance, rtol=1e-8)


@pytest.mark.parametrize("size", [10, 30, 300])
def test_small_groups_of_independent_documents_are_covered(size):
    shares = np.random.default_rng(size).dirichlet(np.full(K, 0.03), 200 * size)
    assert 0.92 < coverage(by_group(shares, np.arange(len(shares)) % 200)) < 0.995


def test_a_lone_group_is_covered_though_it_has_not_seen_every_topic():
    samples = np.random.default_rng(0).dirichlet(np.full(K, 0.03), (50, 30))
    assert np.mean([coverage(by_group(shares, ["all"] * 30)) for shares in samples]) > 0.92


@pytest.mark.parametrize("size", [3, 20])
def test_groups_of_whole_speeches_are_covered_only_as_clusters(size):
    shares, speech = speeches(np.random.default_rng(size), 60 * size)
    assert coverage(by_group(shares, speech % 60)) < 0.8
    assert 0.92 < coverage(by_group(shares, speech % 60, cluster=speech)) < 0.995
    assert np.isnan(by_group(shares, speech, cluster=speech).interval).all()


def test_shuffled_dates_give_no_trend_and_true_ones_do():
    shares, speech = speeches(rng := np.random.default_rng(0), 150)
    dates = np.datetime64("1850", "Y") + np.arange(150).astype("m8[Y]")

    def finds_any(dates):
        return set(over_time(shares, dates).trend.directions) != {"no clear trend"}

    assert np.mean([finds_any(rng.permutation(dates)[speech]) for _ in range(60)]) <= 0.1
    assert np.mean([finds_any(rng.permutation(dates[speech])) for _ in range(60)]) <= 0.1
    shares[:, 0] += 0.1 * speech / 150
    assert over_time(shares / shares.sum(1, keepdims=True), dates[speech]).trend.directions[0] == "rising"


def test_a_period_of_one_date_has_an_interval_of_its_own_documents():
    shares, speech = speeches(np.random.default_rng(0), 20)
    found = over_time(shares, np.datetime64("2000", "Y") + speech.astype("m8[Y]"))
    assert (
        np.isfinite(found.interval).all()
        and "single year takes its documents as independent" in found.assumption
    )
