"""What StableHLO's ops mean once imported, above all those that JAX seldom or never emits."""

import textwrap

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax.extend import backend
from jax.sharding import Mesh, NamedSharding, PartitionSpec

X = np.arange(6, dtype=np.float32).reshape(2, 3)
ELEMENTS = {"float32": "f32", "float16": "f16", "int32": "i32", "int8": "i8", "uint32": "ui32", "bool": "i1"}


def tensor(array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{ELEMENTS[array.dtype.name]}>"


def compile_text(text):
    device = jax.devices()[0]
    assert "rabbet" in device.device_kind
    return device.client.compile_and_load(text, [device], backend.get_compile_options(1, 1, [[device.id]]))


def program(body, arguments, result_type):
    """A module whose arguments are %a, %b ... and whose result is %r."""
    parameters = ", ".join(f"%{name}: {tensor(x)}" for name, x in zip("abcd", arguments, strict=False))
    body = textwrap.dedent(body).strip()
    return f"func.func @main({parameters}) -> {result_type} {{\n{body}\nreturn %r : {result_type}\n}}"


def combiner(op, element):
    scalar = f"tensor<{element}>"
    body = f"%s = stablehlo.{op} %p, %q : {scalar}\n stablehlo.return %s : {scalar}"
    return f"{{ ^bb0(%p: {scalar}, %q: {scalar}): {body} }}"


def case(name, body, arguments, expected):
    return pytest.param(body, [np.asarray(x) for x in arguments], np.asarray(expected), id=name)


GROUP = "replica_groups = dense<0> : tensor<1x1xi64>"
CASES = [
    case(
        "quantized",
        """%q = stablehlo.uniform_quantize %a : (tensor<3xf32>) -> tensor<3x!quant.uniform<u8:f32, 0.5:3>>
           %r = stablehlo.uniform_dequantize %q : (tensor<3x!quant.uniform<u8:f32, 0.5:3>>) -> tensor<3xf32>""",
        [np.float32([-9, 0.8, 200])],
        np.float32([-1.5, 1, 126]),
    ),
    case(
        "bounded_sum",
        """%head = stablehlo.set_dimension_size %a, %b, dim = 0
             : (tensor<3xf32>, tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<3>>
           %z = stablehlo.constant dense<0.0> : tensor<f32>
           %r = stablehlo.reduce(%head init: %z) applies stablehlo.add across dimensions = [0]
             : (tensor<?xf32, #stablehlo.bounds<3>>, tensor<f32>) -> tensor<f32>""",
        [np.float32([1, 2, 4]), np.int32(2)],
        np.float32(3),
    ),
    case(
        "broadcast",
        "%r = stablehlo.broadcast %a, sizes = [4] : (tensor<2x3xf32>) -> tensor<4x2x3xf32>",
        [X],
        np.broadcast_to(X, (4, 2, 3)),
    ),
    case(
        "dot",
        "%r = stablehlo.dot %a, %b : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>",
        [X, X[1]],
        X @ X[1],
    ),
    case(
        "einsum",
        """%r = stablehlo.einsum %a, %b, config = "bix,bji->jb"
             : (tensor<2x3x2xf32>, tensor<2x1x3xf32>) -> tensor<1x2xf32>""",
        [np.stack([X, -2 * X], 2), X[:, None]],
        np.einsum("bix,bji->jb", np.stack([X, -2 * X], 2), X[:, None]),
    ),
    case(
        "unary_einsum",
        '%r = stablehlo.unary_einsum %a, config = "ij->j" : (tensor<2x3xf32>) -> tensor<3xf32>',
        [X],
        X.sum(0),
    ),
    case(
        "torch_index_select",
        """%r = "stablehlo.torch_index_select"(%a, %b) {dim = 1 : i64, batch_dims = 1 : i64}
             : (tensor<2x3x2xf32>, tensor<2x2xi32>) -> tensor<2x2x2xf32>""",
        [np.stack([X, -X], 2), np.int32([[2, 0], [1, 1]])],
        np.float32([[[2, -2], [0, 0]], [[4, -4], [4, -4]]]),
    ),
    case(
        "scalar_select_and_clamp",
        """%s = stablehlo.clamp %c, %b, %b : (tensor<f32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
           %n = stablehlo.negate %s : tensor<2x3xf32>
           %r = stablehlo.select %a, %s, %n : (tensor<i1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>""",
        [False, X, np.float32(-1)],
        -X,
    ),
    case(
        "promoted_reduce",
        f"""%r = "stablehlo.reduce"(%a, %b) ({combiner("add", "i32")}) {{dimensions = array<i64: 1, 0>}}
              : (tensor<2x2xi8>, tensor<i8>) -> tensor<i32>""",
        [np.full((2, 2), 100, np.int8), np.int8(0)],
        np.int32(400),
    ),
    case(
        "promoted_scatter",
        f"""%r = "stablehlo.scatter"(%a, %b, %a) ({combiner("add", "i32")}) {{scatter_dimension_numbers =
              #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}
              : (tensor<2xi8>, tensor<2xi32>, tensor<2xi8>) -> tensor<2xi32>""",
        [np.int8([100, 90]), np.int32([1, 1])],
        np.int32([100, 280]),
    ),
    case(
        "promoted_select_and_scatter",
        f"""%z = stablehlo.constant dense<0> : tensor<i8>
            %r = "stablehlo.select_and_scatter"(%a, %b, %z) ({{
              ^bb0(%p: tensor<i8>, %q: tensor<i8>):
                %s = stablehlo.compare GE, %p, %q : (tensor<i8>, tensor<i8>) -> tensor<i1>
                stablehlo.return %s : tensor<i1>
              }}, {combiner("add", "i32")}) {{window_dimensions = array<i64: 2>}}
              : (tensor<3xi8>, tensor<2xi8>, tensor<i8>) -> tensor<3xi32>""",
        [np.int8([1, 5, 2]), np.int8([100, 90])],
        np.int32([0, 190, 0]),
    ),
    case(
        "map",
        f"""%r = "stablehlo.map"(%a, %a) ({combiner("multiply", "f32")}) {{dimensions = array<i64: 0, 1>}}
              : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>""",
        [X],
        X * X,
    ),
    case(
        "tuples_through_nested_regions",
        """%t = stablehlo.tuple %b, %c : tuple<tensor<f32>, tensor<2x3xf32>>
           %r = "stablehlo.if"(%a) ({
             %inner = "stablehlo.if"(%a) ({
               %e = stablehlo.get_tuple_element %t[1] : (tuple<tensor<f32>, tensor<2x3xf32>>) -> tensor<2x3xf32>
               %n = stablehlo.negate %e : tensor<2x3xf32>
               stablehlo.return %n : tensor<2x3xf32>
             }, { stablehlo.return %c : tensor<2x3xf32> }) : (tensor<i1>) -> tensor<2x3xf32>
             stablehlo.return %inner : tensor<2x3xf32>
           }, { stablehlo.return %c : tensor<2x3xf32> }) : (tensor<i1>) -> tensor<2x3xf32>""",
        [True, np.float32(7), X],
        -X,
    ),
    case(
        "dynamic_pad_and_iota",
        """%n = stablehlo.get_dimension_size %a, dim = 1 : (tensor<2x3xf32>) -> tensor<i32>
           %three = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
           %one = stablehlo.divide %three, %three : tensor<1xi32>
           %i = stablehlo.dynamic_iota %three, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
           %r = stablehlo.dynamic_pad %i, %b, %one, %three, %one
             : (tensor<?xf32>, tensor<f32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<9xf32>""",
        [X, np.float32(9)],
        np.float32([9, 0, 9, 1, 9, 2, 9, 9, 9]),
    ),
    case(
        "real_dynamic_slice",
        """%ones = stablehlo.constant dense<1> : tensor<2xi32>
           %sizes = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
           %ends = stablehlo.add %b, %sizes : tensor<2xi32>
           %r = stablehlo.real_dynamic_slice %a, %b, %ends, %ones
             : (tensor<2x3xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x2xf32>""",
        [X, np.int32([1, 1])],
        X[1:, 1:],
    ),
    case(
        "collectives",
        f"""%s = "stablehlo.all_reduce"(%a) ({combiner("add", "f32")}) {{{GROUP}}} : (tensor<3xf16>) -> tensor<3xf32>
            %g = "stablehlo.all_gather"(%s) {{all_gather_dim = 0 : i64, {GROUP}}} : (tensor<3xf32>) -> tensor<3xf32>
            %r = "stablehlo.cross-replica-sum"(%g) {{{GROUP}}} : (tensor<3xf32>) -> tensor<3xf32>""",
        [np.float16(X[1])],
        X[1],
    ),
    case(
        "permute_from_nobody",
        """%r = "stablehlo.collective_permute"(%a) {source_target_pairs = dense<> : tensor<0x2xi64>}
             : (tensor<2x3xf32>) -> tensor<2x3xf32>""",
        [X],
        0 * X,
    ),
    case("replica_id", "%r = stablehlo.replica_id : tensor<ui32>", [], np.uint32(0)),
]


@pytest.mark.parametrize(("body", "arguments", "expected"), CASES)
def test_op(body, arguments, expected):
    executable = compile_text(program(body, arguments, tensor(expected)))
    results = executable.execute_sharded([jax.device_put(x) for x in arguments])
    np.testing.assert_array_equal(
        np.asarray(results.disassemble_into_single_device_arrays()[0][0]), expected, strict=True
    )


REFUSED = [
    (
        """%d = stablehlo.dynamic_reshape %a, %b : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<?x?xf32> HERE
           %r = stablehlo.reshape %d : (tensor<?x?xf32>) -> tensor<2x3xf32>""",
        "dynamic_reshape: no support for shapes that are not known at compile time",
    ),
    (
        """%t = stablehlo.after_all : !stablehlo.token
           %r, %u = "stablehlo.infeed"(%t) : (!stablehlo.token) -> (tensor<2x3xf32>, !stablehlo.token) HERE""",
        "infeed: no support",
    ),
]


@pytest.mark.parametrize(("body", "message"), REFUSED, ids=[message.split(":")[0] for _, message in REFUSED])
def test_refusal_names_op_and_line(body, message):
    text = program(body.replace("HERE", 'loc("model.py":7:1)'), [X, np.int32([3, 2])], tensor(X))
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"UNIMPLEMENTED.*model.py:7.*{message}"):
        compile_text(text)


def call_chain(length, last):
    functions = [
        f"func.func @{f'f{i}' if i else 'main'}() {{ call @f{i + 1}() : () -> ()\n return }}" for i in range(length)
    ]
    return "\n".join([*functions, f"func.func @f{length}() {{ {last}\n return }}"])


def test_recursion_is_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="function f1 is recursive"):
        compile_text(call_chain(3, "call @f1() : () -> ()"))


def test_endless_nesting_is_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="may nest at most"):
        compile_text(call_chain(5000, ""))


@pytest.mark.parametrize(
    ("algorithm", "rounded"), [("BF16_BF16_F32", ml_dtypes.bfloat16), ("BF16_BF16_F32_X6", np.float32)]
)
def test_dot_algorithm(algorithm, rounded):
    x = np.float32([1 + 2**-10, 3 + 2**-12])
    result = jax.jit(lambda a, b: jax.lax.dot(a, b, precision=algorithm))(x, np.eye(2, dtype=np.float32))
    np.testing.assert_array_equal(result, x.astype(rounded).astype(np.float32))


def test_top_k_forms():
    x = np.float32([[3, 9, 1, 7], [8, 2, 6, 4]])
    np.testing.assert_array_equal(jax.lax.top_k(x, 2)[1], [[1, 3], [0, 2]])
    np.testing.assert_array_equal(jax.lax.approx_max_k(x, 2)[1], [[1, 3], [0, 2]])
    np.testing.assert_array_equal(jax.lax.approx_min_k(x, 1, reduction_dimension=0)[0], [[3, 2, 1, 4]])


def test_sharding_on_one_device():
    mesh = Mesh(np.array(jax.devices()[:1]), ["i"])
    rows = PartitionSpec("i")

    @jax.jit
    @jax.shard_map(mesh=mesh, in_specs=rows, out_specs=rows)
    def local(x):
        x = jax.lax.ppermute(x, "i", [(0, 0)])
        return x + jax.lax.psum(x, "i") + jax.lax.axis_index("i").astype(x.dtype)

    @jax.jit
    def whole(x):
        return local(jax.lax.with_sharding_constraint(x, NamedSharding(mesh, rows)))

    for dtype in (jnp.float32, jnp.float8_e4m3fn):
        np.testing.assert_array_equal(np.float32(whole(X.astype(dtype))), 2 * X)
