import jax
import numpy as np
import pytest
from scipy import special

from jaxtopics.kernels.special import digamma, gammaln

X = np.geomspace(1e-6, 1e12, 2000)


@pytest.mark.parametrize(("ours", "theirs"), [(digamma, special.digamma), (gammaln, special.gammaln)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 3e-6), (np.float64, 1e-12)])
def test_values_match_scipy(ours, theirs, dtype, tolerance):
    with jax.enable_x64(dtype is np.float64):
        values = ours(X.astype(dtype))
    assert values.dtype == dtype
    np.testing.assert_allclose(values, theirs(X), rtol=tolerance, atol=tolerance)


def test_derivatives_match_scipy():
    x = X[X < 1e9].astype(np.float32)
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(digamma)))(x), special.polygamma(1, x), rtol=1e-4)
    np.testing.assert_allclose(
        jax.jit(jax.vmap(jax.grad(gammaln)))(x), special.digamma(x), rtol=1e-5, atol=1e-5
    )
