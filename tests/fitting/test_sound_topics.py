"""Default fits of small and awkward corpora give distinct topics that are all in use, or say that they do not."""

import numpy as np
import pytest
from sklearn.decomposition import LatentDirichletAllocation

import jaxtopics as jt
from jaxtopics.evaluation.words import copies
from tests import planted

METHODS = ["crossfit", "gibbs", "variational", "online"]


def zipf_topics(num_topics, num_words, concentration):
    """Like those of real text, they share their common words."""
    base = 1 / np.arange(8, num_words + 8)
    return np.random.default_rng(1).dirichlet(concentration * base / base.sum(), num_topics)


def survey():
    """300 answers of seven words, most of which occur once. The topics are too faint to be sure of."""
    counts = planted.draw(zipf_topics(30, 30_000, 3000), 300, 7, 0.1)
    return counts[:, np.flatnonzero(counts.sum(0))]


@pytest.mark.parametrize("method", METHODS)
def test_a_survey_gives_distinct_topics(method, recwarn):
    counts = survey()
    fitted = jt.fit(jt.LDA(10), counts, method=method)
    assert fitted.diversity(10) >= 0.7 and not recwarn.list
    assert fitted.eta * counts.shape[1] <= 0.26 * counts.sum() / 10


def test_the_limits_on_the_priors_lift_when_tokens_are_plenty():
    fitted = jt.fit(jt.LDA(4), planted.draw(planted.sparse_topics(4, 100, 0.3), 20_000, 6, 1.0))
    assert fitted.alpha.sum() > 3.2 and fitted.eta > 0.15  # the first is over half of a document's length


def test_a_fit_that_ends_with_copies_says_so():
    same = np.tile(np.arange(1, 31), (40, 1))
    with pytest.warns(jt.TopicWarning, match="copies of each other: 0, 1, 2"):
        assert jt.fit(jt.LDA(3), same).copies == [[0, 1, 2]]
    topics = planted.sparse_topics(6, 500)
    assert copies(topics) == copies(planted.bars()) == []
    topics[4] = 0.9 * topics[1] + 0.1 * topics[4]
    assert copies(topics) == [[1, 4]]


@pytest.mark.parametrize("method", ["variational", "online"])
@pytest.mark.slow
def test_variational_methods_starve_no_topic_and_match_scikit_learn(method):
    truth = zipf_topics(25, 4000, 200)
    train, test = (planted.draw(truth, size, 100, 0.05, seed) for seed, size in enumerate((150, 200)))
    ours = jt.fit(jt.LDA(25), train, method=method)
    theirs = LatentDirichletAllocation(25, random_state=0).fit(train).components_
    assert ours.sizes.min() > ours.sizes.mean() / 20
    assert jt.evaluation.perplexity(ours.topics, test) < jt.evaluation.perplexity(theirs, test)
    assert ours.coherence(train).mean() > jt.evaluation.coherence(theirs, train).mean()


@pytest.mark.parametrize("length", [10, 60])
def test_finishing_costs_planted_topics_nothing(length):
    truth, seen = planted.sparse_topics(10, 1000), []

    def watch(progress):
        if progress.state.shared.stage < 2:
            seen[:] = [progress.parameters]

    fitted = jt.fit(jt.LDA(10), planted.draw(truth, 50_000 // length, length, 0.1), callback=watch)
    assert planted.worst_distance(fitted.topics, truth) < 1.05 * planted.worst_distance(
        seen[0]().topics, truth
    )


@pytest.mark.parametrize(
    ("model", "method", "options"),
    [
        (
            jt.LDA(20),
            None,
            {"explore_steps": 14, "surplus": 0.5, "keeps_width": False, "sample_tokens": 15000.0},
        ),
        (
            jt.LDA(20),
            None,
            {"progress_tolerance": 6e-3, "has_background": False, "finish_leave_out_weight": 2.0},
        ),
        (jt.TopicTree((1, 2, 8)), None, {"explore_steps": 14, "has_background": False}),
        (jt.ATAM(3, 3), None, {"keeps_width": False, "surplus": 0.5}),
        (jt.PLSA(3), None, {"warm_up_steps": 15, "word_heat": 0.4}),
    ],
)
def test_an_option_given_at_its_usual_value_is_used(model, method, options):
    corpus = jt.Corpus.from_counts(planted.draw(planted.sparse_topics(4, 20_000), 60, 50, 0.1))
    for has_topics in [False] + [True] * (not isinstance(model, jt.TopicTree)):
        adapted = model.bind(corpus).algorithm(method, **options).adapt(corpus, has_topics)
        assert {name: getattr(adapted, name) for name in options} == options


def test_exploring_takes_the_steps_that_were_given():
    phases = []
    jt.fit(
        jt.LDA(10),
        survey(),
        options={"explore_steps": 14},
        callback=lambda at: phases.append(int(at.state.shared.stage)),
    )
    assert phases.count(0) == 14


def test_an_update_reports_its_drift_and_names_a_topic_that_is_taken_over(recwarn):
    themes = [[f"{theme}{letter}" for letter in "abcdefghijklmnopqrst"] for theme in ("x", "y")]
    rng = np.random.default_rng(0)
    usual = [rng.choice(themes[row % 2][:12], 20).tolist() for row in range(40)]
    fitted = jt.fit(jt.LDA(2), [*usual, themes[0]])
    calm = fitted.update(usual).last_update
    assert calm.unseen_share == 0 and calm.drift.max() < 0.05 and calm.taken_over == [] and not recwarn.list
    topic = int(fitted.transform([themes[0]]).argmax())
    with pytest.warns(jt.TopicWarning) as caught:
        changes = fitted.update([[*themes[0][12:], *["nouveau"] * 24]] * 200).last_update
    assert changes.unseen_share == 0.75 and changes.taken_over == [topic] and changes.drift[1 - topic] < 0.2
    assert "75%" in str(caught[0].message) and f"taken over topic {topic}" in str(caught[1].message)
