import errno
import os
import random
import signal
import time

import jax
import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics import storage
from tests.fitting.planted import MODEL, SETTINGS, corpus

pytestmark = pytest.mark.usefixtures("quick_compilation")


def fit(documents=None, model=MODEL, **more):
    return jt.fit(model, corpus().counts if documents is None else documents, **SETTINGS | more)


def assert_same(resumed, unbroken):
    jax.tree.map(np.testing.assert_array_equal, resumed.parameters, unbroken.parameters)
    np.testing.assert_array_equal(resumed.history.objective, unbroken.history.objective)
    assert resumed.stop_reason == unbroken.stop_reason


def ctrl_c_after(step):
    return lambda progress: signal.raise_signal(signal.SIGINT) if progress.step == step else None


@pytest.mark.parametrize(
    ("more", "step"),
    [
        ({}, 3),
        ({"tolerance": None, "max_steps": 60}, 36),
        ({"method": "gibbs"}, 14),
        ({"method": "online", "stream": True}, 7),
        ({"model": jt.MixtureOfUnigrams(4), "options": {"warm_up_steps": 0}}, 2),
    ],
)
def test_ctrl_c_keeps_what_was_learned_and_the_fit_resumes_to_the_same_model(more, step, tmp_path):
    unbroken, steps = fit(**more), []
    step = min(step, len(unbroken.history) - 4)
    with pytest.raises(jt.Interrupted) as stop:
        fit(checkpoint=tmp_path / "fit.npz", callback=ctrl_c_after(step), **more)
    assert len(stop.value.fitted.history) == step
    np.testing.assert_allclose(stop.value.fitted.topics.sum(1), 1, rtol=1e-5)
    resumed = fit(
        checkpoint=tmp_path / "fit.npz", callback=lambda progress: steps.append(progress.step), **more
    )
    assert_same(resumed, unbroken)
    assert steps[0] == step + 1
    assert_same(fit(checkpoint=tmp_path / "fit.npz", **more), unbroken)  # a finished one


def test_a_fit_killed_at_a_random_moment_resumes_to_the_same_model(start, prepared, tmp_path):
    process, last = start("checkpoints"), random.randint(2, 15)
    while int(process.stdout.readline()) < last:
        pass
    time.sleep(random.uniform(0, 0.02))
    process.kill()
    process.wait()
    assert storage.load(tmp_path / "fit.npz", kind="checkpoint")[1]["position"]["objectives"]
    assert_same(fit(prepared, stream=True, checkpoint=tmp_path / "fit.npz"), fit(prepared, stream=True))


def test_a_full_disk_leaves_the_older_checkpoint_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_the_disk(progress):
        if progress.step == 5:
            monkeypatch.setattr(os, "fsync", full)

    with pytest.warns(UserWarning, match="No space left"):
        unbroken = fit(checkpoint=tmp_path / "fit.npz", checkpoint_seconds=0, callback=fill_the_disk)
    monkeypatch.undo()
    assert os.listdir(tmp_path) == ["fit.npz"]
    assert len(storage.load(tmp_path / "fit.npz", kind="checkpoint")[1]["position"]["objectives"]) == 4
    assert_same(fit(checkpoint=tmp_path / "fit.npz"), unbroken)


def test_a_checkpoint_of_another_fit_is_refused_with_the_reason(tmp_path):
    fit(checkpoint=(path := tmp_path / "fit.npz"), callback=lambda progress: True).save(
        tmp_path / "model.npz"
    )
    before, other = path.read_bytes(), corpus().counts.copy()
    other.data[5] += 1
    for change, reason in [
        ({"documents": other}, "its corpus was"),
        ({"seed": 1}, "its seed was 0, and is now 1"),
        ({"model": jt.LDA(5)}, "with 4 topics, and is now LDA with 5"),
        ({"model": jt.LDA(4, eta=0.5)}, "eta was None, and is now 0.5"),
        ({"method": "gibbs"}, "CrossFittedEM, and is now Gibbs"),
        ({"options": {"leave_out_weight": 1.1}}, "leave_out_weight was"),
        ({"stream": True}, "in memory, and is now streamed"),
        ({"checkpoint": tmp_path / "model.npz"}, "holds a jaxtopics model"),
    ]:
        with pytest.raises(jt.InputError, match=reason):
            fit(**{"checkpoint": path} | change)
    assert path.read_bytes() == before
