import json

import pytest

pytestmark = pytest.mark.usefixtures("quick_compilation")

QUICK = "--max-steps 16 --threads 1 --held-out 0 --alpha 0.1 --eta 0.05 --out out"


@pytest.fixture
def fit(run, news, rows):
    def fit(options):
        outcome = run("fit", news, *f"{options} {QUICK}".split())
        assert outcome.code == 0, outcome.err
        return rows("out/documents.csv")

    return fit


def test_supervised_predicts(fit, run, rows, tmp_path):
    documents = fit("--model supervised --labels desk -k 3")
    assert sum(row["prediction"] == row["desk"] for row in documents) > 590
    assert list(rows("out/effects.csv")[0]) == [
        "topic",
        "name",
        "news",
        "sport",
        "news_low",
        "sport_low",
        "news_high",
        "sport_high",
    ]
    (tmp_path / "new.csv").write_text("text\nthe coach and the striker\n")
    assert json.loads(run("transform", "out", "new.csv", "--json").out)["prediction"] == "sport"


def test_labeled_keeps_documents_to_their_labels(fit, run, news, rows, tmp_path):
    documents = fit("--model labeled --labels desk")
    assert [row["name"] for row in rows("out/topics.csv")] == ["news", "sport"]
    assert all(float(row["topic_1"]) == (row["desk"] == "sport") for row in documents)
    assert json.loads(run("transform", "out", news, "--json").out.splitlines()[0])["topic_1"] in (0, 1)
    (tmp_path / "new.csv").write_text("text\nthe coach and the striker\n")
    assert "no column 'desk'" in run("transform", "out", "new.csv").err


def test_seeded_names_its_topics(fit, rows, tmp_path):
    (tmp_path / "seeds.txt").write_text("Illness: Fever, cough, zebra\nSport: goal\n")
    fit("--model seeded --seed-words seeds.txt -k 3")
    first = rows("out/topics.csv")[0]
    assert first["name"] == "Illness" and "virus" in first["words"].split()[:10]
    assert rows("out/seeds.csv")[0]["absent"] == "zebra"


def test_covariates_say_who_and_when(fit, rows):
    fit("--model dmr --covariates Desk,date -k 3")
    football = next(row["topic"] for row in rows("out/topics.csv") if "goal" in row["words"].split()[:10])
    shares = {row["value"]: float(row[f"topic_{football}"]) for row in rows("out/covariates.csv")}
    assert shares["sport"] > 0.8 > 0.2 > shares["news"] and "2014-01-01" in shares


def test_a_missing_option_is_named(run, news):
    assert "needs --response or --labels" in run("fit", news, "--model", "supervised").err
    assert "needs --languages" in run("fit", news, "--model", "polylingual", "--links", "id").err
