import itertools

import numpy as np
import pytest

from jaxtopics.evaluation import diversity, exclusivity, match_topics, stability, top_word_ids
from jaxtopics.types import InputError

COUNTS = np.array([[6, 2, 2, 0], [0, 10, 0, 0], [0, 1, 2, 2]])
DISTANCES = {
    "total_variation": lambda p, q: abs(p - q).sum() / 2,
    "hellinger": lambda p, q: np.linalg.norm(p**0.5 - q**0.5) / 2**0.5,
    "cosine": lambda p, q: 1 - p @ q / np.linalg.norm(p) / np.linalg.norm(q),
}


def test_top_words_break_ties_by_id_and_stop_at_the_vocabulary():
    assert top_word_ids(COUNTS, 2).tolist() == [[0, 1], [1, 0], [2, 3]]
    assert top_word_ids(COUNTS, 9)[2].tolist() == [2, 3, 1, 0]


def test_diversity_and_exclusivity():
    assert diversity(COUNTS, 1) == 1 and diversity(COUNTS, 2) == 4 / 6
    expected = [(1 + 0.2 / 1.4) / 2, 1 / 1.4, (0.4 / 0.6 + 1) / 2]
    np.testing.assert_allclose(exclusivity(COUNTS, 2), expected)


@pytest.mark.parametrize("distance", DISTANCES)
def test_matching_is_the_best_of_all_pairings(distance):
    rng = np.random.default_rng(0)
    first, second = rng.dirichlet(np.ones(8), 4), rng.dirichlet(np.ones(8), 6)
    costs = np.array([[DISTANCES[distance](p, q) for q in second] for p in first])
    best = min(itertools.permutations(range(6), 4), key=lambda order: costs[range(4), order].sum())
    matching = match_topics(first, 7 * second, distance)
    assert matching.first.tolist() == [0, 1, 2, 3] and tuple(matching.second) == best
    np.testing.assert_allclose(matching.distances, costs[range(4), best])


def test_stability_finds_the_topic_that_moves():
    words = np.eye(5)
    result = stability([words[[0, 1, 2]], words[[2, 0, 1]], words[[1, 4, 0]]])
    np.testing.assert_allclose(result.per_topic, [1, 1, 0.5])
    assert result.overall == pytest.approx((1 + 2 / 3 + 2 / 3) / 3)
    uneven = stability([words[:3], words[1:3]])
    assert uneven.per_topic.tolist() == [0, 1, 1] and uneven.overall == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: match_topics(COUNTS, COUNTS[:, :3]), "4 and 3 words"),
        (lambda: match_topics(COUNTS, COUNTS, "euclid"), "distance is"),
        (lambda: stability([COUNTS]), "two or more"),
        (lambda: diversity(COUNTS[0]), "shape"),
        (lambda: diversity(COUNTS, 0), "top is 0"),
        (lambda: exclusivity(COUNTS * [[1], [0], [1]]), "Topic 1"),
        (lambda: exclusivity(COUNTS * [[1], [1], [np.nan]]), "Topic 2"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
