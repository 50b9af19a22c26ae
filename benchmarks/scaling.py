#!/usr/bin/env python3
"""Shows how Rabbet's times grow: with a program's length, with its arrays' sizes, and with subnormal numbers.

Names on the command line pick among the sections `compile`, `sizes`, `solves`, `callers` and `subnormals`.
All are of optimised code.
"""

import itertools
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from memory import MB, settle, status_bytes
from registry import normal
from workloads import rms_norm, transformer_weights

Program = tuple[Callable[..., Any], tuple[Any, ...]]


def seconds_to_run(fn: Callable[..., Any], *args: Any) -> float:
    compiled, args = jax.jit(fn), jax.device_put(args)
    timer = timeit.Timer(lambda: jax.block_until_ready(compiled(*args)))
    timer.timeit(1)
    number = max(1, int(0.002 / timer.timeit(1)))
    return min(timer.repeat(15, number)) / number


def unrolled(steps: int, size: int) -> Program:
    def run(x: jax.Array) -> jax.Array:
        for step in range(steps):
            x = x + 0.01 * jnp.tanh(jnp.roll(x, 1) - x * (1 + step / steps))
        return x

    return run, (normal(size),)


def transformer(layers: int) -> Program:
    def loss(weights: list[dict[str, jax.Array]], x: jax.Array) -> jax.Array:
        for w in weights:
            q, k, v = (t.reshape(*x.shape[:2], 4, 32) for t in jnp.split(rms_norm(x) @ w["qkv"], 3, -1))
            x = x + jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ w["out"]
            x = x + jax.nn.gelu(rms_norm(x) @ w["up"]) @ w["down"]
        return jnp.mean(x * x)

    return jax.grad(loss), (transformer_weights(layers, 128), normal(4, 128, 128))


def long_programs() -> Iterator[tuple[str, Program]]:
    for size, steps in itertools.product((8, 1000), (100, 1000, 10_000)):
        yield f"{steps} steps on {size} floats", unrolled(steps, size)
    for layers in (4, 40):
        yield f"transformer of {layers} layers", transformer(layers)


def show_compile_times() -> None:
    print(f"{'':32}{'compile ms':>11}{'peak MB':>9}{'run ms':>9}")
    for name, (fn, args) in long_programs():
        lowered = jax.jit(fn).lower(*args)
        resident, start = settle(), time.perf_counter()
        compiled = lowered.compile()
        seconds, peak = time.perf_counter() - start, status_bytes("VmHWM") - resident
        args = jax.device_put(args)
        run = min(timeit.repeat(lambda: jax.block_until_ready(compiled(*args)), number=1, repeat=5))  # noqa: B023
        print(f"{name:32}{1e3 * seconds:11.0f}{peak / MB:9.0f}{1e3 * run:9.3f}", flush=True)


# For a size: the arguments' shapes, and the work. Each runs in a loop, so that the call's own cost does not show.
FAMILIES: dict[str, tuple[Callable[..., jax.Array], Callable[[int], tuple[tuple[int, ...], int]], list[int]]] = {
    "tanh": (
        lambda x: jnp.tanh(x + 1),
        lambda n: ((n,), n),
        [4, 5, 32, 33, 1000, 10**4, 3 * 10**4, 10**5, 10**6, 10**7],
    ),
    "sum": (lambda x: x - x.mean(), lambda n: ((n,), n), [9, 10, 32, 33, 1000, 10**4, 131_071, 131_072, 10**6, 10**7]),
    "softmax rows": (jax.nn.softmax, lambda n: ((500, n), 500 * n), [4, 5, 9, 10, 16, 17, 32, 33, 100, 1000, 10**4]),
    "cumsum": (lambda x: jnp.cumsum(x) * 1e-4 + 1, lambda n: ((n,), n), [32, 33, 1000, 10**4, 10**5, 10**6, 10**7]),
    "sort": (lambda x: jnp.sort(x * 1e4 % 1.1), lambda n: ((n,), n), [32, 33, 1000, 10**4, 10**5, 10**6]),
    "matmul": (lambda x: x @ x * 1e-4 + 1, lambda n: ((n, n), n**3), [4, 5, 6, 11, 12, 32, 33, 95, 96, 128, 129, 1000]),
}


def show_sizes() -> None:
    print("nanoseconds for each element (for matmul, each multiply-add), by size")
    for name, (step, shape_and_work, sizes) in FAMILIES.items():
        cells = []
        for size in sizes:
            shape, work = shape_and_work(size)
            trips = max(2, 2_000_000 // work)
            seconds = seconds_to_run(lambda x: lax.fori_loop(0, trips, lambda _, x: step(x), x), normal(*shape))  # noqa: B023
            cells.append(f"{size}: {1e9 * seconds / trips / work:.3g}")
        print(f"{name:14}{', '.join(cells)}", flush=True)


def show_solves() -> None:
    """The worst step from one size to the next, in the time for each flop of a batch of solves."""
    with jax.enable_x64():
        costs = {}
        for n in range(2, 301):
            batch = max(16, 2**18 // n**2) // 16 * 16
            a, b = normal(batch, n, n, dtype=np.float64), normal(batch, n, 1, dtype=np.float64)
            costs[n] = seconds_to_run(jnp.linalg.solve, a, b) / (batch * (2 * n**3 / 3 + 2 * n**2))
    print(
        "gigaflops of a batched solve:", ", ".join(f"{n}: {1e-9 / costs[n]:.3g}" for n in (4, 8, 9, 16, 32, 100, 300))
    )
    steps = {n: costs[n + 1] / costs[n] for n in range(2, 300)}
    worst = max(steps, key=steps.__getitem__)
    print(f"the time for each flop grows most from {worst} rows to {worst + 1}: {steps[worst]:.2f} times")


def show_callers() -> None:
    """Two Python threads that each run a large program, against one thread that runs both."""
    x = jax.device_put(normal(1000, 1000))
    programs = [jax.jit(lambda x, f=f: f(x @ x) @ x) for f in (jnp.tanh, jax.nn.softmax)]

    def work(program: Callable[..., Any]) -> None:
        for _ in range(5):
            program(x).block_until_ready()

    with ThreadPoolExecutor(2) as threads:
        ways = [lambda: list(map(work, programs)), lambda: list(threads.map(work, programs))]
        in_turn, at_once = np.median([[timeit.timeit(way, number=1) for way in ways] for _ in range(15)], axis=0)
    print(f"one after the other: {1e3 * in_turn:.0f} ms; at once: {1e3 * at_once:.0f} ms")


def subnormal_milliseconds() -> Iterator[float]:
    """A softmax and a decaying loop, each first without subnormals and then with them."""
    for spread in (1, 30):
        yield 1e3 * seconds_to_run(jax.nn.softmax, spread * normal(1000, 1000))
    for rate in (0.9999, 0.9):
        yield 1e3 * seconds_to_run(
            lambda x, r: lax.fori_loop(0, 5000, lambda _, x: x * r, x), normal(1000), np.float32(rate)
        )


def show_subnormals() -> None:
    print(f"{'ms':8}{'softmax':>10}{'long tails':>12}{'loop':>10}{'decayed':>12}")
    for mode in ("strict", "fast"):
        output = subprocess.check_output([sys.executable, __file__, "--here"], env=dict(os.environ, RABBET_FLOATS=mode))
        print("{:8}{:10.3f}{:12.3f}{:10.3f}{:12.3f}".format(mode, *map(float, output.split())))


def main() -> None:
    os.environ.update(RABBET_CACHE="off", RABBET_TIERS="0")
    os.environ.setdefault("RABBET_BACKEND", "cpu")
    jax.config.update("jax_platforms", os.environ.get("JAX_PLATFORMS", "rabbet"))
    if sys.argv[1:] == ["--here"]:
        print(*subnormal_milliseconds())
        return
    jax.jit(jnp.tanh)(normal(100)).block_until_ready()
    sections = {
        "compile": show_compile_times,
        "sizes": show_sizes,
        "solves": show_solves,
        "callers": show_callers,
        "subnormals": show_subnormals,
    }
    for name in sys.argv[1:] or sections:
        sections[name]()


if __name__ == "__main__":
    main()
