import inspect
import pickle
import re

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition
from sklearn.base import clone
from sklearn.decomposition.tests import test_online_lda as upstream
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import jaxtopics as jt
from jaxtopics.sklearn import LatentDirichletAllocation
from tests.compilations import count_compilations

pytestmark = pytest.mark.usefixtures("quick_compilation")

TRUTH = jt.random.sample_lda(
    jax.random.key(0), num_documents=400, num_words=100, num_topics=4, length=40, eta=0.05
)
LEFT_OUT = {
    "test_lda_default_prior_params": "unset priors are learned",
    "test_lda_preplexity_mismatch": "calls a private method",
    "test_dirichlet_expectation": "tests private functions",
}
FIXTURES = {"global_dtype": [np.float32, np.float64], "global_random_seed": [42]}


def upstream_calls():
    """Each of scikit-learn's own LDA tests, with each of its arguments."""
    for name, test in vars(upstream).items():
        if not name.startswith("test_") or name in LEFT_OUT:
            continue
        choices = [mark.args for mark in getattr(test, "pytestmark", []) if mark.name == "parametrize"]
        choices += [each for each in FIXTURES.items() if each[0] in inspect.signature(test).parameters]
        calls = [{}]
        for names, values in choices:
            names = re.findall(r"\w+", names)
            rows = values if len(names) > 1 else [[value] for value in values]
            calls = [{**call, **dict(zip(names, row, strict=True))} for call in calls for row in rows]
        yield pytest.param(test, calls, id=name)


def worst_distance(estimator):
    topics = estimator.components_ / estimator.components_.sum(1, keepdims=True)
    return (np.abs(TRUTH.topics[:, None] - topics[None]).sum(2) / 2).min(1).max()


@pytest.mark.parametrize(("test", "calls"), list(upstream_calls()))
def test_scikit_learns_own_tests(test, calls, monkeypatch):
    monkeypatch.setattr(upstream, "LatentDirichletAllocation", LatentDirichletAllocation)
    for arguments in calls:
        test(**arguments)


@pytest.mark.slow
def test_check_estimator():
    results = check_estimator(LatentDirichletAllocation(2, max_iter=5), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_parameters_are_scikit_learns():
    theirs = decomposition.LatentDirichletAllocation().get_params()
    assert LatentDirichletAllocation().get_params() == {**theirs, "learning_method": "auto", "max_iter": None}


@pytest.mark.slow
def test_a_grid_search_finds_the_planted_number_of_topics():
    search = GridSearchCV(LatentDirichletAllocation(random_state=0), {"n_components": [2, 4, 12]}, cv=2)
    best = search.fit(TRUTH.counts).best_estimator_
    assert best.n_components == 4 and worst_distance(best) < 0.06
    np.testing.assert_allclose(best.doc_topic_prior_, 0.1, rtol=0.7)
    pseudo_counts = best.components_.sum() - best.components_.size * best.topic_word_prior_
    assert pseudo_counts == pytest.approx(TRUTH.counts.sum(), rel=1e-3)


def test_partial_fit_takes_the_same_step_as_scikit_learn():
    settings = dict(
        n_components=4, doc_topic_prior=0.5, topic_word_prior=0.05, total_samples=400, batch_size=50,
        mean_change_tol=1e-6, max_doc_update_iter=1000, random_state=0,
    )  # fmt: skip
    ours = LatentDirichletAllocation(**settings).partial_fit(TRUTH.counts)
    theirs = decomposition.LatentDirichletAllocation(**settings).partial_fit(TRUTH.counts)
    theirs.components_, theirs.exp_dirichlet_component_ = (
        ours.components_.copy(),
        ours.exp_dirichlet_component_,
    )
    with count_compilations() as compiled:
        for estimator in (ours, theirs):
            estimator.partial_fit(TRUTH.counts[:70])
    assert len(compiled) <= 1  # resuming, and nothing for the shorter batch
    np.testing.assert_allclose(ours.components_, theirs.components_, rtol=5e-3)
    assert ours.n_batch_iter_ == theirs.n_batch_iter_


def test_partial_fit_goes_on_from_a_fit_and_from_a_pickle():
    fitted = LatentDirichletAllocation(4, total_samples=400, random_state=0).fit(TRUTH.counts)
    copy = pickle.loads(pickle.dumps(fitted)).partial_fit(TRUTH.counts[:100])
    assert worst_distance(copy) < 0.06 and not np.allclose(copy.components_, fitted.components_)
    np.testing.assert_allclose(copy.doc_topic_prior_, fitted.doc_topic_prior_, rtol=0.15)


@pytest.mark.parametrize("method", ["batch", "online"])
def test_ten_variational_passes_learn_the_priors(method):
    even = jt.random.sample_lda(
        jax.random.key(0), num_documents=400, num_words=100, num_topics=4, length=40, alpha=1
    )
    estimator = LatentDirichletAllocation(4, learning_method=method, random_state=0)
    assert (
        estimator.fit(TRUTH.counts).doc_topic_prior_.mean() * 1.5
        < estimator.fit(even.counts).doc_topic_prior_.mean()
    )


def test_a_pipeline_from_texts_gives_named_columns():
    texts = ["goal match team", "vote law senate", "team goal coach", "senate vote bill"] * 5
    pipeline = make_pipeline(CountVectorizer(), LatentDirichletAllocation(2, random_state=0))
    pipeline[-1].set_output(transform="pandas")
    table = clone(pipeline).fit_transform(texts)
    assert isinstance(table, pd.DataFrame) and list(table) == [
        f"latentdirichletallocation{k}" for k in (0, 1)
    ]
    first, second, third, fourth = table.to_numpy().argmax(1)[:4]
    assert first == third != second == fourth


def test_empty_and_one_token_documents_have_scores():
    lda = LatentDirichletAllocation(2, random_state=0).fit(np.random.default_rng(0).poisson(1, (30, 8)))
    assert lda.score(np.zeros((1, 8))) == 0 and lda.perplexity(np.zeros((1, 8))) == np.inf
    chances = np.exp([lda.score(row[None]) for row in np.eye(8)])
    assert chances.sum() == pytest.approx(1, rel=1e-4)
