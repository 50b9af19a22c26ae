"""StableHLO's quantized types, against the specification's formulas in NumPy."""

import dataclasses

import numpy as np
import pytest
from jax import lax
from jaxlib.mlir.dialects import stablehlo
from numpy.testing import assert_array_equal

from helpers import command, error_from_file, on_xla, run_file

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@dataclasses.dataclass
class Quantized:
    """Its scales are powers of two, so that no order of the arithmetic rounds."""

    shape: tuple[int, ...]
    storage: str
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None

    def __str__(self):
        pairs = ", ".join(f"{scale}:{zero}" for scale, zero in zip(self.scales, self.zero_points, strict=True))
        parameters = f", {pairs}" if self.axis is None else f":{self.axis}, {{{pairs}}}"
        return f"tensor<{'x'.join(map(str, self.shape))}x!quant.uniform<{self.storage}:f32{parameters}>>"

    @property
    def range(self):
        return np.iinfo(self.storage.replace("i", "int").replace("u", "uint"))

    def spread(self, numbers):
        return np.reshape(numbers, [-1 if axis == self.axis else 1 for axis in range(len(self.shape))])

    def random(self, seed):
        return np.random.default_rng(seed).integers(self.range.min, self.range.max, self.shape, self.range.dtype, True)

    def dequantize(self, integers):
        return np.float32((integers - self.spread(self.zero_points)) * self.spread(self.scales))

    def quantize(self, reals):
        scaled = reals / self.spread(self.scales) + self.spread(self.zero_points)
        return np.rint(np.clip(scaled, self.range.min, self.range.max)).astype(self.range.dtype)


def check(op, function, *types):
    *operands, result = types
    program = f"""func.func @main(%a: {operands[0]}, %b: {operands[1]}) -> {result} {{
      %r = {op} : ({operands[0]}, {operands[1]}) -> {result}
      return %r : {result}
    }}"""
    integers = [operand.random(seed) for seed, operand in enumerate(operands)]
    expected = result.quantize(on_xla(function, *map(Quantized.dequantize, operands, integers)))
    assert len(np.unique(expected)) > 4
    for form in (stablehlo.serialize_portable_artifact_str(program, "1.0.0"), program):
        assert_array_equal(run_file(form, *integers)[0], expected, strict=True)


def test_an_elementwise_op_rescales_and_saturates():
    a, b = Quantized((4, 9), "i8", (0.5,), (-3,)), Quantized((4, 9), "i8", (0.25,), (20,))
    check("stablehlo.subtract %a, %b", lax.sub, a, b, Quantized((4, 9), "i8", (0.5,), (7,)))


@pytest.mark.parametrize(
    ("lhs", "rhs", "product"),
    [
        (("i8", (0.5,), (-7,)), ("i8", (0.25, 0.5, 0.125), (0, 0, 0), 1), "s8[2,5,40]"),
        (("u8", (0.5,), (130,)), ("u8", (0.25,), (0,)), "u8[2,5,40]"),
        (("i8", (0.5,), (0,)), ("i8", (0.25, 0.5), (0, 0), 2), "s8[2,5,40]"),
    ],
)
def test_a_product_keeps_its_narrow_operands(lhs, rhs, product):
    op = "stablehlo.dot_general %a, %b, batching_dims = [0] x [2], contracting_dims = [2] x [0]"
    types = Quantized((2, 5, 40), *lhs), Quantized((40, 3, 2), *rhs), Quantized((2, 5, 3), "i32", (0.0625,), (0,))
    check(op, lambda a, b: lax.dot_general(a, b, (((2,), (0,)), ((0,), (2,)))), *types)
    optimised = command("show", "program", "--after=all").stdout
    assert f"{product} parameter(0)" in optimised
    assert "s32[2,5,3] dot(%parameter" in optimised


@pytest.mark.parametrize("storage", ["u8", "i16"])
def test_a_convolution_pads_with_the_zero_point(storage):
    op = """stablehlo.convolution(%a, %b) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
        window = {stride = [2], pad = [[2, 1]], lhs_dilate = [2]}
        {batch_group_count = 1 : i64, feature_group_count = 2 : i64}"""

    def convolve(a, b):
        return lax.conv_general_dilated(a, b, (2,), [(2, 1)], (2,), None, ("NWC", "WIO", "NWC"), 2)

    image = Quantized((2, 5, 2), storage, (0.5,), (100,))
    kernel = Quantized((3, 1, 4), storage, (0.25, 0.5, 1.0, 0.5), (3, 0, 128, 9), 2)
    check(op, convolve, image, kernel, Quantized((2, 5, 4), storage, (128.0 if storage == "u8" else 65536.0,), (120,)))


def test_weights_alone_may_be_quantized():
    weights = "tensor<2x2x!quant.uniform<u8:f32:1, {0.5:128, 2.0}>>"
    program = f"""func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {{
      %w = stablehlo.constant() {{value = dense<[[-126, 1], [120, 3]]> : tensor<2x2xi8>}} : () -> {weights}
      %y = stablehlo.dot %x, %w : (tensor<1x2xf32>, {weights}) -> tensor<1x2xf32>
      return %y : tensor<1x2xf32>
    }}"""
    assert_array_equal(run_file(program, np.float32([[1, 10]]))[0], [[-39, 62]])


def test_a_reduction_accumulates_in_the_type_of_its_region():
    narrow, wide = "!quant.uniform<i8<-100:100>:f32, 0.5:2>", "!quant.uniform<i32:f32, 0.25>"
    program = f"""func.func @main(%x: tensor<3xf32>, %zero: tensor<f32>) -> tensor<{wide}> {{
      %q = stablehlo.uniform_quantize %x : (tensor<3xf32>) -> tensor<3x{narrow}>
      %z = stablehlo.uniform_quantize %zero : (tensor<f32>) -> tensor<{narrow}>
      %r = stablehlo.reduce(%q init: %z) across dimensions = [0]
        : (tensor<3x{narrow}>, tensor<{narrow}>) -> tensor<{wide}>
        reducer(%a: tensor<{wide}>, %b: tensor<{wide}>) {{
          %c = stablehlo.add %a, %b : tensor<{wide}>
          stablehlo.return %c : tensor<{wide}>
        }}
      return %r : tensor<{wide}>
    }}"""
    assert run_file(program, np.float32([40, 30.5, 1000]), np.float32(0))[0] == (40 + 30.5 + 49) * 4


@pytest.mark.parametrize(
    ("element", "message"),
    [
        ("uniform<i8:f32:0, {0.5, 0.5, 0.5}>", "needs a scale and a zero point for each index along axis 0, got 3"),
        ("uniform<i8:f32, 0.0>", "a scale must be positive"),
        ("uniform<i8:f32, 0.5:200>", "s8 cannot hold the zero point 200"),
        ("uniform<i8<-300:1>:f32, 0.5>", "s8 cannot hold a quantized range"),
        ("uniform<i8:f32:{0:1}, {0.5, 0.5}>", "no support for quantized types other than"),
    ],
)
def test_a_bad_type_is_refused(element, message):
    program = f"""func.func @main(%x: tensor<2xf32>) {{
      %q = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> tensor<2x!quant.{element}>
      return
    }}"""
    assert message in error_from_file(program)
