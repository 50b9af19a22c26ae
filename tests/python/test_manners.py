"""Rabbet in someone else's process: Ctrl-C, forks, exits, threads and memory."""

import re
import textwrap

import pytest

from helpers import ROOT, output_of, succeed

PRELUDE = """
import os, signal, threading, time
import jax, jax.numpy as jnp, numpy as np
from jax import lax

def endless(x):
    return lax.while_loop(lambda x: x < 2, jnp.sin, x)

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

def use_the_device():
    print(jax.jit(lambda x: lax.while_loop(lambda x: x[0, 0] < 2, lambda x: x @ x, x))(jnp.ones((300, 300)))[0, 0])
"""


def output(script, **environment):
    return output_of(PRELUDE + textwrap.dedent(script), JAX_PLATFORMS="rabbet", **environment)


@pytest.mark.generated_code
def test_ctrl_c_ends_a_run_and_leaves_the_process_usable():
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
            use_the_device()
    """
    assert output(script, JAX_TRACEBACK_FILTERING="off") == "300.0\n" * 6


def test_ctrl_c_spares_short_runs_and_says_what_it_cancelled():
    script = """
        step, x = jax.jit(lambda x: lax.while_loop(lambda x: x % 1 < 0.5, lambda x: x + 0.5, x) + 0.5), jnp.float32(0)
        step(x)
        lost = jax.jit(endless)(x)
        for _ in range(10):
            x = step(x)
        assert is_interrupted(x.block_until_ready)
        print(x)
        try:
            lost.block_until_ready()
        except jax.errors.JaxRuntimeError as error:
            print(str(error).split(":")[0])
    """
    assert output(script) == "10.0\nCANCELLED\n"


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


@pytest.mark.generated_code
def test_a_forked_child_compiles_and_runs():
    script = """
        def work(size):
            use_the_device()
            mesh = jax.make_mesh((2,), ("i",))
            print(jax.device_put(np.ones(size), jax.NamedSharding(mesh, jax.P("i"))).sum() + inherited, flush=True)
        inherited, committed = jnp.ones(()), jax.device_put(1.0, jax.devices()[1])
        work(100_000)
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        work(200_000)
        try:
            print(jnp.tanh(committed - 1))
        except RuntimeError as error:
            print(str(error).partition(",")[0])
    """
    lines = output(script, JAX_NUM_CPU_DEVICES="2", PYTHONWARNINGS="ignore").splitlines()
    refusal = "this process was forked"
    assert lines == ["300.0", "100001.0", "300.0", "200001.0", refusal, "300.0", "200001.0", "0.0"]


def test_exit_is_clean_while_work_is_in_flight():
    script = """
        queued = [jax.jit(endless)(1.0) for _ in range(5)]
        time.sleep(0.2)
    """
    assert output(script) == ""


@pytest.mark.generated_code
def test_results_have_the_same_bits_on_any_number_of_threads():
    script = """
        import hashlib
        x = np.random.default_rng(0).standard_normal((700, 900), np.float32)
        def all_kinds(x):
            flat, image = x.ravel(), x.reshape(7, 9, 100, 100)
            sums = flat.sum(), x.sum(0), jnp.cumsum(flat), jax.ops.segment_sum(flat, flat.astype(int) % 5, 5)
            products = x @ x.T, flat @ flat, lax.conv(image, image[:, :, :3, :3], (1, 1), "SAME")
            return *sums, *products, jax.nn.softmax(x), jnp.argsort(flat), jnp.fft.rfft2(x)
        print(hashlib.sha256(b"".join(np.asarray(y).tobytes() for y in jax.jit(all_kinds)(x))).hexdigest())
    """
    assert len({output(script, RABBET_THREADS=threads) for threads in ("1", "2", "7")}) == 1


@pytest.mark.generated_code
def test_under_a_memory_cap_the_error_gives_the_size_and_the_process_goes_on():
    script = """
        import re, resource
        use_the_device()
        table = np.arange(1 << 27, dtype=np.float32)
        lowered = jax.jit(lambda i: jnp.asarray(table)[i]).lower(0)
        bytecode = jax.extend.mlir.serialize_portable_artifact(lowered.compiler_ir(), "1.0.0")
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (300 << 20), -1))
        sort = jax.jit(lambda x: jnp.sort(x * jnp.arange(2.0**28))[5])
        for work in lambda: jnp.ones(1 << 28), lambda: sort(1.0), lambda: rabbet.compile(bytecode):
            try:
                jax.block_until_ready(work())
            except RuntimeError as error:
                print(re.search(r"out of memory: cannot allocate ([\\d.]+ \\w+)", str(error))[1])
            use_the_device()
    """
    lines = output("import jax.extend, rabbet" + textwrap.dedent(script)).splitlines()
    assert lines[::2] == ["300.0"] * 4
    assert lines[1] == "1.0 GiB"
    assert lines[5] == "536870912 bytes"


@pytest.mark.generated_code
def test_every_stage_of_compiling_may_run_out_of_memory():
    script = """
        import re, resource, rabbet
        def program(steps):
            lines = (f"s{i} = sine(x{i})  x{i + 1} = add(s{i}, x{i // 2})" for i in range(steps))
            return f"ENTRY e {{ x0 = f32[8] parameter(0)  {'  '.join(lines)} }}"
        long = program(500)
        rabbet.compile(program(50))
        for megabytes in range(1, 200):
            used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
            resource.setrlimit(resource.RLIMIT_DATA, (used + (megabytes << 20), -1))
            try:
                failure = rabbet.compile(long) and None
            except rabbet.Error as error:
                failure = error
            resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))
            print(failure)
            if not failure:
                break
    """
    *failures, last = output(script, RABBET_CACHE="off").splitlines()
    assert last == "None"
    assert failures
    assert all(re.search(r"out of memory: cannot allocate \d", failure) for failure in failures)


def test_no_function_shares_its_unwinding_entry_with_an_empty_one():
    frames = succeed("readelf", "--debug-dump=frames", ROOT / "python/rabbet/librabbet.so")
    starts = re.findall(r" FDE .* pc=(\w+)", frames)
    assert len(set(starts)) == len(starts) > 1000
