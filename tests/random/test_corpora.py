import itertools
import tracemalloc

import jax
import numpy as np
import pytest
from scipy import special, stats

from jaxtopics import random
from jaxtopics.random.alias import AliasTable
from jaxtopics.types import InputError

KEY = jax.random.key(0)
TOPICS = np.array([[0.5, 0.5, 0.0], [0.1, 0.2, 0.7]])


def sample(key=KEY, **changes):
    return random.sample_lda(
        key, **{"num_documents": 40, "num_words": 3, "num_topics": 2, "length": 4} | changes
    )


def test_alias_tables_hold_exactly_the_given_distributions():
    rng = np.random.default_rng(0)
    rows = [rng.dirichlet(np.full(49, scale)) for scale in (1e-3, 0.1, 1, 1e4) for _ in range(20)]
    rows = np.array([*rows, np.full(49, 1 / 49), np.eye(49)[48], np.resize([0, 1, 2, 1], 49) / 48])
    for row, cells in zip(rows, AliasTable(rows).cells.reshape(rows.shape), strict=True):
        keep = np.clip(cells["keep"].astype(float), 0, 1)
        implied = (keep + np.bincount(cells["alias"], 1 - keep, 49)) / 49
        np.testing.assert_allclose(implied, row, atol=1e-7)
        assert not implied[row == 0].any()


def test_sequences_follow_the_enumerated_distribution():
    alphas, size = np.array([[0.8, 0.2], [0.3, 2.0]]), 40_000
    shared = sample(num_documents=size, alpha=alphas[0], topics=TOPICS, keep_order=True).words.reshape(-1, 4)
    own = sample(num_documents=size, alpha=np.tile(alphas, (size // 2, 1)), topics=TOPICS, keep_order=True)
    for words, alpha in [(shared, alphas[0]), *((own.words.reshape(-1, 4)[i::2], alphas[i]) for i in (0, 1))]:
        expected = np.zeros((3,) * 4)
        for z in itertools.product(range(2), repeat=4):
            prior = np.exp(special.betaln(*(alpha + np.bincount(z, minlength=2))) - special.betaln(*alpha))
            expected += prior * np.einsum("a,b,c,d->abcd", *TOPICS[list(z)])
        observed = np.bincount(words @ [27, 9, 3, 1], minlength=81)
        assert stats.chisquare(observed, expected.ravel() * len(words)).pvalue > 1e-4


def test_proportions_follow_the_prior_and_explain_the_tokens():
    corpus = sample(num_documents=3000, length=300, alpha=[0.5, 1.5], keep_proportions=True, keep_order=True)
    theta = corpus.proportions[:, 1].astype(float)
    assert stats.kstest(theta, stats.beta(1.5, 0.5).cdf).pvalue > 1e-4
    errors = corpus.assignments.reshape(-1, 300).mean(1) - theta
    np.testing.assert_allclose((errors**2).mean(), (theta * (1 - theta)).mean() / 300, rtol=0.15)


def test_uneven_documents_keep_their_rows_and_options_keep_the_counts():
    lengths = np.array([0, 5, 200_000, 0, 1, 70_000, 0])
    sizes = {"num_documents": 7, "num_words": 500, "num_topics": 6, "length": lengths}
    plain, full = sample(**sizes), sample(**sizes, keep_order=True, keep_proportions=True)
    assert plain.counts.dtype == np.int32 and plain.proportions is None and plain.words is None
    np.testing.assert_array_equal(plain.counts.sum(1), lengths)
    assert (full.topics[full.assignments, full.words] > 0).all()
    expected = [np.bincount(words, minlength=500) for words in np.split(full.words, full.offsets[1:-1])]
    for counts in (plain.counts, full.counts, random.count_tokens(full.words, lengths, 500)):
        assert counts.has_canonical_format
        np.testing.assert_array_equal(counts.toarray(), expected)
    assert (sample(jax.random.key(1), **sizes, topics=plain.topics).counts != plain.counts).nnz
    assert sample(length=0).counts.nnz == 0


def test_memory_follows_the_tokens_not_documents_times_topics():
    tracemalloc.start()
    corpus = sample(num_documents=50_000, num_topics=1000, num_words=50, length=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert corpus.counts.sum() == 100_000
    assert peak < 30e6  # the proportions alone would take 200e6


def test_counts_with_more_cells_than_int32_can_number():
    counts = random.count_tokens([2**30 - 1] * 5, [1, 1, 1, 2], 2**30)
    assert counts.indices.tolist() == [2**30 - 1] * 4 and counts.data.tolist() == [1, 1, 1, 2]


@pytest.mark.parametrize("eta", [1e-4, 0.5, 1e4])
def test_topics_have_the_dirichlet_moments(eta):
    topics = random.sample_topics(KEY, 30_000, 3, eta)
    np.testing.assert_allclose(topics.sum(1), 1, atol=1e-6)
    np.testing.assert_allclose(topics.var(0, dtype=float), stats.dirichlet.var([eta] * 3), rtol=0.04)


def test_the_pieces_compose():
    assignments = random.sample_assignments(KEY, [[1e4, 1e-4], [1e-4, 1e4]], [70_000, 30_000])
    np.testing.assert_array_equal(assignments, np.repeat([0, 1], [70_000, 30_000]))
    counts = random.count_tokens(random.sample_words(KEY, TOPICS, assignments), [70_000, 30_000], 3).toarray()
    np.testing.assert_allclose(counts / counts.sum(1, keepdims=True), TOPICS, atol=0.01)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"num_topics": 0}, "num_topics is 0"),
        ({"length": -1}, "length holds -1"),
        ({"length": 2.5}, "whole numbers"),
        ({"length": [3, 4]}, "length has shape"),
        ({"alpha": 0.0}, "alpha holds 0"),
        ({"alpha": [1, 1, 1]}, "alpha has shape"),
        ({"eta": np.nan}, "eta holds nan"),
        ({"topics": TOPICS.T}, "topics has shape"),
        ({"topics": TOPICS - 0.05}, "Topic 0"),
        ({"key": 0}, "random key"),
    ],
)
def test_bad_arguments_are_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        sample(**changes)


def test_bad_tokens_are_refused():
    with pytest.raises(InputError, match="from 0 to 1"):
        random.sample_words(KEY, TOPICS, [0, 2])
    with pytest.raises(InputError, match="add up to 3"):
        random.count_tokens([0, 1], [3], 2)
