"""Whatever goes wrong, a folder of results stays whole, keeps what people typed, and gives away no path."""

import csv
import errno
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.io import sheets
from jaxtopics.report.command import without_folders


@pytest.fixture
def own(results, tmp_path):
    return Path(shutil.copytree(results, tmp_path / "own"))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def write_rows(path, rows):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_a_full_disk_leaves_all_the_old_results_and_the_new_model(
    run, own, news, format, monkeypatch, tmp_path
):
    before = contents(own)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    if format == "csv":
        monkeypatch.setitem(sheets.WRITERS, "csv", full_disk)
    else:
        monkeypatch.setattr("zipfile.ZipFile.write", full_disk)
    code, _, err = run("fit", news, "-k", 3, "--seed", 1, "--format", format, "--out", own, "--overwrite")
    assert code == 1 and "No space left" in err.splitlines()[-1] and contents(own) == before
    (kept,) = tmp_path.glob("jaxtopics-*/model.npz")
    assert str(kept) in err and jt.load(kept).provenance.settings["seed"] == 1


def test_a_file_that_cannot_be_replaced_undoes_the_others(run, own, monkeypatch):
    before, replace = contents(own), Path.replace

    def locked(source, target):
        if Path(target).name == "run.json":
            raise PermissionError(errno.EACCES, "In use by another program")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    assert run("report", own, "--name", "0=New", "--overwrite").code == 1 and contents(own) == before


def test_notes_outlast_a_new_report_and_stay_off_the_page(run, own, rows):
    for name in "topics.csv", "documents.csv":
        write_rows(own / name, [row | {"My notes": f"private {i}"} for i, row in enumerate(rows(own / name))])
    for _ in range(2):
        assert run("report", own, "--overwrite").code == 0
    assert [row["My notes"] for row in rows(own / "topics.csv")] == ["private 0", "private 1", "private 2"]
    assert [file.name for file in own.glob("*edited*")] == ["documents.edited.csv"]
    assert rows(own / "documents.edited.csv")[5]["My notes"] == "private 5"
    assert "private 1" not in (own / "report.html").read_text("utf-8")


def test_a_changed_input_must_be_named(run, news, tmp_path):
    source = Path(shutil.copy(news, tmp_path))
    assert run("fit", source, "-k", 3, "--out", "out").code == 0
    source.touch()
    assert run("report", "out", "--overwrite").code == 0
    before = contents(tmp_path / "out")
    source.write_text(source.read_text().replace("virus", "goal"))
    code, _, err = run("report", "out", "--overwrite")
    assert code == 1 and "has changed" in err and contents(tmp_path / "out") == before
    assert run("report", "out", source, "--overwrite").code == run("report", "out", "--overwrite").code == 0


def test_another_models_names_are_refused_and_empty_cells_erase_none(run, own, rows):
    assert run("report", own, "--name", "0=Mine", "--overwrite").code == 0
    table, before = rows(own / "topics.csv"), contents(own)
    write_rows("other.csv", [row | {"topic": (int(row["topic"]) + 1) % 3, "name": "Theirs"} for row in table])
    code, _, err = run("report", own, "--names", "other.csv", "--overwrite")
    assert code == 1 and "from another model" in err and contents(own) == before
    write_rows("same.csv", [row | {"name": "Second" * (row["topic"] == "1")} for row in table])
    assert run("report", own, "--names", "same.csv", "--overwrite").code == 0
    assert [row["name"] for row in rows(own / "topics.csv")] == ["Mine", "Second", ""]


def test_shared_files_name_no_folder(results, news):
    for name in "report.html", "model.npz":
        shared = (results / name).read_bytes()
        assert b"fit news.csv --topics 3" in shared
        assert not any(folder.name.encode() in shared for folder in (news.parent, results.parent))
    typed = [
        "fit",
        r"C:\Users\ann\a.csv",
        "--stop-words=/home/ann/stop.txt",
        "-o/home/ann",
        "--title",
        "In/out",
    ]
    assert without_folders(typed) == "fit a.csv --stop-words=stop.txt -oDIR --title In/out"


def test_the_output_says_what_intervals_assume(run, own, news):
    assert "same date as one cluster" in run("report", own, "--overwrite").err
    assert "same id as" not in (err := run("report", own, "--cluster", "id", "--overwrite").err)
    assert "documents as independent" in err
    assert "same note as one cluster, of 2" in run("report", own, "--cluster", "note", "--overwrite").err
    assert "documents as independent" in run("report", own, news, "--group", "desk", "--overwrite").err


def test_top_topics_take_the_place_of_a_column_for_each(run, news, results):
    whole, top = (
        list(csv.DictReader(run("transform", results, news, *more).out.splitlines()))
        for more in ((), ("--top-topics", 2))
    )
    shares = np.array([[float(row[f"topic_{topic}"]) for topic in range(3)] for row in whole])
    assert "topic_0" not in top[0] and "top_topic_3" not in top[0]
    for rank in 1, 2:
        topics, own = ([float(row[f"top_{name}_{rank}"]) for row in top] for name in ("topic", "share"))
        np.testing.assert_allclose(own, np.sort(shares)[:, -rank], atol=1e-4)
        np.testing.assert_allclose(own, shares[np.arange(600), np.int64(topics)], atol=1e-4)


def test_top_topics_in_python_are_the_largest_proportions(news, results, monkeypatch):
    monkeypatch.setattr("jaxtopics.fitting.fitted.PROPORTIONS_AT_ONCE", 700)
    fitted = jt.load(results / "model.npz")
    shares, top = fitted.transform(news), fitted.top_topics(news, 2)
    assert top.shape == shares.shape and top.nnz == 2 * len(shares)
    np.testing.assert_allclose(top.toarray(), shares * (top.toarray() > 0), atol=1e-5)
    np.testing.assert_allclose(top.sum(1), 1 - shares.min(1), atol=1e-5)
