import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import digamma, gammaln
from scipy.stats import entropy

from jaxtopics.kernels.merge import likeness, overlap
from jaxtopics.models.hdp import evidence

PARTNERS = np.array([1, 2, 0])


def urn(counts, prior):
    """log p of a sequence with these counts, drawn one token at a time."""
    prior, seen, total = np.broadcast_to(prior, len(counts)), np.zeros(len(counts)), 0
    for kind in np.repeat(np.arange(len(counts)), counts):
        total += np.log((prior + seen)[kind] / (prior + seen).sum())
        seen[kind] += 1
    return total


def joined(values, topic):
    values = values.copy()
    values[..., PARTNERS[topic]] += values[..., topic]
    return np.delete(values, topic, -1)


def test_the_gains_are_those_of_drawing_the_tokens_from_urns():
    rng = np.random.default_rng(0)
    counts, alpha, shares = rng.poisson(1.5, (6, 3)), np.array([0.1, 0.5, 2]), rng.dirichlet(np.ones(3), 6)

    def parts(counts, alpha, shares):
        words, documents = sum(urn(each, 0.2) for each in counts.T), sum(urn(each, alpha) for each in counts)
        return np.array([words, documents, -2 * entropy(shares, axis=1).sum()])

    @jax.jit
    def gains(counts, alpha, shares, eta):
        return (
            evidence.word_gains(counts, eta, PARTNERS),
            evidence.document_gains(counts, alpha, PARTNERS),
            evidence.entropy_losses(shares[None], jnp.full((1, 6), 2.0), PARTNERS),
        )

    whole = counts, alpha, shares
    expected = [parts(*(joined(each, topic) for each in whole)) - parts(*whole) for topic in range(3)]
    np.testing.assert_allclose(np.transpose(gains(1.0 * counts, alpha, shares, 0.2)), expected, atol=1e-3)


def test_the_gain_of_dissolving_a_small_topic_is_near_the_change_in_the_bound():
    rng, alpha, eta = np.random.default_rng(0), np.array([2, 1, 0.2]), 0.5
    counts = rng.poisson(600 * rng.dirichlet([4, 4], 30) @ rng.dirichlet(np.full(12, 4), 2)).astype(float)
    small = 0.04 * rng.random((30, 12, 1))

    def sums(chances):
        return np.einsum("dv,dvk->vk", counts, chances), np.einsum("dv,dvk->dk", counts, chances)

    def bound(chances, alpha):
        by_word, by_document = sums(chances)
        words = (
            (gammaln(by_word + eta) - gammaln(eta)).sum(0)
            - gammaln(by_word.sum(0) + 12 * eta)
            + gammaln(12 * eta)
        )
        documents = gammaln(by_document + alpha) - gammaln(alpha)
        return words.sum() + documents.sum() + (counts * entropy(chances, axis=2)).sum()

    chances = rng.dirichlet(np.ones(3), (30, 12))
    for _ in range(300):  # the two large topics settle where the bound's slope is zero; exp ψ(x) ≈ x − ½
        by_word, by_document = sums(chances)
        shares = ((by_document + alpha - 0.5)[:, None] * (by_word + eta - 0.5) / (by_word + eta).sum(0))[
            ..., :2
        ]
        scale = (1 - small) / shares.sum(2, keepdims=True)
        chances = np.concatenate([shares * scale, small], 2)
    exact = bound(chances[..., :2] / (1 - small), alpha[:2] * 3.2 / 3) - bound(chances, alpha)

    by_word, by_document = sums(chances)
    tables = (alpha * (digamma(alpha + by_document) - digamma(alpha))).sum(0)
    parts = [
        jax.jit(evidence.token_gains)(chances, counts, scale[..., 0]),
        jax.jit(evidence.prior_gains)(tables, alpha),
        -jax.jit(evidence.word_evidence)(by_word, eta),
        -jax.jit(evidence.document_evidence)(by_document, alpha),
    ]
    np.testing.assert_allclose(sum(parts)[2], exact, rtol=0.05)
    assert (sum(parts)[:2] < 0).all() and exact > 0


def test_a_topic_follows_its_partner_to_the_end_of_the_chain():
    partners, joins = np.array([0, 0, 1, 2, 3, 4]), np.array([0, 0, 1, 1, 1, 0], bool)
    assert jax.jit(evidence.destinations)(partners, joins).tolist() == [0, 1, 1, 1, 1, 5]


def test_a_mixture_takes_in_small_topics_but_not_those_that_are_still_vague():
    """Topics 2 to 21 lean to a theme each, and 22 to that of 2. Topic 0 mixes them all, and 1 is a remnant."""
    vague = 0.6 * np.eye(20)[[*range(20), 0]] + 0.02
    profiles = np.vstack([np.full(20, 0.05), np.tile([0.06, 0.04], 10), vague])
    overlaps = overlap(profiles.T * np.array([150, 5, *[100] * 20, 90]))
    assert (likeness(overlaps)[3:22, 0] > likeness(overlaps)[3:22, 2]).all()
    assert evidence.choose_partners(overlaps, overlaps, 0.1).tolist() == [0, 0, *range(2, 22), 2]
