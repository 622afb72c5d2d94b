"""Metadata that is dealt at random makes no difference between its groups, though the model learned from it."""

import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.report import Report
from tests import planted

pytestmark = pytest.mark.usefixtures("quick_compilation")

TOPICS = planted.sparse_topics(3, 1500, 0.1)
CORPUS = jt.Corpus.from_counts(planted.draw(TOPICS, 300, 8, 0.5))
MODELS = {
    "dmr": (jt.DMR(3), "covariates", True),
    "labeled": (jt.LabeledLDA(), "labels", True),
    "labeled-unsaid": (jt.LabeledLDA(), "labels", False),
    "labeled-free": (jt.LabeledLDA(2), "labels", True),
    "supervised": (jt.SupervisedLDA(3), "labels", False),
    "mixture": (jt.MixtureOfUnigrams(2), "labels", False),
}


def groups_differ(name, groups, corpus=CORPUS):
    model, keyword, infers_with = MODELS[name]
    known = {keyword: {"arm": groups} if keyword == "covariates" else groups}
    fitted = jt.fit(model, corpus, num_threads=1, **known)
    low, high = Report(fitted, corpus, group=groups, **known if infers_with else {}).by_group.interval
    return (low > high[::-1]).any()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_a_random_arm_is_no_finding_and_a_real_one_is(name):
    rng = np.random.default_rng(0)
    assert sum(groups_differ(name, rng.permutation(["a", "b"] * 150).tolist()) for _ in range(6)) <= 1
    leading = (CORPUS.counts @ np.log(TOPICS.T + 1e-6)).argmax(1)
    assert groups_differ(name, np.where(leading == 0, "a", "b").tolist())
