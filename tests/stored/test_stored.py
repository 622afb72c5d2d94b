"""Files that earlier releases wrote open whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics import storage
from jaxtopics.layout.packing import Layout
from jaxtopics.report import Report
from jaxtopics.runners.backend import Backend
from tests.contract.case import VOCABULARY, tiny_corpus
from tests.stored.write import TEXTS, UNFINISHED

pytestmark = pytest.mark.usefixtures("quick_compilation")

FOLDERS = [Path(__file__).with_name(f"version_{number + 1}") for number in range(storage.VERSION)]
MODELS = [path for folder in FOLDERS for path in sorted(folder.glob("*.npz"))]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_model_keeps_its_parameters_and_predicts(path):
    fitted = jt.load(path)
    assert type(fitted.model).__name__ == path.stem and fitted.vocabulary == VOCABULARY
    with np.load(path) as stored:
        for name in stored.files:
            if name.startswith("parameters."):
                np.testing.assert_array_equal(getattr(fitted, name.removeprefix("parameters.")), stored[name])
    assert fitted.perplexity(tiny_corpus()) < 1.1 * len(VOCABULARY)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_corpus_and_its_tokeniser_and_checkpoint_go_on(folder, tmp_path):
    corpus, finished, steps = jt.PreparedCorpus(folder / "corpus"), jt.load(folder / "finished"), []
    assert (finished.encode(TEXTS).counts != corpus.load().counts).nnz == 0
    checkpoint = shutil.copy(folder / "checkpoint", tmp_path)
    resumed = jt.fit(
        documents=corpus, checkpoint=checkpoint, callback=lambda at: steps.append(at.step), **UNFINISHED
    )
    assert steps[0] == 21
    # An earlier release finished by other steps.
    np.testing.assert_allclose(resumed.topics, finished.topics, atol=0.02 if folder == FOLDERS[-1] else 0.05)


def test_an_older_checkpoint_survives_a_second_stop_and_still_refuses_another_fit(tmp_path):
    settings = {
        "documents": FOLDERS[0] / "corpus",
        "checkpoint": shutil.copy(FOLDERS[0] / "checkpoint", tmp_path),
    }
    with pytest.raises(jt.InputError, match="its seed was 0"):
        jt.fit(**settings, **UNFINISHED, seed=1)
    jt.fit(**settings, **UNFINISHED, callback=lambda at: at.step == 23)
    assert len(jt.fit(**settings, **UNFINISHED).history) == 30


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_model_has_a_report(path):
    report = Report(jt.load(path), tiny_corpus())
    assert 0 < report.sheets()["topics"].columns()["size"].sum() < 1.0001 and "wordc" in report.html()


def as_version_1(path, monkeypatch, leading):
    """Rewrites a checkpoint with these arrays first. Version 1 had no words for each row, the seventh array."""
    arrays, metadata = storage.load(path, kind="checkpoint")
    values = list(arrays.values())
    older = [values[place] for place in leading] + values[len(leading) + 1 :]
    metadata.pop("first_version", None)
    with monkeypatch.context() as then:
        then.setattr(storage, "VERSION", 1)
        storage.save(path, dict(zip(arrays, older, strict=False)), metadata, kind="checkpoint")


def test_an_older_checkpoint_of_texts_goes_on_with_its_own_words(tmp_path, monkeypatch):
    texts = [
        "The WHO warned US doctors",
        "Die Tat auf dem Weg war nicht schön",
        "疫情 在 大学 里 的 一个 问题",
    ] * 8
    words, settings = (
        ("doctors", "schön", "warned", "大学", "问题"),
        {**UNFINISHED, "checkpoint": tmp_path / "a"},
    )
    corpus = jt.Corpus.from_texts(texts, tokenizer=jt.Version1Tokenizer())
    assert corpus.vocabulary == words
    with monkeypatch.context() as then:
        then.setattr(Backend, "layout", lambda *_: Layout())
        jt.fit(documents=corpus, callback=lambda at: at.step == 5, **settings)
    as_version_1(tmp_path / "a", monkeypatch, range(6))
    with pytest.raises(jt.InputError, match="Version1Tokenizer"):
        jt.fit(documents=jt.Corpus.from_texts(texts), **settings)
    steps = []
    for _ in range(2):  # the second call finds a checkpoint of the present version
        fitted = jt.fit(
            documents=texts, callback=lambda at: steps.append(at.step) or at.step == 9, **settings
        )
        assert fitted.vocabulary == words
    assert steps == list(range(6, 31))


def test_an_older_checkpoint_of_atam_goes_on(tmp_path, monkeypatch):
    settings = {"model": jt.ATAM(2, 2, symptoms=["worda"]), "documents": tiny_corpus(), "max_steps": 12}
    jt.fit(**settings, checkpoint=(path := tmp_path / "fit"), callback=lambda at: at.step == 9)
    as_version_1(path, monkeypatch, [0, 1, 2, 7, 8, 9, 3, 4, 5])
    np.testing.assert_array_equal(jt.fit(**settings, checkpoint=path).ailments, jt.fit(**settings).ailments)
