"""Times how long a workload takes to be ready in a new process: on XLA, and on Rabbet with a cold and a warm cache."""

import argparse
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import load

ROUNDS = 3


def seconds_here(name: str) -> float:
    import jax

    workload = load(Path(__file__).with_name("workloads.py"))[name]
    jax.config.update("jax_enable_x64", workload.x64)
    function, arguments = workload.build(0)
    lowered = jax.jit(function).lower(*jax.device_put(arguments))
    gc.collect()  # Or the garbage of tracing may be collected on the clock.
    start = time.perf_counter()
    lowered.compile()
    return time.perf_counter() - start


def seconds(name: str, platform: str, cache: str) -> float:
    settings = {"JAX_PLATFORMS": platform, "RABBET_BACKEND": "cpu", "RABBET_CACHE": cache}
    return float(subprocess.check_output([sys.executable, __file__, "--here", name], env=os.environ | settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["transformer_training"])
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        print(seconds_here(options.names[0]))
        return
    print(f"{'ms':24}{'XLA':>8}{'cold':>8}{'warm':>8}{'gain':>8}")
    for name in options.names:
        rounds = []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as cache:
                rounds.append([seconds(name, platform, cache) for platform in ("cpu", "rabbet", "rabbet")])
        xla, cold, warm = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{name:24}{xla:8.0f}{cold:8.0f}{warm:8.1f}{xla / warm:7.1f}x")


if __name__ == "__main__":
    main()
