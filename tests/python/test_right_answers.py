"""Kinds of program on which optimising compilers have given wrong answers. NumPy is the reference."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal, assert_array_max_ulp

from helpers import assert_same_bits, jitted, random, whole_numbers

# Held in registers, in the cache, and split among threads. None is a multiple of a vector's width.
SIZES = [5, 203, 70_001]
EDGES = np.float32([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-45, -2e-39, 3e38, -1e25, 1e-25, 100, -110])

# Each would change if the compiler applied the algebra of real numbers, fused two roundings or flushed a subnormal.
TEMPTATIONS = {
    "product with a mask": lambda xp, a, b: a * (b > 0).astype(a.dtype),
    "product with zero": lambda xp, a, b: a * 0,
    "sum with zero": lambda xp, a, b: a + 0,
    "difference with itself": lambda xp, a, b: a - a,
    "quotient with itself": lambda xp, a, b: a / a,
    "comparison with itself": lambda xp, a, b: xp.where(a == a, b, -b),
    "negated comparison": lambda xp, a, b: xp.where(~(a < b), a, b),
    "root of a square": lambda xp, a, b: xp.sqrt(a * a),
    "multiply and add": lambda xp, a, b: a * b - b * a + (a * a + b),
    "constants to regroup": lambda xp, a, b: (a + 1e20 - 1e20) + b * 1e30 * 1e-30,
    "product to distribute": lambda xp, a, b: 1e28 * (1 - (b > 0).astype(a.dtype)) + a,
    "division by a constant": lambda xp, a, b: a / 49,
    "division by a broadcast": lambda xp, a, b: a / b[-1],
    "chained division": lambda xp, a, b: a / b / b,
    "subnormals": lambda xp, a, b: xp.where(a != 0, a * 1e-38, b),
    "through float16": lambda xp, a, b: a.astype(np.float16).astype(a.dtype),
    "through bfloat16": lambda xp, a, b: (a.astype(jnp.bfloat16) * b.astype(jnp.bfloat16)).astype(a.dtype) + b,
}


@pytest.mark.parametrize("name", TEMPTATIONS)
def test_each_op_rounds_as_ieee_says(name):
    a = np.concatenate([np.repeat(EDGES, len(EDGES)), 49 * whole_numbers(30), random(101)])
    b = np.concatenate([np.tile(EDGES, len(EDGES)), random(131, seed=1)])
    with np.errstate(all="ignore"):
        expected = TEMPTATIONS[name](np, a, b)
    assert_same_bits(jitted(lambda a, b: TEMPTATIONS[name](jnp, a, b), a, b), expected)


def test_inverse_functions_do_not_cancel():
    there, back = jitted(lambda x: (jnp.log(jnp.exp(x)), jnp.exp(jnp.log(x))), np.float32([100, -110]))
    assert_array_equal(there, [np.inf, -np.inf])
    assert np.isnan(back[1])


def test_a_value_with_two_uses_is_rounded_alike_in_both():
    def distance_from_largest(x):
        scaled = x * 0.7
        return (scaled - scaled.max(1, keepdims=True)).max(1)

    assert_array_equal(jitted(distance_from_largest, 1e12 * random(33, 21)), np.zeros(33))


def test_known_operands_give_what_unknown_ones_do():
    def functions(a, b):
        return jnp.arctan2(a, b), a**b, jnp.maximum(a, b), lax.rem(a, b), a.astype(np.int32), jnp.sign(a)

    a, b = np.meshgrid(EDGES[:7], EDGES[:7])
    known = jitted(lambda: functions(jnp.asarray(a), jnp.asarray(b)))
    for actual, expected in zip(known, jitted(functions, a, b), strict=True):
        assert_same_bits(actual, expected)
    assert_same_bits(jitted(lambda i: jnp.arctan2(*[(i - i).astype(np.float32)] * 2), 3), np.float32(0))


@pytest.mark.parametrize("name", ["log1p", "expm1", "tanh", "sin", "cbrt"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_are_accurate_where_their_formulas_change(name, dtype, x64):
    x = np.concatenate([np.linspace(-0.99, 2, 3001), np.finfo(dtype).smallest_subnormal * np.arange(1, 9)]).astype(
        dtype
    )
    assert_array_max_ulp(jitted(getattr(jnp, name), x), getattr(np, name)(x.astype(np.longdouble)).astype(dtype), 3)


@pytest.mark.parametrize("dtype", [np.int8, np.int32])
def test_signed_overflow_wraps(dtype):
    def function(xp, x):
        return x * x < 0, x + 1 > x, xp.abs(x) >= 0, x * 2 // 2

    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.max, int(limits.max**0.5) + 1, -3, 0], dtype)
    assert_array_equal(jitted(lambda x: function(jnp, x), x), function(np, x))


def test_integer_division_in_a_loop_rounds_down():
    divisors = np.int32([3, -7, -2, 5, -1, 4])
    _, results = jitted(lambda d: lax.scan(lambda n, d: (n - 11, jnp.divmod(n, d)), 25, d), divisors)
    assert_array_equal(results, np.divmod(25 - 11 * np.arange(6), divisors))


@pytest.mark.parametrize("size", SIZES)
def test_extremes_keep_nan_and_the_sign_of_zero(size):
    extremes = jax.jit(lambda x: (x.max(), x.min(), x.argmax()))
    for place in (0, size // 3, size - 1):
        x = random(size)
        x[place] = np.nan
        assert_array_equal(extremes(x), [np.nan, np.nan, place])
    zeros = np.full(size, -0.0, np.float32)
    assert_same_bits(np.array(extremes(zeros)[:2]), np.float32([-0.0, -0.0]))
    zeros[size // 2] = 0
    assert_same_bits(np.array(extremes(zeros)[:2]), np.float32([0, -0.0]))


@pytest.mark.parametrize("size", SIZES)
def test_a_tiny_product_and_reduction_in_every_row(size):
    matrix, rows = whole_numbers(2, 3, seed=1), whole_numbers(size, 3)
    result = jitted(jax.vmap(lambda row: jnp.abs(matrix @ row).sum()), rows)
    assert_array_equal(result, np.abs(rows @ matrix.T).sum(1))


@pytest.mark.parametrize("shape", [(1, 5, 1, 1), (2, 1, 3, 2, 1, 2, 5, 9)])
def test_reductions_among_many_or_unit_axes(shape):
    def function(x):
        return [x * (x * x).sum(axis, keepdims=True) for axis in range(len(shape))]

    x = whole_numbers(*shape)
    assert_array_equal(jitted(function, x), function(x))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("donated", [(), (0,)])
def test_an_update_reads_the_array_as_it_was(size, donated):
    def shuffle(x):
        x = x.at[2:].set(x[:-2])
        x = x.at[:-1].add(x[:0:-1])
        return x.reshape(1, -1)

    x = whole_numbers(size)
    expected = np.concatenate([x[:2], x[:-2]])
    expected[:-1] = expected[:-1] + expected[:0:-1]
    assert_array_equal(jax.jit(shuffle, donate_argnums=donated)(jnp.array(x))[0], expected)


def test_windows_that_reach_into_padding_from_nested_loops():
    def windows(x):
        padded = jnp.pad(x, ((1, 3), (2, 0)), constant_values=9)

        def window(i, j):
            return lax.dynamic_slice(padded, (5 * i, 4 * j), (7, 5))

        return lax.map(lambda i: lax.map(lambda j: window(i, j), jnp.arange(3)), jnp.arange(4))

    x = random(18, 11)
    padded = np.pad(x, ((1, 3), (2, 0)), constant_values=9)
    assert_array_equal(jitted(windows, x), np.lib.stride_tricks.sliding_window_view(padded, (7, 5))[::5, ::4])


def test_long_sums_give_the_same_bits_every_time():
    x = random(601, 333)
    sums = jax.jit(lambda x: jnp.concatenate([x.sum(0), x.sum(1), x.sum()[None]]))
    first = np.asarray(sums(x))
    exact = x.astype(np.float64)
    assert_allclose(first, np.concatenate([exact.sum(0), exact.sum(1), [exact.sum()]]), rtol=1e-5, atol=1e-4)
    for _ in range(5):
        assert_same_bits(np.asarray(sums(x)), first)


def test_a_loop_that_swaps_buffers_within_a_branch():
    def maybe_mirror(x, count):
        def mirror(x):
            return lax.fori_loop(0, count, lambda _, pair: tuple(y[::-1] + 2 * y for y in pair), (x + 1, x + 2))

        a, b = lax.cond(count > 0, mirror, lambda x: (-x, 2 * x), x)
        return a + b

    x = whole_numbers(2001)
    assert_array_equal(jitted(maybe_mirror, x, 1), 2 * x[::-1] + 4 * x + 9)
    assert_array_equal(jitted(maybe_mirror, x, 0), x)


def test_a_gather_that_repeats_one_sum():
    def repeat_first(x, y, no_indices):
        axes = lax.GatherDimensionNumbers(offset_dims=(), collapsed_slice_dims=(0,), start_index_map=())
        return lax.gather(x.sum(1) + y, no_indices, axes, (1,), mode="promise_in_bounds")

    x, y = whole_numbers(127, 37), whole_numbers(127)
    assert_array_equal(jitted(repeat_first, x, y, np.zeros((127, 0), np.int32)), np.full(127, x[0].sum() + y[0]))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_arithmetic_on_pairs_is_exact(dtype, x64):
    def function(a, b, s):
        return a - b.conj(), a.conj() + b, a * b.conj() - s * a, 1j * (a - b) * b.real, -a * a

    a, b = (np.round(9 * random(5, 37, dtype=dtype, seed=seed)) for seed in (0, 1))
    for actual, expected in zip(jitted(function, a, b, a[0, 0]), function(a, b, a[0, 0]), strict=True):
        assert_array_equal(actual, expected)


def test_a_loop_over_a_batch_may_have_a_barrier_on_a_scalar():
    x = expected = whole_numbers(129, 1, 129, dtype=np.int32)
    run = jax.jit(lambda x: lax.fori_loop(0, 50, lambda i, x: x * x + lax.optimization_barrier(i * 5), x))
    for i in range(50):
        expected = expected * expected + i * 5
    assert_array_equal(run(x), expected)
