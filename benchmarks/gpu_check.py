"""Checks the CUDA back end on a GPU, with graphs on and off: the differential test, tests/python/on_card.py, and then
the workloads beside JAX's own CUDA back end. A missing library, a graph that is not built or updated, and whatever else
fails or is left undone make the exit status 1. Run it as ./dev gpu-check."""

import argparse
import contextlib
import ctypes
import importlib.util
import json
import multiprocessing
import os
import shutil
import signal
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
MOST_SECONDS_FOR_ONE = 45
PACK = "rabbet.zip"
# The files of each in CUDA 13 and in CUDA 12.
LIBRARIES = {
    "cuBLASLt": ("libcublasLt.so.13", "libcublasLt.so.12"),
    "cuFFT": ("libcufft.so.12", "libcufft.so.11"),
    "cuSOLVER": ("libcusolver.so.12", "libcusolver.so.11"),
}
STRICT = {"RABBET_BACKEND": "cuda", "RABBET_CUDA_STRICT": "1"}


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
    prepend("PYTHONPATH", scratch)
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
        if library == "cuBLASLt":
            number.value = loaded.cublasLtGetVersion()
        else:
            getattr(loaded, f"{library.lower()}GetVersion")(ctypes.byref(number))
        print(library, number.value)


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


def check_from_python(is_stand_in: bool, seconds: float) -> list[str]:
    command = [sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider", str(ROOT / "tests/python/on_card.py")]
    # The project's tests run the whole file on the stand-in anyway.
    command += ["-k", "tridiagonal"] if is_stand_in else []
    try:
        done = subprocess.run(command, env=os.environ | STRICT, capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return ["on_card.py ran out of time"]
    print(done.stdout + done.stderr if done.returncode else f"on_card.py, {done.stdout.splitlines()[-1]}: ok")
    return ["on_card.py did not pass"] if done.returncode else []


class Team:
    """A process for each side: Rabbet with graphs on and off, XLA as its users have it, which is with TF32, and last
    XLA without, to check results against. They start when first needed, and again after a failure."""

    def __init__(self, suite: Path, peer: str) -> None:
        # The second side would otherwise find the first one's machine code.
        ours = STRICT | {"CUDA_CACHE_DISABLE": "1"}
        shares_card = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        exact = {"JAX_DEFAULT_MATMUL_PRECISION": "highest", "XLA_FLAGS": "--xla_gpu_autotune_level=0"}
        self.recipes = [("rabbet", suite, ours | {"RABBET_CUDA_GRAPHS": on}) for on in GRAPHS.values()]
        self.recipes += [(peer, suite, shares_card), (peer, suite, shares_card | exact)]
        self.sides: list[compare.Side] = []

    def allow(self, deadline: float) -> None:
        for side in self.sides:
            side.deadline = deadline

    def prepare(self, name: str, tol: float, deadline: float) -> list[float]:
        """Compiles and checks a workload, and gives each side's time to compile."""
        with ThreadPoolExecutor(len(self.recipes)) as threads:
            self.sides = self.sides or list(threads.map(lambda recipe: compare.Side(*recipe), self.recipes))
            self.allow(deadline)
            compiling, _, results = zip(*threads.map(lambda side: side.ask((name, 0)), self.sides), strict=True)
        for ours in results[: len(GRAPHS)]:
            compare.check(ours, results[-1], tol)
        return list(compiling[:-1])

    def time(self, deadline: float) -> list[float]:
        self.allow(deadline)
        return [side.ask("time") for side in self.sides[:-1]]

    def stop(self) -> None:
        while self.sides:
            self.sides.pop().process.kill()


def check_workloads(suite: Path, only: list[str], is_gpu: bool, deadline: float) -> tuple[dict[str, Any], list[str]]:
    """Gives the times, and what went wrong. Times on anything but a GPU mean nothing, and are dropped.

    Several teams compile at once, so the compile times are on a busy host. Each side is then timed with the card to
    itself."""
    chosen = {name: each for name, each in compare.load(suite).items() if not only or {name, each.group} & set(only)}
    faults = [] if chosen else [f"no workload or group is named {only}"]
    rows: dict[str, Any] = {}
    teams = [Team(suite, "cuda,cpu" if is_gpu else "cpu") for _ in range(max(len(os.sched_getaffinity(0)) // 4, 1))]
    if is_gpu:
        columns = "".join(f"{name:>10}" for name in [*GRAPHS, "XLA"])
        print(f"{'':26}{'compile ms':>30}{'run ms':>30}\n{'':26}{columns}{columns}")

    def limit() -> float:
        return min(deadline, time.monotonic() + MOST_SECONDS_FOR_ONE) if is_gpu else deadline

    # Loops are last, as XLA's side can take long over them.
    names = sorted(chosen, key=lambda name: chosen[name].group == "loops")
    while names and time.monotonic() < deadline:
        wave = [(team, names.pop(0)) for team in teams[: len(names)]]
        with ThreadPoolExecutor(len(wave)) as threads:
            prepared = [threads.submit(team.prepare, name, chosen[name].tol, limit()) for team, name in wave]
        for (team, name), compiling in zip(wave, prepared, strict=True):
            try:
                row = {"group": chosen[name].group, "compile": compiling.result(), "run": team.time(limit())}
            except (RuntimeError, EOFError, OSError) as error:
                faults.append(f"{name} failed: {str(error) or 'a process died, or JAX has no CUDA back end'}")
                print(f"{name:26}FAILED", flush=True)
                team.stop()
                continue
            if is_gpu:
                rows[name] = row
            times = "".join(f"{seconds * 1e3:10.3f}" for seconds in [*row["compile"], *row["run"]])
            print(f"{name:26}{times if is_gpu else 'ok'}", flush=True)
    return rows, faults + [f"{name} was not reached in time" for name in names]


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
        with ThreadPoolExecutor(1) as thread:
            from_python = thread.submit(check_from_python, options.stand_in, DIFFERENTIAL_SHARE * options.seconds)
            faults += check_differential(program, programs, DIFFERENTIAL_SHARE * options.seconds) + from_python.result()
        rows, more = check_workloads(suite, options.only, not options.stand_in, deadline)
    faults += more
    if options.json:
        options.json.write_text(json.dumps({"sides": [*GRAPHS, "XLA"], "rows": rows, "faults": faults}, indent=1))
    if faults:
        sys.exit("\n".join(faults))
    print("All passed on the stand-in, which is no GPU." if options.stand_in else "All passed.")


if __name__ == "__main__":
    main()
