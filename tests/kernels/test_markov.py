import itertools

import jax
import numpy as np
import pytest

from jaxtopics.kernels import forward, forward_backward, viterbi
from jaxtopics.types import InputError

smooth, decode = jax.jit(forward_backward), jax.jit(viterbi)
in_pieces = jax.jit(lambda *chain: (forward_backward(*chain, pieces=8), viterbi(*chain, pieces=8)))


def enumerate_paths(initial, transitions, likelihood):
    length, size = likelihood.shape
    paths = np.array(list(itertools.product(range(size), repeat=length)))
    joint = initial[paths[:, 0]] * transitions[paths[:, :-1], paths[:, 1:]].prod(1)
    joint *= likelihood[np.arange(length), paths].prod(1)
    states, weights = np.eye(size)[paths], joint / joint.sum()
    pairs = np.einsum("p,ptj,ptk->jk", weights, states[:, :-1], states[:, 1:])
    return np.log(joint.sum()), np.einsum("p,ptk->tk", weights, states), pairs, paths[joint.argmax()]


@pytest.mark.parametrize("seed", range(6))
def test_lanes_of_several_sequences_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    initial, transitions = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(3), 3)
    if seed % 2:  # a left-to-right chain, whose zeros must stay zeros
        transitions = np.triu(transitions) / np.triu(transitions).sum(1, keepdims=True)
    likelihood, starts = rng.random((7, 2, 3)), np.zeros((7, 2), bool)
    starts[[2, 3], 1] = True
    found, path = jax.device_get([f(initial, transitions, likelihood, starts) for f in (smooth, decode)])
    all_pairs = 0
    for span in [np.s_[:, 0], np.s_[:2, 1], np.s_[2:3, 1], np.s_[3:, 1]]:
        evidence, posteriors, pairs, best = enumerate_paths(initial, transitions, likelihood[span])
        np.testing.assert_allclose(found.log_evidence[span].sum(), evidence, atol=1e-5)
        np.testing.assert_allclose(found.posteriors[span], posteriors, atol=1e-5)
        np.testing.assert_array_equal(path[span], best)
        all_pairs += pairs
    np.testing.assert_allclose(found.transition_counts, all_pairs, atol=1e-5)


def test_the_gradient_of_the_likelihood_is_the_expected_counts():
    rng = np.random.default_rng(0)
    initial, transitions, likelihood = np.ones(3) / 3, rng.dirichlet(np.ones(3), 3), rng.random((5, 3))
    gradient = jax.jit(jax.grad(lambda matrix: forward(initial, matrix, likelihood)[1].sum()))(transitions)
    np.testing.assert_allclose(
        gradient * transitions, enumerate_paths(initial, transitions, likelihood)[2], atol=1e-5
    )


def test_a_long_sequence_is_as_exact_as_its_pieces():
    """A word that only state 0 emits cuts the chain, so every period has the enumerated posterior."""
    rng = np.random.default_rng(0)
    transitions, period = rng.dirichlet(np.ones(3), 3), rng.random((5, 3)) * 1e-6
    period[-1, 1:] = 0
    evidence, posteriors, _, best = enumerate_paths(transitions[0], transitions, period)
    arguments = transitions[0], transitions, np.tile(period, (40_000, 1))
    found = jax.device_get(smooth(*arguments))
    assert np.abs(found.posteriors.reshape(-1, 5, 3) - posteriors).max() < 1e-5
    assert found.log_evidence.sum(dtype=float) == pytest.approx(40_000 * evidence, rel=1e-6)
    assert (np.asarray(decode(*arguments)).reshape(-1, 5) == best).all()


@pytest.mark.parametrize("stay", [0.5, 0.999, 1.0], ids=["forgets", "sticky", "never forgets"])
def test_pieces_change_nothing(stay):
    rng = np.random.default_rng(0)
    transitions = stay * np.eye(3) + (1 - stay) * rng.dirichlet(np.ones(3), 3)
    arguments = (
        np.array([0.6, 0.4, 0]),
        transitions,
        1 + rng.random((1600, 2, 3)) / 4,
        rng.random((1600, 2)) < 1e-3,
    )
    whole, (cut, path) = smooth(*arguments), in_pieces(*arguments)
    for found, expected in zip(cut, whole, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    np.testing.assert_array_equal(path, decode(*arguments))


def test_an_impossible_word_is_passed_over():
    rng = np.random.default_rng(0)
    chain, likelihood = (np.ones(3) / 3, rng.dirichlet(np.ones(3), 3)), rng.random((7, 2, 3))
    likelihood[3], starts = [[0], [1]], np.zeros((7, 2), bool)
    likelihood[4:, 0], likelihood[:3, 0] = likelihood[4:, 1], likelihood[:3, 1]
    found, path = smooth(*chain, likelihood, starts), decode(*chain, likelihood, starts)
    assert found.log_evidence[3, 0] == -np.inf
    np.testing.assert_allclose(found.posteriors[:, 0], found.posteriors[:, 1], atol=1e-6)
    np.testing.assert_array_equal(path[:, 0], path[:, 1])


def test_shapes_are_checked():
    with pytest.raises(InputError, match=r"transitions \(2, 2\)"):
        forward(np.ones(3), np.eye(2), np.ones((4, 3)))
