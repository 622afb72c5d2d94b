"""A sample of the search for silent wrong answers: the first seeds, on small corpora."""

import numpy as np
import pytest
import robustness
from harness import random_corpora

import jaxtopics as jt

pytestmark = pytest.mark.usefixtures("quick_compilation")

SMALL = random_corpora.Limits(documents=(300, 1000), length=(10, 100), topics=(2, 8), tokens=20_000)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(["variational", "online", "hdp", "seeded"])))
@pytest.mark.slow
def test_no_check_fails(seed, name):
    rows = robustness.run(seed, (), [name], SMALL)
    assert [(row["model"], row["fails"]) for row in rows] == [("lda", ""), ("gibbs", ""), (name, "")]


def test_each_check_can_fail():
    case = random_corpora.draw(0, (), SMALL)
    size, best = (
        len(case.truth),
        jt.convert.from_topics(case.truth, case.train.vocabulary).perplexity(case.test),
    )
    reference = robustness.Reference(1.1 * best, best, 1.0, np.ones(size, bool))
    flat = jt.convert.from_topics(np.ones_like(case.truth), case.train.vocabulary, sizes=np.arange(size))
    row = robustness.judge(flat, robustness.MODELS["lda"], case, reference)
    assert row["fails"] == "collapse copies starved lost unigram gibbs"


def test_corpora_cut_from_texts_do_not_overlap(tmp_path):
    words = [random_corpora.spell(word) for word in range(200_000)]
    (tmp_path / "texts.txt").write_text(
        "\n".join(" ".join(words[i : i + 50]) for i in range(0, len(words), 50))
    )
    case = random_corpora.draw(1, [tmp_path / "texts.txt"], SMALL)
    assert case.source == "texts" and len(case.train) >= 300 and len(case.test) and not case.test.num_tokens
