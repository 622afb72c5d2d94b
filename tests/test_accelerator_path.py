"""The accelerator's layout, run on a CPU through the public route."""

from itertools import product
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import gammaln

import jaxtopics as jt
from jaxtopics import functional as F
from jaxtopics.algorithms.recompute import recomputing
from jaxtopics.corpus.sharded import HeldCorpus
from jaxtopics.kernels.repeatable import add_in_fixed_point
from jaxtopics.layout import platform
from jaxtopics.layout.packing import Layout
from jaxtopics.layout.streams import Stream
from jaxtopics.models.lda import token_blocks
from tests.lowered import adds_floats

pytestmark = pytest.mark.usefixtures("quick_compilation")

KEY = jax.random.key(0)


def planted(documents, length=30):
    return jt.random.sample_lda(
        KEY, num_documents=documents, num_words=300, num_topics=4, length=length
    ).counts


def test_the_layout_follows_the_platform(monkeypatch):
    counts, algorithm = planted(400), jt.LDA(4).algorithm("variational")

    def blocks_per_call():
        routes = F.from_padded(*F.to_padded(counts), 300), algorithm.pack(jt.Corpus(counts))
        return [
            (bucket.blocks_per_call, len(bucket.blocks.words))
            for data in routes
            for bucket in data.folds[0][0]
        ]

    monkeypatch.setattr(platform, "current_device", lambda: SimpleNamespace(platform="cpu"))
    assert all(per_call == 1 for per_call, _ in blocks_per_call())
    monkeypatch.setattr(
        platform, "current_device", lambda: SimpleNamespace(platform="gpu", memory_stats=dict)
    )
    assert all(per_call == blocks > 10 for per_call, blocks in blocks_per_call())


def test_small_shares_of_a_frequent_word_add_up():
    shares = jnp.tile(jnp.array([1 - 5e-5, 5e-5]), (131_072, 1))
    sums = add_in_fixed_point(jnp.zeros((3, 2)), jnp.ones(131_072, int), shares)
    np.testing.assert_allclose(sums, [[0, 0], [131_065.45, 6.5536], [0, 0]], rtol=1e-3)


def test_fixed_point_sums_match_floats_at_any_scale_and_sign():
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 20, 3000)
    scales = 10.0 ** np.linspace(-12, 12, 20)
    values = (rng.normal(size=(3000, 5)) * scales[rows, None]).astype(np.float32)
    expected = np.zeros((20, 5))
    np.add.at(expected, rows, values)
    sums = add_in_fixed_point(jnp.zeros((20, 5)), jnp.asarray(rows), jnp.asarray(values))
    np.testing.assert_allclose(sums / scales[:, None], expected / scales[:, None], atol=1e-4)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_nan_shows_in_its_own_row(bad):
    sums = add_in_fixed_point(jnp.zeros((2, 2)), jnp.array([0, 1]), jnp.array([[bad, 1], [2, 3]]))
    assert np.isnan(sums[0]).all() and sums[1].tolist() == [2, 3]


def test_the_gradient_is_that_of_a_sum():
    rows, weights = jnp.array([2, 0, 2]), jnp.arange(6.0).reshape(3, 2)
    slope = jax.grad(lambda values: (add_in_fixed_point(jnp.zeros((3, 2)), rows, values) * weights).sum())
    np.testing.assert_array_equal(slope(jnp.ones((3, 2))), weights[rows])


def test_a_sampled_pass_is_the_same_in_both_layouts():
    corpus = jt.Corpus(planted(4000))
    algorithm = jt.LDA(4).algorithm(sample_tokens=3000.0, inner_steps=1).adapt(corpus)
    states = []
    for layout in Layout(), Layout(slots_per_call=1 << 13):
        data = algorithm.pack(corpus, layout)
        states.append(algorithm.step(KEY, algorithm.init(KEY, data), data)[0].shared)
    assert 0.1 * corpus.num_tokens < states[0].counts.sum() < 0.3 * corpus.num_tokens
    np.testing.assert_allclose(states[1].counts, states[0].counts, rtol=1e-3, atol=1e-3)


def test_a_streams_batches_are_mostly_full():
    corpus = jt.Corpus(
        jt.random.sample_lda(KEY, num_documents=6000, num_words=5000, num_topics=4, length=200).counts
    )
    stream, parts = Stream(HeldCorpus(corpus), 2), range(1)
    batches = stream.batches(parts, map(stream.read, stream.chunks(parts)), Layout(slots_per_call=1 << 22))
    counts = np.concatenate([bucket.blocks.counts.ravel() for fold in batches for (bucket,) in fold])
    assert len(counts) <= 1.3 * np.count_nonzero(counts)


def test_one_long_document_does_not_set_the_turns_of_a_gibbs_pass():
    lengths = np.append(np.full(500, 20), 20_000)
    counts = jt.Corpus.from_counts(np.random.default_rng(0).multinomial(lengths, np.full(50, 0.02))).counts
    (lanes,) = token_blocks.pack_tokens(counts, 4, Layout(slots_per_call=1 << 20)).folds[0]
    assert len(lanes.words) <= 2 * token_blocks.PIECE_TOKENS
    owners, present = lanes.documents[lanes.owners], lanes.documents[lanes.owners] >= 0
    found = np.zeros(counts.shape, int)
    np.add.at(found, (owners[present], lanes.words[present]), 1)
    np.testing.assert_array_equal(found, counts.toarray())


def test_a_split_document_is_sampled_from_the_exact_posterior(monkeypatch):
    """One document of four tokens in two topics. The chance of each split of them is summed over all assignments."""
    monkeypatch.setattr(token_blocks, "PIECE_TOKENS", 2)
    monkeypatch.setattr(token_blocks, "PIECE_LENGTHS", 0)
    words, alpha, eta, expected = np.array([0, 0, 1, 2]), 0.7, 0.4, np.zeros(5)
    for topics in map(np.array, product((0, 1), repeat=4)):
        counts = np.zeros((2, 3))
        np.add.at(counts, (topics, words), 1)
        sizes = counts.sum(1)
        by_topic = gammaln(sizes + alpha) + gammaln(counts + eta).sum(1) - gammaln(sizes + 3 * eta)
        expected[topics.sum()] += np.exp(by_topic.sum())
    gibbs = jt.LDA(2, alpha, eta).algorithm("gibbs")
    data = gibbs.pack(jt.Corpus.from_counts([[2, 1, 1]]), Layout(slots_per_call=64))
    assert data.folds[0][0].split.all()

    def step(state, key):
        state = gibbs.step(key, state, data)[0]
        return state, state.chain.by_word[:, 1].sum()

    sizes = jax.lax.scan(step, gibbs.init(KEY, data), jax.random.split(KEY, 10_000))[1]
    found = np.bincount(np.asarray(sizes, int), minlength=5) / len(sizes)
    folded = expected / expected.sum()
    np.testing.assert_allclose(found + found[::-1], 2 * folded, atol=0.04)


def test_float_scatters_are_found_in_a_lowered_program():
    def lowered(add):
        traced = jax.jit(add).trace(jnp.zeros((3, 2)), jnp.zeros(4, int), jnp.ones((4, 2)))
        return traced.lower(lowering_platforms=("cuda",)).as_text()

    assert adds_floats(lowered(lambda table, rows, values: table.at[rows].add(values)))
    assert not adds_floats(lowered(add_in_fixed_point))


def test_recomputing_changes_no_result_or_gradient_and_stores_no_large_array():
    def kernel(table, words):
        rows = table[words]
        shares = jax.lax.fori_loop(0, 3, lambda _, x: rows * x / x.sum(1, keepdims=True), rows)
        return shares.sum(0), jnp.sin(shares).max(1)

    def both(table, wrap):
        return sum(each.sum() for each in wrap(table, jnp.array([2, 0, 2, 1, 4])))

    def recomputed(*arguments):
        return recomputing(kernel, (5,), *arguments)

    table = jax.random.uniform(KEY, (7, 3))
    for found, expected in zip(
        *(jax.value_and_grad(both)(table, each) for each in (recomputed, kernel)), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-5)
    # The rows are gathered anew for each of the three normalisations and the two results.
    assert str(jax.make_jaxpr(lambda table: both(table, recomputed))(table)).count("gather[") == 5
