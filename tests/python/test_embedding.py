"""Rabbet without JAX: `rabbet.compile`, the C++ package, failover and tracing."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

import rabbet
from helpers import EXAMPLES, ROOT, assert_same_bits, output_of, random, run_python, succeed

pytestmark = pytest.mark.usefixtures("in_empty_folder")

AXPY = """HloModule axpy
ENTRY e {
  a = f32[] parameter(0)
  x = f32[2,3] parameter(1)
  b = f32[2,3] broadcast(a), dimensions={}
  ROOT y = multiply(b, x)
}"""


def test_compile_takes_text_bytes_and_paths_and_needs_no_jax():
    Path("axpy.hlo").write_text(AXPY)
    script = """
        import pathlib, sys
        sys.modules["jax"] = sys.modules["jaxlib"] = sys.modules["ml_dtypes"] = None
        import rabbet
        path = pathlib.Path("axpy.hlo")
        for source in (path, str(path), path.read_text(), path.read_bytes()):
            print(rabbet.compile(source)(2, [[1, 2, 3], [4, 5, 6]]).sum())
    """
    assert output_of(script) == "42.0\n" * 4


def test_arrays_may_lie_anyhow_but_must_have_the_right_type():
    axpy = rabbet.compile(AXPY, backend="interpreter")
    assert repr(axpy) == "<rabbet.Executable axpy(float32[], float32[2, 3]) -> (float32[2, 3]) on interpreter>"
    x = random(3, 4).T[::2]
    for same in (x, x.astype(">f4"), jnp.asarray(x)):
        assert_same_bits(axpy(0.5, same), x / 2)
    with pytest.raises(TypeError, match=r"argument 1 of axpy must be float32\[2, 3\], but is float64\[2, 3\]"):
        axpy(1, x.astype(float))
    with pytest.raises(TypeError, match="takes 2 arguments, but was given 1"):
        axpy(1)
    with pytest.raises(TypeError, match="must be int32"):
        rabbet.compile("ENTRY e { ROOT x = s32[] parameter(0) }")(1.5)
    with pytest.raises(rabbet.Error, match=r"missing\.hlo: cannot read"):
        rabbet.compile("missing.hlo")


@pytest.mark.parametrize(
    ("element", "fits", "misfits"),
    [
        ("s4", [-8, 7], [100, 8, -9]),
        ("u2", [0, 3], [4, -1]),
        ("s8", [-128, 127], [np.int64(300)]),
        ("u64", [2**63, 2**64 - 1], [-1]),
        ("f4e2m1fn", [-6, 0.5], [100, np.nan, np.inf]),
        ("f8e4m3fn", [448, np.nan], [1000, np.inf]),
        ("f8e8m0fnu", [1, 4], [-1]),
        ("f16", [65504, -np.inf], [1e5]),
        ("c64", [1j, np.inf], [1e50j]),
    ],
)
def test_pythons_numbers_must_fit_the_parameter(element, fits, misfits):
    identity = rabbet.compile(f"ENTRY e {{ ROOT x = {element}[2] parameter(0) }}", backend="interpreter")
    np.testing.assert_array_equal(identity(fits).astype(np.asarray(fits).dtype), fits)
    for misfit in misfits:
        with pytest.raises(OverflowError, match=r"argument 0 of \w+ must be \w+, which cannot hold"):
            identity([1, misfit])


def test_symbolic_shapes_narrow_types_and_threads():
    (rows,) = jax.export.symbolic_shape("rows")
    function = jax.jit(lambda x: (x + x, x.argmax()), donate_argnums=0)
    exported = jax.export.export(function)(jax.ShapeDtypeStruct((rows,), ml_dtypes.bfloat16))
    x = np.array([1, 5, 2], ml_dtypes.bfloat16)
    Path("f.mlir").write_bytes(exported.mlir_module_serialized)
    with ThreadPoolExecutor(4) as pool:
        for doubled, place in pool.map(rabbet.compile("f.mlir", x), [x] * 20):
            assert (doubled.tolist(), doubled.dtype, place) == ([2, 10, 4], x.dtype, 1)


def test_the_cpp_example_builds_against_an_installed_copy(tmp_path):
    succeed("cmake", "--install", ROOT / "build", "--prefix", "an [odd] prefix")
    assert succeed("an [odd] prefix/bin/rabbet", "--version").startswith("rabbet ")
    Path("an [odd] prefix").rename("moved")
    strict = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -pedantic -Werror", "-DCMAKE_NO_SYSTEM_FROM_IMPORTED=ON"
    succeed(
        "cmake", "-G", "Ninja", "-S", EXAMPLES / "embed", "-B", "out", f"-DCMAKE_PREFIX_PATH={tmp_path}/moved", *strict
    )
    succeed("cmake", "--build", "out")
    output = succeed("out/embed", env=os.environ | {"RABBET_BACKEND": "cpu"})
    assert output == "cpu: 0.0997 0.3799\ncpu: 0.1974 0.6640\n"


def test_failover_warns_and_one_name_means_none(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script = "import jax; print(jax.jit(jax.numpy.abs)(-2))"
    done = run_python("-c", script, JAX_PLATFORMS="rabbet", RABBET_BACKEND="cuda,cpu,interpreter")
    assert done.stdout == "2\n"
    assert done.stderr.startswith("rabbet: warning: jit_abs moves to cpu, as cuda cannot compile it (")
    assert done.stderr.count("\n") == 1
    assert "UNIMPLEMENTED" in run_python("-c", script, JAX_PLATFORMS="rabbet", RABBET_BACKEND="cuda").stderr


def test_under_jax_tuning_borrows_from_the_device():
    script = """
        import jax, numpy as np
        jax.jit(lambda x: x @ x).lower(np.ones((300, 300), np.float32)).compile()
        memory = jax.devices()[0].memory_stats()
        print(memory["bytes_in_use"], memory["peak_bytes_in_use"] >= 2 * 4 * 300 * 300)
    """
    settings = {"JAX_PLATFORMS": "rabbet", "RABBET_BACKEND": "cpu", "RABBET_CACHE": "off"}
    assert [output_of(script, RABBET_AUTOTUNE=on, **settings) for on in "01"] == ["0 False\n", "0 True\n"]


def test_a_trace_has_phases_passes_and_runs_and_perf_gets_names():
    script = """
        import os, jax, numpy as np
        jax.jit(lambda x: jax.numpy.tanh(x @ x))(np.ones((300, 300))).block_until_ready()
        print(os.getpid())
    """
    settings = {"RABBET_BACKEND": "cpu", "RABBET_CACHE": "off", "RABBET_AUTOTUNE": "1", "RABBET_TRACE": "trace.json"}
    names = Path(f"/tmp/perf-{int(output_of(script, JAX_PLATFORMS='rabbet', **settings))}.map")
    assert " jit__lambda:rabbet_entry\n" in names.read_text()
    names.unlink()
    events = {(e["cat"], e["name"]): e for e in json.loads(Path("trace.json").read_text()) if e["ph"] == "X"}
    whole = events["compile", "jit__lambda"]
    for key in [("pass", "simplify"), *(("compile", name) for name in ("optimise", "plan", "tune", "lower", "LLVM"))]:
        assert whole["ts"] <= events[key]["ts"] <= whole["ts"] + whole["dur"] <= events["run", "jit__lambda"]["ts"]
