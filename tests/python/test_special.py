"""The gamma family and the error functions, held to SciPy. `./dev newest` runs this file on the newest JAX too."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose
from scipy import special

import rabbet
from helpers import assert_same_bits, jitted, on_xla

EDGES = [0.0, -0.0, -1, -2, -0.5, 0.5, 1, 2, np.inf, np.nan]
FLOATS = [np.float32, np.float64]


def assert_close(function, reference, *arguments, rtol):
    """Of arguments that the function's own type holds."""
    actual = jitted(function, *arguments)
    with np.errstate(all="ignore"):
        expected = reference(*(np.asarray(x, np.float64) for x in arguments)).astype(actual.dtype)
    assert_allclose(actual, expected, rtol=rtol, atol=np.finfo(actual.dtype).tiny)


def grid(dtype, *axes):
    return [np.array(column, dtype) for column in zip(*itertools.product(*axes), strict=True)]


def neighbours(*points):
    return (np.float32(points).view(np.int32)[:, None] + np.arange(-40, 41, dtype=np.int32)).view(np.float32).ravel()


def test_the_error_is_relative_beside_roots():
    assert_close(lax.lgamma, special.gammaln, neighbours(1, 2, -2.4570247, -2.7476826, -3.955294), rtol=4e-7)
    assert_close(lax.digamma, special.digamma, neighbours(1.4616321, -0.504083, -9.7026725), rtol=4e-7)


def test_derivatives_below_zero():
    x = np.float32([-0.3, -9.5, -13.25, -30.5, -1000.75])
    second = jax.grad(lax.digamma)
    assert_close(jax.vmap(second), lambda x: special.polygamma(1, x), x, rtol=4e-7)
    assert_close(jax.vmap(jax.grad(second)), lambda x: special.polygamma(2, x), x, rtol=4e-7)


@pytest.mark.parametrize("dtype", FLOATS)
def test_poles_and_limits(dtype, x64):
    x, rtol = np.array(EDGES, dtype), 30 * np.finfo(dtype).eps
    assert_close(lax.lgamma, special.gammaln, x, rtol=rtol)
    assert jitted(lax.lgamma, dtype(-np.inf)) == np.inf  # As in C. SciPy gives back the argument.
    x = np.append(x, dtype(-np.inf))
    assert_close(lax.digamma, special.digamma, x, rtol=rtol)
    assert_close(lax.erfc, special.erfc, x, rtol=rtol)
    assert_close(lax.erf_inv, special.erfinv, x, rtol=rtol)
    assert_same_bits(jitted(lax.erf_inv, x[:2]), x[:2])
    assert_close(lax.polygamma, special.polygamma, *grid(dtype, [-1, 0, 0.5, 1, 2, 3], x), rtol=rtol)
    assert_close(lax.zeta, special.zeta, *grid(dtype, [0.5, 1, 2, 2.5, 3], x), rtol=rtol)
    assert_close(lax.igamma, special.gammainc, *grid(dtype, x, x), rtol=rtol)
    assert_close(lax.igammac, special.gammaincc, *grid(dtype, x[x != 0.5], x), rtol=rtol)  # SciPy is 100 ULP off there.
    assert_close(lax.betainc, special.betainc, *grid(dtype, x, x, x), rtol=rtol)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 2e-7), (np.float64, 1e-8)])
def test_tails_with_large_parameters(dtype, rtol, x64):
    a, deviations = grid(np.float64, [50, 1e3, 1e5, 1e8, 9e10, 2e11], [-3, -0.5, 0, 1e-3, 1, 4])
    a, x = a.astype(dtype), (a + deviations * np.sqrt(a)).astype(dtype)
    assert_close(lax.igamma, special.gammainc, a, x, rtol=rtol)
    assert_close(lax.igammac, special.gammaincc, a, x, rtol=rtol)
    assert_close(
        lax.betainc, special.betainc, a, 3 * a, (0.25 + deviations * 0.2 / np.sqrt(a)).astype(dtype), rtol=rtol
    )


@pytest.mark.parametrize("function", [lax.lgamma, lax.digamma, lax.erf_inv, lambda x: lax.igamma(2 + x * x, abs(x))])
def test_an_element_does_not_depend_on_its_neighbours(function):
    x = np.random.default_rng(0).uniform(-1, 1, 4000).astype(np.float32) * np.float32([1, 8]).repeat(2000)
    order = np.argsort(x)
    assert_same_bits(jitted(function, x[order]), jitted(function, x)[order])
    assert_same_bits(jitted(function, x[:3]), jitted(function, x)[:3])


def test_operands_broadcast_and_may_be_narrow_or_sharded():
    q = np.float32([0.5, 1, 2, 3, 4, 5, 6, 7])
    assert_close(lax.zeta, special.zeta, np.float32(3), q, rtol=2e-7)
    assert_close(lax.igamma, special.gammainc, q[:, None], q[None], rtol=2e-7)
    assert_allclose(jitted(lax.lgamma, q.astype(jnp.bfloat16)).astype(float), special.gammaln(q), rtol=2**-8)
    sharded = jax.device_put(q, jax.NamedSharding(jax.make_mesh((8,), ("x",)), jax.P("x")))
    assert_close(lax.igammac, special.gammaincc, np.float32(2), sharded, rtol=2e-7)


def test_files_get_the_same_functions_and_run_on_stock_xla_too():
    def function(x):
        return lax.polygamma(np.float32(1), x) + lax.igamma(np.float32(2), abs(x))

    x = np.float32([0.5, 3, 7])
    exported = jax.export.export(jax.jit(function))(x)
    assert_allclose(on_xla(exported.call, x), jitted(function, x), rtol=1e-5)
    lowered = jax.jit(function).lower(x)
    for text in (exported.mlir_module(), lowered.as_text(), lowered.as_text("hlo")):
        assert_same_bits(rabbet.compile(text)(x - 20.25), jitted(function, x - 20.25))
    with jax.default_device(jax.devices("xla_cpu")[0]):
        assert "rabbet" not in jax.jit(function).lower(x).as_text()


def test_symbolic_shapes_keep_the_expansion_of_jax():
    x = np.float32([0.5, 3, 7])
    exported = jax.export.export(jax.jit(lax.erfc))(jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), x.dtype))
    assert_close(exported.call, special.erfc, x, rtol=1e-5)
