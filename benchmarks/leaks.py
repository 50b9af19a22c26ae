#!/usr/bin/env python3
"""Prints how the resident set grows over 100,000 calls from JAX and 5,000 compiles, a fifth at a time."""

import os
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

import rabbet
from memory import MB, settle

PROGRAM = """
add {{ ROOT c = f32[] add(f32[] parameter(0), f32[] parameter(1)) }}
ENTRY program{0} {{
  y = tanh(f32[{0},40] parameter(0))
  ROOT z = reduce(y, f32[] constant({0})), dimensions={{1}}, to_apply=add
}}"""


def report(title: str, count: int, work: Callable[[int], object]) -> None:
    start, sizes = settle(), []
    for number in range(1, count + 1):
        work(number)
        if number % (count // 5) == 0:
            sizes.append((settle() - start) / MB)
    print(f"{title:32}" + "".join(f"{size:8.2f}" for size in sizes) + " MB", flush=True)


def main() -> None:
    os.environ["RABBET_CACHE"] = "off"
    os.environ.setdefault("RABBET_BACKEND", "cpu")  # One back end, so that nothing fails over.
    rabbet.enable()
    x = jnp.ones(10_000)
    short = jax.jit(jnp.tanh)
    queued = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] < 2, lambda x: x + 1, x))
    report("calls on the caller's thread", 100_000, lambda _: short(x))
    report("calls on the device's thread", 100_000, lambda _: queued(x).block_until_ready())
    report("compiles, each run and freed", 5000, lambda n: rabbet.compile(PROGRAM.format(n))(np.ones((n, 40), "f4")))


if __name__ == "__main__":
    main()
