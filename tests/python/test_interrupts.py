"""Ctrl-C gives control back, keeps what the program can still reach, and stops the rest."""

import textwrap

import pytest

from helpers import output_of, run_python

PRELUDE = """
import os, signal, threading, time
from concurrent.futures import ThreadPoolExecutor
import jax, jax.numpy as jnp, numpy as np
from jax import lax

def endless(x):
    return lax.while_loop(lambda x: x.sum() < 2 * x.size, jnp.sin, x)

def print_first(function):
    return lambda x: jax.debug.callback(lambda: None) or function(x)

def on_two_devices(x):
    return jax.device_put(x, jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:2], ["i"]), jax.P("i")))

# A shell's background jobs start with the signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

def press_ctrl_c_soon():
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()

def is_interrupted(work):
    try:
        press_ctrl_c_soon()
        work()
    except KeyboardInterrupt:
        return True

def comes_to_rest():
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.2)
        if time.process_time() - before < 0.01:
            return True

def use_the_device():
    print(jax.jit(lambda x: lax.while_loop(lambda x: x[0, 0] < 2, lambda x: x @ x, x))(jnp.ones((300, 300)))[0, 0])
"""


def output(script, **environment):
    return output_of(PRELUDE + textwrap.dedent(script), JAX_PLATFORMS="rabbet", JAX_NUM_CPU_DEVICES="2", **environment)


both_dispatches = pytest.mark.parametrize("is_asynchronous", ["1", "0"])


@both_dispatches
@pytest.mark.generated_code
def test_ctrl_c_ends_a_run_and_leaves_the_process_usable(is_asynchronous):
    script = """
        import rabbet
        def nested(x):
            return lax.fori_loop(0, 3, lambda _, x: lax.fori_loop(0, 2**31 - 1, lambda _, x: jnp.sin(x), x), x)
        def one_kernel(x):
            points = x * jnp.arange(4e6)
            return jnp.sin(points * points[:, None]).sum(1)
        def one_tile(x):
            return jnp.sin(x * lax.iota(jnp.float32, 2**42)).sum()
        def on_this_thread(x):
            return endless(jax.pure_callback(np.asarray, x, x))
        one = jnp.float32(1)
        functions = [jax.jit(f).lower(one).compile() for f in (endless, nested, one_kernel, one_tile, on_this_thread)]
        for function in *functions, rabbet.compile(jax.jit(endless).lower(one).as_text()):
            signal.signal(signal.SIGINT, signal.default_int_handler)  # As a notebook does for each cell.
            assert is_interrupted(lambda: jax.block_until_ready(function(one)))
            assert comes_to_rest()
            use_the_device()
    """
    assert output(script, JAX_TRACEBACK_FILTERING="off", JAX_CPU_ENABLE_ASYNC_DISPATCH=is_asynchronous) == "300.0\n" * 6


def test_an_endless_run_goes_on_beside_later_work_for_as_long_as_its_result_is_held():
    script = """
        step = jax.jit(lambda x: lax.while_loop(lambda x: x[0] % 1 < 0.5, lambda x: x + 0.5, x) + 0.5, donate_argnums=0)
        read_a_shard = lambda x: np.asarray(x.addressable_data(0))
        for place in jax.device_put, on_two_devices:
            x, start = step(place(np.zeros(2))), place(np.ones(2))
            held = jax.jit(endless)(start)
            behind = held + 1
            for _ in range(10):
                x = step(x)
            del held
            assert is_interrupted(x.block_until_ready)
            print(x, step(start))
            for wait in read_a_shard, jax.block_until_ready, jax.jit(print_first(jnp.cos)):
                assert is_interrupted(lambda: jax.block_until_ready(wait(behind)))
            print(behind.is_ready(), step(x))
            del behind
            assert comes_to_rest()
    """
    assert output(script) == "[11. 11.] [2. 2.]\nFalse [12. 12.]\n" * 2


@both_dispatches
@pytest.mark.generated_code
def test_a_training_loop_keeps_its_donated_state(is_asynchronous):
    script = """
        def step(state, trips):
            return state[0] + 1, lax.fori_loop(0, trips, lambda _, x: jnp.sin(x) + 1, state[1])
        def logged(state, trips):
            jax.debug.callback(lambda: threads.append(threading.current_thread().name))
            return step(state, trips)
        def counted(state, _):
            return step(state, 1)

        threads = []
        for function, trips, place in [
            (counted, 0, jax.device_put),
            (step, 10**5, jax.device_put),
            (step, 3 * 10**7, jax.device_put),
            (step, 10**5, on_two_devices),
            (logged, 10, jax.device_put),
            (logged, 3 * 10**7, jax.device_put),
        ]:
            function, steps = jax.jit(function, donate_argnums=0), 1
            state = jax.block_until_ready(function((place(np.zeros(2, int)), place(np.ones(2))), 1))
            try:
                press_ctrl_c_soon()
                while True:
                    state = function(state, trips)
                    steps += 1
                    if trips > 10**6:
                        jax.block_until_ready(state)
            except KeyboardInterrupt:
                assert state[0].tolist() == [steps, steps]
                assert np.isfinite(state[1]).all()
        print(threads[0])

        function = jax.jit(counted, donate_argnums=0)
        state = function(state, 0)
        try:
            press_ctrl_c_soon()
            while True: state = function(state, 0)
        except KeyboardInterrupt:
            assert np.isfinite(state[1]).all()
    """
    assert output(script, JAX_CPU_ENABLE_ASYNC_DISPATCH=is_asynchronous) == "MainThread\n"


def test_the_runs_of_other_threads_go_on():
    script = """
        from jax.experimental import io_callback
        go_on = threading.Event()
        def until_told(x):
            ask = lambda _: io_callback(lambda: np.bool_(not go_on.wait(0.01)), np.True_)
            return lax.while_loop(ask, jnp.sign, x)
        queued = jax.jit(lambda x: lax.while_loop(lambda x: x < 9, lambda x: x + 1, x))
        queued(1.0)
        held = jax.jit(endless)(1.0)
        threads = ThreadPoolExecutor(2)
        jobs = [threads.submit(lambda f: float(f(1.0)), f) for f in (jax.jit(until_told), queued)]
        assert is_interrupted(held.block_until_ready)
        time.sleep(1)
        go_on.set()
        print([job.result() for job in jobs])
    """
    assert output(script) == "[1.0, 9.0]\n"


def test_a_callback_that_blocks_or_never_stops_coming_is_interrupted():
    script = """
        import logging
        logging.disable()  # JAX logs what a callback raises.
        blocks = jax.jit(lambda x: jax.pure_callback(lambda x: time.sleep(1000), x, x))
        chatters = jax.jit(lambda x: lax.while_loop(lambda x: x < 2, print_first(jnp.sin), x))
        for function in blocks, chatters:
            compiled = function.lower(1.0).compile()
            assert is_interrupted(lambda: compiled(1.0))
            use_the_device()
    """
    assert output(script) == "300.0\n" * 2


def test_ordered_effects_go_on_after_a_run_of_them_is_stopped():
    script = """
        say = lambda x: jax.debug.print("{}", x, ordered=True)
        function = jax.jit(lambda x: say(x) or endless(x), donate_argnums=0).lower(1.0).compile()
        assert is_interrupted(lambda: function(jnp.float32(1)).block_until_ready())
        jax.jit(say)(2)
    """
    assert output(script) == "1.0\n2\n"


@pytest.mark.parametrize("function", ["endless", "print_first(endless)"])
def test_a_ctrl_c_that_is_not_caught_ends_the_process(function):
    script = f"""
        held = [jax.jit({function})(on_two_devices(np.ones(2))) for _ in range(3)]
        press_ctrl_c_soon()
        jax.block_until_ready(held)
    """
    done = run_python("-c", PRELUDE + textwrap.dedent(script), JAX_PLATFORMS="rabbet", JAX_NUM_CPU_DEVICES="2")
    assert done.stderr.endswith("\nKeyboardInterrupt\n"), done.stderr


def test_a_handler_of_the_program_s_own_keeps_its_runs():
    script = """
        pressed = threading.Event()
        signal.signal(signal.SIGINT, lambda *_: pressed.set())
        result = jax.jit(endless)(1.0)
        press_ctrl_c_soon()
        pressed.wait()
        time.sleep(1)
        print(result.is_ready())
    """
    assert output(script) == "False\n"
