import json
import signal
from importlib import metadata

import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.cli import devices, reading
from jaxtopics.fitting.driver import Driver


def test_a_prepared_corpus_is_fitted_resumed_transformed_and_learned_from(run, news, rows, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_DOCUMENTS", 100)
    assert json.loads(run("prepare", news, "--out", "corpus", "--json").out)["documents"] == 600
    command, take_step = (
        ("fit", "corpus", "-k", 3, "--checkpoint", "fit.npz", "--out", "out"),
        Driver._take_step,
    )
    with monkeypatch.context() as patch:
        patch.setattr(
            Driver, "_take_step",
            lambda driver: signal.raise_signal(signal.SIGINT) if len(driver.objectives) == 5 else take_step(driver),
        )  # fmt: skip
        assert run(*command).code == 130
    assert "its seed was 0" in run(*command, "--seed", 1).err
    assert json.loads(run(*command, "--json").out)["documents"] == 600
    written = rows("out/documents.csv")
    assert [row["ID"] for row in written[2:]] == [row["ID"] for row in rows(news)[2:]]
    assert written[0]["ID"] == "007" and written[3]["tokens"] == "0"
    assert run("transform", "out", "corpus", "--out", "again.csv").code == 0 and rows("again.csv") == written
    assert run("update", "out", "corpus", "--out", "more.npz").code == 0
    np.testing.assert_allclose(jt.load("more.npz").sizes, 2 * jt.load("out/model.npz").sizes, rtol=0.02)
    assert "already prepared" in run("fit", "corpus", "--text", "text").err


def test_devices_says_what_is_used_and_what_is_not(run, monkeypatch):
    monkeypatch.setattr(devices, "installed_gpus", lambda: ["Some card, driver 1"])
    found = json.loads(run("devices", "--json").out)
    assert found["devices"] and (found["why_unused"] is None) == (found["platform"] != "cpu")
    assert "A fit will use" in run("devices").out


@pytest.mark.parametrize(
    ("environment", "plugins", "reason"),
    [
        ({"JAX_PLATFORMS": "cpu"}, {}, "JAX_PLATFORMS=cpu"),
        ({"CUDA_VISIBLE_DEVICES": ""}, {}, "hides every GPU"),
        ({}, {}, "is not installed"),
        ({}, {"jax-cuda13-pjrt": "0.1"}, "is 0.1, but jaxlib"),
        ({}, {"jax-cuda13-pjrt": metadata.version("jaxlib")}, "too old"),
    ],
)
def test_an_unused_gpu_is_explained(environment, plugins, reason):
    assert reason in devices.why_unused(environment, plugins, "too old")
