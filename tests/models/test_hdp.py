import jax
import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.evaluation import match_topics

pytestmark = pytest.mark.usefixtures("quick_compilation")


def test_it_finds_the_planted_topics_and_their_weights_or_says_that_it_has_no_room():
    alpha, sizes = np.array([0.3, 0.2, 0.1, 0.1]), {"num_documents": 400, "num_words": 300, "length": 30}
    planted = jt.random.sample_lda(jax.random.key(0), num_topics=4, alpha=alpha, **sizes)
    fitted = jt.fit(jt.HDP(12), planted.counts)
    assert fitted.num_topics == 4 and not fitted.reached_truncation
    matching = match_topics(planted.topics, fitted.topics)
    assert matching.distances.max() < 0.15 and (np.diff(fitted.sizes) <= 0).all()
    np.testing.assert_allclose(fitted.weights[matching.second], alpha / alpha.sum(), atol=0.05)
    assert fitted.concentration == pytest.approx(alpha.sum(), rel=0.25)

    many = jt.random.sample_lda(jax.random.key(0), num_topics=16, alpha=0.02, **sizes)
    with pytest.warns(jt.TruncationWarning, match="of its 12 topics.*Raise max_topics"):
        assert jt.fit(jt.HDP(12), many.counts).reached_truncation
        assert jt.fit(jt.HDP(12), many.counts, max_steps=6).num_topics == 12  # not joined while still vague


@pytest.mark.slow
def test_spare_topics_that_fit_noise_in_short_documents_are_dissolved():
    """Each is like no one topic, so joining alone leaves about 30."""
    sizes = {"num_documents": 3000, "num_words": 1500, "length": 20}
    planted = jt.random.sample_lda(jax.random.key(2), num_topics=24, alpha=0.1, eta=0.03, **sizes)
    # The ninth step after exploring dissolves some.
    fitted = jt.fit(jt.HDP(48), planted.counts, max_steps=28 + 9, options={"explore_steps": 28})
    assert fitted.num_topics <= 26 and match_topics(planted.topics, fitted.topics).distances.max() < 0.5
    assert fitted.sizes.sum() == pytest.approx(planted.counts.sum(), rel=1e-3)


def test_topics_are_not_lost_beside_stop_words_that_hold_most_of_the_tokens():
    rng, ranks = np.random.default_rng(0), 1 / np.arange(2, 32)
    topics, share = rng.dirichlet(np.full(1000, 0.1), 3), rng.beta(14, 6, (150, 1))
    mixed = rng.dirichlet(np.ones(3), 150) @ topics
    counts = rng.multinomial(1000, np.hstack([(1 - share) * mixed, share * ranks / ranks.sum()]))
    fitted = jt.fit(jt.HDP(12), counts)
    assert fitted.num_topics == 4
    assert match_topics(np.pad(topics, ((0, 0), (0, 30))), fitted.topics).distances.max() < 0.4


@pytest.mark.parametrize("settings", [{"max_topics": 0}, {"alpha": [1, 2]}, {"gamma": None}, {"eta": -1}])
def test_bad_settings_are_named(settings):
    with pytest.raises(jt.InputError, match=next(iter(settings))):
        jt.HDP(**settings)
