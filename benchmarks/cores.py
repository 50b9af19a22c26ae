#!/usr/bin/env python3
"""Prints what `rabbet run --profile` predicts for each program of a suite on 8 and 64 cores.

    cores.py [NAME or GROUP ...] [--suite FILE]

The prediction leaves out memory bandwidth, so each row has the bytes that the program's kernels move. `error` is that
of the prediction for two cores, against the best of the runs on two.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import compare
import rabbet

# Shorter programs are listed, but left out of the means.
LONG_SECONDS = 0.01


def profile(workload: Any, folder: Path) -> dict[str, Any]:
    import jax

    jax.config.update("jax_enable_x64", workload.x64)
    function, arguments = workload.build(0)
    (folder / "program.mlir").write_text(jax.jit(function, keep_unused=True).lower(*arguments).as_text())
    np.savez(folder / "arguments.npz", *jax.tree.leaves(jax.device_put(arguments)))
    command = [sys.executable, "-m", "rabbet", "run", "program.mlir", "--input=arguments.npz", "--profile", "--json"]
    options = ["--num_runs=15", "--print_result=false", "--intra_op_thread_pool_size=2"]
    environment = os.environ | {"PYTHONPATH": str(Path(rabbet.__file__).parents[1])}
    report: dict[str, Any] = json.loads(subprocess.check_output(command + options, cwd=folder, env=environment))
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--suite", default=str(Path(__file__).with_name("networks.py")))
    options = parser.parse_args()
    rabbet.enable()

    print(f"{'':28}{'1 core, ms':>11}{'MB':>8}{'on 8':>7}{'on 64':>7}{'error':>7}")
    gains, errors = [], []
    for name, workload in compare.load(options.suite).items():
        if options.only and not {name, workload.group} & set(options.only):
            continue
        with tempfile.TemporaryDirectory() as folder:
            report = profile(workload, Path(folder))
        seconds = {run["cores"]: run["seconds"] for run in report["prediction"]["runs"]}
        gain, error = (seconds[1] / seconds[8], seconds[1] / seconds[64]), seconds[2] / min(report["run_seconds"]) - 1
        megabytes = report["prediction"]["bytes"] / 1e6
        print(f"{name:28}{seconds[1] * 1e3:11.1f}{megabytes:8.0f}{gain[0]:7.1f}{gain[1]:7.1f}{error:+7.0%}", flush=True)
        errors.append(abs(error))
        if seconds[1] > LONG_SECONDS:
            gains.append(gain)
    if gains:
        on_8, on_64 = map(statistics.geometric_mean, zip(*gains, strict=True))
        print(f"{len(gains)} take over {LONG_SECONDS * 1e3:.0f} ms: {on_8:.1f} on 8, and {on_64:.1f} on 64")
    print(f"median error on two cores: {statistics.median(errors):.0%}")


if __name__ == "__main__":
    main()
