"""Rabbet in someone else's process: forks, exits, threads, stacks and memory."""

import re
import textwrap

import pytest

from helpers import EMBEDS_CONSTANTS, ROOT, output_of, succeed

PRELUDE = """
import os, threading, time
import jax, jax.numpy as jnp, numpy as np
from jax import lax

def endless(x):
    return lax.while_loop(lambda x: x < 2, jnp.sin, x)

def use_the_device():
    print(jax.jit(lambda x: lax.while_loop(lambda x: x[0, 0] < 2, lambda x: x @ x, x))(jnp.ones((300, 300)))[0, 0])
"""


def output(script, **environment):
    return output_of(PRELUDE + textwrap.dedent(script), JAX_PLATFORMS="rabbet", **environment)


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
    lines = output("import jax.extend, rabbet" + textwrap.dedent(script), **EMBEDS_CONSTANTS).splitlines()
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


@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_under_a_memory_cap_numpy_gets_the_memory_of_freed_arrays(limit, field):
    script = f"""
        import re, resource
        x = jnp.ones(1 << 22)
        (x + 1).block_until_ready()
        used = int(re.search(r"{field}:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.{limit}, (used + (400 << 20), -1))
        arrays = [(x + 1).block_until_ready() for _ in range(20)]
        del arrays
        print(np.ones(350 << 20, np.uint8).size >> 20)
    """
    # Otherwise glibc reserves 64 MiB of addresses for each thread that first allocates after the cap is set.
    assert output(script, MALLOC_ARENA_MAX="1") == "350\n"


ON_A_SMALL_STACK = """
    import rabbet
    from concurrent.futures import ThreadPoolExecutor

    def on_a_small_stack(work):
        threading.stack_size(128 << 10)
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(work).result()
"""


@pytest.mark.generated_code
def test_a_thread_with_a_small_stack_calls_programs():
    script = """
    def rows(x):
        for _ in range(4):
            x = jax.nn.softmax(jnp.sin(x) * 3) * 100
        return x
    def routines(x):
        return jnp.sort(x), jnp.argsort(x), lax.top_k(x, 9), jnp.fft.fft2(x), jnp.fft.rfft(x[:, :211])
    def lapack(x):
        x = x[:128, :256]
        return jnp.linalg.inv(x.T @ x + 99 * jnp.eye(256)), jnp.linalg.eigvals(x[:20, :20]), jnp.linalg.svd(x)[1]

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    x = jax.device_put(np.random.default_rng(0).standard_normal((512, 1024), np.float32))
    for function in rabbet.compile(jax.jit(rows).lower(x).as_text()), *map(jax.jit, [rows, routines, lapack]):
        expected = jax.block_until_ready(function(x))
        jax.tree.map(np.testing.assert_array_equal, on_a_small_stack(lambda: function(x)), expected)
    """
    assert output(ON_A_SMALL_STACK + script) == ""


@pytest.mark.generated_code
def test_a_thread_with_a_small_stack_compiles_a_deep_program_and_calls_its_large_frame():
    script = """
    # Every value is needed twice, far apart, so all are kept on the stack.
    up = " ".join(f"x{i + 1} = multiply(x{i}, p)" for i in range(3000))
    down = " ".join(f"y{i} = add(y{i + 1}, x{i})" for i in reversed(range(3000)))
    wide = f"ENTRY e {{ p = f32[32] parameter(0) x0 = abs(p) {up} y3000 = abs(x3000) {down} }}"
    chain = " ".join(f"x{i + 1} = add(x{i}, x0)" for i in range(3000))
    deep = f"ENTRY e {{ x0 = f32[999] parameter(0) {chain} }}"
    for text, size in (wide, 32), (deep, 999):
        print(*set(on_a_small_stack(lambda: rabbet.compile(text)(np.ones(size, np.float32)))))
    """
    assert output(ON_A_SMALL_STACK + script, RABBET_CACHE="off") == "3001.0\n" * 2


def test_no_function_shares_its_unwinding_entry_with_an_empty_one():
    frames = succeed("readelf", "--debug-dump=frames", ROOT / "python/rabbet/librabbet.so")
    starts = re.findall(r" FDE .* pc=(\w+)", frames)
    assert len(set(starts)) == len(starts) > 1000


@pytest.mark.parametrize(("environment", "expected"), [({}, "18"), ({"OPENBLAS_THREAD_TIMEOUT": "25"}, "25")])
def test_the_threads_of_openblas_soon_sleep(environment, expected, monkeypatch):
    monkeypatch.delenv("OPENBLAS_THREAD_TIMEOUT", raising=False)
    script = """
        import ctypes, re
        jnp.linalg.eigh(jnp.eye(100))[0].block_until_ready()
        with open("/proc/self/maps") as maps:
            for path in set(re.findall(r"/\\S*/scipy.libs/\\S*openblas\\S*", maps.read())):
                print(ctypes.CDLL(path).openblas_thread_timeout())
    """
    if not (timeouts := output(script, **environment).split()):
        pytest.skip("this JAX does not take its LAPACK from SciPy")
    assert timeouts == [expected]
