"""Shapes too large for the differential test's interpreter: packed panels, ragged tiles, sums in parts."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from helpers import jitted, on_xla, random, whole_numbers

pytestmark = pytest.mark.generated_code


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.complex64])
@pytest.mark.parametrize(
    ("spec", "left", "right"),
    [
        ("mk,kn->mn", (101, 300), (300, 577)),
        ("mk,nk->mn", (13, 301), (640, 301)),
        ("km,kn->nm", (260, 97), (260, 1024)),
        ("bmk,kcn->bmcn", (3, 35, 310), (310, 7, 83)),
        ("bmk,bnk->bmn", (3, 50, 70), (3, 333, 70)),
        ("mk,kn->mn", (301, 515), (515, 3)),
        ("km,kn->mn", (50_021, 5), (50_021, 7)),
        ("k,k->", (300_007,), (300_007,)),
    ],
)
def test_products_are_exact_on_whole_numbers(spec, left, right, dtype):
    a, b = whole_numbers(*left, dtype=dtype), whole_numbers(*right, dtype=dtype, seed=1)
    np.testing.assert_array_equal(jitted(lambda a, b: jnp.einsum(spec, a, b) + 1, a, b), np.einsum(spec, a, b) + 1)


def test_two_products_share_their_panels():
    a, b, w = whole_numbers(100, 300), whole_numbers(100, 300, seed=1), whole_numbers(300, 600, seed=2)
    np.testing.assert_array_equal(jitted(lambda a, b, w: (a @ w, b @ w), a, b, w), (a @ w, b @ w))


def test_a_loop_packs_unchanged_weights_once():
    x, w = whole_numbers(20, 128), whole_numbers(128, 128, seed=1)
    expected = x
    for _ in range(3):
        expected = expected @ w.T % 5
    np.testing.assert_array_equal(jitted(lambda x, w: lax.fori_loop(0, 3, lambda _, x: x @ w.T % 5, x), x, w), expected)


@pytest.mark.parametrize(
    ("shape", "axes"), [((400_009,), 0), ((70_001, 3), 0), ((3, 70_001), 1), ((2, 67, 5, 613), (0, 1, 3))]
)
def test_reductions_in_parts(shape, axes):
    x = whole_numbers(*shape)
    x.flat[-1] = 9
    np.testing.assert_array_equal(jitted(lambda x: (x.sum(axes), x.max(axes)), x), (x.sum(axes), x.max(axes)))


@pytest.mark.parametrize("layout", [("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")])
@pytest.mark.parametrize(("stride", "groups"), [(1, 1), (2, 1), (1, 3)])
def test_convolutions_and_their_gradients(layout, stride, groups):
    sizes = {"N": 3, "H": 19, "W": 23, "C": 18}, {"H": 3, "W": 2, "I": 18 // groups, "O": 51}
    x, w = (whole_numbers(*(size[axis] for axis in axes)) for size, axes in zip(sizes, layout, strict=False))

    def convolve(x, w):
        return lax.conv_general_dilated(x, w, (stride,) * 2, "SAME", None, None, layout, groups)

    def with_gradients(x, w):
        y, pull_back = jax.vjp(convolve, x, w)
        return y, *pull_back(y % 3)

    for ours, expected in zip(jitted(with_gradients, x, w), on_xla(with_gradients, x, w), strict=True):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, jnp.bfloat16])
def test_long_sorted_segments_are_rounded_once(dtype):
    segments = np.sort(np.random.default_rng(0).integers(-1, 52, 5000))
    values = (9 * random(5000)).astype(dtype)
    expected = np.zeros(50, np.int8 if dtype is np.int8 else float)
    inside = (segments >= 0) & (segments < 50)
    np.add.at(expected, segments[inside], values[inside])
    summed = jitted(lambda x, i: jax.ops.segment_sum(x, i, 50, indices_are_sorted=True), values, segments)
    np.testing.assert_array_equal(summed, expected.astype(dtype))


@pytest.mark.parametrize(("order", "shape"), [("HWIO", (3, 3, 40, 200)), ("OIHW", (256, 40, 3, 3))])
def test_a_convolution_whose_kernel_is_packed(order, shape):
    def convolve(x, kernel):
        return lax.conv_general_dilated(x, kernel, (2, 1), "SAME", dimension_numbers=("NHWC", order, "NHWC"))

    arguments = whole_numbers(2, 9, 7, 40), whole_numbers(*shape, seed=1)
    np.testing.assert_array_equal(jitted(convolve, *arguments), on_xla(convolve, *arguments))


@pytest.mark.parametrize(("size", "stride", "layout"), [(3, 2, "NHWC"), (1, 2, "NHWC"), (4, 2, "NCHW")])
def test_transposed_convolutions(size, stride, layout):
    def upsample(x, kernel):
        return lax.conv_transpose(x, kernel, (stride, stride), "SAME", dimension_numbers=(layout, "HWIO", layout))

    x, kernel = whole_numbers(8, 33, 33, 33), whole_numbers(size, size, 33, 40, seed=1)
    np.testing.assert_array_equal(jitted(upsample, x, kernel), on_xla(upsample, x, kernel))


def test_the_gradient_of_a_strided_convolution_with_features_first():
    def gradient(x, kernel, weights):
        return jax.value_and_grad(lambda *both: (lax.conv(*both, (2, 2), "SAME") * weights).sum(), (0, 1))(x, kernel)

    arrays = whole_numbers(4, 33, 19, 20), whole_numbers(40, 33, 3, 3, seed=1), whole_numbers(4, 40, 10, 10, seed=2)
    jax.tree.map(np.testing.assert_array_equal, jitted(gradient, *arrays), on_xla(gradient, *arrays))


@pytest.mark.parametrize("name", ["bitwise_xor", "bitwise_or", "bitwise_and"])
@pytest.mark.parametrize("dtype", [jnp.uint2, jnp.uint4, jnp.int4])
def test_bitwise_reductions_of_narrow_integers_compile(name, dtype):
    x = np.random.default_rng(0).integers(0, 4, (128, 33), np.int8)
    # JAX has no such reduction of its own for these types, so the op is wrapped.
    start = np.array(3 if name == "bitwise_and" else 0).astype(dtype)
    actual = jitted(lambda x: lax.reduce(x, start, lambda a, b: getattr(lax, name)(b, a), (1,)), x.astype(dtype))
    np.testing.assert_array_equal(actual.astype(np.int8), getattr(np, name).reduce(x, 1))
