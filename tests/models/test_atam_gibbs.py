"""ATAM's sampler, against the posterior of a corpus that is small enough to enumerate."""

import itertools

import jax
import numpy as np
import pytest
from scipy.special import betaln, gammaln, softmax

import jaxtopics as jt
from jaxtopics.layout import packing
from jaxtopics.models.atam.gibbs import AilmentGibbs, Chain, Sample, State

# "a b" is a treatment and "c" a symptom, so "a" and "b" occur with two aspects.
MESSAGES = [["a", "b", "c"], ["c", "a"], ["b"], []]
OWNERS, WORDS, ASPECTS = (
    np.array([0, 0, 0, 1, 1, 2]),
    np.array([0, 1, 2, 2, 0, 1]),
    np.array([2, 2, 1, 1, 0, 0]),
)
SUPPORT = np.array([[1, 1, 1], [0, 1, 1], [1, 1, 0]], bool)  # by aspect and word
ALPHA, ETA, GAMMA, FOREGROUND, WEIGHT_PRIOR = (
    np.array([[2, 0.2], [0.3, 0.6]]),
    0.3,
    (0.8, 1.5),
    0.7,
    (1.5, 0.7),
)
REFERENCE = np.array([[1.5, 0, 0], [0, 0, 1.5], [0, 0, 0]])  # of the first ailment: "c a"


def polya(counts, prior):
    total = prior.sum(-1)
    return (
        (gammaln(prior + counts) - gammaln(prior)).sum(-1) + gammaln(total) - gammaln(total + counts.sum(-1))
    )


def enumerate_posterior():
    """The expected tokens by source, aspect and word, and messages by ailment. All else is integrated out."""
    states = np.array(list(itertools.product(*[range(2)] * 3, *[range(4)] * 6)))
    ailments, choices = (
        states[:, :3],
        states[:, 3:],
    )  # a choice is topic 0 or 1, the ailment, or the background
    sources = np.select([choices == 2, choices == 3], [2 + ailments[:, OWNERS], 4], choices)
    tokens = np.einsum(
        "ctw,ty,tv->cwyv", np.eye(5)[sources], np.eye(3)[ASPECTS], np.eye(3)[WORDS], optimize=True
    )
    tallies = np.einsum("ctk,td->cdk", np.eye(4)[choices], np.eye(3)[OWNERS])
    by_topic, ailing, background = tallies[..., :2], tallies[..., 2], tallies[..., 3].sum(1)
    messages = np.eye(2)[ailments].sum(1)
    logs = polya(messages, np.array(WEIGHT_PRIOR)) + polya(by_topic, ALPHA[ailments]).sum(1)
    logs += betaln(GAMMA[0] + ailing, GAMMA[1] + by_topic.sum(2)).sum(1)
    logs += background * np.log((1 - FOREGROUND) / FOREGROUND)
    logs += polya(tokens[:, :2].sum(2), np.full(3, ETA)).sum(1)
    for source, aspect in itertools.product(range(2, 5), range(3)):
        prior = ETA + REFERENCE[aspect] * (source == 2)
        logs += polya(tokens[:, source, aspect, SUPPORT[aspect]], prior[SUPPORT[aspect]])
    return np.tensordot(softmax(logs), tokens, 1), softmax(logs) @ messages


def test_the_chain_has_the_enumerated_posterior(monkeypatch):
    monkeypatch.setattr(packing, "MIN_SLOTS", 2)  # the first message spans two rows
    monkeypatch.setattr(packing, "SLOTS_PER_BLOCK", 4)
    monkeypatch.setattr(AilmentGibbs, "num_folds", 1)
    corpus = jt.Corpus.from_tokens(MESSAGES, keep_order=True)
    model = jt.ATAM(
        2, 2, symptoms=["c", "b b"], treatments=["a b"], references=["c a"], reference_weight=1.0,
        alpha=ALPHA, eta=ETA, gamma=GAMMA, foreground=FOREGROUND, weight_prior=WEIGHT_PRIOR,
    )  # fmt: skip
    gibbs = model.bind(corpus).algorithm("gibbs")
    data = gibbs.pack(corpus)

    @jax.jit
    def run(keys, data):
        common = gibbs.start(data.totals, np.zeros((data.num_words, gibbs.width), np.float32))
        nothing = Sample(common.counts, np.zeros(2, np.float32))
        local = jax.numpy.ones((*data.folds[0][0][0].blocks.documents.shape, 5))
        state = State(Chain(common, nothing, nothing, np.int32(0)), (((local,),),))
        return jax.lax.scan(lambda state, key: gibbs.step(key, state, data), state, keys)[0].chain.mean

    by_word, messages = jax.device_get(run(jax.random.split(jax.random.key(0), 30_000), data))
    tokens, expected_messages = enumerate_posterior()
    np.testing.assert_allclose(by_word[:-1].T, tokens[:, SUPPORT], atol=0.015)
    np.testing.assert_allclose(messages, expected_messages, atol=0.03)


def test_fractional_counts_are_refused():
    with pytest.raises(jt.InputError, match="whole counts"):
        jt.fit(jt.ATAM(2, 2), np.array([[1.5, 2], [3, 1]]), method="gibbs")
