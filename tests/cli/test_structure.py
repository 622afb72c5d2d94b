import json

import pytest

pytestmark = pytest.mark.usefixtures("quick_compilation")

PAIRS = [("virus fever cough", "seuche fieber husten"), ("goal coach league", "tor trainer liga")]


def test_polylingual_links_ids_that_hold_the_language(run, rows, tmp_path):
    lines = [
        f"{language}/{row},{language},{text} {text}\n"
        for row in range(20)
        for language, text in zip(["en", "de"], PAIRS[row % 2], strict=True)
    ]
    (tmp_path / "texts.csv").write_text("id,Language,text\n" + "".join(lines))
    options = "--model polylingual --languages language --links id -k 2 --alpha 0.1 --eta 0.05 --threads 1"
    outcome = run("fit", "texts.csv", *options.split(), "--out", "out")
    assert outcome.code == 0, outcome.err
    assert any({"[de]", "fieber", "[en]", "fever"} <= set(line.split()) for line in outcome.out.splitlines())
    tops = [set(row["words"].split()[:3]) for row in rows("out/languages.csv")]
    assert {frozenset(tops[0] | tops[1]), frozenset(tops[2] | tops[3])} == {
        frozenset(" ".join(pair).split()) for pair in PAIRS
    }
    (tmp_path / "new.csv").write_text("text\nfever cough\nfieber husten\n")
    english, german = map(json.loads, run("transform", "out", "new.csv", "--json").out.splitlines())
    assert english["topic_0"] == pytest.approx(german["topic_0"], abs=0.02)


def test_a_trees_shape_is_checked_before_the_file_is_read(run):
    assert "starting with 1" in run("fit", "absent.csv", "--model", "tree", "--shape", "5,20").err


def test_a_tree_is_shown_as_one_and_any_of_its_topics_can_be_named(run, news, rows):
    options = "--model tree --shape 1,2,20 --name 22=Last --max-steps 8 --held-out 0 --threads 1 --out out"
    outcome = run("fit", news, *options.split())
    assert rows("out/topics.csv")[22]["name"] == "Last" and "\n        22 (" in outcome.out
