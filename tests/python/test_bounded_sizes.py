"""Arrays whose sizes depend on data. Each program must give what the same ops give on the array without its padding."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from helpers import error_from_file, on_xla, run_file, whole_numbers

pytestmark = pytest.mark.usefixtures("in_empty_folder")

BOUNDS = (6, 5)
KERNEL = whole_numbers(2, 1, 2, 2, seed=2)
ROWS = lax.GatherDimensionNumbers(offset_dims=(1,), collapsed_slice_dims=(0,), start_index_map=(0,))


def indices(x):
    return abs(x).astype(jnp.int32)


def grows_dynamic(x):
    """Its state has static sizes until the first trip has run."""
    return lax.fori_loop(0, 3, lambda _, state: (state[0] + x, state[0] * 2), (jnp.ones(x.shape), jnp.ones(x.shape)))


# None of these has a size in its constants, so one lowering holds for all sizes.
FUNCTIONS = {
    "elementwise": lambda x: (jnp.where(x > 0, x, -2 * x).T, lax.bitcast_convert_type(x, jnp.uint8)),
    "reductions": lambda x: (x.sum(), x.prod(0), (x - 9).max(1), x.argmin(0), jax.nn.softmax(x)),
    "windows": lambda x: lax.reduce_window(x - 9, -np.inf, lax.max, (2, 2), (2, 1), ((1, 1), (0, 2)), (2, 1)),
    "products": lambda x: (x @ x.T, x.T @ x, jnp.einsum("ij,ij->i", x, x)),
    "convolution": lambda x: lax.conv_general_dilated(x[None, None], KERNEL, (2, 1), ((1, 1), (2, 0)), None, (1, 2)),
    "sorts": lambda x: (jnp.sort(x, 0), jnp.argsort(-x, 1), *lax.top_k(x - 9, 2)),
    "rearranging": lambda x: (x[::-1], lax.rev(x, (0, 1)), x[1::2, 1:], lax.pad(x, 7.0, ((1, 2, 1), (-1, 1, 0)))),
    "reshapes": lambda x: (x.ravel(), x.T.ravel(), jnp.stack([x, -x], 2).reshape(len(x), -1), x[:, None]),
    "concatenation": lambda x: (jnp.concatenate([x, -x, x]), jnp.concatenate([x.sum(0), jnp.ones(2), x.sum(1)])),
    "gather": lambda x: lax.gather(x, 2 * indices(x.sum(1))[:, None], ROWS, (1, x.shape[1]), mode="promise_in_bounds"),
    "scatter": lambda x: jnp.zeros(5).at[indices(x)].add(x + 9),
    "slices_at_run_time": lambda x: (
        lax.dynamic_slice(x, (indices(x[0, 0]) + 9, 0), (1, x.shape[1]), allow_negative_indices=False),
        lax.dynamic_update_slice(jnp.ones((7, 8)), x, (4, indices(x[0, 0])), allow_negative_indices=False),
    ),
    "control_flow": lambda x: (*grows_dynamic(x), lax.cond(x[0, 0] > 0, jnp.negative, jnp.square, x)),
}


def with_bounded_argument(function):
    """A program of (x, rows, columns) that calls `function` on that corner of x."""
    text = jax.jit(function).lower(np.zeros(BOUNDS, np.float32)).as_text()
    results = re.findall(r"tensor<[^>]*>+", re.search(r"@main\(.*?\) -> (.*) \{\n", text)[1])
    types, names = ", ".join(results), ", ".join(f"%r#{i}" for i in range(len(results)))
    rows, both = "tensor<?x5xf32, #stablehlo.bounds<6, ?>>", "tensor<?x?xf32, #stablehlo.bounds<6, 5>>"
    return (
        text.replace("@main", "@function").rstrip().removesuffix("}")
        + f"""
      func.func @main(%x: tensor<6x5xf32>, %m: tensor<i32>, %n: tensor<i32>) -> ({types}) {{
        %0 = stablehlo.set_dimension_size %x, %m, dim = 0 : (tensor<6x5xf32>, tensor<i32>) -> {rows}
        %1 = stablehlo.set_dimension_size %0, %n, dim = 1 : ({rows}, tensor<i32>) -> {both}
        %r:{len(results)} = call @function(%1) : ({both}) -> ({types})
        return {names} : {types}
      }}
    }}"""
    )


@pytest.mark.parametrize("sizes", [(6, 5), (3, 4), (5, 2)], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_op_sees_the_padding(name, sizes):
    x = whole_numbers(*sizes)
    padded = np.pad(x, [(0, bound - size) for bound, size in zip(BOUNDS, sizes, strict=True)], constant_values=np.nan)
    actual = run_file(with_bounded_argument(FUNCTIONS[name]), padded, *np.int32(sizes))
    for result, expected in zip(actual, jax.tree.leaves(on_xla(FUNCTIONS[name], x)), strict=True):
        assert_allclose(result, expected, rtol=1e-6, strict=True)


def test_an_array_may_be_empty_and_a_size_is_kept_within_its_bound():
    program = with_bounded_argument(lambda x: (x.sum(), x.ravel(), x.T @ x))
    x = whole_numbers(*BOUNDS)
    total, flat, gram = run_file(program, x, np.int32(-3), np.int32(2))
    assert (total, flat.shape, gram.tolist()) == (0, (0,), [[0, 0], [0, 0]])
    assert_array_equal(run_file(program, x, np.int32(99), np.int32(5))[1], x.ravel())


def test_an_op_that_cannot_be_masked_is_refused():
    error = error_from_file(with_bounded_argument(lambda x: jnp.fft.rfft(x)), "--use_fake_data")
    assert "fft: no support for a dynamic size along axis 1" in error


def hlo(body):
    return f"""HloModule m
    most {{ a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] maximum(a, b) }}
    ENTRY e {{ {body} }}"""


def test_a_dynamic_reshape_moves_rows():
    program = hlo("""x = f32[12] parameter(0)  m = s32[] parameter(1)  n = s32[] parameter(2)
        count = s32[] multiply(m, n)
        head = f32[<=12] set-dimension-size(x, count), dimensions={0}
        y = f32[<=3,<=4] dynamic-reshape(head, m, n)
        columns = s32[] get-dimension-size(y), dimensions={1}
        ROOT r = tuple(y, columns)""")
    y, columns = run_file(program, np.arange(12, dtype=np.float32), np.int32(2), np.int32(3))
    assert (y.tolist(), columns) == ([[0, 1, 2], [3, 4, 5]], 3)


def test_an_optimised_program_crosses_to_static_arrays_and_back():
    program = hlo("""x = f32[<=4] parameter(0)
        whole = (f32[4], s32[]) custom-call(x), custom_call_target="PadToStatic"
        twice = f32[8] concatenate(whole#0, whole#0), dimensions={0}
        ROOT y = f32[<=8] custom-call(twice, whole#1), custom_call_target="SliceToDynamic" """)
    assert_array_equal(run_file(program, np.float32([1, 2, 3]))[0], [1, 2, 3])
    np.save("long.npy", np.ones(5, np.float32))
    assert "may have at most 4 elements, got 5" in error_from_file(program, "--input=long.npy")


@pytest.mark.parametrize("size", [1, 4, 7, 8, 9])
def test_same_padding_follows_the_size(size):
    program = hlo("""x = f32[1,9,1] parameter(0)  n = s32[] parameter(1)  w = f32[4,1,1] parameter(2)
        head = f32[1,<=9,1] set-dimension-size(x, n), dimensions={1}
        y = f32[1,<=3,1] custom-call(head, w), window={size=4 stride=3 pad=0_1}, dim_labels=b0f_0io->b0f,
            padding_type=PADDING_SAME, custom_call_target="DynamicConvolutionForward"
        low = f32[] constant(-inf)
        z = f32[1,<=5,1] custom-call(head, low), window={size=1x3x1 stride=1x2x1 pad=0_0x1_1x0_0},
            custom_call_target="DynamicReduceWindowSamePadding", called_computations={most}
        ROOT r = tuple(y, z)""")
    x, w = whole_numbers(1, 9, 1), whole_numbers(4, 1, 1, seed=3)

    def same(x):
        convolved = lax.conv_general_dilated(x, w, (3,), "SAME", dimension_numbers=("NWC", "WIO", "NWC"))
        return convolved, lax.reduce_window(x, -np.inf, lax.max, (1, 3, 1), (1, 2, 1), "SAME")

    for actual, expected in zip(run_file(program, x, np.int32(size), w), on_xla(same, x[:, :size]), strict=True):
        assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("count", [1, 3])
def test_stablehlo_takes_bounded_sizes_from_operands(count):
    vector = "tensor<?xf32, #stablehlo.bounds<4>>"
    program = f"""func.func @main(%x: tensor<5xf32>, %n: tensor<1xi32>) -> ({vector}, {vector}) {{
      %one = stablehlo.constant dense<1> : tensor<1xi32>
      %three = stablehlo.constant dense<3> : tensor<1xi32>
      %end = stablehlo.add %n, %one : tensor<1xi32>
      %part = stablehlo.real_dynamic_slice %x, %one, %end, %one
        : (tensor<5xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> {vector}
      %shape = shape.shape_of %part : {vector} -> tensor<1xindex>
      %steps = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xindex>) -> {vector}
      %wide = stablehlo.dynamic_broadcast_in_dim %part, %three, dims = [0] : ({vector}, tensor<1xi32>) -> {vector}
      return %steps, %wide : {vector}, {vector}
    }}"""
    x = np.float32([5, 6, 7, 8, 9])
    steps, wide = run_file(program, x, np.int32([count]))
    assert_array_equal(steps, np.arange(count))
    assert_array_equal(wide, np.broadcast_to(x[1 : 1 + count], 3))


@pytest.mark.parametrize("count", [1, 3])
def test_chlo_broadcasts_an_axis_whose_size_turns_out_to_be_one(count):
    vector = "tensor<?xf32, #stablehlo.bounds<3>>"
    program = f"""func.func @main(%x: tensor<3xf32>, %n: tensor<i32>) -> (tensor<3xf32>, {vector}) {{
      %head = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<3xf32>, tensor<i32>) -> {vector}
      %sum = chlo.broadcast_add %head, %x : ({vector}, tensor<3xf32>) -> tensor<3xf32>
      %twos = "chlo.constant_like"(%head) {{value = 2.0 : f32}} : ({vector}) -> {vector}
      return %sum, %twos : tensor<3xf32>, {vector}
    }}"""
    x = np.float32([1, 2, 4])
    assert [y.tolist() for y in run_file(program, x, np.int32(count))] == [list(x[:count] + x), [2] * count]
