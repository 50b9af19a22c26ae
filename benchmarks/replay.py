"""Has stock XLA dump a snapshot of each workload, replays it with `rabbet run`, and holds it to its tolerance."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np

from compare import check, load
from registry import Workload


def replay(workload: Workload, folder: Path) -> str:
    jax.config.update("jax_enable_x64", workload.x64)
    function, arguments = workload.build(0)
    lowered = jax.jit(function).lower(*arguments)
    if "python_cpu_callback" in lowered.as_text():
        return "skipped: it has a host callback"
    compiled = lowered.compile({"xla_dump_to": str(folder), "xla_dump_hlo_snapshots": True})
    recorded = [np.asarray(leaf) for leaf in jax.tree.leaves(compiled(*arguments))]
    (snapshot,) = folder.glob("*.snapshot.*.pb")
    command = [sys.executable, "-m", "rabbet", "run", snapshot, "--output", folder / "results.npz"]
    done = subprocess.run(command, capture_output=True, text=True)
    # A run that fails saves nothing, and the workload's tolerance may be wider than the command's.
    if done.returncode != 0 and subprocess.run([*command, "--tolerance=1e30"], capture_output=True).returncode != 0:
        raise RuntimeError(done.stderr)
    results = list(np.load(folder / "results.npz").values())
    check([a.view(b.dtype) for a, b in zip(results, recorded, strict=True)], recorded, workload.tol)
    return "ok" if done.returncode == 0 else f"ok, though beyond the command's own tolerance: {done.stderr.strip()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of the workloads; all by default")
    parser.add_argument("--suite", default=Path(__file__).with_name("workloads.py"))
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    workloads = load(options.suite)
    failures = 0
    for name in options.names or workloads:
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(f"{name}: {replay(workloads[name], Path(folder))}", flush=True)
            except RuntimeError as error:
                failures += 1
                print(f"{name}: FAILED: {error}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
