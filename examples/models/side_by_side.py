"""Runs one piece of work on Rabbet and on stock XLA, and prints both sides' times."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np

import rabbet

Result = TypeVar("Result")

os.environ["RABBET_BACKEND"] = "cpu"  # No failover to the interpreter,
os.environ["RABBET_CACHE"] = "off"  # both sides really compile,
os.environ["RABBET_TIERS"] = "0"  # and the code that is compiled is the code that is timed.
rabbet.enable()

_compile_seconds: list[float] = []


@jax.monitoring.register_event_duration_secs_listener
def _note_compile(event: str, duration_secs: float, **_: str | int) -> None:
    if event.endswith("backend_compile_duration"):
        _compile_seconds.append(duration_secs)


def run(
    prepare: Callable[[], Callable[[], Result]], rounds: int = 5, counted: tuple[str, int] | None = None
) -> tuple[Result, Result]:
    """`prepare` makes the arguments, and gives the work. Each side calls it, and then they take turns at the work.

    `counted` is the label of a rate to print, and how many things one piece of work makes.
    """
    devices = [jax.devices(name)[0] for name in ("rabbet", "xla_cpu")]
    works, results, compiles = [], [], []
    for device in devices:
        with jax.default_device(device):
            works.append(prepare())
            _compile_seconds.clear()
            results.append(jax.device_get(works[-1]()))
            compiles.append(sum(_compile_seconds))

    def seconds_of(work: Callable[[], Result], device: jax.Device) -> float:
        with jax.default_device(device):
            start = time.perf_counter()
            jax.block_until_ready(work())
            return time.perf_counter() - start

    runs = np.median([list(map(seconds_of, works, devices)) for _ in range(rounds)], axis=0)
    print(f"{'':12}{'Rabbet':>12}{'XLA':>12}")
    for label, (ours, peer) in ("compile, ms", compiles), ("run, ms", runs):
        print(f"{label:12}{1e3 * ours:12.1f}{1e3 * peer:12.1f}{peer / ours:8.2f}x")
    if counted:
        label, count = counted
        print(f"{label:12}{count / runs[0]:12.1f}{count / runs[1]:12.1f}")
    return results[0], results[1]
