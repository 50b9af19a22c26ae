"""A program that cannot be compiled or run raises an exception that says where, and the process goes on."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from helpers import jitted, source_line

HUGE = 2**22


def assert_raises(function, argument, code, op, line):
    with pytest.raises(jax.errors.JaxRuntimeError) as caught:
        jax.block_until_ready(jax.jit(function)(argument))
    for part in (code, op, source_line(function, line)):
        assert part in str(caught.value)
    assert jitted(lambda x: x + 1, 1) == 2


@pytest.mark.parametrize(
    ("version", "reason"), [(4, 'no handler is registered for "nowhere"'), (1, "older than XLA's typed FFI")]
)
def test_unknown_custom_call(version, reason):
    def program(x):
        def step(_, x):
            return jax.ffi.ffi_call("nowhere", x, custom_call_api_version=version)(x)

        return lax.fori_loop(0, 3, step, jnp.sin(x))

    assert_raises(program, 1.0, "UNIMPLEMENTED", reason, "ffi_call")


def test_a_stray_compiler_option_is_refused():
    with pytest.raises(jax.errors.JaxRuntimeError, match="No such compile option: 'fast'"):
        jax.jit(jnp.negative, compiler_options={"fast": True})(1)


def test_result_too_large():
    def program(x):
        column = x[:, None]
        return column * x

    assert_raises(program, np.ones(HUGE, np.float32), "RESOURCE_EXHAUSTED", "multiply", "column * x")


def test_intermediate_too_large():
    def program(x):
        return lax.sort(lax.broadcast(x, (HUGE, HUGE)), dimension=0, is_stable=False).sum()

    assert_raises(program, 1.0, "RESOURCE_EXHAUSTED", f"f32[{HUGE},{HUGE}]", "lax.sort")


def test_size_beyond_64_bits():
    def program(x):
        return lax.broadcast(x, (2**30, 2**30, 4)).sum()

    assert_raises(program, 1.0, "too large", "broadcast", "lax.broadcast")


def test_transfer_too_large():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"RESOURCE_EXHAUSTED.*64\.0 TiB"):
        jax.device_put(np.broadcast_to(np.float32(1), (HUGE, HUGE)))


def test_a_failure_reaches_the_programs_that_use_its_result():
    @jax.jit
    def failing(x):
        x = lax.while_loop(lambda x: x < 100, lambda x: 2 * x, x)
        return lax.sort(lax.broadcast(x, (HUGE, HUGE)), dimension=0).sum()

    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        np.asarray(-failing(1.0) + 1)
