"""What every model and method must do. A row is traced once and fitted once, and its checks share both."""

from functools import cached_property
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.algorithms.base import run_steps
from jaxtopics.layout import platform
from tests.compilations import count_compilations
from tests.contract.case import all_cases, tiny_corpus
from tests.lowered import adds_floats

KEYS = np.array([[0, 1], [0, 2]], np.uint32)


class Row:
    def __init__(self, case):
        self.case, self.corpus = case, case.corpus()
        self.changed = jax.tree.map(lambda x: x * 0.9 if np.asarray(x).dtype.kind == "f" else x, case.model)
        self.algorithm = self.algorithm_of(case.model)
        self.state_types = []  # before and after each step that `program` traces

    def algorithm_of(self, model):
        bound = model.bind(self.corpus, **self.case.side_info)
        return bound.algorithm(self.case.method, **self.case.options).adapt(self.corpus)

    def fit(self, model=None, seed=0, **more):
        case = self.case
        return jt.fit(
            model or case.model, self.corpus, method=case.method, seed=seed,
            options=case.options, num_threads=1, **case.side_info, **{"max_steps": case.steps} | more,
        )  # fmt: skip

    @cached_property
    def fitted(self):
        return self.fit()

    @cached_property
    def data(self):
        """As a caller gets it on an accelerator."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                platform, "current_device", lambda: SimpleNamespace(platform="gpu", memory_stats=dict)
            )
            return self.algorithm.pack(self.corpus)

    @cached_property
    def pairs(self):
        """The algorithm's leaves that the changed prior alters, by position, each with both its values."""
        both = zip(*map(jax.tree.leaves, (self.algorithm, self.algorithm_of(self.changed))), strict=True)
        return {i: np.stack(pair) for i, pair in enumerate(both) if not np.array_equal(*pair)}

    @cached_property
    def program(self):
        """Two whole fits, with different keys and priors, as `jit` of `vmap` of `scan`."""
        step = type(self.algorithm).step

        def watched_step(algorithm, key, state, data, **options):
            new, info = step(algorithm, key, state, data, **options)
            self.state_types.append([jax.tree.flatten(jax.tree.map(jax.typeof, s)) for s in (state, new)])
            return new, info

        def fit(key, changes, algorithm, data):
            leaves, structure = jax.tree.flatten(algorithm)
            algorithm = structure.unflatten([changes.get(i, leaf) for i, leaf in enumerate(leaves)])
            return run_steps(algorithm, jax.random.wrap_key_data(key), data, self.case.steps)

        program = jax.jit(jax.vmap(fit, (0, 0, None, None)))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(type(self.algorithm), "step", watched_step)
            self.traced = program.trace(KEYS, self.pairs, self.algorithm, self.data)
        return program


@pytest.fixture(scope="module", params=all_cases(), ids=str)
def row(request, quick_compilation):
    """Everything runs under strict promotion. Two groups of folds keep compilation short."""
    row = Row(request.param)
    num_folds = min(row.algorithm.num_folds, 2 * row.algorithm.folds_at_once)
    with (
        pytest.MonkeyPatch.context() as patch,
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        patch.setattr(type(row.algorithm), "num_folds", num_folds, raising=False)
        yield row


def assert_distributions(rows):
    assert np.isfinite(rows).all() and (np.asarray(rows) >= 0).all()
    np.testing.assert_allclose(np.asarray(rows).sum(-1), 1, atol=1e-4)


def assert_same(actual, expected):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    jax.tree.map(np.testing.assert_array_equal, actual, expected)


def test_fits_run_under_jit_vmap_and_scan_and_compile_once(row):
    parameters, info = jax.device_get(row.program(KEYS, row.pairs, row.algorithm, row.data))
    assert_distributions(parameters.topics)
    assert info.objective.shape == (2, row.case.steps) and np.isfinite(info.objective).all()
    with count_compilations() as compiled:
        swapped = row.program(*jax.tree.map(lambda x: x[::-1], (KEYS, row.pairs)), row.algorithm, row.data)
    assert compiled == []
    np.testing.assert_allclose(np.asarray(swapped[0].topics)[::-1], parameters.topics, atol=1e-4)


def test_a_step_keeps_the_structure_of_the_state(row):
    assert row.program and row.state_types
    for before, after in row.state_types:
        assert before == after


def test_it_lowers_for_accelerators_without_calling_the_host_or_adding_floats_in_any_order(row):
    assert row.program
    for accelerator in ("cuda", "tpu"):
        lowered = row.traced.lower(lowering_platforms=(accelerator,)).as_text()
        assert "callback" not in lowered and not adds_floats(lowered)


def test_fit_gives_valid_topics(row):
    fitted = row.fitted
    assert fitted.topics.shape[1] == row.corpus.num_words and fitted.topics.dtype == np.float32
    assert_distributions(fitted.topics)
    assert fitted.vocabulary == row.corpus.vocabulary
    assert 0 < len(fitted.history) <= row.case.steps and np.isfinite(fitted.history.objective).all()


def test_a_seed_repeats_and_a_changed_prior_compiles_nothing(row):
    first = row.fitted
    with count_compilations() as compiled:
        again, changed = row.fit(), row.fit(row.changed)
        row.fit(seed=1)
    assert compiled == []
    assert_same(again.parameters, first.parameters)
    leaves = zip(*map(jax.tree.leaves, (changed.parameters, first.parameters)), strict=True)
    assert not row.pairs or not all(np.array_equal(*pair) for pair in leaves)


def test_proportions_sum_to_one_and_do_not_depend_on_the_batch(row):
    proportions = row.fitted.transform(row.corpus)
    assert len(proportions) == len(row.corpus)
    assert_distributions(proportions)
    others = np.arange(len(row.corpus))[:0:-1]
    np.testing.assert_allclose(row.fitted.transform(row.corpus[others]), proportions[others], atol=1e-5)


def test_a_saved_model_loads_whole(row, tmp_path):
    row.fitted.save(tmp_path / "model.npz")
    loaded = jt.load(tmp_path / "model.npz")
    assert type(loaded) is type(row.fitted) and loaded.vocabulary == row.fitted.vocabulary
    assert_same(loaded, row.fitted)
    np.testing.assert_array_equal(loaded.transform(row.corpus), row.fitted.transform(row.corpus))


def test_a_fit_resumes_from_its_checkpoint(row, tmp_path):
    last = len(row.fitted.history) - 2
    row.fit(checkpoint=tmp_path / "fit.npz", callback=lambda progress: progress.step >= last)
    assert_same(row.fit(checkpoint=tmp_path / "fit.npz").parameters, row.fitted.parameters)


def test_it_samples_a_corpus(row):
    counts = row.fitted.sample(5, 9, seed=1).counts
    assert counts.shape == (5, row.corpus.num_words)
    np.testing.assert_array_equal(counts.sum(1), 9)
    assert (counts != row.fitted.sample(5, 9, seed=1).counts).nnz == 0
    assert (counts != row.fitted.sample(5, 9, seed=2).counts).nnz > 0


def test_it_predicts_new_documents_far_better_than_a_blind_guess(row):
    """The themes' own perplexity is about 6, and that of uniform topics is 12. The unigram can do no better."""
    fitted, new = row.fit(max_steps=None), tiny_corpus(seed=1)
    is_unigram = isinstance(row.case.model, jt.Unigram)
    assert 5 < fitted.perplexity(new) < (12.5 if is_unigram else 9)
