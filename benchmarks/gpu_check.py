"""Checks the CUDA back end on a GPU, with graphs on and off: the differential test, and then the workloads beside
JAX's own CUDA back end. A missing library, a graph that is not built or updated, and whatever else fails or is left
undone make the exit status 1. Run it as ./dev gpu-check."""

import argparse
import contextlib
import ctypes
import importlib.util
import json
import multiprocessing
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import compare

ROOT = Path(__file__).resolve().parent.parent
GRAPHS = {"graphs": "1", "direct": "0"}
# The differential test's share of the time, and how many of its processes a GPU can serve at once.
DIFFERENTIAL_SHARE, MOST_SHARDS = 0.25, 8
MOST_SECONDS_FOR_ONE = 30
PACK = "rabbet.zip"
# The files of each in CUDA 13 and in CUDA 12.
LIBRARIES = {"cuBLASLt": ("libcublasLt.so.13", "libcublasLt.so.12"), "cuFFT": ("libcufft.so.12", "libcufft.so.11")}


def prepend(variable: str, *folders: Path) -> None:
    os.environ[variable] = os.pathsep.join([*map(str, folders), *filter(None, [os.environ.get(variable)])])


def pack(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / PACK, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in (ROOT / "python").rglob("*"):
            if "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(ROOT / "python"))
        with tempfile.TemporaryDirectory() as scratch:
            stripped = Path(scratch) / "differential_test"
            subprocess.run(["strip", "-o", stripped, ROOT / "build/tests/differential_test"], check=True)
            archive.write(stripped, stripped.name)
    print(f"{folder / PACK}: {(folder / PACK).stat().st_size / 1e6:.0f} MB")


def unpack(folder: Path, scratch: Path) -> Path:
    """Makes the packed Rabbet that of every later process, and gives the differential test's path."""
    if not (folder / PACK).exists():
        sys.exit(f"{folder} has no {PACK}, which ./dev gpu-check --pack makes")
    shutil.unpack_archive(folder / PACK, scratch)
    sys.path.insert(0, str(scratch))
    (scratch / "differential_test").chmod(0o700)
    return scratch / "differential_test"


def describe_machine() -> None:
    """Prints the card and its software, and fails if any is missing. It needs LD_LIBRARY_PATH set from its start."""
    driver, number, name = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(256)
    if (
        driver.cuInit(0)
        or driver.cuDeviceGetName(name, len(name), 0)
        or driver.cuDriverGetVersion(ctypes.byref(number))
    ):
        sys.exit("NVIDIA's driver finds no GPU")
    print(f"{name.value.decode()}, with a driver for CUDA {number.value}")
    usable = slice(0 if number.value >= 13000 else 1, None)
    for library, files in LIBRARIES.items():
        for file in files[usable]:
            with contextlib.suppress(OSError):
                loaded = ctypes.CDLL(file)
                break
        else:
            sys.exit(f"{library} is missing: none of {files[usable]} loads")
        if library == "cuFFT":
            loaded.cufftGetVersion(ctypes.byref(number))
        print(library, number.value if library == "cuFFT" else loaded.cublasLtGetVersion())


def check_machine() -> list[str]:
    child = multiprocessing.get_context("spawn").Process(target=describe_machine)
    child.start()
    child.join()
    return [] if child.exitcode == 0 else ["the driver or one of NVIDIA's libraries is missing"]


def packaged_libraries() -> list[Path]:
    """Where pip puts NVIDIA's libraries, which the system's loader does not search."""
    package = importlib.util.find_spec("nvidia")
    folders = package.submodule_search_locations if package is not None else None
    return [library for folder in folders or [] for library in Path(folder).glob("*/lib")]


def check_differential(program: Path, programs: int, seconds: float) -> list[str]:
    """Gives what went wrong. The test's own cases turn graphs on and off."""
    deadline = time.monotonic() + seconds
    shards = min(MOST_SHARDS, len(os.sched_getaffinity(0)), programs)
    running = {}
    for shard in range(shards):
        first, end = (programs * edge // shards for edge in (shard, shard + 1))
        seeds = f"{first}:{end - first}"
        running[seeds] = subprocess.Popen(
            [program, "--gtest_filter=Differential.Cuda*", "--gtest_brief=1"],
            env=os.environ | {"RABBET_TEST_SEEDS": seeds},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
    faults = []
    for seeds, process in running.items():
        try:
            output = process.communicate(timeout=max(deadline - time.monotonic(), 1))[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output = process.communicate()[0] + "Out of time.\n"
        if process.returncode != 0 or " 0 tests" in output or "SKIPPED" in output:
            print(output, flush=True)
            faults.append(f"the differential test did not pass with RABBET_TEST_SEEDS={seeds}")
    print(f"differential test, {programs} programs of each kind: {'FAILED' if faults else 'ok'}", flush=True)
    return faults


def start_sides(suite: Path, peer: str) -> list[compare.Side]:
    """XLA is timed as its users have it, which is with TF32. The last side is XLA without, to check results against."""
    # The second side would otherwise find the first one's machine code.
    ours = {"RABBET_BACKEND": "cuda", "RABBET_CUDA_STRICT": "1", "CUDA_CACHE_DISABLE": "1"}
    shares_card = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return [
        *(compare.Side("rabbet", suite, ours | {"RABBET_CUDA_GRAPHS": on}) for on in GRAPHS.values()),
        compare.Side(peer, suite, shares_card),
        compare.Side(peer, suite, shares_card | {"JAX_DEFAULT_MATMUL_PRECISION": "highest"}),
    ]


def measure(sides: list[compare.Side], name: str, tol: float, rounds: int) -> dict[str, list[float]]:
    # They prepare at once, so the compile times are on a busy host.
    with ThreadPoolExecutor(len(sides)) as threads:
        compiling, _, results = zip(*threads.map(lambda side: side.ask((name, 0)), sides), strict=True)
    for ours in results[: len(GRAPHS)]:
        compare.check(ours, results[-1], tol)
    times = [[side.ask("time") for side in sides[:-1]] for _ in range(rounds)]
    return {"compile": list(compiling[:-1]), "run": [statistics.median(own) for own in zip(*times, strict=True)]}


def check_workloads(suite: Path, only: list[str], is_gpu: bool, deadline: float) -> tuple[dict[str, Any], list[str]]:
    """Gives the times, and what went wrong. Times on anything but a GPU mean nothing, and are dropped."""
    chosen = {name: each for name, each in compare.load(suite).items() if not only or {name, each.group} & set(only)}
    faults = [] if chosen else [f"no workload or group is named {only}"]
    rows: dict[str, Any] = {}
    sides: list[compare.Side] = []
    if is_gpu:
        columns = "".join(f"{name:>10}" for name in [*GRAPHS, "XLA"])
        print(f"{'':24}{'compile ms':>30}{'run ms':>30}\n{'':24}{columns}{columns}")
    # Loops are last, as XLA's side can take long over them.
    for name, workload in sorted(chosen.items(), key=lambda item: item[1].group == "loops"):
        if time.monotonic() >= deadline:
            faults.append(f"{name} was not reached in time")
            continue
        try:
            sides = sides or start_sides(suite, "cuda,cpu" if is_gpu else "cpu")
        except EOFError:
            return rows, [*faults, "Rabbet, or JAX's CUDA back end (pip install 'jax[cuda13]'), could not start"]
        for side in sides:
            side.deadline = min(deadline, time.monotonic() + MOST_SECONDS_FOR_ONE) if is_gpu else deadline
        try:
            row = measure(sides, name, workload.tol, rounds=2 if is_gpu else 1)
        except (RuntimeError, EOFError, OSError) as error:
            faults.append(f"{name} failed: {str(error) or 'the process died'}")
            print(f"{name:24}FAILED", flush=True)
            while sides:
                sides.pop().process.kill()
            continue
        if is_gpu:
            rows[name] = row
        times = "".join(f"{seconds * 1e3:10.2f}" for seconds in [*row["compile"], *row["run"]])
        print(f"{name:24}{times if is_gpu else 'ok'}", flush=True)
    return rows, faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="workloads or groups; all by default")
    parser.add_argument("--pack", type=Path, nargs="?", const=ROOT / "dist/gpu-check", help="only fill this folder")
    parser.add_argument("--from", dest="packed", type=Path, help="the folder that --pack filled")
    parser.add_argument("--stand-in", action="store_true", help="use the stand-in driver, small sizes and XLA:CPU")
    parser.add_argument("--programs", type=int, help="for the differential test: 200, or 1 on the stand-in")
    parser.add_argument("--seconds", type=float, default=450, help="to give up after")
    parser.add_argument("--json", type=Path, help="a file for the times and the faults")
    options = parser.parse_args()
    if options.pack:
        return pack(options.pack)
    deadline = time.monotonic() + options.seconds
    prepend("LD_LIBRARY_PATH", *([ROOT / "build/tests/cuda/stand_in"] if options.stand_in else packaged_libraries()))
    suite = Path(__file__).with_name("small.py" if options.stand_in else "gpu_suite.py")

    faults = check_machine()
    with tempfile.TemporaryDirectory() as scratch:
        program = unpack(options.packed, Path(scratch)) if options.packed else ROOT / "build/tests/differential_test"
        programs = options.programs or (1 if options.stand_in else 200)
        faults += check_differential(program, programs, DIFFERENTIAL_SHARE * options.seconds)
        rows, more = check_workloads(suite, options.only, not options.stand_in, deadline)
    faults += more
    if options.json:
        options.json.write_text(json.dumps({"sides": [*GRAPHS, "XLA"], "rows": rows, "faults": faults}, indent=1))
    if faults:
        sys.exit("\n".join(faults))
    print("All passed on the stand-in, which is no GPU." if options.stand_in else "All passed.")


if __name__ == "__main__":
    main()
