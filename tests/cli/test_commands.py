"""The commands that use a saved model, and the search for K."""

import io
import json
import shutil
import sys

import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.cli import batches, terminal
from jaxtopics.io.documents import read_documents


def test_transform_in_batches_gives_the_file_that_fit_wrote(run, results, news, monkeypatch, tmp_path):
    monkeypatch.setattr(batches, "BATCH_DOCUMENTS", 250)
    assert run("transform", results, news).out == (results / "documents.csv").read_text()
    for name in ("new.xlsx", "new.parquet"):
        assert run("transform", results, news, "--out", name).code == 0
        assert read_documents(name, text="desk").ids == read_documents(news).ids
    assert "already exists" in run("transform", results, news, "--out", "new.xlsx").err
    assert ".csv, .xlsx or .parquet" in run("transform", results, news, "--out", "new.doc").err


def test_transform_reads_standard_input_and_counts_unseen_words(run, results, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"virus fever cough zebra\nzebra\n")))
    _, out, err = run("transform", results / "model.npz", "-", "--json")
    first, second = map(json.loads, out.splitlines())
    assert (first["tokens"], second["tokens"]) == (3, 0) and "40.0%" in err
    assert max(first[f"topic_{k}"] for k in range(3)) > 0.9


def test_transform_takes_counts_narrower_than_the_vocabulary(run, results, tmp_path):
    (tmp_path / "new.ldac").write_text("2 0:3 1:1\n1 2:5\n")
    assert [
        json.loads(line)["tokens"]
        for line in run("transform", results, "new.ldac", "--json").out.splitlines()
    ] == [4, 5]


def test_transform_joins_the_columns_that_fit_joined(run, results, tmp_path):
    fitted = jt.load(results / "model.npz")
    fitted.provenance.settings["columns"] = {"text": ["title", "body"], "id": "key"}
    fitted.save("joined.npz")
    (tmp_path / "both.csv").write_text("title,body\nvirus,fever cough outbreak\nbank,trade\n")
    (tmp_path / "plain.txt").write_text("virus fever\nbank\n")
    for name, tokens in (("both.csv", 4), ("plain.txt", 2)):
        assert (
            json.loads(run("transform", "joined.npz", name, "--json").out.splitlines()[0])["tokens"] == tokens
        )


def test_names_reach_every_output_and_last(run, results, rows, tmp_path):
    out = shutil.copytree(results, tmp_path / "out")
    (tmp_path / "names.csv").write_text("Topic;Name\n0;=Flu\n2;Café \x1b[31m\n", "utf-8-sig")
    assert "--overwrite" in run("report", out, "--names", "names.csv").err
    assert run("report", out, "--names", "names.csv", "--overwrite").code == 0
    assert run("report", out, "--name", "1=Trade", "--overwrite").code == 0
    for file in ("topics.csv", "trends.csv", "prevalence_by_group.csv"):
        assert [row["name"] for row in rows(out / file)[:3]] == ["'=Flu", "Trade", "Café \x1b[31m"]
    assert (out / "documents.csv").read_bytes() == (results / "documents.csv").read_bytes()
    printed = run("topics", out).out
    assert "[=Flu]" in printed and "\x1b" not in printed


def test_report_into_another_folder_brings_the_model(run, results, news, tmp_path):
    assert run("report", results, news, "--out", "new", "--figures", "svg", "--name", "0=Zebra").code == 0
    assert "Zebra" in (tmp_path / "new/sizes.svg").read_text() and not (tmp_path / "new/trends.csv").exists()
    np.testing.assert_array_equal(jt.load("new/model.npz").topics, jt.load(results / "model.npz").topics)


def test_topics_and_evaluate_agree_with_the_library(run, results, news):
    fitted = jt.load(results / "model.npz")
    topics = json.loads(run("topics", results, "--words", 4, "--json").out)["topics"]
    assert [topic["words"] for topic in topics] == fitted.top_words(4)
    scores = json.loads(run("evaluate", results, news, "--json").out)
    assert (
        scores["perplexity"] == pytest.approx(fitted.perplexity(read_documents(news)))
        and scores["npmi"] > 0.3
    )
    assert f"{scores['perplexity']:.2f}"[:4] in run("evaluate", results, news).out


def test_a_truncated_or_foreign_model_is_named(run, results, news, tmp_path):
    (tmp_path / "cut.npz").write_bytes((results / "model.npz").read_bytes()[:900])
    for path in ("cut.npz", news):
        code, _, err = run("topics", path)
        assert code == 1 and "not a jaxtopics model" in err and err.count("\n") == 1


def test_sample_gives_the_same_documents_in_every_form(run, results):
    options = ["sample", results, "--documents", 5, "--length", 7, "--seed", 3]
    lines = run(*options).out.splitlines()
    for name in ("a.txt", "a.csv", "a.ldac"):
        assert run(*options, "--out", name).code == 0
    assert read_documents("a.txt").texts == read_documents("a.csv").texts == lines
    expected = jt.load(results / "model.npz").encode(lines).counts
    assert expected.sum() == 35 and (read_documents("a.ldac").content.counts != expected).nnz == 0
    assert len(run("sample", "--words", 20, "--length", 4).out.split()) == 40
    assert "limit" in run("sample", "--documents", 10**9).err


def test_select_and_auto_find_the_planted_number(run, news, rows, monkeypatch):
    options = [news, "--model", "mixture", "--seeds", 1, "--json"]
    assert json.loads(run("select", *options, "--topics", "1,3", "--out", "search").out)["best"] == 3
    assert [row["num_topics"] for row in rows("search/select.csv")] == ["1", "3"]
    monkeypatch.setattr("jaxtopics.fitting.select._search", lambda *_: [1, 3])  # each K costs a compilation
    assert json.loads(run("fit", *options, "--topics", "auto", "--held-out", 0).out)["num_topics"] == 3
    assert len(rows("news-topics/select.csv")) == 2


def test_printable_keeps_scripts_and_spells_out_controls():
    assert (
        terminal.printable("हिन्दी می\u200cشود \x1b]0;x\x07\x9b\u202e")
        == "हिन्दी می\u200cشود \\x1b]0;x\\x07\\x9b\\u202e"
    )
