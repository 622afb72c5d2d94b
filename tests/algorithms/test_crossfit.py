import jax
import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.algorithms import crossfit
from jaxtopics.layout.packing import Layout
from jaxtopics.runners.backend import Backend
from tests import planted

TRUTH = planted.sparse_topics()


@pytest.mark.parametrize("seed", range(3))
def test_recovers_planted_topics_and_priors(seed):
    fitted = jt.fit(jt.LDA(20), planted.draw(TRUTH, 3000, 120, 0.1), seed=seed)
    assert planted.worst_distance(fitted.topics, TRUTH) < 0.1
    np.testing.assert_allclose(fitted.alpha, 0.1, rtol=0.25)
    assert fitted.eta == pytest.approx(0.03, rel=0.25)
    assert fitted.stop_reason == "converged"


def test_loses_no_topic_on_ten_word_documents():
    fitted = jt.fit(jt.LDA(20), planted.draw(TRUTH, 12000, 10, 0.1))
    assert planted.worst_distance(fitted.topics, TRUTH) < 0.3  # a lost topic is above 0.6
    assert fitted.alpha.mean() == pytest.approx(0.1, rel=0.25)
    assert fitted.eta == pytest.approx(0.03, rel=0.25)


def test_recovers_the_bars():
    fitted = jt.fit(jt.LDA(10), planted.draw(planted.bars(), 2000, 100, 1.0))
    assert planted.worst_distance(fitted.topics, planted.bars()) < 0.1


def test_topics_formed_on_a_sample_end_with_every_token_counted():
    counts = planted.draw(TRUTH, 3000, 120, 0.1)
    fitted = jt.fit(jt.LDA(20), counts, options={"sample_tokens": 3000.0})
    assert fitted.sizes.sum() == pytest.approx(counts.sum(), rel=1e-4)
    assert planted.worst_distance(fitted.topics, TRUTH) < 0.1


def test_empty_columns_take_no_tokens_and_are_not_among_the_topics(monkeypatch):
    monkeypatch.setattr(crossfit.core, "CHEAP_COLUMNS", 0)
    counts, totals = planted.draw(TRUTH, 3000, 120, 0.1), []
    fitted = jt.fit(jt.LDA(20), counts, callback=lambda progress: totals.append(progress.state.shared.counts))
    assert (totals[0].shape[1], totals[-1].shape[1]) == (32, 24) and not totals[-1][:, 20:].any()
    assert fitted.sizes.sum() == pytest.approx(counts.sum(), rel=1e-4)
    assert planted.worst_distance(fitted.topics, TRUTH) < 0.1


def themed(num_documents, num_themes):
    """Each document draws from the ten words of its theme."""
    topics = np.kron(np.eye(6)[:num_themes], np.full(10, 0.1))
    rng = np.random.default_rng(0)
    return rng.multinomial(40, topics[np.arange(num_documents) % num_themes]), topics


@pytest.mark.parametrize("num_documents", [1, 2, 7, 12])
def test_a_few_documents_give_their_themes(num_documents):
    counts, themes = themed(num_documents, min(num_documents, 3))
    fitted = jt.fit(jt.LDA(3), counts)
    predicted = fitted.transform(counts) @ np.asarray(fitted.topics)
    own = themes[np.arange(num_documents) % len(themes)] > 0
    assert ((predicted * own).sum(1) > 0.8).all()
    np.testing.assert_allclose(fitted.topics.sum(1), 1, rtol=1e-5)


def test_more_topics_than_documents():
    counts, themes = themed(4, 4)
    fitted = jt.fit(jt.LDA(9), counts)
    assert ((fitted.transform(counts) @ np.asarray(fitted.topics) * (themes > 0)).sum(1) > 0.8).all()


def test_twelve_long_books():
    truth = planted.sparse_topics(4, 6000, 0.3)
    books = np.random.default_rng(0).multinomial(80_000, truth[np.arange(12) % 4])
    assert planted.worst_distance(jt.fit(jt.LDA(4), books).topics, truth) < 0.1


def test_many_topics_for_few_documents_leave_none_dead():
    counts = planted.draw(planted.sparse_topics(60, 1500, 0.02), 240, 150, 0.03)
    sizes = jt.fit(jt.LDA(60), counts).sizes
    assert sizes.min() > sizes.mean() / 20


def test_stop_words_gather_in_a_heavy_topic():
    content = planted.draw(planted.sparse_topics(6, 1000, 0.1), 600, 60, 0.1).toarray()
    stop = np.random.default_rng(0).multinomial(50, np.full(20, 0.05), 600)
    fitted = jt.fit(jt.LDA(7), np.hstack([stop, content]))
    stop_tokens = np.asarray(fitted.topics[:, :20].sum(1) * fitted.sizes)
    assert stop_tokens.argmax() == fitted.alpha.argmax()
    assert stop_tokens.max() > 0.8 * stop_tokens.sum()


@pytest.mark.parametrize(
    "layout", [Layout(num_slices=3), Layout(slots_per_call=2000)], ids=["threads", "accelerator"]
)
def test_the_layout_changes_a_step_only_by_rounding(layout):
    corpus = jt.Corpus.from_counts(planted.draw(planted.bars(), 900, 30, 0.3))
    algorithm, key, run = jt.LDA(5).algorithm(), jax.random.key(0), Backend()

    def stepped(layout):
        data = algorithm.pack(corpus, layout)
        state, info = algorithm.step(key, algorithm.init(key, data, run=run), data, run=run)
        return state.shared.counts, info.objective

    for ours, plain in zip(stepped(layout), stepped(Layout()), strict=True):
        np.testing.assert_allclose(ours, plain, rtol=1e-3)


def test_the_schedule_is_recorded_and_repeats_the_fit(tmp_path):
    counts = jt.random.sample_lda(
        jax.random.key(0), num_documents=200, num_words=90, num_topics=4, length=30
    ).counts
    fitted = jt.fit(jt.LDA(4), counts, options={"explore_steps": 5}, num_threads=1)
    assert (fitted.schedule.explore_steps, fitted.schedule.overtime) == (5, 0)
    fitted.save(tmp_path / "model")
    again = jt.fit(jt.LDA(4), counts, options=jt.load(tmp_path / "model").schedule._asdict(), num_threads=2)
    assert again.schedule == fitted.schedule
    np.testing.assert_allclose(again.topics, fitted.topics, atol=1e-5)
