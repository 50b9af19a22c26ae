"""All of JAX's linear algebra, beside stock XLA. Factors that are not unique are multiplied back together."""

import re

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
import scipy.linalg
from jax import lax
from jax.experimental import sparse
from numpy.testing import assert_allclose

from helpers import command, jitted, on_xla, random


def hermitian(a):
    return a @ a.conj().T + jnp.eye(len(a))


def eig(a):
    values, vectors = jnp.linalg.eig(a)
    return vectors * values @ jnp.linalg.inv(vectors)


def eigh(a):
    values, vectors = jnp.linalg.eigh(hermitian(a))
    return values, vectors * values.astype(a.dtype) @ vectors.conj().T


def svd(a, algorithm):
    u, s, vh = lax.linalg.svd(a[:, 1:], full_matrices=False, algorithm=algorithm)
    return s, u * s.astype(a.dtype) @ vh


def schur(a):
    t, z = jsl.schur(a)
    return z @ t @ z.conj().T


def triangular_solves(a):
    solve = lax.linalg.triangular_solve
    return (
        solve(a, a[:, :2], left_side=True, lower=True),
        solve(a, a[:2], transpose_a=True, conjugate_a=True),
        solve(a, a[:3], lower=True, unit_diagonal=True),
    )


def tridiagonal_solve(a):
    return lax.linalg.tridiagonal_solve(a[0].at[0].set(0), jnp.diagonal(a), a[1].at[-1].set(0), a[:, :2])


FUNCTIONS = {
    "cholesky": lambda a: jnp.linalg.cholesky(hermitian(a)),
    "cholesky of an indefinite matrix": lambda a: jnp.linalg.cholesky(-hermitian(a)),
    "lu": lambda a: (lax.linalg.lu(a[::-1]), lax.linalg.lu(a[:3]), lax.linalg.lu(a[:, :3])),
    "solve": lambda a: (jnp.linalg.solve(a, a[0]), jnp.linalg.inv(a), jnp.linalg.slogdet(a)),
    "triangular solve": triangular_solves,
    "tridiagonal solve": tridiagonal_solve,
    "qr": lambda a: (jnp.linalg.qr(a[:, 1:]), jsl.qr(a, pivoting=True)),
    "qr multiply": lambda a: (jsl.qr_multiply(a, a[:2]), jsl.qr_multiply(a[:, :3], a[:3], mode="left")),
    "eig": eig,
    "eigh": eigh,
    "svd": lambda a: [svd(a, algorithm) for algorithm in (None, lax.linalg.SvdAlgorithm.QR)],
    "least squares": lambda a: jnp.linalg.lstsq(a[:, 1:], a[:, 0])[0],
    "schur": schur,
    "hessenberg": lambda a: jsl.hessenberg(a, calc_q=True),
    "tridiagonal": lambda a: lax.linalg.tridiagonal(hermitian(a)),
    "matrix functions": lambda a: (jsl.expm(a / 8), jsl.sqrtm(a)),
    "gradient": jax.grad(lambda a: jnp.linalg.slogdet(jnp.linalg.cholesky(hermitian(a)))[1]),
}


def assert_agrees(function, *arguments, tolerance):
    results = (jax.tree.leaves(run(function, *arguments)) for run in (jitted, on_xla))
    for ours, stock in zip(*results, strict=True):
        scale = np.abs(np.nan_to_num(stock)).max()
        assert_allclose(ours, stock, rtol=0, atol=tolerance * scale, strict=True)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(("dtype", "size", "tolerance"), [(np.float32, 4, 2e-5), (np.complex128, 19, 1e-12)])
def test_agrees_with_xla(name, dtype, size, tolerance, x64):
    batch = random(2, size, size, dtype=dtype) + size * np.eye(size, dtype=dtype)
    assert_agrees(jax.vmap(FUNCTIONS[name]), batch, tolerance=tolerance)


def test_eigenvectors_of_a_tridiagonal_matrix():
    def function(a):
        values, vectors = jsl.eigh_tridiagonal(a[0], a[1, 1:])
        return values, jnp.abs(vectors)

    assert_agrees(function, random(2, 5), tolerance=2e-5)


def test_sparse_product():
    a, b = np.triu(random(5, 5)), random(5, 3)
    assert_allclose(jitted(lambda a, b: a @ b, sparse.BCSR.fromdense(a), b), a @ b, atol=1e-6)


ITERATIVE = {
    "gesdd": lambda a: jnp.linalg.svd(a)[1],
    "gesvd": lambda a: lax.linalg.svd(a, algorithm=lax.linalg.SvdAlgorithm.QR)[1],
    "syevd": jnp.linalg.eigvalsh,
    "geev": lambda a: abs(jnp.linalg.eigvals(a)).sum(-1, keepdims=True),
    "gees": lambda a: abs(jnp.trace(lax.linalg.schur(a)[0], axis1=1, axis2=2))[:, None],
}


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("name", ITERATIVE)
@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 5), (np.complex64, 5), (np.float32, 26)])
def test_in_a_batch_only_a_matrix_that_is_not_finite_gives_nans(name, dtype, size):
    good, function = random(4, size, size, dtype=dtype), ITERATIVE[name]
    batch = good.copy()
    batch[1, 0, 0], batch[3, 4, 1] = np.inf, np.nan
    np.save("batch.npy", batch)
    with open("program.mlir", "w") as file:
        file.write(jax.jit(function).lower(batch).as_text())
    command("run", "program.mlir", "--input", "batch.npy", "--output", "results.npz")
    after, untouched = jitted(lambda a: (function(a), a + 0), batch)
    np.testing.assert_array_equal(untouched, batch)
    for values in after, *np.load("results.npz").values():
        assert np.isnan(values[1::2]).all()
        assert_allclose(values[::2], on_xla(function, good)[::2], rtol=1e-4, atol=1e-5)


def test_the_triangle_that_eigh_does_not_read_may_hold_anything():
    a = np.float32([[2, np.inf], [0, 3]])
    assert jitted(lambda a: lax.linalg.eigh(a, symmetrize_input=False)[1], a).tolist() == [2, 3]


# One matrix and a batch, on both sides of what is spelt on entries, of what gets a lane, and of a block.
SHAPES = [(8, 8), (9, 9), (16, 8, 8), (16, 9, 9), (16, 32, 32), (16, 33, 33), (3, 97, 97), (260, 260)]


def awkward(shape, dtype):
    """Pairs of random matrices and the largest of their entries, which is a power of two."""
    a, limits = random(*shape, dtype=dtype), np.finfo(dtype)
    a /= np.abs(a).max()
    graded = a * np.geomspace(1, limits.eps, shape[-1], dtype=limits.dtype)
    singular = a.copy()
    singular[..., 2] = 0
    yield from ((x, 1.0) for x in (a, graded, singular))
    yield from ((a * scale, float(scale)) for scale in (limits.tiny / limits.eps**2, 1 / (limits.tiny * 2**10)))


def assert_backward_error(product, a, scale):
    bound = 4 * a.shape[-1] * np.finfo(a.dtype).eps
    assert_allclose(product, a / scale, rtol=0, atol=bound, equal_nan=False)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_lu_and_qr_have_lapacks_pivots_signs_and_backward_error(shape, dtype, x64):
    factorise = jax.jit(lambda a: (lax.linalg.lu(a), jnp.linalg.qr(a)))
    for a, scale in awkward(shape, dtype):
        (lu, pivots, order), (q, r) = jax.tree.map(np.asarray, factorise(a))
        lower, upper = np.tril(lu, -1) + np.eye(shape[-1]), np.triu(lu / scale)
        assert_backward_error(lower @ upper, np.take_along_axis(a, order[..., None], -2), scale)
        assert_backward_error(q @ (r / scale), a, scale)
        # Rounding could tip a near tie among later ones.
        first = (0,) * (a.ndim - 2)
        packed, _ = np.linalg.qr(a[first], mode="raw")
        np.testing.assert_array_equal(np.sign(r[first].diagonal().real)[:8], np.sign(packed.diagonal().real)[:8])
        np.testing.assert_array_equal(pivots[first][:8], scipy.linalg.lapack.zgetrf(a[first])[1][:8])


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_cholesky_and_its_solves_have_a_small_backward_error_or_nans(shape, dtype, x64):
    @jax.jit
    def solve(a, b):
        factor = jnp.linalg.cholesky(a)
        return factor, jsl.solve_triangular(factor, b, lower=True), lax.linalg.triangular_solve(factor, b, lower=True)

    n, b = shape[-1], random(*shape, dtype=dtype, seed=1)
    for root, scale in awkward(shape, dtype):
        gram = (root / scale) @ (root / scale).conj().mT
        a = ((gram / np.abs(gram).max() + 8 * n * np.finfo(dtype).eps * np.eye(n)) * scale).astype(dtype)
        factor, left, right = map(np.asarray, solve(a, b))
        assert_backward_error(factor @ factor.conj().mT / scale, a, scale)
        for product, x in (factor @ left, left), (right @ factor, right):
            size = np.abs(factor).max() * np.abs(x).max()
            assert_backward_error(product / size, b, size)
    for wrong in -1, np.nan, -np.inf:
        a[(0,) * (a.ndim - 2) + (n // 2, n // 2)] = wrong
        factors = np.asarray(solve(a, b)[0]).reshape(-1, n, n)
        np.testing.assert_array_equal(factors[0], np.tril(np.full((n, n), np.nan)))
        assert np.isfinite(factors[1:]).all()


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 3), (7, 7), (25, 25), (5, 4), (4, 5), (12, 3), (3, 12)], ids=str)
def test_small_eigenvectors_and_singular_vectors_have_lapacks_signs(shape, dtype, x64):
    def decompose(a):
        return jnp.linalg.eigh(a[:, : min(shape), : min(shape)]), jnp.linalg.svd(a, full_matrices=shape[0] % 2 == 0)

    assert_agrees(decompose, random(21, *shape, dtype=dtype), tolerance=1e-10)


@pytest.mark.parametrize("batch", [(), (1,), (3, 4)], ids=str)
def test_nothing_is_left_of_the_masks_and_loops_round_a_solve(batch):
    def ops(function):
        text = jax.jit(function).lower(*[random(*batch, 20, 20)] * 2).compile().as_text()
        return re.findall(r"select\(|while\(|lapack_", text)

    assert not ops(lambda a, b: (jsl.cho_solve(jsl.cho_factor(a), b), jnp.linalg.cholesky(b)))
    assert not ops(lambda a, _: lax.linalg.lu(a))


def test_code_does_not_grow_with_a_chain_of_small_inverses():
    def chain(a, count):
        for _ in range(count):
            a = jnp.linalg.inv(a + 4 * jnp.eye(8))
        return a

    a = random(8, 8) / 4
    one, thirty = (jax.jit(chain, static_argnums=1).lower(a, count).compile() for count in (1, 30))
    assert len(thirty.as_text()) < 5 * len(one.as_text())
    expected = a.astype(np.float64)
    for _ in range(30):
        expected = np.linalg.inv(expected + 4 * np.eye(8))
    np.testing.assert_allclose(thirty(a), expected, atol=1e-6)
