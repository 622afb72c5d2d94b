import jax
import numpy as np
import pytest
from scipy import sparse

from jaxtopics.layout.packing import Layout, pack
from jaxtopics.models.lda.token_blocks import pack_tokens


def uneven(seed, num_documents=300, num_words=3000):
    rng = np.random.default_rng(seed)
    lengths = np.minimum(rng.lognormal(rng.uniform(0, 4), 1.5, num_documents).astype(int), num_words)
    counts = rng.integers(1, 4, (num_documents, num_words)) * (
        rng.random((num_documents, num_words)) < lengths[:, None] / num_words
    )
    return sparse.csr_array(counts)


@pytest.mark.parametrize("seed", range(12))
def test_blocks_hold_every_count_and_each_document_whole(seed):
    counts = uneven(seed, num_documents=[1, 7, 300][seed % 3])
    layout = Layout(num_slices=1 + seed % 4, slots_per_call=3000 * (seed % 2))
    rebuilt, homes = np.zeros(counts.shape), np.zeros(counts.shape[0])
    for bucket in (
        bucket
        for fold in pack(counts, num_folds=8, layout=layout).folds
        for shard in fold
        for bucket in shard
    ):
        assert len(bucket.blocks.words) % bucket.blocks_per_call == 0
        assert not bucket.blocks.counts[bucket.used :].any()
        for words, values, documents in zip(*(part[: bucket.used] for part in bucket.blocks), strict=True):
            np.add.at(rebuilt, (documents[:, None], words), values)
            assert not values[documents < 0].any()
            runs = documents[np.r_[True, documents[1:] != documents[:-1]]]
            np.add.at(homes, runs[runs >= 0], 1)
    np.testing.assert_array_equal(rebuilt, counts.toarray())
    np.testing.assert_array_equal(homes, 1)


@pytest.mark.parametrize("seed", range(6))
def test_lanes_hold_every_token_and_each_document_in_one_lane(seed):
    counts = uneven(seed)
    rebuilt, homes = np.zeros(counts.shape), np.zeros(counts.shape[0])
    for lanes in pack_tokens(counts, 10, Layout(num_slices=1 + seed % 3)).folds[0]:
        for words, documents in zip(lanes.words.T, lanes.documents[lanes.owners.T], strict=True):
            np.add.at(rebuilt, (documents[documents >= 0], words[documents >= 0]), 1)
            homes[np.unique(documents[documents >= 0])] += 1
    np.testing.assert_array_equal(rebuilt, counts.toarray())
    np.testing.assert_array_equal(homes, counts.sum(1) > 0)


def test_one_book_among_tweets_costs_memory_for_the_book_alone():
    rng = np.random.default_rng(0)
    tweets = sparse.random_array((50_000, 20_000), density=7 / 20_000, format="csr", rng=rng)
    counts = sparse.vstack([tweets, np.ones((1, 20_000))], format="csr")
    held = sum(leaf.nbytes for leaf in jax.tree.leaves(pack(counts, num_folds=8)))
    assert held < 3 * 8 * counts.nnz
