#!/usr/bin/env python3
"""Times Rabbet's matrix product in turns with a loop of nothing but multiply-adds, on all cores. Needs `cc`."""

import ctypes
import os
import statistics
import subprocess
import tempfile
import threading
import timeit
from collections.abc import Callable

import jax
import numpy as np

import rabbet

CHAINS = 12
ROUNDS_BY_SIZE = {512: 40, 1024: 40, 2048: 15, 4096: 5}

# Returns the number of lanes. The chains are enough to hide the latency, and few enough to stay in registers.
SOURCE = """
#ifdef __AVX512F__
typedef REAL vector __attribute__((vector_size(64)));
#elif defined(__AVX__)
typedef REAL vector __attribute__((vector_size(32)));
#else
typedef REAL vector __attribute__((vector_size(16)));
#endif
#define EACH(f) f(a) f(b) f(c) f(d) f(e) f(g) f(h) f(i) f(j) f(k) f(l) f(m)
#define START(sum) vector sum = outside;
#define STEP(sum) sum = sum * factor + factor;
#define FINISH(sum) outside = sum;
volatile vector outside;
int spin(long trips) {
  vector factor = outside;
  EACH(START)
  while (trips--) { EACH(STEP) }
  EACH(FINISH)
  return sizeof(vector) / sizeof(REAL);
}
"""


def compile_spin(real: str) -> Callable[[int], int]:
    with tempfile.TemporaryDirectory() as folder:
        flags = [
            "-O2",
            "-march=native",
            "-mtune=generic",
            "-ffp-contract=fast",
            "-shared",
            "-fPIC",
            f"-DREAL={real}",
        ]
        subprocess.run(["cc", *flags, "-xc", "-", "-o", f"{folder}/spin.so"], input=SOURCE, text=True, check=True)
        spin = ctypes.CDLL(f"{folder}/spin.so").spin
    spin.argtypes = [ctypes.c_long]
    return spin


def on_each_core(work: Callable[[], object]) -> None:
    def pinned(core: int) -> None:
        os.sched_setaffinity(0, {core})
        work()

    threads = [threading.Thread(target=pinned, args=(core,)) for core in os.sched_getaffinity(0)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def measure(spin: Callable[[int], int], dtype: type, size: int) -> tuple[float, float]:
    """The median GFLOPS of the product and of the loop, which does as many multiply-adds."""
    cores = len(os.sched_getaffinity(0))
    a, b = jax.device_put(list(np.random.default_rng(0).standard_normal((2, size, size)).astype(dtype)))
    multiply = jax.jit(jax.numpy.matmul)
    repeats = max(1, 2**31 // size**3)
    trips = repeats * size**3 // (cores * CHAINS * spin(0))
    rounds = [
        (
            timeit.timeit(lambda: multiply(a, b).block_until_ready(), number=repeats),
            timeit.timeit(lambda: on_each_core(lambda: spin(trips)), number=1),
        )
        for _ in range(ROUNDS_BY_SIZE[size])
    ]
    product, peak = (2e-9 * repeats * size**3 / statistics.median(times) for times in zip(*rounds, strict=True))
    return product, peak


def main() -> None:
    os.environ.setdefault("RABBET_BACKEND", "cpu")  # One back end, so that nothing fails over.
    os.environ["RABBET_TIERS"] = "0"
    rabbet.enable()
    jax.config.update("jax_enable_x64", True)
    print(f"{'GFLOPS':14}{'Rabbet':>8}{'peak':>8}")
    for real, dtype in (("float", np.float32), ("double", np.float64)):
        spin = compile_spin(real)
        for size in ROUNDS_BY_SIZE:
            product, peak = measure(spin, dtype, size)
            print(f"{dtype.__name__} {size:<6}{product:8.0f}{peak:8.0f}{product / peak:6.0%}", flush=True)


if __name__ == "__main__":
    main()
