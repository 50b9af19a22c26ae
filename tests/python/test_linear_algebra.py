"""All of JAX's linear algebra, beside stock XLA. Factors that are not unique are multiplied back together."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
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
    "qr multiply": lambda a: jsl.qr_multiply(a, a[:2]),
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
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_in_a_batch_only_a_matrix_that_is_not_finite_gives_nans(name, dtype):
    good, function = random(4, 5, 5, dtype=dtype), ITERATIVE[name]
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
