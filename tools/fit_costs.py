"""Fits the planner's costs (src/plan/costs.h) to this machine, and prints its record.

    ./dev build && PYTHONPATH=python .venv/bin/python tools/fit_costs.py

It times small loop nests of many kinds on one core, and asks the planner what it expects of each. Nudging one cost at a
time, through RABBET_COSTS, shows how each estimate depends on it. A least-squares fit of the logarithms then moves the
costs, and holds those that the nests say little about near where they were. Run it on a quiet machine.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Costs = dict[str, float]
Probe = tuple[Callable[..., jax.Array], list[tuple[int, ...]]]

NUDGE = 1.02
RESTRAINT = 1.0  # Doubling a cost counts as much as one nest whose estimate is off by two.
CHAIN_TRIPS, CHAIN_OPS = 1_000_000, 32


def polynomial(x: jax.Array, degree: int) -> jax.Array:
    total = x
    for i in range(degree):
        total = total * x + (i + 2)
    return total


def probes() -> Iterator[Probe]:
    for rows, columns in (32, 512), (2048, 8), (1024, 13), (256, 100), (2048, 2048):
        shape = (rows, columns)
        yield lambda x: polynomial(x, 12), [shape]
        yield lambda a, b, c: a * b + c, [shape] * 3
        yield lambda x, row: x * row, [shape, (columns,)]
        yield lambda x: x.T + 1, [shape]
        yield lambda x: x.sum(0), [shape]
        yield lambda x: x.sum(1), [shape]
        yield lambda x: x[:, ::2] + 1, [shape]
        yield lambda x: x[:, 1:] - x[:, :-1], [shape]
        yield lambda x: jnp.cumsum(x, 1), [shape]
        yield (
            lambda x, table: table.at[(x * 1024).astype(np.int32) & 1023].get(mode="promise_in_bounds"),
            [shape, (1024,)],
        )
        yield lambda x, v: x @ v, [shape, (columns,)]
    for size in 5, 12, 32, 64:
        yield jnp.matmul, [(2**19 // size**3 + 1, size, size)] * 2


def chain(x: jax.Array, step: jax.Array) -> jax.Array:
    """Each of its integer ops waits for the last, and so takes one cycle."""

    def trip(_: jax.Array, x: jax.Array) -> jax.Array:
        for _ in range(CHAIN_OPS // 2):
            x = (x + step) ^ step
        return x

    return lax.fori_loop(0, CHAIN_TRIPS, trip, x)


def rabbet(*arguments: str | Path, costs: Costs | None = None) -> str:
    settings = {"RABBET_COSTS": ",".join(f"{name}={value}" for name, value in costs.items())} if costs else {}
    environment = os.environ | {"RABBET_BACKEND": "cpu", "RABBET_CACHE": "off", "RABBET_TIERS": "0"} | settings
    words = [sys.executable, "-m", "rabbet", *map(str, arguments)]
    return subprocess.run(
        words, env=environment, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


def seconds_of(files: list[Path], costs: Costs) -> np.ndarray:
    report = rabbet("run", *files, "--use-fake-data", "--num-runs=100", "--intra-op-thread-pool-size=1", costs=costs)
    units = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}
    return np.array([float(time) * units[unit] for time, unit in re.findall(r"at best ([\d.]+) (\w+)", report)])


def estimates_of(files: list[Path], costs: Costs) -> np.ndarray:
    plans = rabbet("show", *files, "--as", "plan", costs=costs).split("// The estimates take")[:-1]
    return np.array([sum(map(float, re.findall(r"about (\d+) cycles", plan))) for plan in plans])


def fit(files: list[Path], start: Costs, cycle: float) -> Costs:
    costs = start
    for _ in range(3):  # New costs lead to new plans, which are timed in their turn.
        estimates = estimates_of(files, costs)
        misses = np.log(seconds_of(files, costs) / cycle / estimates)
        print(f"The estimates are typically off by {np.exp(np.median(abs(misses))):.2f} times.", file=sys.stderr)
        nudged = [estimates_of(files, costs | {name: value * NUDGE}) for name, value in costs.items()]
        # A slope outside these bounds means that the nudge has changed the plan.
        slopes = np.clip(np.log(np.array(nudged) / estimates).T / np.log(NUDGE), 0, 1)
        drift = np.log([costs[name] / start[name] for name in costs])
        # A nest that is far off has met something that the model lacks, and counts for less.
        weights = 1 / np.sqrt(1 + (misses / 0.5) ** 2)
        system = np.vstack([slopes * weights[:, None], RESTRAINT * np.eye(len(costs))])
        steps = np.linalg.lstsq(system, np.concatenate([misses * weights, -RESTRAINT * drift]))[0]
        costs = {
            name: float(f"{value * np.exp(step):.2g}") for (name, value), step in zip(costs.items(), steps, strict=True)
        }
    return costs


def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    with tempfile.TemporaryDirectory() as folder:

        def write(name: str, function: Callable[..., jax.Array], *arguments: jax.ShapeDtypeStruct) -> Path:
            path = Path(folder, f"{name}.mlir")
            path.write_text(jax.jit(function).lower(*arguments).as_text())
            return path

        files = [
            write(str(number), function, *(jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes))
            for number, (function, shapes) in enumerate(probes())
        ]
        settings = rabbet("show", files[0], "--as", "plan").split()[-1]
        start = {name: float(value) for name, value in (setting.split("=") for setting in settings.split(","))}
        clock = write("chain", chain, *[jax.ShapeDtypeStruct((), np.int32)] * 2)
        cycle = seconds_of([clock], start)[0] / (CHAIN_TRIPS * CHAIN_OPS)
        print(f"The clock runs at {1e-9 / cycle:.2f} GHz.", file=sys.stderr)
        costs = fit(files, start, cycle)
    print("{" + ", ".join(f".{name} = {value}" for name, value in costs.items()) + "}")


if __name__ == "__main__":
    main()
