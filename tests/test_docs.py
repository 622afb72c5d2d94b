"""The manual's examples run, in order within a page, and its site builds."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import jax
import matplotlib
import numpy as np
import pandas
import pytest

import jaxtopics as jt
from jaxtopics.cli import main

pytestmark = pytest.mark.usefixtures("quick_compilation")

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("benchmarks/*.md")), *sorted(ROOT.glob("docs/*.md"))]
THEMES = ["ebola outbreak virus fever", "tobacco nicotine smoking cough", "aspirin throat sore syrup"]


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.fixture(scope="module")
def readers_data():
    """What the names in the examples stand for."""
    rng = np.random.default_rng(0)
    rare = [f"{first}{second}ing" for first in "bcdfg" for second in "aeiou"]
    token_lists = [[*rng.choice(THEMES[row % 3].split(), 8), *rng.choice(rare, 3)] for row in range(120)]
    texts = list(map(" ".join, token_lists))
    corpus = jt.Corpus.from_texts(texts)
    dates = [f"2014-{row % 12 + 1:02d}-15" for row in range(120)]
    sources, ratings = ["abc"[row % 3] for row in range(120)], np.arange(120) % 3
    first, second, third = (jt.fit(jt.LDA(3), corpus, seed=seed) for seed in range(3))
    return {
        **dict.fromkeys(["texts", "reviews", "tweets", "training"], texts),
        **dict.fromkeys(["new_texts", "new_reviews", "new", "test"], texts[:10]),
        **dict.fromkeys(["counts", "held_out_counts"], corpus.counts),
        **{"fitted": first, "first": first, "second": second, "third": third, "topics": first.topics},
        **{"jt": jt, "text": texts[0], "token_lists": token_lists, "words": corpus.vocabulary},
        **{"dates": dates, "sources": sources, "ratings": ratings, "paths": ["tweets.csv"], "num_chunks": 1},
        **{"languages": ["en", "de"] * 60, "ids": np.arange(120) // 2},
        "new_covariates": {"source": sources[:10], "date": dates[:10]},
        "table": pandas.DataFrame({"text": texts, "date": dates, "source": sources}),
    }


def gensim_model(token_lists):
    gensim = pytest.importorskip("gensim")
    dictionary = gensim.corpora.Dictionary(token_lists)
    return gensim.models.LdaModel(list(map(dictionary.doc2bow, token_lists)), 3, dictionary, random_state=0)


@pytest.fixture
def run(readers_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jt.Fitted, "kinds", dict(jt.Fitted.kinds))
    monkeypatch.setattr(jax.distributed, "initialize", lambda: None)  # There is only this host.
    matplotlib.use("agg")
    table = readers_data["table"].rename(columns={"text": "body", "date": "posted"})
    table.to_csv("tweets.csv", index=False)
    table.assign(title="A review", stars=4).to_excel("reviews.xlsx", index=False)
    Path("symptoms.txt").write_text("fever\nsore throat\n")

    def run(page):
        names = readers_data | {"__name__": "__main__"}
        for number, code in enumerate(examples(page)):
            if "gensim_model" in code:
                names["gensim_model"] = gensim_model(names["token_lists"])
            exec(compile(code, f"{page.name}, example {number}", "exec"), names)
        return names

    return run


CHECKED_BELOW = "architecture.md", "tutorial.md"


@pytest.mark.filterwarnings("ignore::UserWarning")  # The texts are too few for so many topics.
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page.name not in CHECKED_BELOW],
    ids=lambda page: page.name,
)
def test_a_page_runs(page, run, readers_data):
    names = run(page)
    assert any(value is not readers_data.get(name) for name, value in names.items() if name[0] != "_")


def test_the_tutorial_names_its_topics(run):
    names = run(page := ROOT / "docs/tutorial.md")
    tops = {name: names["fitted"].top_words()[topic] for topic, name in names["names"].items()}
    assert "schools" in tops["Schools"] and "health" in tops["Health"]
    fit, report, transform = (shlex.split(command)[1:] for command in examples(page, "sh"))
    assert main(fit) == 0
    table = pandas.read_csv("results/topics.csv")
    table.assign(name=[f"Theme {topic}" for topic in table.topic]).to_csv("results/topics.csv", index=False)
    assert main(report) == main(transform) == 0
    assert "Theme 7" in Path("results/report.html").read_text("utf-8")
    assert len(pandas.read_csv("shares.csv")) == len(names["documents"])


def test_the_examples_of_new_models_fit_save_and_load(run):
    names = run(ROOT / "docs/architecture.md")
    names["fitted"].save("model")
    loaded = jt.load("model")
    np.testing.assert_allclose(loaded.transform(["apples"]), [[0.5, 0.5]])
    assert loaded.perplexity(["apples pears cars trains " * 5]) == pytest.approx(4, rel=0.02)
    assert names["leads"][-1].sum() == len(names["texts"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_site_builds_without_a_warning_and_has_every_public_name(tmp_path):
    subprocess.run([sys.executable, "-m", "sphinx", "-Wq", "-c", "docs", ".", tmp_path], cwd=ROOT, check=True)
    page = (tmp_path / "docs/api.html").read_text("utf-8")
    assert [name for name in jt.__all__ if f'jaxtopics.{name}"' not in page] == []
