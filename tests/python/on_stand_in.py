"""JAX on the CUDA back end. test_cuda.py runs these in a process that finds the stand-in driver."""

import contextlib
import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from helpers import ROOT, on_xla, random

sys.path.append(str(ROOT / "benchmarks"))
import workloads  # noqa: F401
from registry import WORKLOADS

driver = ctypes.CDLL("libcuda.so.1")
count = driver.stand_in_count
count.restype = ctypes.c_int64

# Too many elements for one block of threads, which could run several ops as one kernel.
LARGE = 8192
LAUNCHES = ("cuGraphLaunch", "cuLaunchKernel")


@contextlib.contextmanager
def counting(*names):
    """Gives a list, which afterwards has the rise of each count."""
    starts, rises = [count(name.encode()) for name in names], []
    yield rises
    rises += [count(name.encode()) - start for name, start in zip(names, starts, strict=True)]


@pytest.fixture(autouse=True)
def no_rule_is_broken():
    with counting("misuses", "overlapped captures", "pageable copies") as faults:
        yield
    assert faults == [0, 0, 0]


def test_a_training_step_of_the_transformer_is_one_launch():
    step, (weights, tokens) = WORKLOADS["transformer_training"].build(0)
    expected = on_xla(step, weights, tokens)
    step, tokens = jax.jit(step), jnp.asarray(tokens)
    weights = step(weights, tokens)
    for ours, theirs in zip(jax.tree.leaves(weights), jax.tree.leaves(expected), strict=True):
        assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    # It takes a few steps for the arrays to settle on two sets of addresses.
    for _ in range(5):
        weights = jax.block_until_ready(step(weights, tokens))
    with counting(
        *LAUNCHES, "cuMemAlloc", "cuMemHostAlloc", "cuGraphCreate", "cuMemcpyHtoDAsync", "cuStreamBeginCapture"
    ) as rises:
        for _ in range(2):
            weights = jax.block_until_ready(step(weights, tokens))
    assert rises == [2, 0, 0, 0, 0, 0, 0]


def test_steps_are_queued_without_a_wait_or_a_capture():
    step = jax.jit(lambda layers, x: [w + x @ w / 64 for w in layers])
    layers, x = [jnp.ones((64, 64))] * 3, jnp.full((64, 64), 1 / 64)

    def run(count):
        nonlocal layers
        for _ in range(count):
            layers = jax.block_until_ready(step(layers, x))

    run(6)
    with counting(*LAUNCHES, "cuMemAlloc", "cuStreamBeginCapture", "cuStreamSynchronize") as rises:
        run(10)
    assert rises == [10, 0, 0, 0, 0]
    for _ in range(100):
        layers = step(layers, x)
    assert_allclose(layers[2], np.full((64, 64), (1 + 1 / 64) ** 116), rtol=1e-4)


def test_a_loop_that_fits_the_card_keeps_running():
    """Of 4 GiB, its workspace takes 2.4, in a branch that is never run."""

    def spread(x):
        return lax.optimization_barrier(x + jnp.arange(600.0)[:, None])[599]

    step = jax.jit(lambda x, is_taken: lax.cond(is_taken, spread, lambda x: x, x))
    x, never = jnp.ones(2**20), jnp.array(False)
    assert step.lower(x, never).compile().memory_analysis().temp_size_in_bytes > 2**31
    for _ in range(3):
        x = step(x, never).block_until_ready()
    with counting("cuMemAlloc", "cuMemFree") as rises:
        for _ in range(5):
            x = step(x, never).block_until_ready()
    assert rises == [0, 0]
    for _ in range(20):
        x = step(x, never)
    assert_array_equal(x, 1)


def test_graphs_that_fail_are_errors_when_strict(monkeypatch):
    monkeypatch.setenv("RABBET_CUDA_STRICT", "1")
    run, inputs = jax.jit(lambda x: several_kernels(-x)), [jnp.zeros(LARGE), jnp.ones(LARGE)]
    for function, x in zip(("cuGraphInstantiateWithFlags", "cuGraphExecKernelNodeSetParams"), inputs, strict=True):
        driver.stand_in_fail(function.encode(), ctypes.c_int64(1))
        with pytest.raises(jax.errors.JaxRuntimeError, match=function):
            run(x).block_until_ready()
        run(x).block_until_ready()


def test_arrays_are_put_on_the_card_and_counted_there():
    device = jax.devices()[0]
    before = device.memory_stats()
    with counting("cuMemcpyHtoDAsync") as uploads:
        x = jax.device_put(np.arange(2**18, dtype=np.float32))
    copy = jax.device_put(x, may_alias=False).block_until_ready()
    assert uploads[0] > 0
    assert device.memory_stats()["bytes_in_use"] - before["bytes_in_use"] == 2 * 2**20
    assert before["bytes_limit"] == 2**32
    assert_array_equal(copy, np.arange(2**18))
    assert_array_equal(jax.device_put(np.arange(6).reshape(2, 3).T), np.arange(6).reshape(2, 3).T)


def test_dlpack_shares_the_memory_of_the_card():
    x = jnp.arange(LARGE) + 1
    assert tuple(x.__dlpack_device__()) == (2, 0)

    class Foreign:
        __dlpack__, __dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    with counting("cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuMemcpyDtoDAsync") as copies:
        shared = jnp.from_dlpack(Foreign())
    assert copies == [0, 0, 0]
    assert shared.unsafe_buffer_pointer() == x.unsafe_buffer_pointer()
    assert_array_equal(shared * 2, 2 * np.arange(1, LARGE + 1))
    with pytest.raises((BufferError, RuntimeError), match="device"):
        np.from_dlpack(x)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(40, 12, 12), (70, 66), (66, 70)])
def test_factorisations_stay_on_the_card(shape, dtype):
    def factor(a):
        square = a[..., : min(shape[-2:]), : min(shape[-2:])]
        definite = square @ square.conj().mT + 50 * jnp.eye(square.shape[-1])
        return *lax.linalg.lu(a), *jnp.linalg.qr(a), jnp.linalg.cholesky(definite)

    a = (random(*shape) + (1j * random(*shape, seed=1) if dtype == np.complex64 else 0)).astype(dtype)
    with counting("cuMemcpyDtoHAsync") as downloads:
        results = jax.block_until_ready(jax.jit(factor)(a))
    assert downloads == [0]
    for ours, theirs in zip(results, on_xla(factor, a), strict=True):
        assert_allclose(ours, theirs, atol=3e-4)


def test_a_long_loop_makes_no_round_trips():
    # Only the data says when to stop.
    run = jax.jit(lambda x: lax.while_loop(lambda x: x[0] < 1000, lambda x: jnp.roll(x, 1) + 1, x))
    zeros = jnp.zeros(LARGE)
    run(zeros + 999).block_until_ready()
    with counting("kernels") as kernels, counting(*LAUNCHES, "cuMemcpyDtoHAsync", "waits") as rises:
        result = run(zeros).block_until_ready()
    assert kernels[0] > 1000
    assert rises[:3] == [1, 0, 0]
    assert rises[3] <= 3
    assert_array_equal(result, np.full(LARGE, 1000))


def test_a_scan_with_a_branch():
    def run(w, xs):
        def step(h, x):
            h = lax.cond(x[0] > 0, lambda: jnp.tanh(w @ h + x), lambda: h / 2)
            return h, h.sum()

        return lax.scan(step, jnp.ones(48), xs)

    arguments = random(48, 48) / 7, random(12, 48, seed=1)
    for ours, theirs in zip(jax.jit(run)(*arguments), on_xla(run, *arguments), strict=True):
        assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def several_kernels(x):
    for _ in range(3):
        x = lax.optimization_barrier(x + x[::-1] + 1)
    return x


def test_a_callback_in_the_middle_gives_two_graphs():
    seen = []

    def callback(x):
        seen.append((count(b"cuGraphLaunch"), float(x[0])))
        return -np.asarray(x)

    run = jax.jit(lambda x: several_kernels(jax.pure_callback(callback, x, several_kernels(x))))
    before = count(b"cuGraphLaunch")
    assert_array_equal(run(np.zeros(LARGE, np.float32)), np.full(LARGE, -49))
    assert seen == [(before + 1, 7)]
    assert count(b"cuGraphLaunch") == before + 2


def test_a_callback_may_use_the_gpu_itself():
    run = jax.jit(lambda x: jax.pure_callback(jax.jit(several_kernels), x, several_kernels(x)))
    assert_array_equal(run(np.zeros(LARGE, np.float32)), np.full(LARGE, 63))


def test_spectra_go_to_cusolver():
    a = jnp.asarray(random(3, 40, 40))
    with counting("cusolverDnXsyevBatched", "cusolverDnXgesvd", "cuMemcpyDtoHAsync") as calls:
        jax.block_until_ready(jax.jit(lambda a: (jnp.linalg.eigh(a), jnp.linalg.svd(a)))(a))
    assert calls == [1, 3, 0]


def test_cusolver_keeps_its_scratch_when_cublas_refuses_a_product():
    a = random(70, 70)
    on_card = jnp.asarray(a)
    driver.stand_in_fail(b"cublasLtMatmulAlgoGetHeuristic", ctypes.c_int64(1))
    with counting("cublasLtMatmul", "cusolverDnXsyevBatched") as calls:
        values = jax.jit(lambda a: jnp.linalg.eigvalsh(a @ a.T))(on_card).block_until_ready()
    assert calls == [0, 1]
    assert_array_equal(on_card, a)
    assert_allclose(values, np.linalg.eigvalsh(a @ a.T), atol=1e-3)


def test_the_rest_of_lapack_goes_through_the_host():
    a = random(40, 40)
    assert_allclose(np.sort(jnp.linalg.eigvals(a + a.T).real), np.linalg.eigvalsh(a + a.T), atol=1e-4)


def test_a_large_product_goes_to_cublas():
    a, b = random(128, 256), random(192, 256, seed=1)
    with counting("cublasLtMatmul") as calls:
        assert_allclose(jax.jit(lambda a, b: a @ b.T)(a, b), a @ b.T, atol=1e-4)
    assert calls == [1]


def test_devices_exchange_through_the_host():
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:4]), ["i"])
    x = jax.device_put(np.arange(4.0 * LARGE), jax.NamedSharding(mesh, jax.P("i")))
    assert_array_equal(jax.jit(lambda x: x - x.max())(x), np.arange(1 - 4.0 * LARGE, 1))


def test_threads_share_an_executable():
    run = jax.jit(several_kernels)
    with ThreadPoolExecutor(3) as threads:
        results = threads.map(lambda i: np.asarray(run(np.full(LARGE, i, np.float32))), range(30))
    assert_array_equal([result[-1] for result in results], 8 * np.arange(30) + 7)
