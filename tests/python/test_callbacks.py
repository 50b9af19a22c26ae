"""Python called from inside a program."""

import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify, io_callback
from jax.experimental.buffer_callback import buffer_callback
from numpy.testing import assert_array_equal

from helpers import jitted, random, source_line


@pytest.mark.parametrize("ordered", [False, True])
def test_printing_from_loops_and_branches(ordered, capsys):
    def report_odd(i, _):
        lax.cond(i % 2 == 1, lambda: jax.debug.print("step {}", i, ordered=ordered), lambda: None)

    run = jax.jit(lambda count: lax.fori_loop(0, count, report_odd, None))
    run(4)
    run(2)
    jax.effects_barrier()
    assert capsys.readouterr().out == "step 1\nstep 3\nstep 1\n"


def test_equal_effects_with_unused_results_all_happen_in_order():
    seen = []

    def record(x):
        seen.append(int(x))
        return x

    @jax.jit
    def program(x):
        for value in (x, x, x + 1):
            io_callback(record, x, value, ordered=True)
        for _ in range(2):
            io_callback(record, x, 7)

    program(1)
    jax.effects_barrier()
    assert [value for value in seen if value != 7] == [1, 1, 2]
    assert seen.count(7) == 2


@pytest.mark.parametrize("dtype", ["bool", "int4", "uint8", "float8_e4m3fn", "bfloat16", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_a_callback_may_return_a_strided_array(dtype, shape):
    x = np.abs(3 * random(*shape)).astype(jnp.dtype(dtype))
    result = jitted(lambda x: jax.pure_callback(lambda x: np.asarray(x).T, x.T, x), x)
    assert_array_equal(result, np.asarray(x.T), strict=True)


def test_a_callback_may_keep_its_arguments():
    kept = []

    def step(_, x):
        jax.debug.callback(kept.append, x)
        return x + 1

    jitted(lambda x: lax.fori_loop(0, 3, step, x), np.zeros(5000, np.float32))
    assert [np.unique(np.asarray(x)).tolist() for x in kept] == [[0], [1], [2]]


def test_a_callback_may_use_jax():
    @jax.jit
    def halve_until_small(x):
        return lax.while_loop(lambda x: x > 1, lambda x: x / 2, x)

    def outer(x):
        return jax.pure_callback(halve_until_small, x, x, vmap_method="sequential")

    assert jitted(jax.vmap(outer), np.float32([6, 8])).tolist() == [0.75, 1]


def test_a_callback_may_fill_its_result_in_place():
    def negate(context, result, x):
        with pytest.raises(jax.errors.JaxRuntimeError, match="UNIMPLEMENTED"):
            _ = context.stream
        np.negative(np.asarray(x), out=np.asarray(result))

    x = random(2, 3)
    assert_array_equal(jitted(buffer_callback(negate, x), x), -x)


@pytest.mark.parametrize("callback", [jax.pure_callback, io_callback])
def test_an_exception_reaches_the_caller_with_its_traceback(callback):
    calls = []

    def picky(x):
        calls.append(int(x))
        if x == 2:
            raise KeyError("no twos")
        return x + 1

    def program(x):
        return lax.fori_loop(0, 5, lambda _, x: callback(picky, x, x), x)

    with pytest.raises(jax.errors.JaxRuntimeError) as caught:
        jitted(program, 0)
    for part in ("Traceback", "in picky", "KeyError: 'no twos'", source_line(program, "callback(")):
        assert part in str(caught.value)
    assert calls == [0, 1, 2]
    assert jitted(program, 3) == 8


def test_ordered_effects_go_on_after_an_exception():
    program = jax.jit(lambda x: io_callback(lambda x: np.int32(6 // int(x)), x, x, ordered=True))
    with pytest.raises(jax.errors.JaxRuntimeError, match="ZeroDivisionError"):
        program(0).block_until_ready()
    assert program(2) == 3
    jax.effects_barrier()


def test_a_result_of_the_wrong_shape_is_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="Incorrect output shape"):
        jitted(lambda x: jax.pure_callback(lambda x: x[1:], x, x), random(3))


def test_a_compiled_program_keeps_its_callback_alive():
    compiled = jax.jit(lambda x: jax.pure_callback(lambda x: x * x, x, x)).lower(1.0).compile()
    jax.clear_caches()
    gc.collect()
    assert compiled(3.0) == 9


def test_checkify():
    error, _ = jax.jit(checkify.checkify(lambda x, i: x[i], checkify.index_checks))(jnp.ones(3), 5)
    assert "index 5 is out of bounds" in error.get()
