import jax
import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.evaluation import match_topics
from jaxtopics.models.tree import kernels as nested
from jaxtopics.models.tree.em import Hierarchy
from jaxtopics.report import Report

pytestmark = pytest.mark.usefixtures("quick_compilation")

MODEL = jt.TopicTree((1, 2, 5))
TRUTH = Hierarchy(
    np.random.default_rng(0).dirichlet(np.full(240, 0.05), 8), 0.05, np.ones(8),
    parents=np.array([-1, 0, 0, 1, 1, 1, 2, 2]),
    branches=np.array([1, 0.15, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1]),
    stops=np.array([[3.0, 7], [5, 5], [5, 5]]),
)  # fmt: skip
SAMPLE = MODEL.sample(jax.random.key(0), TRUTH, 400, 50)


@pytest.fixture(scope="module")
def fitted(quick_compilation):
    return jt.fit(MODEL, SAMPLE.counts)


def test_the_sampler_agrees_with_the_priors_mean():
    mean = jax.jit(lambda prior: nested.proportions(nested.factors(prior, 3), np.zeros((1, 8))))(
        TRUTH.branching
    )[0]
    np.testing.assert_allclose(np.bincount(SAMPLE.assignments) / 20000, mean, atol=0.025)


def test_it_recovers_an_uneven_tree_and_each_documents_place_in_it(fitted):
    _, found, distances = match_topics(TRUTH.topics, fitted.topics)
    assert distances.max() < 0.25 and found[0] == 0
    np.testing.assert_array_equal(np.asarray(fitted.parents)[found[1:]], found[TRUTH.parents[1:]])
    placed = fitted.place(SAMPLE.counts)
    assert (placed.paths[:, -1] == found[3 + SAMPLE.proportions[:, 3:].argmax(1)]).mean() > 0.85
    assert np.corrcoef(placed.levels[:, 0], SAMPLE.proportions[:, 0])[0, 1] > 0.7


def test_paths_levels_and_the_tree_agree(fitted):
    placed = fitted.place(SAMPLE.counts)
    np.testing.assert_array_equal(np.asarray(fitted.parents)[placed.paths[:, 1:]], placed.paths[:, :-1])
    assert (fitted.levels[placed.paths] == [0, 1, 2]).all()
    np.testing.assert_allclose(placed.levels, placed.proportions @ np.eye(3)[fitted.levels], atol=1e-6)
    np.testing.assert_allclose(placed.path_shares.sum(1), 1, atol=1e-5)
    lines = [line.partition(" (")[0] for line in fitted.outline().splitlines()]
    assert sorted(lines, key=int) == [
        "    " * level + str(topic) for topic, level in enumerate(fitted.levels)
    ]


def test_the_report_shows_the_tree(fitted):
    view = Report(fitted, SAMPLE.counts).views[0].view
    (root,) = view.cards
    assert {child.topic: sorted(leaf.topic for leaf in child.children) for child in root.children} == {
        topic: fitted.children(topic) for topic in (1, 2)
    }
    placed = fitted.place(SAMPLE.counts)
    assert view.predictions(placed.proportions)["path"][0] == "{} > {} > {}".format(*placed.paths[0])


@pytest.mark.parametrize("shape", [20, (1,), (5, 20), (1, 5, 3), (1, 2.5), "1,2"])
def test_a_bad_shape_is_refused(shape):
    with pytest.raises(jt.InputError, match="level"):
        jt.TopicTree(shape)


def test_starting_topics_are_refused():
    with pytest.raises(jt.InputError, match="cannot start"):
        jt.fit(MODEL, SAMPLE.counts, topics=TRUTH.topics)
