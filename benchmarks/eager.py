#!/usr/bin/env python3
"""Times what a new eager op costs the back end, compile and first call, on Rabbet and on stock XLA.

Most of Rabbet's figure is jaxlib's, which serialises each program. Its own part comes from a trace of another run, and
includes the writing of that.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OPS = (
    "sin exp log tanh sqrt square abs floor negative reciprocal sum mean var max argmax cumsum sort transpose triu any"
)


def median_ms():
    import jax
    import numpy as np

    x = jax.device_put(np.random.default_rng(0).random((64, 48), np.float32))
    times = []
    for name in OPS.split():
        lowered = jax.jit(getattr(jax.numpy, name)).lower(x)
        start = time.perf_counter()
        lowered.compile()(x).block_until_ready()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def measure(platform, **more):
    env = dict(os.environ, JAX_PLATFORMS=platform, RABBET_BACKEND="cpu", RABBET_CACHE="off", **more)
    return float(subprocess.check_output([sys.executable, __file__, "--here"], env=env))


def own_ms():
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as trace:
        measure("rabbet", RABBET_TRACE=trace.name)
        events = json.loads(Path(trace.name).read_text())
    # Each op is read, compiled and run.
    spans = [event["dur"] for event in events if event["name"] == "read" or event["name"].startswith("jit_")]
    return statistics.median(sum(spans[i : i + 3]) for i in range(0, len(spans), 3)) / 1e3


if __name__ == "__main__":
    if "--here" in sys.argv:
        print(median_ms())
    else:
        ours, peer = measure("rabbet"), measure("cpu")
        print(f"{ours:.1f} ms against XLA's {peer:.1f} ms: {peer / ours:.1f}x. Rabbet's own part: {own_ms():.2f} ms")
