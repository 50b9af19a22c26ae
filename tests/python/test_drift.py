"""Long sums stay within 1e-5 of the sum of their terms' magnitudes, and products within 1e-4, as JAX writes them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

from helpers import jitted, random

LONG = 2_000_000


def test_the_deviation_of_long_columns():
    pressure = 101325 + 30 * random(100_000, 24)
    assert_allclose(jitted(lambda x: x.std(axis=0), pressure), pressure.std(axis=0, dtype=float), rtol=1e-4)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(LONG,), (LONG // 8, 8)])
def test_a_running_sum(shape, reverse):
    x = np.full(shape, 0.1, np.float32)
    sums = jitted(lambda x: lax.cumsum(x, reverse=reverse), x)
    assert_allclose(sums[::-1] if reverse else sums, x.cumsum(0, dtype=float), rtol=1e-5)


@pytest.mark.generated_code
def test_a_running_count_passes_the_last_whole_float():
    assert jitted(lambda: jnp.cumsum(jnp.ones((2**24 + 2**20, 2)), axis=0)[-1, 0]) == 2**24 + 2**20


def test_a_running_logsumexp_keeps_growing():
    assert_allclose(jitted(lax.cumlogsumexp, np.zeros(LONG, np.float32)), np.log1p(np.arange(LONG)), rtol=1e-5)


def test_a_running_product():
    x = np.full(LONG, 1 + 2**-20, np.float32)
    assert_allclose(jitted(jnp.cumprod, x), x.cumprod(dtype=float), rtol=1e-5)


def test_a_combiner_of_several_values():
    def merge(a, b):
        count = a[0] + b[0]
        return count, a[1] + (b[1] - a[1]) * b[0] / jnp.maximum(count, 1)

    x = 1000 + np.linspace(0, 1, LONG, dtype=np.float32)
    count, mean = jitted(lambda x: lax.reduce((jnp.ones_like(x), x), (0.0, 0.0), merge, (0,)), x)
    assert count == LONG
    assert_allclose(mean, x.mean(dtype=float), rtol=1e-5)


def test_a_combiner_with_a_branch():
    def add(a, b):
        return lax.cond(a > b, lambda: a + b, lambda: b + a)

    x = np.full(LONG // 10, 0.1, np.float32)
    assert_allclose(jitted(lambda x: lax.reduce(x, 0.0, add, (0,)), x), x.sum(dtype=float), rtol=1e-5)


@pytest.mark.parametrize("segments", [4, 2 * LONG])
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    ("dtype", "rtol"), [(np.float32, 1e-5), (np.complex64, 1e-5), (jnp.bfloat16, 2**-8), (np.float64, 2e-14)]
)
def test_sums_by_segments(dtype, rtol, is_sorted, segments):
    x = np.full(LONG // 4, 0.1, dtype)
    ids = np.sort(np.arange(len(x)) % 4) if is_sorted else np.arange(len(x)) % 4
    with jax.enable_x64(dtype == np.float64):
        sums = jitted(lambda x, ids: jax.ops.segment_sum(x, ids, segments, indices_are_sorted=is_sorted), x, ids)
    assert_allclose(sums[:4].astype(complex), complex(x[0]) * len(x) / 4, rtol=rtol)
    assert not sums[4:].any()


@pytest.mark.parametrize("rows", [4_000, 200_000])
def test_the_gradient_of_an_embedding_with_one_common_token(rows):
    tokens = np.where(np.arange(60_000) % 8 == 0, np.arange(60_000) % rows, 3)
    gradient = jitted(jax.grad(lambda table: 0.1 * table[tokens].sum()), np.zeros((rows, 16), np.float32))
    assert_allclose(gradient[:, 5], float(np.float32(0.1)) * np.bincount(tokens, minlength=rows), rtol=1e-5)


@pytest.mark.parametrize("size", [4, 1000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_long_scatter_keeps_infinities_and_signed_zeros(dtype, size):
    updates = np.tile(np.array([1, 1, 1, -0.0], dtype), 50)
    updates[[0, 1, 101]] = np.inf, np.inf, -np.inf
    with jax.enable_x64(dtype == np.float64):
        sums = jitted(lambda x, u: x.at[jnp.arange(200) % 4].add(u), np.full(size, -0.0, dtype), updates)
    np.testing.assert_array_equal(sums[:4], [np.inf, np.nan, 50, 0])
    assert np.signbit(sums[3:]).all()


@pytest.mark.generated_code
@pytest.mark.parametrize("width", [1, 40])
def test_a_gram_matrix(width):
    x = np.full((LONG // 4, width), 0.1, np.float32)
    assert_allclose(jitted(lambda x: x.T @ x, x), float(x[0, 0]) ** 2 * len(x), rtol=1e-4)
