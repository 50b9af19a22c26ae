#!/usr/bin/env python3
"""Times a jitted call on four floats, on Rabbet and on stock XLA in turns, in one process."""

import os
import timeit
from collections.abc import Callable

import jax
import numpy as np

import rabbet

ROUNDS, CALLS = 40, 2000


def ways_to_call(device: jax.Device) -> dict[str, Callable[[], object]]:
    fn = jax.jit(lambda x: x * 2 + 1)
    x = jax.device_put(np.ones(4, np.float32), device)
    return {
        "call": lambda: fn(x),
        "call and wait": lambda: fn(x).block_until_ready(),
        "call and read": lambda: np.asarray(fn(x)),
    }


def main() -> None:
    os.environ.setdefault("RABBET_BACKEND", "cpu")  # One back end, so that nothing fails over.
    os.environ["RABBET_TIERS"] = "0"
    rabbet.enable()
    sides = [ways_to_call(jax.devices(name)[0]) for name in ("rabbet", "xla_cpu")]
    print(f"{'microseconds':16}{'Rabbet':>8}{'XLA':>8}")
    for way in sides[0]:
        rounds = [[timeit.timeit(side[way], number=CALLS) for side in sides] for _ in range(ROUNDS)]
        ours, peer = 1e6 * np.min(rounds, axis=0) / CALLS
        print(f"{way:16}{ours:8.2f}{peer:8.2f}")


if __name__ == "__main__":
    main()
