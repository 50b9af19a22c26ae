"""Programs start on code that is quick to make, and are optimised once they prove hot. The trace shows which."""

import json
import textwrap
from pathlib import Path

import pytest

from helpers import output_of, run_python

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.generated_code]

PRELUDE = """
import os, pathlib, time
import jax, jax.numpy as jnp, numpy as np

x = jax.device_put(np.linspace(-3, 3, 1000, dtype=np.float32))

@jax.jit
def wave(x):
    return jnp.cumsum(jnp.tanh(x) * jnp.sin(x))

def entries():
    return {path.read_bytes() for path in pathlib.Path("cache").glob("*.rabbet")}

def call_until_upgraded(call):
    first, stored = np.asarray(call()), entries()
    while entries() == stored:
        assert np.asarray(call()).tobytes() == first.tobytes()
    assert np.asarray(call()).tobytes() == first.tobytes()
"""


def spans_of(script, **environment):
    """The names of what the compiler did."""
    settings = {"JAX_PLATFORMS": "rabbet", "RABBET_CACHE": "cache", "RABBET_TRACE": "trace.json", "RABBET_TIERS": ""}
    output_of(PRELUDE + textwrap.dedent(script), **settings | environment)
    events = json.loads(Path("trace.json").read_text().rstrip().rstrip(",]") + "]")
    return [event["name"] for event in events if event.get("cat") == "compile"]


def uses_llvm(spans):
    return any(name.startswith("LLVM") for name in spans)


def test_a_little_work_needs_no_llvm():
    script = "np.testing.assert_allclose(wave(x), np.cumsum(np.tanh(x) * np.sin(x)), atol=1e-3)"
    assert not uses_llvm(spans_of(script))
    assert not uses_llvm(spans_of(script))
    assert uses_llvm(spans_of(script, RABBET_TIERS="0"))


def test_much_work_is_optimised_at_once():
    assert "LLVM" in spans_of(
        "jax.lax.fori_loop(0, 300, lambda _, x: wave(x), np.ones(1_000_000, np.float32)).block_until_ready()"
    )


@pytest.mark.parametrize("tier", ["bytecode", "quick"])
def test_a_hot_program_is_optimised_and_the_next_process_starts_on_that(tier):
    assert "jit_wave, again" in spans_of("call_until_upgraded(lambda: wave(x))", RABBET_TIERS=tier)
    assert not uses_llvm(spans_of("wave(x)", RABBET_TIERS="0"))


def test_a_long_call_is_optimised_while_it_runs():
    script = """
        def goes_on(state):
            return jax.pure_callback(keeps_waiting, jax.ShapeDtypeStruct((), bool), state[0])

        def keeps_waiting(_):
            return np.bool_("again" not in pathlib.Path("trace.json").read_text() and time.monotonic() < deadline)

        @jax.jit
        def settle(x):
            return jax.lax.while_loop(goes_on, lambda s: (s[0] + 1, jnp.abs(s[1]) + 1), (0, x))

        deadline = time.monotonic() + 200
        trips, y = settle(np.zeros(50_000, np.int32))
        assert np.all(y == trips) and time.monotonic() < deadline
    """
    assert "jit_settle, again" in spans_of(script, RABBET_TIERS="quick")


def test_a_loop_of_unknown_length_starts_without_llvm_and_is_optimised_while_it_runs():
    script = """
        @jax.jit
        def spin(trips):
            def step(state):
                count, x = state
                return count + 1, (x * 1664525 + 1013904223 + jnp.roll(x, 1)) ^ (x >> 7)
            return jax.lax.while_loop(lambda state: state[0] < trips, step, (0, jnp.arange(3, dtype="u4")))

        assert spin(3)[0] == 3 and "LLVM" not in pathlib.Path("trace.json").read_text()
        across_tiers = jax.device_get(spin(100_000_001))
        assert across_tiers[0] == 100_000_001 and np.all(across_tiers[1] == spin(100_000_001)[1])
    """
    assert "jit_spin, again" in spans_of(script)


def test_a_serialised_program_is_optimised_first():
    script = """
        from jax.experimental import serialize_executable
        serialize_executable.serialize(wave.lower(x).compile())
    """
    assert "jit_wave, again" in spans_of(script)


def test_a_process_may_fork_and_end_while_programs_are_being_optimised():
    script = """
        def chain(n):
            def f(x):
                for i in range(n):
                    x = jnp.sin(x) + jnp.roll(x, i + 1)
                return x
            return jax.jit(f)

        functions = [chain(n) for n in range(20, 26)]
        for i, f in enumerate(functions):
            for _ in range(300):
                f(x).block_until_ready()
            if i % 2 == 0:
                if (child := os.fork()) == 0:
                    os._exit(int(jnp.exp(np.zeros(9_000_000, np.float32)).min() != 1))
                assert os.waitpid(child, 0)[1] == 0
    """
    settings = {"JAX_PLATFORMS": "rabbet", "RABBET_CACHE": "off", "RABBET_TIERS": "bytecode"}
    done = run_python("-c", PRELUDE + textwrap.dedent(script), **settings)
    assert done.returncode == 0, done.stderr
