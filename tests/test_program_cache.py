"""Programs that similar corpora share, and that the command line keeps on disk."""

import os
import stat
import subprocess
import sys

import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics import program_cache
from jaxtopics.algorithms.crossfit import core
from tests import planted
from tests.cli.conftest import write_news
from tests.compilations import count_compilations


def test_a_similar_corpus_compiles_nothing():
    first, second = (
        planted.draw(planted.sparse_topics(5, words, 0.1), documents, 30, 0.2)
        for words, documents in ((430, 700), (460, 770))
    )
    jt.fit(jt.LDA(5), first)
    with count_compilations() as names:
        jt.fit(jt.LDA(5), second)
    assert names == []


def test_padded_words_change_a_fit_only_by_rounding(monkeypatch):
    counts = planted.draw(planted.sparse_topics(5, 130, 0.1), 400, 30, 0.2)
    padded = jt.fit(jt.LDA(5), counts, max_steps=20)
    monkeypatch.setattr(core, "with_padded_words", lambda data, _: data)
    for ours, plain in zip(
        padded.parameters, jt.fit(jt.LDA(5), counts, max_steps=20).parameters, strict=True
    ):
        np.testing.assert_allclose(ours, plain, rtol=5e-3, atol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is set by XDG_CACHE_HOME")
def test_the_command_keeps_its_programs_privately_and_survives_their_damage(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "COMPILATION_CACHE" not in name}
    environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    news = write_news(tmp_path / "news.csv")

    def fit(out):
        command = [sys.executable, "-m", "jaxtopics", "fit", news, "--topics", "3", "--out", tmp_path / out]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        assert "cache" not in done.stderr
        programs = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*-cache")}
        return programs, (tmp_path / out / "topics.csv").read_bytes()

    programs, topics = fit("first")
    assert len(programs) > 5 and stat.S_IMODE(next(iter(programs)).parent.stat().st_mode) == 0o700
    assert fit("again") == (programs, topics)
    for place, path in enumerate(programs):
        path.write_bytes(path.read_bytes()[: 50 * place])
    repaired, same = fit("damaged")
    assert same == topics and all(path.stat().st_size > 50 * len(programs) for path in repaired)


def test_the_programs_used_longest_ago_go_first(tmp_path):
    for age in range(5):
        (path := tmp_path / f"{age}-cache").write_bytes(bytes(100))
        os.utime(path, (1000 - age, 1000 - age))
    (tmp_path / "seen.json").write_text("[damaged")
    program_cache._trim(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.glob("*-cache")) == ["0-cache", "1-cache"]


def test_a_folder_that_cannot_be_made_leaves_the_cache_off(tmp_path):
    (tmp_path / "file").touch()
    assert jt.cache_programs(tmp_path / "file") is None
