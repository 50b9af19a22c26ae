"""Files as TensorFlow, torch-mlir and MLIR's own tools write them."""

import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir
from numpy.testing import assert_allclose, assert_array_equal

from helpers import error_from_file, jitted, random, run_file, whole_numbers

pytestmark = pytest.mark.usefixtures("in_empty_folder")

F32 = np.float32


def bytecode_of(operation, version=6):
    stream = io.BytesIO()
    operation.write_bytecode(stream, desired_version=version)
    return stream.getvalue()


def forms_of(text):
    """MLIR's own parser checks the text, and gives the generic form and plain bytecode."""
    with make_ir_context():
        module = ir.Module.parse(text)
        return [text, module.operation.get_asm(print_generic_op_form=True), bytecode_of(module.operation)]


def many_attributes(x, i):
    image = lax.conv_general_dilated(x[None, None], x[None, None, :2, :3], (1, 2), ((1, 0), (0, 2)), (2, 1), (1, 2))
    pooled = jax.grad(lambda x: lax.reduce_window(x, -np.inf, lax.max, (2, 2), (1, 2), "SAME").sum())(x)
    looped = lax.fori_loop(0, 3, lambda _, y: jnp.dot(y, x, precision="BF16_BF16_F32"), x)
    indexed = jax.vmap(lambda row, k: row[k])(x, i), x.at[i, 1:3].add(1), lax.dynamic_slice(x, i[:2], (2, 2))
    narrow = x.astype(jnp.float8_e4m3fn).astype(F32), x.astype(jnp.int4).astype(F32), lax.reduce_precision(x, 5, 1)
    rest = lax.top_k(x, 2), jnp.fft.rfft(x), jnp.sort(x, 0), jnp.linalg.cholesky(x @ x.T + jnp.eye(4)), jnp.sinh(x)
    return image, pooled, looped, indexed, narrow, rest, lax.pad(x[::2, 1:], 7.0, ((1, 0, 1), (-1, 2, 0)))


@pytest.mark.parametrize("version", [0, 4, 5, 6])
def test_plain_bytecode(version):
    arguments = whole_numbers(4, 4), np.int32([2, 0, 3, 1])
    program = bytecode_of(jax.jit(many_attributes).lower(*arguments).compiler_ir().operation, version)
    expected = jax.tree.leaves(jitted(many_attributes, *arguments))
    for actual, wanted in zip(run_file(program, *arguments), expected, strict=True):
        assert_array_equal(actual, wanted, strict=True)


WEIGHTS = """func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<3xi1>) {{
  %w = {constant} dense_resource<{key}> : tensor<2xf32>
  %m = stablehlo.constant dense_resource<"a mask"> : tensor<3xi1>
  %y = stablehlo.add %x, %w : tensor<2xf32>
  return %y, %m : tensor<2xf32>, tensor<3xi1>
}}
{{-#
  dialect_resources: {{ builtin: {{ bias.f32: "0x400000000000003F000040C0", "a mask": "0x01000000010001" }} }},
  external_resources: {{ tool: {{ flag: true }} }}
#-}}"""


@pytest.mark.parametrize("constant", ["stablehlo.constant", "arith.constant"])
def test_weights_in_resources(constant):
    for form in forms_of(WEIGHTS.format(constant=constant, key="bias.f32")):
        assert [y.tolist() for y in run_file(form, F32([1, 10]))] == [[1.5, 7], [True, False, True]]


def test_elided_weights_need_fake_data():
    for form in forms_of(WEIGHTS.format(constant="stablehlo.constant", key="__elided__")):
        assert "the elements of this f32[2] were left out" in error_from_file(form)
        y = run_file(form, F32([0, 0]), flags=["--use_fake_data"])[0]
        assert np.all((y != 0) & (abs(y) <= 1))


def test_a_resource_must_fill_its_constant():
    program = WEIGHTS.format(constant="stablehlo.constant", key='"a mask"')
    assert "f32[2] cannot have the 3 bytes of a mask" in error_from_file(program)


SHAPES = """func.func @main(%x: tensor<?x?xf32>, %y: tensor<?xf32>) -> (tensor<?xf32>, tensor<?x2xf32>, tensor<2xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %sx = shape.shape_of %x : tensor<?x?xf32> -> tensor<2xindex>
  %sy = shape.shape_of %y : tensor<?xf32> -> tensor<1xindex>
  %ok = shape.cstr_broadcastable %sx, %sy : tensor<2xindex>, tensor<1xindex>
  %sum = shape.assuming %ok -> (tensor<?x?xf32>) {
    %s = shape.broadcast %sx, %sy : tensor<2xindex>, tensor<1xindex> -> tensor<2xindex>
    %a = stablehlo.dynamic_broadcast_in_dim %x, %s, dims = [0, 1]
      : (tensor<?x?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
    %b = stablehlo.dynamic_broadcast_in_dim %y, %s, dims = [1] : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
    %c = stablehlo.add %a, %b : tensor<?x?xf32>
    shape.assuming_yield %c : tensor<?x?xf32>
  }
  %rows = tensor.extract %sx[%c0] : tensor<2xindex>
  %columns = tensor.dim %sum, %c1 : tensor<?x?xf32>
  %count = arith.muli %rows, %columns overflow<nsw> : index
  %half = arith.ceildivsi %count, %c2 : index
  %odd = arith.remsi %count, %c2 : index
  %is_even = arith.cmpi eq, %odd, %c0 : index
  cf.assert %is_even, "the count must be even"
  %length = tensor.from_elements %count : tensor<1xindex>
  %flat = stablehlo.dynamic_reshape %sum, %length : (tensor<?x?xf32>, tensor<1xindex>) -> tensor<?xf32>
  %pairs = tensor.expand_shape %flat [[0, 1]] output_shape [%half, 2] : tensor<?xf32> into tensor<?x2xf32>
  %again = tensor.collapse_shape %pairs [[0, 1]] : tensor<?x2xf32> into tensor<?xf32>
  %known = shape.const_shape [3, 5] : tensor<2xindex>
  %all = shape.num_elements %known : tensor<2xindex> -> index
  %both = tensor.from_elements %half, %all : tensor<2xindex>
  %sizes = arith.index_cast %both : tensor<2xindex> to tensor<2xi32>
  return %again, %pairs, %sizes : tensor<?xf32>, tensor<?x2xf32>, tensor<2xi32>
}"""


def test_shapes_are_computed_while_the_program_is_read():
    x, y = whole_numbers(2, 1), whole_numbers(3, seed=1)
    for form in forms_of(SHAPES):
        flat, pairs, sizes = run_file(form, x, y)
        assert_array_equal(flat, (x + y).ravel())
        assert (pairs.shape, sizes.tolist()) == ((3, 2), [3, 15])


@pytest.mark.parametrize(("shape", "message"), [((2, 2), "[2,2] and [3] do not agree"), ((1, 3), "must be even")])
def test_a_constraint_on_shapes_is_checked(shape, message):
    np.savez("arguments.npz", np.zeros(shape, F32), np.zeros(3, F32))
    assert message in error_from_file(SHAPES, "--input=arguments.npz")


A, B = np.int8([7, -7, 7, -7, -128, 6]), np.int8([2, 2, -2, -2, 3, 3])
P, Q = F32([1, 2, np.nan, 200, 0, -0.0]), F32([2, 2, 1, 1, np.nan, 0])
ARITH = {
    "floordivsi %a, %b : I8": A // B,
    "ceildivsi %a, %b : I8": np.int8(np.ceil(A / B)),
    "divui %a, %b : I8": np.int8(np.uint8(A) // np.uint8(B)),
    "ceildivui %a, %b : I8": np.int8(np.ceil(np.uint8(A) / np.uint8(B))),
    "maxui %a, %b : I8": np.int8(np.maximum(np.uint8(A), np.uint8(B))),
    "cmpi ult, %a, %b : I8": np.uint8(A) < np.uint8(B),
    "cmpi sge, %a, %b : I8": A >= B,
    "cmpf one, %p, %q : F32": (P < Q) | (P > Q),
    "cmpf ule, %p, %q : F32": ~(P > Q),
    "trunci %a : I8 to tensor<6xi1>": A % 2 == 1,
    "extui %a : I8 to tensor<6xi32>": np.int32(np.uint8(A)),
    "uitofp %a : I8 to F32": F32(np.uint8(A)),
    "mulf %p, %q fastmath<fast> : F32": P * Q,
}


def test_arith_ops_read_their_integers_as_they_say():
    types = ", ".join(
        f"tensor<6x{ {'b': 'i1', 'f': 'f32'}.get(y.dtype.kind, f'i{8 * y.itemsize}') }>" for y in ARITH.values()
    )
    body = "\n".join(f"%{i} = arith.{op}" for i, op in enumerate(ARITH))
    program = f"""func.func @main(%a: I8, %b: I8, %p: F32, %q: F32) -> ({types}) {{
      {body}
      return {", ".join(f"%{i}" for i in range(len(ARITH)))} : {types}
    }}"""
    for form in forms_of(program.replace("I8", "tensor<6xi8>").replace("F32", "tensor<6xf32>")):
        for op, actual in zip(ARITH, run_file(form, A, B, P, Q), strict=True):
            assert_array_equal(actual, ARITH[op], op, strict=True)


def test_what_mlir_allows_is_read():
    program = """module
    {
      func.func @main(tensor<1 x 3 x 1 x f32>, tensor<2x1x1xf32>) -> tensor<1x1xf32> {
      ^entry(%x: tensor<1x3x1xf32>, %w: tensor<2x1x1xf32>):
        %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 0]],}
          {batch_group_count = 1, feature_group_count = 1, note = @outer::@inner}
          : (tensor<1x3x1xf32>, tensor<2x1x1xf32>) -> tensor<1x3x1xf32>
        %z = "stablehlo.dot_general"(%y, %y) {dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [0, 2],
          rhs_batching_dimensions = [0, 2], lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1],>}
          : (tensor<1x3x1xf32>, tensor<1x3x1xf32>) -> tensor<1x1xf32>
        %e = mhlo.erf %z : tensor<1x1xf32>
        %r = stablehlo.add %z, %e : tensor<1x1xf32>
        return %r : tensor<1x1xf32>
      }
    }"""
    for form in forms_of(program):
        assert run_file(form, F32([[[1], [2], [3]]]), F32([[[10]], [[1]]]))[0] == 1 + 12**2 + 23**2 + 1


def manual_region(whole, local, op):
    return f"""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
      %0 = stablehlo.custom_call @Sharding(%x) {{mhlo.sharding = "{whole}"}} : (tensor<4xf32>) -> tensor<4xf32>
      %1 = stablehlo.custom_call @SPMDFullToShardShape(%0) {{mhlo.sharding = "{{manual}}"}} : (tensor<4xf32>) -> {local}
      %2 = {op}
      %3 = stablehlo.custom_call @Sharding(%2) {{mhlo.sharding = "{{manual}}"}} : ({local}) -> {local}
      %4 = stablehlo.custom_call @SPMDShardToFullShape(%3) {{mhlo.sharding = "{whole}"}} : ({local}) -> tensor<4xf32>
      return %4 : tensor<4xf32>
    }}"""


@pytest.mark.parametrize("whole", ["{devices=[2]0,1}", r"\08\03\1A\01\02\22\02\00\01"], ids=["text", "proto"])
def test_a_manual_region_has_the_devices_of_its_shardings(whole):
    program = manual_region(whole, "tensor<2xf32>", "stablehlo.reverse %1, dims = [0] : tensor<2xf32>")
    assert_array_equal(run_file(program, F32([1, 2, 3, 4]))[0], [2, 1, 4, 3])


def test_a_manual_region_that_names_no_devices_has_those_of_the_flag():
    total = """"stablehlo.all_reduce"(%1) ({ ^bb(%a: tensor<f32>, %b: tensor<f32>):
        %c = stablehlo.add %a, %b : tensor<f32>
        stablehlo.return %c : tensor<f32>
      }) {replica_groups = dense<[[0, 1, 2]]> : tensor<1x3xi64>, use_global_device_ids,
          channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>} : (tensor<4xf32>) -> tensor<4xf32>"""
    program = manual_region("{replicated}", "tensor<4xf32>", total)
    assert_array_equal(run_file(program, F32([1, 2, 3, 4]), flags=["--num_partitions=3"])[0], [3, 6, 9, 12])


def factorise(body, a):
    element = "c64" if a.dtype == np.complex64 else "f32"
    program = f"ENTRY e {{ a = T{list(a.shape)} parameter(0) {body} }}"
    return run_file(program.replace("T[", f"{element}["), a)


@pytest.mark.parametrize("dtype", [F32, np.complex64])
def test_xlas_qr(dtype):
    a = random(2, 12, 10, dtype=dtype)
    q, packed = factorise(
        """f = (T[2,12,10], T[2,10]) custom-call(a), custom_call_target="Qr"
           q = T[2,12,10] custom-call(f#0, f#1), custom_call_target="ProductOfElementaryHouseholderReflectors"
           ROOT r = tuple(q, f#0)""",
        a,
    )
    assert_allclose(q, np.linalg.qr(a)[0], atol=1e-5)
    assert_allclose(q @ np.triu(packed[:, :10]), a, atol=1e-5)


def test_xlas_lu():
    a = random(12, 12)
    call = 'ROOT f = (T[12,12], s32[12], s32[12]) custom-call(a), custom_call_target="LuDecomposition"'
    lu, pivots, permutation = factorise(call, a)
    assert_allclose((np.tril(lu, -1) + np.eye(12)) @ np.triu(lu), a[permutation], atol=1e-5)
    assert pivots[0] == permutation[0] == abs(a[:, 0]).argmax()


@pytest.mark.parametrize(("size", "lower", "dtype"), [(3, 1, F32), (5, 0, np.complex64), (70, 0, F32)])
def test_xlas_eigh_reads_one_triangle(size, lower, dtype):
    a = random(size, size, dtype=dtype)
    triangle = np.tril(a, -1) if lower else np.triu(a, 1)
    whole = triangle + triangle.conj().T + np.diag(a.diagonal().real)
    np.fill_diagonal(a, a.diagonal().real)
    call = f'custom-call(a), custom_call_target="Eigh", backend_config="{lower},1,15,0.000001"'
    vectors, values = factorise(f"ROOT f = (T[{size},{size}], f32[{size}]) {call}", a)
    assert_allclose(values, np.linalg.eigvalsh(whole), atol=1e-4)
    assert_allclose(whole @ vectors, vectors * values, atol=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_xlas_eigh_is_accurate_near_the_identity(sign):
    for size in range(50, 70):
        a = np.where(np.eye(size), 2 * sign, -5 / 1024).astype(np.float32)
        call = 'custom-call(a), custom_call_target="Eigh", backend_config="1,1,15,0.000001"'
        values = factorise(f"ROOT f = (T[{size},{size}], f32[{size}]) {call}", a)[1]
        assert_allclose(values, np.linalg.eigvalsh(a.astype(np.float64)), rtol=8 * np.finfo(np.float32).eps)
