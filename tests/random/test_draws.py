import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from jaxtopics import random
from jaxtopics.types import InputError

KEY = jax.random.key(0)
N = 100_003
RARE = 1e-4  # the p-value below which a seeded test fails


def log_gamma_cdf(y, alpha):
    # Where exp(y) underflows, P(X ≤ x) is x^α / Γ(α + 1) to machine precision.
    tail = np.exp(alpha * np.minimum(y, -50) - special.gammaln(alpha + 1))
    return np.where(y < -50, tail, special.gammainc(alpha, np.exp(y)))


def assert_frequencies(observed, probabilities):
    expected = probabilities / probabilities.sum() * observed.sum()
    assert not observed[expected == 0].any()
    assert stats.chisquare(observed[expected > 0], expected[expected > 0]).pvalue > RARE


def test_uniform_is_flat_and_open():
    draws = np.asarray(random.uniform(KEY, N))
    assert draws.dtype == np.float32 and draws.min() > 0 and draws.max() < 1
    assert stats.kstest(draws, "uniform").pvalue > RARE


def test_uniform_is_independent_across_positions_streams_and_neighbouring_seeds():
    base = np.asarray(random.uniform(KEY, N))
    others = [np.roll(base, lag) for lag in (1, 2, 32, 65_536)]
    others += [random.uniform(KEY, N, stream=stream) for stream in (1, 2, 2**30)]
    others += [random.uniform(jax.random.key(seed), N) for seed in (1, 2)]
    others += [random.uniform(jax.random.wrap_key_data(np.uint32([1, 0])), N)]
    for other in others:
        assert_frequencies(np.histogram2d(base, np.asarray(other), 32)[0].ravel(), np.ones(32 * 32))


def test_uniform_takes_every_kind_of_key():
    np.testing.assert_array_equal(random.uniform(jax.random.PRNGKey(0), N), random.uniform(KEY, N))
    first, second = (random.uniform(jax.random.key(seed, impl="rbg"), 4) for seed in (1, 2))
    assert not np.isin(first, second).any()


@pytest.mark.parametrize("alpha", [1e-4, 0.01, 0.5, 0.999, 1.0, 1.7, 30.0, 1e4])
def test_loggamma_has_the_gamma_distribution(alpha):
    draws = np.asarray(random.loggamma(KEY, alpha, N), np.float64)
    assert np.isfinite(draws).all()
    assert stats.kstest(log_gamma_cdf(draws, alpha), "uniform").pvalue > RARE


def test_loggamma_retries_each_entry_with_its_own_concentration():
    alpha = np.where(np.random.default_rng(0).random(N) < 0.5, 1, 1e4).astype(np.float32)
    np.testing.assert_array_equal(random.loggamma(KEY, alpha) > 6, alpha > 1)


def test_loggamma_ends_on_invalid_concentrations():
    draws = random.loggamma(KEY, jnp.asarray(np.resize([np.nan, -0.5, 0, np.inf, -3], N)))
    np.testing.assert_array_equal(draws, np.resize([np.nan, np.nan, -np.inf, np.inf, np.nan], N))


@pytest.mark.parametrize("scale", [1e-4, 0.01, 1.0, 1e4])
def test_dirichlet_moments(scale):
    alpha = scale * np.array([1.0, 2.0, 5.0])
    draws, logs = (
        np.asarray(f(KEY, alpha, (N,)), np.float64) for f in (random.dirichlet, random.log_dirichlet)
    )
    np.testing.assert_allclose(draws.sum(1), 1, atol=1e-6)
    np.testing.assert_allclose(np.exp(logs), draws, atol=1e-5)
    assert (abs(draws.mean(0) - alpha / alpha.sum()) < 4.5 * draws.std(0) / N**0.5).all()
    np.testing.assert_allclose(draws.var(0), stats.dirichlet.var(alpha), rtol=0.04)
    mean_log = special.digamma(alpha) - special.digamma(alpha.sum())
    assert (abs(logs.mean(0) - mean_log) < 4.5 * logs.std(0) / N**0.5).all()


def test_gradients_are_unbiased():
    size = 4000
    alpha = np.repeat(np.float32([1e-4, 0.3, 1, 4, 1e4])[:, None], size, 1)
    slopes = np.asarray(jax.jit(jax.grad(lambda a: random.loggamma(KEY, a).sum()))(alpha), np.float64)
    expected = special.polygamma(1, alpha[:, 0])  # of E log x = ψ(α)
    assert (abs(slopes.mean(1) - expected) < 4.5 * slopes.std(1) / size**0.5 + 1e-3 * expected).all()
    slope = jax.jit(jax.grad(lambda a: random.dirichlet(KEY, a, (size,))[:, 0].mean()))(
        np.float32([0.5, 1.5])
    )
    np.testing.assert_allclose(slope, [1.5 / 4, -0.5 / 4], rtol=0.06)


@pytest.mark.parametrize("size", [1, 10, 50, 300, 1100])
def test_pick_inverts_the_cumulative_sum_and_avoids_zero_weights(size):
    rng = np.random.default_rng(size)
    weights = (rng.gamma(0.2, size=(600, size)) * (rng.random((600, size)) < 0.3)).astype(np.float32)
    weights[np.arange(600), rng.integers(size, size=600)] += 0.1
    uniform = np.concatenate([np.tile([0, 1, 1 - 2**-24], 100), rng.random(300)]).astype(np.float32)
    index, rows = np.asarray(jax.jit(random.pick)(weights, uniform)), np.arange(600)
    assert index.dtype == np.int32 and (weights[rows, index] > 0).all()
    shares = weights / weights.sum(1, keepdims=True, dtype=np.float64)
    ends = shares.cumsum(1)[rows, index]
    assert (uniform <= ends + 1e-6).all() and (uniform >= ends - shares[rows, index] - 1e-6).all()


def test_categorical_frequencies():
    logits = 1000 + np.sin(np.arange(140.0)).reshape(2, 70).astype(np.float32)
    logits[:, [0, 17, 69]] = -np.inf
    draws = np.asarray(random.categorical(KEY, logits, (N, 2)))
    for row in range(2):
        assert_frequencies(
            np.bincount(draws[:, row], minlength=70), special.softmax(logits[row].astype(float))
        )


def test_counts_follow_the_enumerated_distribution():
    outcomes = np.array([n for n in itertools.product(range(6), repeat=5) if sum(n) == 5])
    weights, alpha = np.array([0, 2.0, 0, 3.0, 5.0]), np.array([0.05, 0.5, 1.0, 2.0, 0.7])
    for draws, probabilities in [
        (random.multinomial(KEY, 5, weights, 20_000), stats.multinomial.pmf(outcomes, 5, weights / 10)),
        (
            random.dirichlet_multinomial(KEY, 5, alpha, 20_000),
            stats.dirichlet_multinomial.pmf(outcomes, alpha, 5),
        ),
    ]:
        observed = np.bincount(np.asarray(draws) @ 6 ** np.arange(5), minlength=6**5)[
            outcomes @ 6 ** np.arange(5)
        ]
        assert observed.sum() == 20_000
        assert_frequencies(observed, probabilities)


def test_multinomial_totals_are_exact_beyond_float32():
    totals = np.resize([0, 1, 2**24 + 1, 2**31 - 1], 20_000)
    weights = np.array([0, 1e-3, 0.299, 0.7, 0])
    draws = np.asarray(random.multinomial(KEY, totals, weights))
    np.testing.assert_array_equal(draws.sum(1), totals)
    assert not draws[:, [0, 4]].any()
    for k in (1, 2, 3):
        z = (draws[2::4, k] - totals[2] * weights[k]) / np.sqrt(totals[2] * weights[k] * (1 - weights[k]))
        assert stats.kstest(z, "norm").pvalue > RARE


@pytest.mark.parametrize(
    "call",
    [
        lambda: random.dirichlet(KEY, 0.5),
        lambda: random.dirichlet(KEY, [0.5, -1]),
        lambda: random.loggamma(KEY, np.nan),
        lambda: random.multinomial(KEY, 2.5, [1, 1]),
        lambda: random.dirichlet_multinomial(KEY, 2**31, [1, 1]),
        lambda: random.dirichlet(KEY, np.ones((3, 2)), (4,)),
        lambda: random.loggamma(KEY, np.ones((3, 2)), (2,)),
        lambda: random.multinomial(KEY, np.ones(2, int), np.ones((3, 2))),
        lambda: random.pick(np.ones((3, 0)), 0.5),
        lambda: random.uniform(KEY, (2**16, 2**16)),
        lambda: random.uniform(KEY, 3, jnp.bfloat16),
        lambda: random.dirichlet_kl(np.ones(3), np.ones(1)),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(InputError):
        call()


def everything(key, alpha):
    logs = random.log_dirichlet(key, alpha, (3,))
    counts = random.dirichlet_multinomial(key, 7, alpha, (3,))
    index = random.categorical(key, alpha, (3,))
    return (
        random.loggamma_log_density(random.loggamma(key, alpha, (3, 70)), alpha),
        random.dirichlet_log_density(logs, alpha, from_logs=True),
        random.dirichlet_multinomial_log_density(counts, alpha),
        random.categorical_log_density(index, alpha),
        random.dirichlet_kl(random.fit_dirichlet(logs.mean(0), alpha), alpha)
        + random.dirichlet_entropy(alpha),
    )


@pytest.mark.parametrize(("x64", "dtype"), [(False, np.float32), (True, np.float32), (True, np.float64)])
def test_dtypes_are_kept_under_strict_promotion_and_vmap(x64, dtype):
    with jax.enable_x64(x64), jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        results = jax.eval_shape(jax.vmap(everything), jax.random.split(KEY, 2), np.ones((2, 70), dtype))
    assert {result.dtype for result in results} == {np.dtype(dtype)}


@pytest.mark.parametrize("sharded", ["keys", "alphas"])
def test_traces_inside_shard_map(sharded):
    spec = jax.P("shards")
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("shards",))
    specs = (spec, jax.P()) if sharded == "keys" else (jax.P(), spec)
    run = jax.shard_map(lambda k, a: everything(k[0], a[0])[:4], mesh=mesh, in_specs=specs, out_specs=spec)
    results = jax.eval_shape(run, KEY[None], np.ones((1, 70), np.float32))
    assert [result.shape for result in results] == [(3, 70), (3,), (3,), (3,)]


def test_lowers_for_accelerators():
    lowered = (
        jax.jit(everything).trace(KEY, np.ones(70, np.float32)).lower(lowering_platforms=("cuda", "tpu"))
    )
    assert "callback" not in lowered.as_text()


def test_float64_draws_under_vmap_equal_the_single_ones():
    with jax.enable_x64():
        keys = jax.random.split(KEY, 2)
        draws = np.asarray(jax.vmap(lambda key: random.loggamma(key, 0.3, 5000))(keys))
        np.testing.assert_allclose(draws[1], random.loggamma(keys[1], 0.3, 5000), rtol=1e-9)
    assert draws.dtype == np.float64
    assert stats.kstest(log_gamma_cdf(draws.ravel(), 0.3), "uniform").pvalue > RARE
