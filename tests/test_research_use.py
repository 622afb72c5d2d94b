"""Gradients through whole fits, explicit mesh axes, held-out likelihood and mini-batches."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics import functional as F
from jaxtopics.convert import from_topics
from jaxtopics.kernels import fixed_point

pytestmark = pytest.mark.usefixtures("quick_compilation")

KEY = jax.random.key(0)
TRUTH = jt.random.sample_lda(KEY, num_documents=50, num_words=30, num_topics=3, length=25, alpha=0.3, eta=0.3)


@pytest.mark.parametrize("method, steps", [("variational", 6), ("crossfit", 4)])
def test_the_gradient_of_a_whole_fit_matches_finite_differences(method, steps):
    with jax.enable_x64():
        words, observed, held_out = F.to_halves(TRUTH.counts)
        options = {"inner_tolerance": 0.0} if method == "variational" else {"inner_steps": 1}

        def score(priors):
            algorithm = jt.LDA(3, *priors).algorithm(method, **options)
            data = F.from_padded(words, observed, 30, num_folds=algorithm.num_folds)
            topics = F.run_steps(algorithm, KEY, data, steps)[0].topics
            return jt.kernels.held_out_log_likelihood(topics, 0.3, words, observed, held_out).sum()

        both, priors = jax.jit(jax.value_and_grad(score)), jnp.array([0.3, 0.2])
        expected = [(both(priors + 1e-6 * e)[0] - both(priors - 1e-6 * e)[0]) / 2e-6 for e in np.eye(2)]
        np.testing.assert_allclose(both(priors)[1], expected, rtol=1e-4)


@pytest.mark.parametrize("max_steps, tolerance", [(0, 0.0), (3, 0.0), (21, 0.0), (50, 0.02)])
def test_a_replayed_gradient_follows_each_rows_own_number_of_updates(max_steps, tolerance):
    """x ← a x for n steps is aⁿ x."""
    rates = jnp.array([[0.5], [0.8], [0.95]])

    def run(rates, start):
        return fixed_point.replayed(jnp.multiply, rates, start, jnp.int32(max_steps), jnp.float32(tolerance))

    result, pull_back = jax.vjp(run, rates, jnp.ones((3, 1)))
    steps = jnp.round(jnp.log(result) / jnp.log(rates))
    assert len(np.unique(steps)) == (3 if tolerance else 1)
    np.testing.assert_allclose(pull_back(jnp.ones((3, 1))), [steps * result / rates, result], rtol=1e-5)


def test_a_traced_step_holds_one_e_step_however_many_folds():
    def loops(num_folds):
        algorithm = jt.LDA(3).algorithm()
        data = F.from_padded(*F.to_padded(TRUTH.counts), 30, num_folds=num_folds)
        state = jax.eval_shape(algorithm.init, KEY, data)
        return jax.jit(algorithm.step).lower(KEY, state, data).as_text().count("call @_expect")

    assert loops(4) == loops(8) == 1


def test_held_out_likelihood_gives_the_fitted_models_perplexity():
    words, observed, held_out = F.to_halves(TRUTH.counts, seed=3)
    logs = jax.jit(jt.kernels.held_out_log_likelihood)(TRUTH.topics, 0.3, words, observed, held_out)
    expected = from_topics(TRUTH.topics, alpha=0.3).perplexity(TRUTH.counts, seed=3)
    assert np.exp(-logs.sum() / held_out.sum()) == pytest.approx(expected, rel=1e-4)


def test_with_nothing_observed_the_prior_predicts():
    topics, alpha = np.array([[0.5, 0.5, 0.0], [0.1, 0.9, 0.0]]), np.array([3.0, 1.0])
    found = jt.kernels.held_out_log_likelihood(topics, alpha, [0, 1, 2], [0, 0, 0], [2, 1, 0])
    assert found == pytest.approx(2 * np.log(0.4) + np.log(0.6), rel=1e-5)


def test_minibatches_have_one_shape_and_each_epoch_has_every_document_once():
    batches = list(F.minibatches(TRUTH.counts, 16, epochs=2, seed=1))
    assert len(batches) == 8 and len({(each.words.shape, each.counts.shape) for each in batches}) == 1
    epochs = [jax.tree.map(lambda *parts: np.concatenate(parts), *own) for own in (batches[:4], batches[4:])]
    for words, counts, documents in epochs:
        found = np.zeros((51, 30))
        np.add.at(found, (documents[:, None], words), counts)
        np.testing.assert_array_equal(found, np.vstack([TRUTH.counts.toarray(), np.zeros(30)]))
    assert epochs[0].documents.tolist() != epochs[1].documents.tolist()
    np.testing.assert_array_equal(
        next(F.minibatches(TRUTH.counts, 16, epochs=None, seed=1)).words, batches[0].words
    )
    with pytest.raises(jt.InputError, match="batch_size"):
        F.minibatches(TRUTH.counts, 0)


EXPLICIT_AXES = """
import contextlib, jax, numpy as np, jaxtopics as jt
from jaxtopics import functional as F, kernels
jax.config.update("jax_disable_most_optimizations", True)
key = jax.random.key(0)
truth = jt.random.sample_lda(key, num_documents=16, num_words=30, num_topics=3, length=12)
topics, arrays, em = np.asarray(truth.topics), F.to_padded(truth.counts), jt.LDA(3).algorithm("variational")
default = jt.LDA(3).algorithm(inner_steps=1)

def work(words, counts):
    gamma, phi, _ = kernels.e_step(topics, 0.1, words, counts)
    return (
        gamma,
        kernels.m_step(kernels.expected_counts(words, counts, phi, 30), 0.1),
        kernels.update_alpha(gamma, np.ones(3, np.float32)),
        kernels.held_out_log_likelihood(topics, 0.1, words, counts, counts),
        jax.grad(kernels.elbo_loss)(topics, 0.1, words, counts),
        F.run_steps(em, key, F.from_padded(words, counts, 30), 2)[0].topics,
        F.run_steps(default, key, F.from_padded(words, counts, 30, num_folds=2), 3)[0].topics,
    )

expected, mesh = jax.jit(work)(*arrays), jax.make_mesh((2,), ("documents",))
sharded = jax.device_put(arrays, jax.NamedSharding(mesh, jax.P("documents")))
for context in jax.set_mesh, contextlib.nullcontext:
    with context(mesh):
        found = jax.jit(work)(*sharded)
        eager = kernels.e_step(topics, 0.1, *sharded).gamma
    assert found[0].sharding.spec[0] == eager.sharding.spec[0] == "documents"
    for pair in zip((*found, eager), (*expected, expected[0])):
        np.testing.assert_allclose(*pair, rtol=5e-3, atol=1e-4)
"""


def test_kernels_and_packing_work_under_explicit_mesh_axes():
    settings = {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", EXPLICIT_AXES], env=os.environ | settings, check=True)
