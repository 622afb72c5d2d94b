from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse

import jaxtopics as jt
from jaxtopics.algorithms.crossfit import core, streamed
from jaxtopics.algorithms.sweep import Visit, sweep
from jaxtopics.corpus.sharded import HeldCorpus
from jaxtopics.fitting import plan
from jaxtopics.layout import streams
from jaxtopics.layout.blocks import Blocks, LengthBucket
from jaxtopics.layout.packing import Layout
from jaxtopics.layout.platform import accelerator_layout
from jaxtopics.threads import map_ahead
from tests.fitting.planted import MODEL, NUM_WORDS, SETTINGS, corpus, distance_from_truth

pytestmark = pytest.mark.usefixtures("quick_compilation")


@pytest.mark.parametrize("layout", [Layout(), Layout(3), Layout(2, 1024)])
def test_the_pieces_of_all_parts_and_hosts_hold_each_token_once(layout, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_ENTRIES", 2000)
    monkeypatch.setattr(streams, "BATCH_SLOTS", 1024)
    rng = np.random.default_rng(0)
    counts = sparse.csr_array(
        rng.poisson(rng.choice([0, 0.01, 0.02, 2], (300, 1), p=[0.1, 0.4, 0.4, 0.1]), (300, 900))
    )
    source, totals = HeldCorpus(jt.Corpus(counts)), np.zeros(900)
    for host in range(2):
        stream = streams.Stream(source, 3, host, 2)
        for part in range(0, 1), range(1, 3):
            for fold in stream.batches(part, map(stream.read, stream.chunks(part)), layout):
                assert len(fold) == layout.num_slices
                for (bucket,) in fold:
                    np.add.at(totals, bucket.blocks.words[: bucket.used], bucket.blocks.counts[: bucket.used])
    np.testing.assert_array_equal(totals, counts.sum(0))
    assert sum(stream.documents) == 300


def test_reading_ahead_is_bounded():
    taken = []
    with ThreadPoolExecutor(2) as pool:
        results = map_ahead(pool, abs, ((taken.append(i) or -i,) for i in range(100)), 3)
        assert [next(results), next(results)] == [0, 1] and len(taken) == 5


@pytest.mark.parametrize("method", ["crossfit", "online"])
def test_a_streamed_fit_finds_the_planted_topics_and_counts_each_token_once(method, prepared):
    fitted = jt.fit(MODEL, prepared, method=method, stream=True, **SETTINGS)
    assert distance_from_truth(fitted.topics) < (0.06 if method == "crossfit" else 0.1)
    np.testing.assert_allclose(
        fitted.sizes.sum(), prepared.num_tokens, rtol=1e-4 if method == "crossfit" else 0.02
    )


def test_the_stream_teaches_more_than_its_sample(prepared, monkeypatch):
    monkeypatch.setattr(plan, "_sample_size", lambda *_: 40)
    distances = []

    def watch(progress):
        if progress.state.phase != streamed.SAMPLE:
            distances.append(distance_from_truth(progress.parameters().topics))

    fitted = jt.fit(MODEL, prepared, stream=True, callback=watch, num_threads=1)
    assert distances[-1] < min(0.06, 0.8 * distances[0])
    np.testing.assert_allclose(fitted.sizes.sum(), prepared.num_tokens, rtol=1e-4)


def test_em_without_a_state_for_each_document_streams_to_the_same_model(prepared):
    settings = SETTINGS | {"topics": corpus().topics, "max_steps": 3}
    held, read = (
        jt.fit(jt.MixtureOfUnigrams(4), prepared, stream=each, **settings) for each in (False, True)
    )
    np.testing.assert_allclose(read.topics, held.topics, rtol=1e-3)


def test_fit_streams_by_itself_only_what_would_not_fit(monkeypatch, tmp_path):
    def is_streamed(documents, model=MODEL):
        return "streamed" in jt.fit(model, documents, **SETTINGS).provenance.settings

    assert not is_streamed(corpus().counts)
    monkeypatch.setattr(plan, "SMALL_FIT", 0)
    assert not is_streamed(corpus().counts)
    monkeypatch.setattr(plan, "host_memory", lambda: 20_000)
    assert is_streamed(corpus().counts)
    sparse.save_npz(tmp_path / "counts.npz", corpus().counts)
    assert is_streamed(tmp_path / "counts.npz")


@pytest.mark.parametrize(
    ("model", "more", "cause"),
    [
        (MODEL, {"method": "gibbs"}, "holds its documents in memory"),
        (jt.HMM(3), {}, "order of the words"),
        (jt.LDA(2, alpha=np.ones((640, 2))), {}, "has its own alpha"),
    ],
)
def test_what_cannot_stream_says_why(model, more, cause, prepared):
    with pytest.raises(jt.InputError, match=cause):
        jt.fit(model, prepared, stream=True, **more)


def test_an_update_adds_new_documents_to_the_old(prepared):
    counts = corpus().counts
    old = jt.fit(MODEL, counts, topics=corpus().topics, **SETTINGS)
    shifted = corpus().topics.copy()
    shifted[0] = 0.7 * shifted[0] + 0.3 * (np.arange(NUM_WORDS) == (word := shifted.sum(0).argmin()))
    new = jt.random.sample_lda(
        jax.random.key(1), num_documents=640, num_words=NUM_WORDS, num_topics=4, length=30, topics=shifted
    ).counts
    for keep, expected in (1.0, 0.15), (0.1, 0.27):
        updated = old.update(new, keep=keep, num_threads=1)
        assert updated.topics[0, word] == pytest.approx(expected, abs=0.03)
        np.testing.assert_allclose(updated.topics[1:], old.topics[1:], atol=0.02)
        np.testing.assert_allclose(updated.sizes.sum(), (1 + keep) * counts.sum(), rtol=1e-3)
    assert updated.eta == old.eta and updated.model is old.model
    with pytest.raises(jt.InputError, match="60 words"):
        old.update(np.ones((3, 61)))


def test_transform_streams_in_order(prepared):
    fitted = jt.fit(MODEL, corpus().counts, **SETTINGS)
    ids, proportions = zip(*fitted.transform_batches(prepared.path, 25), strict=True)
    assert max(map(len, ids)) == 25 and [name for batch in ids for name in batch] == [
        str(row) for row in range(1, 641)
    ]
    np.testing.assert_allclose(np.concatenate(proportions), fitted.transform(corpus().counts), atol=1e-5)


def count_up(counts, launch):
    """Every slot holds word 0."""
    blocks = Blocks(np.zeros(counts.shape, np.int32), counts, np.zeros(counts.shape[:2], np.int32))

    def total(bucket):
        return sweep(
            lambda rows, block, _: Visit(block.counts[..., None], block.counts.sum()),
            jnp.ones((2, 1)),
            (bucket,),
            None,
        )

    return float(jax.jit(total)(LengthBucket(blocks, np.int32(len(counts)), launch))[0].by_word[0, 0])


def test_one_word_is_counted_past_2_to_the_24():
    counts = np.ones((4300, 1024, 4), np.float32)
    assert count_up(counts, 1) == counts.size > 2**24


@pytest.mark.parametrize("launch", [1, 4])
def test_one_word_is_counted_past_2_to_the_32(launch):
    assert count_up(np.full((8, 2, 2), 3e9, np.float32), launch) == pytest.approx(32 * 3e9, rel=1e-6)


def test_a_streamed_fit_of_more_than_2_to_the_31_tokens_keeps_its_totals():
    counts = corpus().counts.astype(np.int64) * 10**6
    fitted = jt.fit(
        MODEL, counts, stream=True, **SETTINGS | {"max_steps": 10}, options={"sample_tokens": 1e12}
    )
    np.testing.assert_allclose(np.asarray(fitted.sizes, float).sum(), counts.sum(), rtol=1e-4)


def test_the_streamed_step_lowers_for_accelerators():
    stream, inner = streams.Stream(HeldCorpus(jt.Corpus(corpus().counts)), 1), MODEL.algorithm(surplus=0)
    [shard] = next(
        stream.batches(
            range(0, 1), map(stream.read, stream.chunks(range(0, 1))), accelerator_layout(4, 1 << 20)
        )
    )
    common, table = jax.eval_shape(core._start, inner, None, stream.totals, None)
    traced = jax.jit(streamed.expect_afresh).trace((inner, common, table, stream.totals), shard, None)
    for platform in "cuda", "tpu":
        assert "callback" not in traced.lower(lowering_platforms=(platform,)).as_text()
