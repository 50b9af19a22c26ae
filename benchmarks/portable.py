"""Times portable C beside the JIT on one thread, on the `loops` workloads.

RABBET_THREADS=1 python benchmarks/portable.py [--compiler clang] [--cpu native] [--folder DIR]

A folder that already has the libraries is only timed.
"""

import argparse
import ctypes
import functools
import re
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

import rabbet
import workloads  # noqa: F401
from registry import WORKLOADS


def best_seconds(call: Callable[[], Any]) -> float:
    return min(timeit.repeat(call, number=1, repeat=7))


def bind(stem: Path, arguments: list[Any], results: list[Any]) -> Callable[[], Any]:
    """The exported function, on these arrays."""
    size = re.findall(r"_WORKSPACE_BYTES (\d+)", stem.with_suffix(".h").read_text())[0]
    passed = [np.ctypeslib.as_ctypes(x) if x.ndim == 0 else x.ctypes for x in arguments] + [x.ctypes for x in results]
    run = ctypes.CDLL(str(stem.with_suffix(".so")))[f"{stem.name}_run"]
    return functools.partial(run, *passed, ctypes.create_string_buffer(int(size)))


def ratio_for(name: str, stem: Path, compiler: str, cpu: str | None) -> float:
    function, given = WORKLOADS[name].build(0)
    if not stem.with_suffix(".so").exists():
        rabbet.export(function, *given, to=stem, target="c", cpu=cpu)
        files = stem.with_suffix(".c"), "-o", stem.with_suffix(".so")
        subprocess.run([compiler, "-O2", "-march=native", "-shared", "-fPIC", *files, "-lm"], check=True)
    jitted, on_device = jax.jit(function), jax.device_put(given)
    expected = jax.tree.leaves(jitted(*on_device))
    results = [np.empty(x.shape, x.dtype) for x in expected]
    portable = best_seconds(bind(stem, [np.array(x) for x in jax.tree.leaves(on_device)], results))
    for ours, theirs in zip(results, expected, strict=True):
        assert np.linalg.norm(np.float64(ours) - theirs) <= WORKLOADS[name].tol * np.linalg.norm(theirs), name
    jit = best_seconds(lambda: jax.block_until_ready(jitted(*on_device)))
    print(f"{name:20} JIT {jit * 1e3:8.3f} ms   C {portable * 1e3:8.3f} ms   {portable / jit:5.2f}", flush=True)
    return portable / jit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="gcc")
    parser.add_argument("--cpu", help="to plan for")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    rabbet.enable()
    ratios = []
    with tempfile.TemporaryDirectory() as temporary:
        for name in (name for name, workload in WORKLOADS.items() if workload.group == "loops"):
            with jax.enable_x64(WORKLOADS[name].x64):
                stem = Path(options.folder or temporary).resolve() / name
                ratios.append(ratio_for(name, stem, options.compiler, options.cpu))
    print(f"C takes {statistics.geometric_mean(ratios):.2f} times the JIT's time, in geometric mean")


if __name__ == "__main__":
    main()
