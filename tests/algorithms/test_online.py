import jax
import numpy as np
import optax
import pytest

import jaxtopics as jt
from jaxtopics import functional as F
from jaxtopics.layout.platform import accelerator_layout
from jaxtopics.runners.backend import Backend
from tests.compilations import count_compilations

pytestmark = pytest.mark.usefixtures("quick_compilation")

KEY = jax.random.key(0)
TRUTH = jt.random.sample_lda(
    KEY, num_documents=600, num_words=120, num_topics=4, length=50, alpha=0.2, eta=0.05
)
CORPUS = jt.Corpus.from_counts(TRUTH.counts)
MODEL = jt.LDA(4)


def worst_distance(topics):
    return (np.abs(TRUTH.topics[:, None] - np.asarray(topics)[None]).sum(2) / 2).min(1).max()


def fit(**options):
    return jt.fit(MODEL, CORPUS, method="online", options={"batch_size": 64, **options}, num_threads=1)


def test_it_recovers_planted_topics_and_their_prior():
    fitted = fit()
    assert worst_distance(fitted.topics) < 0.06
    np.testing.assert_allclose(fitted.alpha, 0.2, rtol=0.35)
    assert np.sum(fitted.sizes) == pytest.approx(CORPUS.num_tokens, rel=0.05)


def test_another_optax_schedule_compiles_nothing():
    first = fit(step_size=optax.exponential_decay(0.5, 20, 0.7))
    with count_compilations() as compiled:
        second = fit(step_size=optax.exponential_decay(0.3, 30, 0.8))
        fit(step_size=0.1)
    assert compiled == []
    assert worst_distance(second.topics) < 0.06 and not np.array_equal(first.topics, second.topics)


def test_an_update_is_the_formula_of_stochastic_variational_inference():
    online, run = jt.LDA(4, alpha=0.2, eta=0.05).online(step_size=F.PowerDecay(3.0, 0.5)), Backend(1)
    words, counts = F.to_padded(CORPUS[:20])
    before = online.init(KEY, online.pack(CORPUS).totals, TRUTH.topics + 0.01, run=run)
    after, _ = online.update(
        before, jax.jit(F.from_padded, static_argnums=2)(words, counts, 120), 600, run=run
    )
    old = np.asarray(before.parameters.by_word).T + 0.05
    phi = jt.kernels.e_step(np.exp(jt.random.dirichlet_mean_log(old)), 0.2, words, counts, max_steps=20).phi
    target = 0.05 + 600 / 20 * np.asarray(jt.kernels.expected_counts(words, counts, phi, 120))
    np.testing.assert_allclose(after.parameters.by_word.T + 0.05, (old + target) / 2, rtol=2e-3)
    assert after.count == 1


def test_one_batch_at_step_size_one_is_batch_em():
    online, run = MODEL.online(step_size=1.0, num_batches=1), Backend(1)
    data = online.pack(CORPUS)
    start = TRUTH.topics + 0.01
    found, info = online.step(KEY, online.init(KEY, data, start, run=run), data, run=run)
    expected, batch_info = online.em.step(KEY, online.em.init(KEY, data, start, run=run), data, run=run)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, 1e-3, 1e-4), found.parameters, expected.parameters
    )
    assert float(info.objective) == pytest.approx(float(batch_info.objective), rel=1e-5)


@pytest.mark.parametrize("layout", [None, accelerator_layout(4, 1 << 20)], ids=["cpu", "accelerator"])
def test_a_pass_takes_each_document_once(layout):
    """Steps of 1, 1/2, 1/3, … make the running average a plain mean."""
    online, run = MODEL.online(step_size=F.PowerDecay(0.0, 1.0), num_batches=7), Backend(1)
    data = online.pack(CORPUS, layout)
    state, _ = online.step(KEY, online.init(KEY, data, run=run), data, run=run)
    np.testing.assert_allclose(state.statistics.by_word.sum(1), data.word_counts, rtol=1e-4, atol=1e-4)
    assert state.statistics.totals.num_documents == pytest.approx(600)


@pytest.mark.parametrize(
    ("options", "message"), [({"step_size": 2}, "from 0 to 1"), ({"batch_size": 0}, "at least 1")]
)
def test_bad_options_are_named(options, message):
    with pytest.raises(jt.InputError, match=message):
        fit(**options)
