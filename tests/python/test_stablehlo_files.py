"""`rabbet run` on StableHLO as JAX prints it, with fixed and with symbolic shapes."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jaxlib.mlir.dialects import stablehlo
from numpy.testing import assert_allclose

X = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)


def everything(x):
    """Each result takes its size to an op in a different way."""
    rows = x.shape[0]
    return (
        lax.reduce_window(x, 0.0, lax.add, (rows - 1, 2), (1, 1), "SAME"),
        lax.top_k(x.T, rows - 1)[1],
        lax.approx_max_k(x.T, rows - 1)[0],
        lax.conv(x[None, None], x[None, None, :2, :2], (2, 1), "SAME"),
        lax.dynamic_slice(x, (jnp.argmax(x[:, 0]), 0), (rows - 2, 3)),
        lax.rng_bit_generator(jnp.arange(4, dtype=jnp.uint32), x.shape)[1] % 1000,
        lax.fori_loop(0, rows, lambda i, total: total + i * jnp.arange(rows)[:, None], x),
        x.at[jnp.arange(rows) // 2].add(x[:, jnp.argsort(x[0])]),
        jnp.pad(x, ((rows, 1), (0, 0)))[::2],
        jnp.linalg.cholesky(x @ x.T + jnp.eye(rows)),
        lax.lgamma(abs(x)) + lax.erfc(x),
    )


def run(*arguments):
    return subprocess.run([sys.executable, "-m", "rabbet", "run", *arguments], capture_output=True, text=True)


def printed(form):
    if form == "symbolic":
        shape = jax.export.symbolic_shape("n, 4", constraints=["n >= 5"])
        return jax.export.export(jax.jit(everything))(jax.ShapeDtypeStruct(shape, X.dtype)).mlir_module()
    module = jax.jit(everything).lower(X).compiler_ir().operation
    return module.get_asm(enable_debug_info=True, print_generic_op_form=form == "generic")


@pytest.mark.parametrize("form", ["pretty", "generic", "symbolic"])
def test_a_printed_program_gives_what_jax_does(form, tmp_path):
    (tmp_path / "f.mlir").write_text(printed(form))
    np.save(tmp_path / "x.npy", X)
    outcome = run(tmp_path / "f.mlir", "--input", tmp_path / "x.npy", "--output", tmp_path / "y.npz")
    assert outcome.returncode == 0, outcome.stderr
    for actual, expected in zip(np.load(tmp_path / "y.npz").values(), jax.jit(everything)(X), strict=True):
        assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def test_a_check_may_bound_the_distance_from_both_sides(tmp_path):
    check = """func.func @from_{0}_to_{1}() {{
      %a = stablehlo.constant dense<1.0> : tensor<f32>
      %b = stablehlo.constant dense<0x3F800005> : tensor<f32>
      check.expect_close %a, %b, max_ulp_difference = {1}, min_ulp_difference = {0} : tensor<f32>, tensor<f32>
      return
    }}"""
    (tmp_path / "f.mlir").write_text("\n// -----\n".join(check.format(*bounds) for bounds in [(5, 5), (6, 9), (1, 4)]))
    errors = run(tmp_path / "f.mlir").stderr
    assert [name in errors for name in ("from_5_to_5", "from_6_to_9", "from_1_to_4")] == [False, True, True]


def test_without_a_main_each_function_of_bytecode_is_a_program(tmp_path):
    source = """
        func.func @open(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }
        func.func @count() -> tensor<2xi32> {
          %0 = stablehlo.iota dim = 0 : tensor<2xi32>
          return %0 : tensor<2xi32>
        }"""
    (tmp_path / "f").write_bytes(stablehlo.serialize_portable_artifact_str(source, "1.0.0"))
    outcome = run(tmp_path / "f")
    assert "count :: s32[2]:{0, 1}" in outcome.stdout
    assert "open: parameter 0" in outcome.stderr
