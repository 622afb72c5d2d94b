import jax
import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.algorithms import base
from jaxtopics.fitting.select import _search, _split, recommend, select
from tests.compilations import count_compilations

COUNTS = jt.random.sample_lda(
    jax.random.key(0), num_documents=400, num_words=150, num_topics=5, length=60, eta=0.05
).counts


def test_it_finds_the_planted_k_with_one_packing_and_no_compilation_for_further_seeds(monkeypatch, tmp_path):
    packings, pack, seen = [], base.pack, []
    monkeypatch.setattr(base, "pack", lambda *args, **options: packings.append(1) or pack(*args, **options))
    with count_compilations() as compiled:
        found = select(jt.LDA, COUNTS, [8, 4, 5], seeds=2, on_trial=lambda _: seen.append(len(compiled)))
    assert found.best == found.fitted.num_topics == 5 and "K = 5" in str(found)
    assert len(packings) == 1 and seen[0::2] == seen[1::2]
    assert [row["num_topics"] for row in found.table] == [4, 5, 8] and found.table[1]["stability"] > 0.9
    pytest.importorskip("matplotlib")
    figure = found.plot(tmp_path / "k.png")
    assert list(figure.axes[0].lines[0].get_ydata()) == [row["perplexity"] for row in found.table]
    assert (tmp_path / "k.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("truth", [1, 2, 3, 7, 12, 27, 50, 85, 150])
def test_the_default_search_closes_in_on_the_elbow(truth):
    perplexities = {}
    for size in _search(perplexities, most=1000, margin=0.01):
        perplexities[size] = 100 * max(truth / size, 1) - 1e-3 * size
    assert abs(recommend(perplexities, 0.01) - truth) <= 0.15 * truth and len(perplexities) <= 9


@pytest.mark.parametrize("fewest", [2, 7, 200])
def test_the_search_stays_at_or_above_the_number_of_seeded_topics(fewest):
    model, perplexities = jt.SeededLDA(200, seeds={topic: [topic] for topic in range(fewest)}), {}
    for size in _search(perplexities, 1000, 0.01, model.fewest_topics):
        perplexities[size] = size
    assert min(perplexities) == fewest


def test_copies_of_a_document_stay_on_one_side():
    training, test = _split(jt.Corpus.from_counts(COUNTS[np.arange(800) % 400]), 0.2)
    assert len(test) == 160 and len(training) == 640 and not set(training % 400) & set(test % 400)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((jt.Unigram(), COUNTS), "no num_topics"),
        ((jt.Unigram, COUNTS), "no num_topics"),
        ((jt.LDA, COUNTS, 5), "list of whole numbers"),
        ((jt.LDA, COUNTS, [0, 2]), "at least 1"),
        ((jt.LDA, COUNTS, [2], 0), "seeds"),
        ((jt.LDA, COUNTS[:3]), "at least 5"),
        ((COUNTS, jt.LDA), "expected a model"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(jt.InputError, match=message):
        select(*arguments)
