import gc
import multiprocessing
import os

import numpy as np
import pytest
from jax.extend.backend import get_backend

import jaxtopics as jt
from jaxtopics import programs
from tests.compilations import count_compilations

pytestmark = pytest.mark.usefixtures("quick_compilation")


def num_alive():
    gc.collect()
    return len(get_backend().live_executables())


def test_old_programs_are_freed_and_one_in_use_stays():
    double, before = programs.compiled(lambda values: 2 * values), num_alive()
    sizes = range(2, programs.MOST_PROGRAMS + 40)
    with count_compilations() as compiled:
        for size in sizes:
            assert np.asarray(double(np.ones(size))).sum() == 2 * size and np.asarray(double(3.0)) == 6
    assert len(compiled) == len(sizes) + 1
    assert num_alive() - before <= programs.MOST_PROGRAMS < len(sizes)


def test_a_corpus_of_another_shape_leaves_no_program_outside_the_limit():
    def alive_after(num_words):
        counts = np.random.default_rng(0).poisson(0.5, (40, num_words))
        fitted = jt.fit(jt.LDA(2), counts, max_steps=2)
        for method in fitted.transform, fitted.perplexity, fitted.log_likelihood, fitted.token_topics:
            method(counts)
        programs._program.cache_clear()
        return num_alive()

    assert alive_after(20) == alive_after(21)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_is_told_to_spawn():
    fitted = jt.fit(jt.LDA(2), np.eye(4, dtype=int) * 5, max_steps=2)
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="spawn"):
        pool.apply_async(jt.Fitted.transform, (fitted, np.eye(4))).get(timeout=60)
    assert fitted.transform(np.eye(4)).shape == (4, 2)
