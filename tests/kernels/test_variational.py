import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import special
from sklearn.decomposition import LatentDirichletAllocation

import jaxtopics as jt
from jaxtopics.functional import to_padded
from jaxtopics.kernels import e_step, elbo_loss
from tests.compilations import count_compilations

pytestmark = pytest.mark.usefixtures("quick_compilation")

SPORTS_AND_POLITICS = np.array([[0.30, 0.25, 0.10, 0.30, 0.01, 0.04], [0.01, 0.01, 0.15, 0.25, 0.20, 0.38]])
ALPHA = np.array([0.8, 0.2])
# The third document is padded and the last is empty.
WORDS = np.array([[0, 3, 4], [4, 5, 2], [1, 0, 0], [0, 0, 0]])
COUNTS = np.array([[1.0, 1, 1], [3, 1, 2], [2, 0, 0], [0, 0, 0]])
GRADIENTS = pytest.mark.parametrize("gradient", ["implicit", "unrolled"])


def log_probability(tokens):
    """By summing over every assignment of topics."""
    total = 0
    for topics in map(list, itertools.product(range(2), repeat=len(tokens))):
        posterior = ALPHA + np.bincount(topics, minlength=2)
        prior = np.exp(special.betaln(*posterior) - special.betaln(*ALPHA))
        total += prior * SPORTS_AND_POLITICS[topics, tokens].prod()
    return np.log(total)


def summary(topics, alpha, counts, **options):
    """A number that depends on every output."""
    gamma, phi, elbo = e_step(topics, alpha, WORDS, counts, **options)
    return jax.numpy.sin(gamma).sum() + (phi[..., 0] ** 2).sum() + elbo.sum()


def test_the_e_step_agrees_with_scikit_learn():
    counts = jt.random.sample_lda(
        jax.random.key(0), num_documents=45, num_words=80, num_topics=4, length=40
    ).counts
    peer = LatentDirichletAllocation(4, doc_topic_prior=0.3, max_iter=3, random_state=0).fit(counts)
    peer.set_params(mean_change_tol=1e-8, max_doc_update_iter=5000)
    gamma = e_step(
        peer.exp_dirichlet_component_, 0.3, *to_padded(counts), gamma=1.0, max_steps=5000, tolerance=1e-8
    ).gamma
    np.testing.assert_allclose(gamma, peer.transform(counts, normalize=False), atol=1e-3)


def test_the_elbo_is_just_below_the_enumerated_log_probability():
    assert log_probability([0, 3, 4]) == pytest.approx(np.log(0.00205024))
    exact = np.array(
        [log_probability(np.repeat(w, c.astype(int))) for w, c in zip(WORDS, COUNTS, strict=True)][:3]
    )
    elbo = np.asarray(e_step(SPORTS_AND_POLITICS, ALPHA, WORDS, COUNTS).elbo)
    assert (elbo[:3] < exact).all() and (elbo[:3] > exact - 1).all()
    assert elbo[3] == pytest.approx(0, abs=1e-5)


def test_the_elbo_is_the_sum_of_its_five_terms():
    gamma, phi, elbo = (np.float64(x[1]) for x in e_step(SPORTS_AND_POLITICS, ALPHA, WORDS, COUNTS))
    logs, weights = special.digamma(gamma) - special.digamma(gamma.sum()), COUNTS[1][:, None] * phi
    expected = (
        (ALPHA - 1) @ logs - special.betaln(*ALPHA)
        + (weights * (logs + np.log(SPORTS_AND_POLITICS.T[WORDS[1]]) - np.log(phi))).sum()
        - (gamma - 1) @ logs + special.betaln(*gamma)
    )  # fmt: skip
    assert elbo == pytest.approx(expected, abs=1e-4)


def test_no_update_lowers_the_elbo_and_none_compiles_again():
    e_step(SPORTS_AND_POLITICS, ALPHA, WORDS, COUNTS)
    with count_compilations() as compiled:
        bounds = [
            e_step(SPORTS_AND_POLITICS, ALPHA, WORDS, COUNTS, max_steps=n, tolerance=0.0).elbo
            for n in range(9)
        ]
    assert compiled == []
    assert (np.diff(bounds, axis=0) > -1e-5).all() and (bounds[-1] > bounds[0])[:3].all()


def test_a_document_gets_the_same_result_alone_in_a_block_or_across_rows():
    block = e_step(SPORTS_AND_POLITICS, ALPHA, WORDS, COUNTS)
    alone = e_step(SPORTS_AND_POLITICS, ALPHA, WORDS[1], COUNTS[1])
    rows = e_step(
        SPORTS_AND_POLITICS, ALPHA, WORDS[1][:, None], COUNTS[1][:, None], documents=np.zeros(3, int)
    )
    np.testing.assert_allclose(
        np.vstack([alone.gamma, rows.gamma]), np.tile(block.gamma[1], (4, 1)), rtol=1e-5
    )
    np.testing.assert_allclose([alone.elbo, rows.elbo.sum()], block.elbo[1], rtol=1e-5)
    np.testing.assert_allclose(block.gamma[3], ALPHA)


def test_wide_documents_in_several_blocks_satisfy_the_update():
    rng = np.random.default_rng(0)
    words, counts = rng.integers(0, 6, (7, 200)), rng.poisson(0.1, (7, 200))
    gamma, phi, _ = e_step(SPORTS_AND_POLITICS, ALPHA, words, counts, tolerance=1e-6)
    np.testing.assert_allclose(gamma, ALPHA + np.einsum("dn,dnk->dk", counts, phi), rtol=1e-4)


@GRADIENTS
def test_gradients_agree_with_finite_differences(gradient):
    with jax.enable_x64(True):
        function = jax.jit(partial(summary, max_steps=300, tolerance=1e-14, gradient=gradient))
        inputs = [SPORTS_AND_POLITICS, ALPHA, COUNTS]
        found = jax.grad(function, (0, 1, 2))(*inputs)
        for position, values in enumerate(inputs):
            assert found[position].dtype == np.float64
            for index in np.ndindex(values.shape):
                nudge = np.zeros(values.shape)
                nudge[index] = 1e-6
                above, below = (
                    float(function(*inputs[:position], values + change, *inputs[position + 1 :]))
                    for change in (nudge, -nudge)
                )
                assert np.asarray(found[position])[index] == pytest.approx((above - below) / 2e-6, 1e-4, 1e-5)


def test_unrolled_steps_have_forward_derivatives():
    function = jax.jit(partial(summary, SPORTS_AND_POLITICS, counts=COUNTS, max_steps=3, gradient="unrolled"))
    np.testing.assert_allclose(jax.jacfwd(function)(ALPHA), jax.grad(function)(ALPHA), rtol=1e-4)


@GRADIENTS
def test_gradients_are_finite_on_padding_tiny_priors_and_words_that_one_topic_lacks(gradient):
    lopsided = SPORTS_AND_POLITICS * np.array([[1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1]])
    only_politics = COUNTS * (WORDS >= 4)  # the padding's word is then all but impossible

    def loss(topics, alpha, counts):
        gamma, _, elbo = e_step(topics, alpha, np.where(WORDS == 2, 0, WORDS), counts, gradient=gradient)
        return jax.numpy.log(gamma).sum() + elbo.sum()

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        function = jax.jit(jax.value_and_grad(loss, (0, 1, 2)))
        for topics, counts in [
            (SPORTS_AND_POLITICS, COUNTS),
            (lopsided, only_politics),
            (lopsided, 0 * COUNTS),
        ]:
            for alpha in (1e-4, 0.01, 1e4):
                for values in jax.tree.leaves(function(topics, np.full(2, alpha), counts)):
                    assert np.isfinite(values).all()


def test_the_implicit_gradient_is_bounded_short_of_the_fixed_point():
    """Two like topics under a small α: the even start is a saddle, which repels."""
    alike = np.array([[0.5, 0.5], [0.5001, 0.4999]])
    slope = jax.jit(jax.grad(lambda topics: e_step(topics, 0.01, [0], [1.0], max_steps=1).gamma[0]))(alike)
    assert 0 < slope[0, 0] < 10


def test_the_implicit_gradient_is_the_same_across_rows():
    def first_gamma(topics, words, counts, documents):
        return e_step(topics, ALPHA, words, counts, documents=documents, tolerance=1e-7).gamma[0, 0]

    slope = partial(jax.jit(jax.grad(first_gamma)), SPORTS_AND_POLITICS)
    rows = slope(WORDS[0][:, None], COUNTS[0][:, None], np.zeros(3, int))
    np.testing.assert_allclose(rows, slope(WORDS[:1], COUNTS[:1], None), rtol=1e-3, atol=1e-5)


def test_the_implicit_gradient_needs_no_more_memory_for_more_steps():
    def memory(gradient, steps):
        function = jax.jit(jax.grad(partial(summary, max_steps=steps, tolerance=0.0, gradient=gradient)))
        return (
            function.lower(SPORTS_AND_POLITICS, ALPHA, COUNTS).compile().memory_analysis().temp_size_in_bytes
        )

    assert memory("implicit", 10_000) == memory("implicit", 10) < memory("unrolled", 10_000) / 10


def test_the_loss_has_the_gradient_of_the_elbo():
    def through_the_fixed_point(topics, alpha, words, counts, **options):
        return -e_step(topics, alpha, words, counts, **options).elbo.sum() / counts.sum()

    found, expected = (
        jax.jit(jax.value_and_grad(partial(loss, tolerance=1e-7), (0, 1, 3)))(
            SPORTS_AND_POLITICS, ALPHA, WORDS, COUNTS
        )
        for loss in (elbo_loss, through_the_fixed_point)
    )
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-4), found, expected)


def test_optax_recovers_planted_topics_from_the_loss():
    truth = jt.random.sample_lda(
        jax.random.key(0), num_documents=200, num_words=6, num_topics=2, length=60, topics=SPORTS_AND_POLITICS
    )
    optimiser = optax.adam(0.1)

    @jax.jit
    def train(logits, words, counts):
        def step(carry, _):
            logits, state = carry
            slope = jax.grad(lambda x: elbo_loss(jax.nn.softmax(x), 0.1, words, counts, max_steps=20))(logits)
            updates, state = optimiser.update(slope, state)
            return (optax.apply_updates(logits, updates), state), None

        return jax.nn.softmax(jax.lax.scan(step, (logits, optimiser.init(logits)), length=150)[0][0])

    start = np.zeros((2, 6), np.float32)
    start[0, 0] = 0.3
    np.testing.assert_allclose(train(start, *to_padded(truth.counts)), SPORTS_AND_POLITICS, atol=0.03)


def test_an_unknown_word_spoils_its_own_document_alone():
    words = np.where(WORDS == 5, 6, WORDS)
    words[2, 1:] = -1, 99  # padding may hold anything
    gamma = e_step(SPORTS_AND_POLITICS, ALPHA, words, COUNTS).gamma
    assert np.isnan(gamma).any(1).tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counts": COUNTS[:2]}, r"counts \(2, 3\)"),
        ({"alpha": np.ones(3)}, r"alpha has shape \(3,\)"),
        ({"words": COUNTS}, "integer ids"),
        ({"gradient": "exact"}, "'implicit' or 'unrolled'"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(jt.InputError, match=message):
        e_step(**{"topics": SPORTS_AND_POLITICS, "alpha": ALPHA, "words": WORDS, "counts": COUNTS, **change})


def test_the_loss_keeps_rising_as_a_present_word_loses_its_probability():
    def loss(logit):
        topics = jax.nn.softmax(jnp.zeros((3, 4)).at[:, 0].set(logit))
        return jt.kernels.elbo_loss(topics, 0.5, jnp.array([0, 1]), jnp.array([6.0, 2.0]))

    losses, slopes = jax.vmap(jax.value_and_grad(loss))(jnp.array([-20.0, -40, -60, -70, -80, -85, -200]))
    np.testing.assert_allclose(np.diff(losses[:-1]), 0.75 * np.array([20, 20, 10, 10, 5]), rtol=1e-4)
    np.testing.assert_allclose(slopes[:-1], -0.75, rtol=1e-4)
    assert losses[-2] < losses[-1] < np.inf and np.isfinite(slopes[-1])
    at_zero = jax.grad(jt.kernels.elbo_loss)(
        jnp.array([[0, 1.0], [0, 1.0]]), 0.5, jnp.array([0, 1]), jnp.ones(2)
    )
    assert np.isfinite(at_zero).all() and (at_zero[:, 0] < at_zero[:, 1]).all()


@pytest.mark.parametrize("narrow", [jnp.bfloat16, jnp.float16])
def test_narrow_topics_leave_the_sums_in_float32(narrow):
    rng = np.random.default_rng(0)
    topics = jnp.asarray(rng.dirichlet(np.ones(300), 5), narrow)
    inputs = 0.1, np.arange(300), rng.integers(1, 600, 300)
    found, wide = (jt.kernels.e_step(each, *inputs) for each in (topics, topics.astype(jnp.float32)))
    jax.tree.map(lambda *pair: np.testing.assert_array_equal(*pair, strict=True), found, wide)
    ones = jnp.ones((3000, 2), narrow)
    assert jt.kernels.expected_counts(np.zeros(3000, int), ones[:, 0], ones, 1).tolist() == [[3000], [3000]]
    assert jax.grad(jt.kernels.elbo_loss)(topics, *inputs).dtype == narrow


def test_a_block_of_the_wrong_shape_is_refused():
    likelihood, counts, alpha = (
        np.ones((2, 5, 3), np.float32),
        np.ones((2, 5), np.float32),
        np.ones((2, 3), np.float32),
    )
    with pytest.raises(AssertionError, match="shape"):
        jt.kernels.fold_in(likelihood, counts[:1], alpha)  # It would broadcast.
