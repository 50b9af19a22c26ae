"""JAX on the CUDA back end, with whichever driver the process finds. test_cuda.py runs these on the stand-in, and
./dev gpu-check on a GPU."""

import ctypes

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

TYPES = [np.float32, np.float64, np.complex64, np.complex128]
pytestmark = pytest.mark.usefixtures("x64")


def matrices(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imag if np.issubdtype(dtype, np.complexfloating) else real).astype(dtype)


def adjoint(a):
    return np.asarray(a).conj().swapaxes(-1, -2)


def assert_equal_matrices(ours, exact):
    """To LAPACK's usual backward error, which grows with the size."""
    bound = 8 * max(ours.shape[-2:]) * np.finfo(ours.dtype).eps * np.abs(exact).max()
    assert_allclose(ours, np.broadcast_to(exact, ours.shape), rtol=0, atol=bound)


def assert_orthonormal(columns):
    assert_equal_matrices(adjoint(columns) @ columns, np.eye(columns.shape[-1]))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(40, 40), (3, 40, 40), (70, 5, 5), (33_000, 2, 2)])
def test_eigh(shape, dtype):
    a = matrices(shape, dtype)
    whole = a + adjoint(a)
    values, vectors = jnp.linalg.eigh(np.where(np.tri(shape[-1]), whole, np.nan), symmetrize_input=False)
    assert_equal_matrices(vectors * values[..., None, :] @ adjoint(vectors), whole)
    assert_orthonormal(vectors)
    assert (np.diff(values) >= 0).all()
    assert_equal_matrices(jax.jit(jnp.linalg.eigvalsh)(whole)[None], np.asarray(values))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("shape", [(2, 45, 38), (36, 44), (70, 7, 4), (70, 3, 6), (33_000, 2, 2)])
def test_svd(shape, full, dtype):
    a, k = matrices(shape, dtype), min(shape[-2:])
    a[..., 1, :] = a[..., 0, :]
    a[..., 1] = a[..., 0]
    u, values, v_adjoint = jnp.linalg.svd(a, full_matrices=full)
    assert_equal_matrices(u[..., :k] * values[..., None, :] @ v_adjoint[..., :k, :], a)
    assert_orthonormal(u)
    assert_orthonormal(adjoint(v_adjoint))
    assert (np.diff(values) <= 0).all()
    assert_equal_matrices(jnp.linalg.svdvals(a)[None], np.asarray(values))


@pytest.mark.parametrize("decompose", [jnp.linalg.eigh, jnp.linalg.svd])
@pytest.mark.parametrize("rows", [20, 40])
def test_a_matrix_that_is_not_finite_spoils_only_itself(decompose, rows):
    a = matrices((3, rows, rows), np.float32)
    a[0, 2, 1], a[1, 5, 5] = np.nan, np.inf
    for result in decompose(a):
        assert np.isnan(result[:2]).all()
        assert np.isfinite(result[2]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(260, 256), (256, 260)])
def test_large_lu_and_qr(shape, dtype):
    a = matrices(shape, dtype)
    a[:, 7] = 0
    factors, pivots, permutation = map(np.asarray, lax.linalg.lu(a))
    lower = np.tril(factors, -1)[:, :256] + np.eye(shape[0], 256, dtype=dtype)
    assert_equal_matrices(lower @ np.triu(factors)[:256], a[permutation])
    assert_array_equal(lax.linalg.lu_pivots_to_permutation(pivots, shape[0]), permutation)
    q, r = map(np.asarray, jnp.linalg.qr(a))
    assert_equal_matrices(q @ r, a)
    assert_orthonormal(q)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("upper", [False, True])
def test_large_cholesky(upper, dtype):
    a = matrices((256, 256), dtype)
    a = a + adjoint(a) + 100 * np.eye(256, dtype=dtype)
    assert_equal_matrices(jnp.linalg.cholesky(a, upper=upper), np.linalg.cholesky(a, upper=upper))
    for spoiler in -1, np.nan:
        a[100, 100] = spoiler
        assert np.isnan(np.diag(jnp.linalg.cholesky(a, upper=upper))).all()


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(1, 1), (30, 1), (50, 20, 3)])
def test_tridiagonal_solves_pivot(shape, dtype):
    below, diagonal, above = matrices((3, *shape[:-1]), dtype)
    below[..., 0], above[..., -1], diagonal[..., 2::4] = 0, 0, 0
    n, b = shape[-2], matrices(shape, dtype, seed=1)
    a = sum(line[..., None] * np.eye(n, k=k, dtype=dtype) for k, line in enumerate([below, diagonal, above], -1))
    x = np.asarray(lax.linalg.tridiagonal_solve(below, diagonal, above, b))
    assert (np.abs(a @ x - b) <= 32 * np.finfo(dtype).eps * np.abs(x).max(-2, keepdims=True) * np.abs(a).max()).all()


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_dlpack_shares_arrays_with(name):
    if hasattr(ctypes.CDLL("libcuda.so.1"), "stand_in_count"):
        pytest.skip("the stand-in serves only Rabbet")
    library = pytest.importorskip(name)
    if not library.cuda.is_available():
        pytest.skip(f"{name} sees no GPU")

    def address(array):
        return array.data_ptr() if name == "torch" else array.data.ptr

    ours = jnp.arange(1e6) + 1
    theirs = library.from_dlpack(ours)
    assert address(theirs) == ours.unsafe_buffer_pointer()
    doubled = theirs * 2
    back = jnp.from_dlpack(doubled)
    assert back.unsafe_buffer_pointer() == address(doubled)
    assert_array_equal(back - 2, 2 * np.arange(1e6))


def test_a_crowded_scatter_multiplies_in_order():
    factors = np.concatenate([[0], np.full(5000, 1e30)]).astype(np.float32)
    assert_array_equal(jnp.ones(3, np.float32).at[np.ones(5001, int)].multiply(factors), [1, 0, 1])
