#!/usr/bin/env python3
"""Measures memory on Rabbet and on stock XLA: the peak of each workload, and what compiled code and constants keep.

Each figure comes from a fresh process, as growth of its resident set. Names on the command line pick workloads.
"""

import ctypes
import gc
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np

import workloads  # noqa: F401
from registry import WORKLOADS

MB = 1 << 20
EAGER_OPS = 300


def status_bytes(field: str) -> int:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024


def settle() -> int:
    """Gives free memory back to the system, restarts the count of the peak, and returns what is resident."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return status_bytes("VmRSS")


def workload_peaks(name: str) -> list[float]:
    """In MB: over three runs, and over compiling too."""
    jax.config.update("jax_enable_x64", WORKLOADS[name].x64)
    fn, args = WORKLOADS[name].build(0)
    args = jax.block_until_ready(jax.device_put(args))
    lowered = jax.jit(fn).lower(*args)
    start = settle()
    compiled = lowered.compile()
    compiling = status_bytes("VmHWM")
    compiled_size = settle()
    for _ in range(3):
        jax.block_until_ready(compiled(*args))
    return [(status_bytes("VmHWM") - compiled_size) / MB, (max(compiling, status_bytes("VmHWM")) - start) / MB]


def eager_op_kilobytes() -> list[float]:
    """For each op: while its executable lives, and after. The second round counts, when shared pools have filled."""
    for first in (0, EAGER_OPS):
        lowered = [jax.jit(jax.numpy.tanh).lower(np.ones(100 + first + i, np.float32)) for i in range(EAGER_OPS)]
        texts = [str(one.compiler_ir()) for one in lowered]
        client = jax.devices()[0].client
        del lowered
        start = settle()
        executables = [client.compile_and_load(text, jax.devices()[:1]) for text in texts]
        kept = settle() - start
        del executables
        left = settle() - start
    return [kept / EAGER_OPS / 1024, left / EAGER_OPS / 1024]


def constant_copies() -> list[float]:
    """Of a captured gigabyte: at the peak of compiling and running, and kept."""
    table = np.arange(1 << 28, dtype=np.float32)
    lowered = jax.jit(lambda i: jax.numpy.asarray(table)[i]).lower(0)
    start = settle()
    compiled = lowered.compile()
    if compiled(12345) != 12345:
        sys.exit("the constant was misread")
    return [(status_bytes("VmHWM") - start) / table.nbytes, (settle() - start) / table.nbytes]


PROBES = {"eager_op": eager_op_kilobytes, "constant": constant_copies}


def report(name: str) -> None:
    sides = []
    for platform in ("rabbet", "cpu"):
        command = [sys.executable, __file__, "--here", name]
        sides.append(
            subprocess.check_output(
                command, env=dict(os.environ, JAX_PLATFORMS=platform, RABBET_BACKEND="cpu", RABBET_CACHE="off")
            ).split()
        )
    print(
        f"{name:24}" + "".join(f"{float(ours):10.1f}{float(peer):8.1f}" for ours, peer in zip(*sides, strict=True)),
        flush=True,
    )


def main() -> None:
    if sys.argv[1:2] == ["--here"]:
        jax.jit(lambda x: jax.numpy.tanh(x @ x))(np.ones((256, 256), np.float32)).block_until_ready()
        print(*(PROBES[sys.argv[2]]() if sys.argv[2] in PROBES else workload_peaks(sys.argv[2])))
        return
    sections = [
        ("peak MB", "running", "in all", list(WORKLOADS)),
        ("kB", "alive", "freed", ["eager_op"]),
        ("copies", "peak", "kept", ["constant"]),
    ]
    for unit, first, second, names in sections:
        if chosen := [name for name in names if name in sys.argv[1:] or len(sys.argv) == 1]:
            print(f"{unit:24}{first:>10}{'XLA':>8}{second:>10}{'XLA':>8}")
            for name in chosen:
                report(name)


if __name__ == "__main__":
    main()
