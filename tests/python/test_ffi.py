"""Handlers that are registered through jax.ffi."""

import ctypes
import gc
import os
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from helpers import jitted, on_xla, source_line

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module", autouse=True)
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("ffi") / "handlers.so"
    source = Path(__file__).with_name("ffi_handlers.cc")
    flags = ["-std=c++20", "-shared", "-fPIC", "-isystem", jax.ffi.include_dir()]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", path], check=True)
    library = ctypes.CDLL(path)

    def returned_by(function):
        function.restype = ctypes.c_void_p
        return jax.ffi.pycapsule(ctypes.c_void_p(function()))

    counter = {"type_id": returned_by(library.counter_type_id), "type_info": returned_by(library.counter_type_info)}
    jax.ffi.register_ffi_type("counter", counter)
    stages = {"instantiate": library.start_count, "execute": library.count}
    jax.ffi.register_ffi_target("count", {stage: jax.ffi.pycapsule(handler) for stage, handler in stages.items()})
    for name in ("polynomial", "add_place", "negate", "beyond", "inspect"):
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(library[name]))
    return library


def polynomial(x):
    return jax.ffi.ffi_call("polynomial", x)(x, coefficients=np.float32([2, 0, 1]), name="the table", most=np.int32(6))


@pytest.mark.parametrize("run", [jitted, on_xla])
def test_attributes_reach_a_handler_on_both_platforms(run):
    assert_array_equal(run(polynomial, X), 2 * X * X + 1)


def test_a_handlers_error_names_the_target_and_the_line():
    message = f'INVALID_ARGUMENT.*{source_line(polynomial, "ffi_call")}.*"polynomial": the table is full'
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        jitted(polynomial, np.ones(7, np.float32))


def test_operands_of_the_wrong_type_are_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="expected F32 but got S32"):
        jitted(polynomial, np.int32([1]))


@pytest.mark.parametrize(("layout", "order"), [((0, 1), "C"), ((1, 0), "F")])
def test_layouts_and_aliases(layout, order):
    call = jax.ffi.ffi_call("add_place", X, input_layouts=[layout], output_layouts=layout, input_output_aliases={0: 0})
    x = jax.device_put(X)
    changed, original = jitted(lambda x: (call(x), x), x)
    assert_array_equal(changed, X + np.arange(6).reshape(X.shape, order=order))
    assert_array_equal([x, original], [X, X])


def test_a_handler_may_finish_on_another_thread():
    assert_array_equal(jitted(lambda x: jax.ffi.ffi_call("negate", x)(x) + 1, X), 1 - X)


def test_state_lasts_as_long_as_its_program(library, tmp_path):
    call = jax.ffi.ffi_call("count", np.float32(0), has_side_effect=True)
    program = jax.jit(lambda: call(start=np.float32(5)))
    assert [float(program()) for _ in range(3)] == [5, 6, 7]
    with jax.profiler.trace(tmp_path):
        assert program() == 8
    assert program() == 9
    assert library.counters_alive() == 1
    del program
    jax.clear_caches()
    gc.collect()
    assert library.counters_alive() == 0


def test_the_table_of_functions_has_all_that_jaxlibs_header_has():
    assert jitted(jax.ffi.ffi_call("inspect", np.zeros(5, np.float32))).tolist() == [1] * 5


def test_a_function_of_a_later_version_is_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="needs a newer version of XLA's FFI"):
        jitted(jax.ffi.ffi_call("beyond", X))
