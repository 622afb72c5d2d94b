"""Many topics in groups. Most of these ask for groups at a K that would not get them, to stay quick."""

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import jaxtopics as jt
from jaxtopics.algorithms.crossfit import groups
from jaxtopics.kernels import leave_out
from jaxtopics.layout.blocks import GROUP, Blocks, LengthBucket
from jaxtopics.layout.packing import Layout, pad
from jaxtopics.runners.backend import Backend
from tests import planted

TRUTH = planted.sparse_topics(70, 1000, 0.01)
COUNTS = planted.draw(TRUTH, 3000, 40, 0.02)
GROUPED = {"active_groups": 3}


def found(fitted):
    return (cdist(TRUTH, np.asarray(fitted.topics), "cityblock").min(1) / 2 < 0.4).mean()


@pytest.mark.parametrize("stream", [False, True])
def test_groups_find_planted_topics_and_count_every_token(stream):
    fitted = jt.fit(jt.LDA(70), COUNTS, options=GROUPED, stream=stream)
    assert fitted.topics.shape == TRUTH.shape and found(fitted) > 0.85
    assert fitted.sizes.sum() == pytest.approx(COUNTS.sum(), rel=1e-3)
    assert (
        fitted.alpha.min() > 0 and 0.7 < fitted.alpha.sum() < 2.8
    )  # 1.4, less what a document's other groups had
    np.testing.assert_allclose(fitted.topics.sum(1), 1, rtol=1e-4)


def test_the_number_of_topics_and_the_priors_decide_on_groups():
    def active(model, has_topics=False):
        return model.algorithm().adapt(jt.Corpus.from_counts(COUNTS), has_topics).settings.active_groups

    assert (active(jt.LDA(249)), active(jt.LDA(250)), active(jt.LDA(5000, alpha=0.1))) == (0, 8, 8)
    assert active(jt.LDA(300), has_topics=True) == active(jt.LDA(300, alpha=np.arange(1, 301.0))) == 0
    with pytest.raises(jt.InputError, match="active_groups needs"):
        jt.fit(jt.LDA(70), COUNTS, options=GROUPED, topics=TRUTH)


def test_a_stopped_fit_in_groups_resumes_bit_for_bit(tmp_path):
    settings = {"model": jt.LDA(70), "documents": COUNTS, "options": GROUPED}
    for step in 3, 8:
        early = jt.fit(
            **settings, checkpoint=tmp_path / "fit", callback=lambda at, step=step: at.step == step
        )
        assert early.topics.shape == TRUTH.shape
    np.testing.assert_array_equal(
        jt.fit(**settings, checkpoint=tmp_path / "fit").topics, jt.fit(**settings).topics
    )


def test_groups_run_under_jit_and_in_an_accelerators_layout():
    corpus, key = jt.Corpus.from_counts(COUNTS[:600]), jax.random.key(0)
    algorithm = jt.LDA(40).algorithm(active_groups=2, keeps_rare_words=True).adapt(corpus)

    def stepped(data, **run):
        return algorithm.step(key, algorithm.init(key, data, **run), data, **run)[1].objective

    plain = float(stepped(algorithm.pack(corpus), run=Backend()))
    assert float(jax.jit(stepped)(algorithm.pack(corpus, Layout(slots_per_call=2000)))) == pytest.approx(
        plain, rel=1e-2
    )


@pytest.mark.slow
def test_covariates_and_responses_follow_their_topics_past_the_retired_ones():
    half = np.arange(3000) % 2
    counts = np.where(
        half[:, None], *(planted.draw(TRUTH[own::2], 3000, 40, 0.04).toarray() for own in (1, 0))
    )
    dmr = jt.fit(jt.DMR(70), counts, covariates={"odd": half.astype(float)}, options=GROUPED)
    supervised = jt.fit(jt.SupervisedLDA(70), counts, response=half.astype(float), options=GROUPED)
    for fitted, effects in (dmr, dmr.coefficients[1]), (supervised, supervised.effects - 0.5):
        odd = cdist(np.asarray(fitted.topics), TRUTH, "cityblock").argmin(1) % 2 == 1
        assert ((np.asarray(effects) > 0) == odd).mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_grouped_block_reads_and_adds_what_a_dense_one_would(seed):
    rng = np.random.default_rng(seed)
    broad = rng.gamma(0.1, 50, (60, 5)).astype(np.float32)
    vocabularies, compact, row_words = groups.choose_vocabularies(broad, 60)
    table = np.repeat(compact, GROUP, 1)
    np.testing.assert_allclose(
        groups.in_all_words(*jax.device_put((table, vocabularies)))[:, ::GROUP], broad, rtol=1e-4, atol=1e-6
    )
    assert row_words.sum() == 60

    words, own = rng.integers(60, size=(1, 4, 8)), np.array([[rng.permutation(5)[:2] for _ in range(4)]])
    bucket = LengthBucket(Blocks(words, np.ones(words.shape), np.arange(4)[None]))
    (bucket,) = groups.in_groups((bucket,), (own,), jax.numpy.asarray(vocabularies.rows))
    block = jax.tree.map(lambda values: values[0], bucket.blocks)
    table = jax.numpy.asarray(rng.random(table.shape), np.float32)
    dense = np.asarray(table)[np.repeat(vocabularies.rows, GROUP, 1), np.arange(5 * GROUP)]
    columns = (own[0][..., None] * GROUP + np.arange(GROUP)).reshape(4, 1, -1)
    np.testing.assert_array_equal(block.gather(table), dense[words[0][..., None], columns])
    values = rng.random((4, 8, 2 * GROUP)).astype(np.float32)
    assert float((block.scatter(0 * table, values) * table).sum()) == pytest.approx(
        float((values * block.gather(table)).sum()), rel=1e-5
    )


def test_inference_on_the_leading_topics_is_that_on_all():
    topics = planted.sparse_topics(600, 500, 0.02) + 1e-6
    words, counts = pad(planted.draw(topics / topics.sum(1, keepdims=True), 20, 40, 0.005))
    inputs = topics.T[words].astype(np.float32), counts, np.full((20, 600), 0.005, np.float32), np.arange(20)
    inputs = jax.device_put(inputs)
    leading, whole = leave_out.fold_in_leading(*inputs), leave_out.fold_in(*inputs)
    np.testing.assert_allclose(leading.sum(1), 40, rtol=1e-4)
    assert np.abs(leading - whole).sum(1).mean() / 80 < 0.03


@pytest.mark.parametrize("count, rows", [(0.1, 16), (1.0, 32), (100.0, 256)])
def test_smeared_words_get_only_the_rows_that_their_tokens_support(count, rows, monkeypatch):
    monkeypatch.setattr(groups, "MANY_ROWS", 16)
    broad = np.full((256, 3), count, np.float32)
    vocabularies, compact, row_words = groups.choose_vocabularies(broad, 256)
    assert len(compact) == rows and row_words.sum() == 256
    restored = groups.in_all_words(*jax.device_put((np.repeat(compact, GROUP, 1), vocabularies)))
    np.testing.assert_allclose(restored[:, ::GROUP], broad, rtol=1e-4)
