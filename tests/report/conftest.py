"""A model with known topics, so that no test here waits for a fit, on documents with awkward text."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.fitting.driver import History
from jaxtopics.fitting.fitted import Provenance
from jaxtopics.report import Report

MARKUP = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1><!--<script>"
THEMES = [
    "ebola virus fever outbreak nurse liberia",
    "market shares bank profit dollar café",
    "football goal coach league match stadium",
]


@pytest.fixture(scope="session")
def fitted():
    vocabulary = (*" ".join(THEMES).split(), "news", MARKUP)
    topics = np.hstack([np.kron(np.eye(3), [6, 5, 4, 3, 2, 1]) + 0.01, [[7, 1]] * 3])
    parameters = jt.LDA.Parameters(
        jnp.asarray(topics / topics.sum(1, keepdims=True)), np.full(3, 0.1, np.float32), np.float32(0.01),
        np.array([200, 500, 300], np.float32),
    )  # fmt: skip
    history = History("bound", np.array([-5.0, -3.0, -2.5]), np.arange(3.0), "converged")
    return jt.Fitted.of(
        jt.LDA(3), parameters, Provenance(vocabulary, jt.Tokenizer("en"), history, {"seed": 7})
    )


@pytest.fixture(scope="session")
def table():
    rng = np.random.default_rng(0)
    months = np.arange(360) % 12 + 1
    themes = np.where(months >= 10, rng.random(360) < (months - 10) / 3, rng.integers(1, 3, 360))
    return {
        "id": [f"{MARKUP}{row}" for row in range(360)],
        "date": [f"2014-{month:02d}-{row // 13 + 1:02d}" for row, month in enumerate(months)],
        "desk": [["news", MARKUP, "sport"][theme] for theme in themes],
        "text": [f"The {' '.join(rng.choice(THEMES[theme].split(), 9))}, Goal! {MARKUP}" for theme in themes],
    }


@pytest.fixture(scope="session")
def report(fitted, table):
    return Report(
        fitted, table, time="date", group="desk", names={2: f"$\\x${MARKUP}"}, title=MARKUP,
        held_out=table["text"][:50], other_fits=[fitted],
    )  # fmt: skip
