import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import jaxtopics as jt
from tests import planted

pytestmark = pytest.mark.usefixtures("quick_compilation")

COUNTS = planted.draw(planted.bars(), 120, 30, 0.2)
TEXTS = [
    "The goalkeeper saved the penalty in the football match.",
    "The senate passed the budget bill today.",
] * 6


@pytest.fixture(scope="module")
def fitted():
    return jt.fit(jt.LDA(10), COUNTS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jt.LDA(0), "num_topics is 0"),
        (lambda: jt.LDA(2.5), "num_topics is 2.5"),
        (lambda: jt.LDA(3, alpha=0), "alpha holds 0"),
        (lambda: jt.LDA(3, eta=[0.1, np.nan]), "eta holds nan"),
        (lambda: jt.fit(jt.LDA(3, alpha=[1, 1]), COUNTS), r"alpha has shape \(2,\)"),
        (lambda: jt.fit(jt.LDA(3, eta=np.ones(7)), COUNTS), r"eta has shape \(7,\)"),
        (lambda: jt.fit(jt.LDA, COUNTS), "expected a model"),
        (lambda: jt.fit(jt.LDA(3), COUNTS, method="magic"), "crossfit, variational, gibbs"),
        (lambda: jt.fit(jt.LDA(3), COUNTS, topics=np.ones((3, 4))), r"expected \(3, 25\)"),
        (lambda: jt.fit(jt.LDA(3), COUNTS, max_steps=0), "max_steps is 0"),
        (lambda: jt.fit(jt.LDA(3), np.zeros((4, 5))), "no words"),
        (lambda: jt.fit(jt.LDA(3), np.array([[1, 2], [3, -1]])), "[Rr]ow 1"),
        (lambda: jt.fit(jt.LDA(10**8), COUNTS), "Topics × words"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(jt.InputError, match=message):
        call()


@pytest.mark.parametrize("method", ["crossfit", "variational", "gibbs"])
def test_the_smallest_priors_stay_finite_and_fixed(method):
    fitted = jt.fit(jt.LDA(10, alpha=1e-4, eta=1e-4), COUNTS, method=method, max_steps=12)
    np.testing.assert_allclose(fitted.topics.sum(1), 1, rtol=1e-5)
    np.testing.assert_allclose(fitted.transform(COUNTS).sum(1), 1, rtol=1e-5)
    np.testing.assert_allclose([*fitted.alpha, fitted.eta], 1e-4, rtol=1e-5)


def test_one_topic_is_the_smoothed_unigram():
    totals = COUNTS.sum(0) + 0.5
    np.testing.assert_allclose(jt.fit(jt.LDA(1, eta=0.5), COUNTS).topics[0], totals / totals.sum(), rtol=1e-4)


@pytest.mark.parametrize("scale", [0.25, 30_001])
def test_fractional_and_huge_counts_add_up(scale):
    counts = COUNTS * scale
    assert jt.fit(jt.LDA(10), counts).sizes.sum() == pytest.approx(counts.sum(), rel=1e-4)


def test_the_history_says_why_the_fit_stopped(fitted):
    assert fitted.stop_reason == "converged"
    short = jt.fit(jt.LDA(10), COUNTS, max_steps=5)
    assert (short.stop_reason, len(short.history), short.topics.shape) == ("max_steps", 5, (10, 25))
    early = jt.fit(jt.LDA(10), COUNTS, callback=lambda progress: progress.step >= 2)
    assert (early.stop_reason, early.topics.shape) == ("callback", (10, 25))


def test_the_progress_bar_is_drawn_only_on_request_outside_a_terminal(capsys):
    jt.fit(jt.LDA(10), COUNTS)
    assert capsys.readouterr().err == ""
    jt.fit(jt.LDA(10), COUNTS, progress=True)
    assert "100%" in capsys.readouterr().err


def test_a_document_is_transformed_alike_alone_and_in_any_batch():
    truth = planted.sparse_topics(3, 3000, 1.0)
    counts = sparse.vstack(
        [planted.draw(truth, 20, length, 0.5) for length in (0, 5, 200, 3000)], format="csr"
    )
    fitted = jt.fit(jt.LDA(3), counts, topics=truth, max_steps=2)
    together = fitted.transform(counts)
    np.testing.assert_allclose(fitted.transform(counts[::-1])[::-1], together, atol=1e-5)
    for row in (0, 20, 40, 60):
        np.testing.assert_allclose(fitted.transform(counts[[row]])[0], together[row], atol=1e-5)
    np.testing.assert_allclose(together[0], fitted.alpha / fitted.alpha.sum(), rtol=1e-5)
    assert fitted.transform(counts[:0]).shape == (0, 3)


def test_another_width_names_both_sizes(fitted):
    with pytest.raises(jt.InputError, match=r"30 columns.*25 words"):
        fitted.transform(np.ones((2, 30)))


def test_perplexity_does_not_depend_on_the_size_or_order_of_the_test_set(fitted):
    test = planted.draw(planted.bars(), 50, 30, 0.2, seed=1)
    assert fitted.perplexity(sparse.vstack([test, test[::-1]])) == pytest.approx(
        fitted.perplexity(test), rel=1e-5
    )
    assert 5 < fitted.perplexity(test) < 25


def test_uniform_topics_have_the_vocabulary_size_as_perplexity():
    assert jt.evaluation.perplexity(np.ones((10, 25)), COUNTS) == pytest.approx(25, rel=1e-4)


def test_a_saved_model_reads_new_texts_alike_and_counts_unseen_words(tmp_path):
    fitted = jt.fit(jt.LDA(2), TEXTS)
    fitted.save(tmp_path / "model")
    loaded = jt.load(tmp_path / "model")
    new = ["FOOTBALL match, with zebras and a penalty", "A budget bill"]
    np.testing.assert_array_equal(loaded.transform(new), fitted.transform(new))
    assert "goalkeeper" in loaded.top_words(5)[loaded.transform(new)[0].argmax()]
    assert loaded.encode(new).unseen.tolist() == [1, 0]
    assert loaded.held_out(new).unseen_share == pytest.approx(1 / 6)


def test_import_starts_no_back_end_and_loads_no_reader_or_report():
    code = (
        "import sys, jax; before = dict(jax.config.values); import jaxtopics;"
        "from jax._src import xla_bridge; assert not xla_bridge.backends_are_initialized();"
        "assert all(jax.config.values[name] == value for name, value in before.items());"
        "slow = {'matplotlib', 'pandas', 'sklearn', 'optax', 'jaxtopics.cli', 'jaxtopics.report'};"
        "print(sorted(slow & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("model", "keywords", "message"),
    [
        (jt.LDA(2), {"max_iter": 5}, "no keyword 'max_iter' for LDA, which learns from the words alone"),
        (jt.SupervisedLDA(2), {"y": [1, 2]}, "learns from response= or labels="),
        (jt.LDA(2), {"options": {"burn_in": 5}}, "'crossfit' method.*burn_in"),
    ],
)
def test_a_keyword_that_does_not_apply_is_named(model, keywords, message):
    with pytest.raises(jt.InputError, match=message):
        jt.fit(model, np.eye(2), **keywords)
