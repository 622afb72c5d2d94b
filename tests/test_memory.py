import numpy as np
import pytest
from scipy import sparse

import jaxtopics as jt
from jaxtopics import memory
from jaxtopics.sklearn import LatentDirichletAllocation

FITTED = jt.convert.from_topics(np.random.default_rng(0).random((500, 4)))
HUGE_COUNT = np.array([[10**9, 1, 0, 0]])
WIDE = sparse.eye_array(3000, 2_000_000, format="csr", dtype=np.int32)
TALL = sparse.eye_array(600_000, 4, format="csr", dtype=np.int32)


@pytest.mark.parametrize(
    ("job", "advice"),
    [
        (lambda: jt.fit(jt.LDA(1000), WIDE), "fewer topics"),
        (lambda: jt.fit(jt.LDA(1000), WIDE, stream=True), "fewer topics"),
        (lambda: jt.fit(jt.PLSA(1000), WIDE), "fewer topics"),
        (lambda: LatentDirichletAllocation(1000).partial_fit(WIDE), "fewer topics"),
        (lambda: jt.fit(jt.LDA(2), HUGE_COUNT, method="gibbs"), "default method"),
        (lambda: FITTED.log_likelihood(HUGE_COUNT), "perplexity"),
        (lambda: FITTED.token_topics(HUGE_COUNT), "Check the counts"),
        (lambda: FITTED.posterior_draws(TALL[:4], 10**6), "fewer draws"),
        (lambda: FITTED.transform(TALL), "transform_batches"),
        (lambda: FITTED.sample(10**6, 10**4), "fewer"),
        (lambda: jt.functional.to_padded(TALL, 10**4), "pack"),
    ],
)
def test_a_job_past_the_memory_is_refused_with_its_figure(job, advice, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**9)
    with pytest.raises(
        jt.InputError, match=rf"needs about [\d,.]+ GB of memory, and 1.0 GB is free.*{advice}"
    ):
        job()


@pytest.mark.parametrize("file", ["job/memory.max", "memory/job/step/memory.limit_in_bytes", "memory.max"])
def test_a_containers_limit_counts(file, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("12345678\n")
    (tmp_path / "own").write_text("4:memory:/job/step\n0::/job/step\n")
    monkeypatch.setattr(memory, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    assert memory.host_memory.__wrapped__() == 12345678
    (tmp_path / file).write_text("max\n")
    assert memory.host_memory.__wrapped__() > 10**8
