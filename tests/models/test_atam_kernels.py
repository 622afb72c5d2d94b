"""ATAM's inference for a message, against a sum over every ailment and every token's source."""

import itertools

import jax
import numpy as np
import pytest
from scipy.special import betaln, gammaln, logsumexp

from jaxtopics.kernels import fold_in
from jaxtopics.models.atam import kernels as ailments
from jaxtopics.models.atam.kernels import Evidence, Mixing

pytestmark = pytest.mark.usefixtures("quick_compilation")

MESSAGES, SLOTS, TOPICS, AILMENTS = 40, 6, 2, 3


def random_problem(seed, length=SLOTS):
    rng = np.random.default_rng(seed)
    likelihood = rng.gamma(0.5, 0.1, (MESSAGES, SLOTS, TOPICS + AILMENTS + 1)) + 1e-4
    alpha = np.array([[1.5, 0.3], [0.4, 2.0], [0.5, 0.6]])
    mixing = Mixing(alpha, np.array([0.5, 0.3, 0.2]), np.array([1.5, 2.0]), np.array(0.7))
    return mixing, likelihood, np.tile(np.arange(SLOTS) < length, (MESSAGES, 1)).astype(float)


@jax.jit
def infer(mixing, likelihood, counts):
    return ailments.infer(mixing, Evidence.of(likelihood, TOPICS, counts, None))


def enumerate_posterior(mixing, likelihood):
    """p(a), E[θ] and E[π] of each message, with θ and π integrated out in closed form."""
    alpha, weights, gamma, foreground = mixing
    length = likelihood.shape[1]
    choices = np.array(
        list(itertools.product(range(TOPICS + 2), repeat=length))
    )  # topics, ailment, background
    tallies = (choices[..., None] == np.arange(TOPICS + 2)).sum(1)
    by_topic, ailing, background = tallies[:, :TOPICS], tallies[:, -2], tallies[:, -1]
    topical = by_topic.sum(1)
    switches = betaln(gamma[0] + ailing, gamma[1] + topical) + np.log(
        foreground ** (length - background) * (1 - foreground) ** background + 1e-300
    )
    logs, proportions = [], []
    for a in range(AILMENTS):
        sources = np.array([*range(TOPICS), TOPICS + a, -1])[choices]
        total = alpha[a].sum()
        polya = (
            (gammaln(alpha[a] + by_topic) - gammaln(alpha[a])).sum(1)
            + gammaln(total)
            - gammaln(total + topical)
        )
        words = np.log(likelihood)[:, np.arange(length), sources].sum(2)
        logs.append(np.log(weights[a]) + switches + polya + words)
        proportions.append((alpha[a] + by_topic) / (total + topical)[:, None])
    posterior = np.exp(logs - logsumexp(logs, axis=(0, 2), keepdims=True))
    return ailments.Messages(
        np.einsum("adc,ack->dk", posterior, np.array(proportions)),
        posterior.sum(2).T,
        posterior.sum(0) @ ((gamma[0] + ailing) / (gamma.sum() + ailing + topical)),
    )


def distance(first, second):
    return np.abs(np.asarray(first) - second).sum(1) / 2


@pytest.mark.parametrize(("length", "tolerance"), [(1, 0.03), (3, 0.09), (6, 0.09)])
def test_posteriors_are_near_the_enumerated_ones(length, tolerance):
    mixing, likelihood, counts = random_problem(length, length)
    found, exact = infer(mixing, likelihood, counts), enumerate_posterior(mixing, likelihood[:, :length])
    assert distance(found.ailments, exact.ailments).mean() < tolerance
    assert distance(mixing.weights[None], exact.ailments).mean() > 2 * tolerance
    assert distance(found.proportions, exact.proportions).mean() < 0.05
    assert np.abs(found.switch - exact.switch).mean() < 0.02


def test_it_is_exact_when_proportions_and_switch_are_known():
    mixing, likelihood, counts = random_problem(0)
    mixing = mixing._replace(alpha=np.tile([600.0, 1400.0], (AILMENTS, 1)), gamma=np.array([4e4, 6e4]))
    exact = enumerate_posterior(mixing, likelihood)
    assert distance(infer(mixing, likelihood, counts).ailments, exact.ailments).max() < 2e-3


@pytest.mark.parametrize(("length", "tolerance"), [(1, 1e-4), (2, 0.06), (6, 0.14)])
def test_topic_counts_alone_tell_the_ailment(length, tolerance):
    """Every token is sure of its topic, so only the Dirichlet-multinomial term moves q from the weights."""
    mixing, likelihood, counts = random_problem(1, length)
    topics = np.random.default_rng(0).integers(TOPICS, size=(MESSAGES, SLOTS, 1))
    likelihood = np.where(topics == np.arange(likelihood.shape[2]), 0.1, 1e-12)
    exact = enumerate_posterior(mixing, likelihood[:, :length]).ailments
    assert distance(infer(mixing, likelihood, counts).ailments, exact).max() < tolerance
    assert distance(mixing.weights[None], exact).mean() > 0.15


def test_one_ailment_without_words_or_background_is_lda():
    _, likelihood, counts = random_problem(2)
    counts = counts * np.random.default_rng(0).integers(0, 4, counts.shape)
    alpha = np.array([[0.3, 0.1]])
    mixing = Mixing(alpha, np.ones(1), np.array([0.0, 1.0]), np.array(1.0))
    found = infer(mixing, likelihood[..., : TOPICS + 2], counts)
    expected = alpha + fold_in(*jax.device_put((likelihood[..., :TOPICS], counts, alpha.repeat(MESSAGES, 0))))
    np.testing.assert_allclose(found.proportions, expected / expected.sum(1, keepdims=True), atol=0.01)
    np.testing.assert_array_equal(found.switch, 0)


def test_a_message_on_several_rows_is_one_message():
    mixing, likelihood, counts = random_problem(3)
    documents = np.arange(MESSAGES, dtype=np.int32).repeat(2)
    halves = Evidence.of(likelihood.reshape(2 * MESSAGES, 3, -1), TOPICS, counts.reshape(-1, 3), documents)
    for cut, whole in zip(
        jax.jit(ailments.infer)(mixing, halves), infer(mixing, likelihood, counts), strict=True
    ):
        np.testing.assert_allclose(cut[1::2], whole, atol=1e-5)
