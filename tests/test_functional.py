import subprocess
import sys
from functools import partial

import chex
import jax
import numpy as np
import pytest
from jax.experimental.sparse import BCOO

import jaxtopics as jt
from jaxtopics import functional as F
from jaxtopics.convert import from_topics

pytestmark = pytest.mark.usefixtures("quick_compilation")

KEY = jax.random.key(0)
TRUTH = jt.random.sample_lda(
    KEY, num_documents=96, num_words=30, num_topics=3, length=25, alpha=0.1, eta=0.05, keep_order=True
)
WORDS, COUNTS = F.to_padded(TRUTH.counts)
MESH = jax.sharding.AbstractMesh((4,), ("documents",), (jax.sharding.AxisType.Auto,))
EM = jt.LDA(3, alpha=0.1, eta=0.05).algorithm("variational")


def worst_distance(topics):
    return (np.abs(TRUTH.topics[:, None] - np.asarray(topics)[None]).sum(2) / 2).min(1).max()


@jax.jit
def statistics(words, counts):
    data = F.from_padded(words, counts, 30)
    parameters = EM.start(KEY, F.from_padded(WORDS, COUNTS, 30), None)
    return F.statistics(EM, parameters, data)


def test_fit_is_the_same_code_as_run_steps():
    start = TRUTH.topics + 0.05
    fitted = jt.fit(EM.priors, TRUTH.counts, method="variational", topics=start, max_steps=4, tolerance=0)

    @jax.jit
    def fit(dense):
        data = F.from_bcoo(BCOO.fromdense(dense, nse=TRUTH.counts.nnz + 5), max_entries=WORDS.shape[1])
        return F.run_steps(EM, KEY, data, 4, start)

    parameters, info = fit(TRUTH.counts.toarray())
    chex.assert_trees_all_close(parameters, fitted.parameters, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(info.objective, fitted.history.objective, rtol=1e-4)


def test_vmap_trains_on_several_corpora():
    algorithm = jt.LDA(3).algorithm()

    @jax.jit
    @jax.vmap
    def fit(words):
        return F.run_steps(algorithm, KEY, F.from_padded(words, COUNTS, 30, num_folds=2), 40)[0].topics

    plain, mirrored = fit(np.stack([WORDS, 29 - WORDS]))
    assert worst_distance(plain) < 0.1 and worst_distance(mirrored[:, ::-1]) < 0.1


def test_the_sampler_runs_on_padded_tokens():
    @jax.jit
    def fit(tokens, present):
        sampler = jt.LDA(3, 0.1, 0.05).algorithm("gibbs")
        return F.run_steps(sampler, KEY, F.from_tokens(tokens, present, 30), 100, TRUTH.topics + 0.05)[0]

    present = np.arange(25) < np.arange(96)[:, None]
    parameters = fit(TRUTH.words.reshape(96, 25), present)
    assert worst_distance(parameters.topics) < 0.1
    assert parameters.sizes.sum() == pytest.approx(present.sum(), rel=1e-4)


def test_statistics_add():
    first = np.arange(96)[:, None] < 40
    parts = statistics(WORDS, COUNTS * first) + statistics(WORDS, COUNTS * ~first)
    whole = statistics(WORDS, COUNTS)
    chex.assert_trees_all_close(
        (parts.by_word, parts.objective), (whole.by_word, whole.objective), rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize("n_batch", [0, 1])
def test_a_bcoo_matrix_keeps_its_counts(n_batch):
    dense = TRUTH.counts.toarray()
    data = jax.jit(lambda x: F.from_bcoo(BCOO.fromdense(x, nse=30 if n_batch else 2000, n_batch=n_batch)))(
        dense
    )
    words, counts, documents = jax.device_get(data.folds[0][0][0].blocks)
    rebuilt = np.zeros(dense.shape)
    np.add.at(rebuilt, (documents[..., None], words), counts)
    np.testing.assert_array_equal(rebuilt, dense)


def test_what_cannot_be_checked_while_tracing_gives_nan():
    assert np.isnan(statistics(np.where(WORDS[0, 0] == WORDS, 30, WORDS), COUNTS).objective)
    cramped = jax.jit(lambda x: F.from_bcoo(BCOO.fromdense(x, nse=2000), max_entries=2))(
        TRUTH.counts.toarray()
    )
    assert np.isnan(cramped.num_tokens)


def fit_in_parts(algorithm, words, counts):
    run = F.Summed("documents")
    data = run.join(F.from_padded(words, counts, 30, num_folds=min(algorithm.num_folds, 2)))
    return F.run_steps(algorithm, KEY, data, 6, run=run)[0]


def test_parts_summed_over_an_axis_give_the_fit_of_the_whole():
    alpha = np.random.default_rng(0).uniform(0.05, 2, (96, 3))  # by document, so their numbers matter
    algorithm = jt.LDA(3, alpha).algorithm("variational")
    whole = jax.jit(lambda: F.run_steps(algorithm, KEY, F.from_padded(WORDS, COUNTS, 30), 6)[0])()
    parts = jax.jit(jax.vmap(partial(fit_in_parts, algorithm), out_axes=None, axis_name="documents"))
    chex.assert_trees_all_close(
        parts(WORDS.reshape(4, 24, -1), COUNTS.reshape(4, 24, -1)), whole, rtol=2e-3, atol=1e-5
    )


@pytest.mark.parametrize("method", ["crossfit", "variational", "online", "gibbs"])
def test_a_fit_lowers_inside_shard_map_with_replicated_results(method):
    algorithm = jt.LDA(3).algorithm(method)

    def fit(words, counts):
        if method != "gibbs":
            return fit_in_parts(algorithm, words, counts)
        run = F.Summed("documents")
        return F.run_steps(algorithm, KEY, run.join(F.from_tokens(words, counts > 0, 30)), 6, run=run)[0]

    program = jax.jit(jax.shard_map(fit, mesh=MESH, in_specs=jax.P("documents"), out_specs=jax.P()))
    assert "all_reduce" in program.trace(WORDS, COUNTS).lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.parametrize("gradient", ["implicit", "unrolled"])
def test_gradients_pass_through_shard_map(gradient):
    def elbo(topics, words, counts):
        result = jt.kernels.e_step(topics, 0.1, words, counts, gamma=1.0, gradient=gradient)
        return jax.lax.psum(result.elbo.sum(), "documents")

    parts = jax.P("documents")
    total = jax.shard_map(elbo, mesh=MESH, in_specs=(jax.P(), parts, parts), out_specs=jax.P())
    assert jax.eval_shape(jax.grad(total), TRUTH.topics, WORDS, COUNTS).shape == TRUTH.topics.shape


@pytest.mark.parametrize("method", ["crossfit", "variational", "online", "gibbs"])
def test_results_are_float64_when_the_caller_turns_it_on(method):
    with jax.enable_x64(True), jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        algorithm = jt.LDA(3).algorithm(method)
        data = algorithm.pack(jt.Corpus.from_counts(TRUTH.counts))
        data = F.Packed(data.folds[:2], data.word_counts, data.num_documents)
        shapes = jax.eval_shape(partial(F.run_steps, num_steps=6), algorithm, KEY, data)
    assert {leaf.dtype for leaf in jax.tree.leaves(shapes)} == {np.dtype(np.float64)}


def test_a_float64_fit_has_float64_precision():
    with jax.enable_x64(True):
        fitted = jt.fit(jt.LDA(3), TRUTH.counts, method="variational", max_steps=3)
        np.testing.assert_allclose(np.asarray(fitted.topics).sum(1), 1, atol=1e-13)
        np.testing.assert_allclose(fitted.transform(TRUTH.counts).sum(1), 1, atol=1e-13)


def test_fitted_models_are_pytrees_and_another_vocabulary_compiles_nothing():
    first, second = (
        from_topics(TRUTH.topics + n, [f"{letter}{i}" for i in range(30)]) for n, letter in enumerate("ab")
    )

    @jax.jit
    @chex.assert_max_traces(n=1)
    def largest(fitted):
        return fitted.topics.max(), fitted

    assert largest(first)[0] > largest(second)[0]
    assert largest(second)[1].vocabulary != first.vocabulary
    assert jax.tree.map(np.asarray, second).vocabulary == second.vocabulary


def test_importing_the_package_loads_no_optional_library():
    code = "import sys, jaxtopics.functional, jaxtopics.convert; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"optax", "regex", "sklearn", "gensim", "tomotopy"} & set(loaded)
