"""Weights are packed once, and a packed copy never outlives the numbers that it was made of."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from helpers import random

pytestmark = pytest.mark.generated_code

X, W = random(16, 1024), random(1024, 768)
multiply = jax.jit(lambda x, w: x @ w.astype(np.float32))


def packed_bytes():
    return jax.devices()[0].memory_stats()["bytes_reserved"]


def thrice(fn, *args):
    first, *rest = (np.array(fn(*args)) for _ in range(3))
    assert_array_equal(rest, [first, first])
    return first


def assert_product(result, w):
    assert_allclose(result, X @ np.asarray(w, np.float32), atol=1e-3)


def unshared(w):
    """A copy in Rabbet's own memory. A NumPy array that happens to be aligned is borrowed, and so never packed."""
    return jnp.asarray(w) * 1


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, np.int8])
def test_an_argument_that_comes_back_is_kept_at_its_own_size(dtype):
    before, w = packed_bytes(), unshared(W.astype(dtype))
    multiply(X, w).block_until_ready()
    assert packed_bytes() == before
    assert_product(thrice(multiply, X, w), W.astype(dtype))
    assert w.nbytes <= packed_bytes() - before <= 1.1 * w.nbytes
    del w
    assert packed_bytes() == before


def test_programs_share_a_copy():
    before, w = packed_bytes(), unshared(W)
    thrice(multiply, X, w)
    thrice(multiply, X[:8], w)
    assert packed_bytes() - before == W.nbytes


def test_a_constant_is_packed_by_the_first_run():
    before, w = packed_bytes(), unshared(W)
    closure = jax.jit(lambda x: x @ w)
    # JAX 0.12 passes the constant as an argument, and those are packed by their second run.
    for _ in range(1 if jax.__version_info__ < (0, 12) else 2):
        closure(X).block_until_ready()
    assert packed_bytes() - before == W.nbytes
    assert_product(thrice(closure, X), W)


def test_donation_drops_the_copy():
    w = unshared(W)
    thrice(multiply, X, w)
    w = jax.jit(jnp.negative, donate_argnums=0)(w)
    assert_product(thrice(multiply, X, w), -W)


def test_memory_that_numpy_can_write_is_never_copied():
    memory = np.empty(W.size + 16, np.float32)
    host = memory[-memory.ctypes.data % 64 // 4 :][: W.size].reshape(W.shape)
    host[:] = W
    before, w = packed_bytes(), jax.dlpack.from_dlpack(host, copy=False)
    thrice(multiply, X, w)
    assert packed_bytes() == before
    host *= -1
    assert_product(multiply(X, w), -W)


@pytest.mark.parametrize("way", ["dlpack", "pointer"])
def test_a_write_through_an_exported_address_is_seen(way):
    w = unshared(W)
    thrice(multiply, X, w)
    view = np.from_dlpack(w) if way == "dlpack" else None
    address = w.unsafe_buffer_pointer() if view is None else view.ctypes.data
    thrice(multiply, X, w)
    ctypes.memset(address, 0, W.nbytes)
    assert not multiply(X, w).any()


def test_a_branch_that_was_not_taken_has_packed_nothing():
    w = unshared(W)
    choose = jax.jit(lambda takes, x, w: lax.cond(takes, lambda: x @ w, lambda: jnp.zeros((16, 768))))
    thrice(choose, False, X, w)
    assert_product(thrice(choose, True, X, w), W)


def test_threads_that_share_weights_get_the_same_bits():
    expected = np.array(multiply(X, W))
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            w = unshared(W)
            for result in pool.map(multiply, [X] * 12, [w] * 12):
                assert_array_equal(result, expected)
