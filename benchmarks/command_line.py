"""Times the `rabbet` command: starting, reading large HLO files, and compiling on one core and on two."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

ROUNDS = 15
COMMAND = Path(__file__).resolve().parent.parent / "build/bin/rabbet"


def seconds_once(*arguments: str | Path, cores: int = 1) -> float:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    environment = os.environ | {"RABBET_THREADS": str(cores), "RABBET_CACHE": "off"}
    start = time.perf_counter()
    subprocess.run(
        [COMMAND, *arguments],
        env=environment,
        check=True,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    return time.perf_counter() - start


def seconds(*arguments: str | Path) -> list[float]:
    return [seconds_once(*arguments) for _ in range(ROUNDS)]


def network(layers: int, width: int) -> str:
    """HLO text with shapes, layouts and metadata on every line, as in a dump."""
    shape = f"f32[64,{width}]{{1,0}}"
    lines = [f"HloModule network_{width}", "ENTRY %main {", f"  %x.0 = {shape} parameter(0)"]
    contracting = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    for i in range(layers):
        metadata = f'metadata={{op_name="jit(f)/layer_{i}" source_file="model.py" source_line={i}}}'
        lines += [
            f"  %w.{i} = f32[{width + i % 7},{width}]{{1,0}} parameter({i + 1}), {metadata}",
            f"  %s.{i} = f32[{width},{width}]{{1,0}} slice(%w.{i}), slice={{[0:{width}], [0:{width}]}}, {metadata}",
            f"  %d.{i} = {shape} dot(%x.{i}, %s.{i}), {contracting}, {metadata}",
            f"  %x.{i + 1} = {shape} tanh(%d.{i}), {metadata}",
        ]
    return "\n".join([*lines, "}"])


def time_reading(folder: Path, files: list[Path], start: float) -> None:
    for layers in (5_000, 50_000):
        files.append(folder / f"{layers}_layers.hlo")
        files[-1].write_text(network(layers, 64))
    for file in files:
        # Counting ops is the least that the command can do with a module.
        times = [taken - start for taken in seconds("show", "--as", "ops", file)]
        size = file.stat().st_size / 1e6
        print(f"reading {file.name}, {size:.1f} MB: {min(times):.3f} s at best, {median(times):.3f} s as a median")


def time_compiling(folder: Path) -> None:
    files = [folder / f"{i}.hlo" for i in range(20)]
    for i, file in enumerate(files):
        file.write_text(network(24, 64 + 8 * i))
    # A shared machine's speed drifts, so each run on one core is set against the next on two.
    pairs = [[seconds_once("run", "--compile_only", *files, cores=cores) for cores in (1, 2)] for _ in range(ROUNDS)]
    ratios = [one / two for one, two in pairs]
    print(
        f"compiling twenty modules: {median(one for one, _ in pairs):.2f} s on one core, "
        f"{median(ratios):.2f} times faster on two (medians; from {min(ratios):.2f} to {max(ratios):.2f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="more files to time the reading of")
    parser.add_argument("--one-core", action="store_true", help="leave out what needs two cores")
    options = parser.parse_args()
    start = min(seconds("--version"))
    print(f"starting: {start * 1e3:.0f} ms")
    with tempfile.TemporaryDirectory() as folder:
        time_reading(Path(folder), options.files, start)
        if not options.one_core:
            time_compiling(Path(folder))


if __name__ == "__main__":
    main()
