"""Measures everything that docs/performance.md shows, and writes its tables and charts. Run it as ./dev report.

A page asks for a table by name, and this replaces whatever stands between the two comments:

    <!-- report: networks -->
    <!-- end -->

Each measurement is kept in build/report until the library changes, so a run that is stopped goes on where it was.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

import charts
import tables

ROOT = Path(__file__).resolve().parent.parent
PAGES = ROOT / "README.md", ROOT / "docs/performance.md"
KEPT = ROOT / "build/report" / str((ROOT / "python/rabbet/librabbet.so").stat().st_mtime_ns)

# Each suite, and its peers besides stock XLA.
SUITES = {
    "science": ["tuned"],
    "networks": ["tuned", "torch"],
    "workloads": ["tuned"],
    "algorithms": ["tuned"],
    "kernels": ["tuned"],
    "shapes": ["tuned"],
}

# The commands whose output is shown as it is.
SCRIPTS = {
    "gpt2": "examples/models/gpt2.py",
    "gpt2-bf16": "examples/models/gpt2.py --weights bf16",
    "gpt2-int8": "examples/models/gpt2.py --weights int8",
    "resnet": "examples/models/resnet.py",
    "hierarchical": "examples/models/hierarchical.py",
    "flax": "examples/models/flax_training.py",
    "mjx": "examples/models/mjx_rollout.py",
    "peak": "benchmarks/peak.py",
    "cores": "benchmarks/cores.py",
    "callers": "benchmarks/scaling.py callers",
    "devices": "benchmarks/devices.py",
    "calls": "benchmarks/call.py",
    "eager": "benchmarks/eager.py",
    "cache": "benchmarks/cache.py",
    "growth": "benchmarks/scaling.py compile",
    "solves": "benchmarks/scaling.py solves",
    "subnormals": "benchmarks/scaling.py subnormals",
    "tuning": "benchmarks/tuning.py",
    "memory": "benchmarks/memory.py eager_op constant",
}
# PyTorch/XLA has an environment of its own.
TORCH_XLA = "build/frameworks/bin/python", "examples/pytorch/compare.py"
# How the lines start that XLA's Gloo and MuJoCo print among a script's own.
CHATTER = "[Gloo]", "Failed to import"


def kept(name: str, measure: Callable[[], str]) -> str:
    path = KEPT / name
    if not path.exists():
        print(f"measuring {name}", flush=True)
        path.write_text(measure())
    return path.read_text()


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


def time_suite(name: str) -> str:
    results = KEPT / "unfinished.json"
    results.unlink(missing_ok=True)
    options = ["--suite", f"benchmarks/{name}.py", "--peers", ",".join(["xla", *SUITES[name]]), "--json", str(results)]
    # A program that fails makes the status 1, and is named below the suite's table.
    subprocess.run([sys.executable, "benchmarks/compare.py", *options], cwd=ROOT)
    return results.read_text()


def describe_machine() -> str:
    fields = {entry["field"].rstrip(":"): entry["data"] for entry in json.loads(output_of("lscpu", "--json"))["lscpu"]}
    family = f" (family {fields['CPU family']})" if "CPU family" in fields else ""
    vectors = [name for flag, name in (("avx2", "AVX2"), ("avx512f", "AVX-512")) if flag in fields["Flags"].split()]
    cores = f"{len(os.sched_getaffinity(0))} {'virtual ' * ('Hypervisor vendor' in fields)}cores"
    machine = f"{cores} of an {fields['Model name']}{family}{f' with {vectors[-1]}' if vectors else ''}"
    return f"Measured on {machine}, against JAX {metadata.version('jax')} and PyTorch {metadata.version('torch')}.\n"


def listing(output: str) -> str:
    lines = [line.rstrip() for line in output.splitlines() if line.strip() and not line.startswith(CHATTER)]
    return "\n".join(["```text", *lines, "```\n"])


def fill(page: Path, blocks: dict[str, str]) -> None:
    pattern = re.compile(r"(<!-- report: ([\w-]+) -->\n).*?(?=<!-- end -->)", re.S)
    page.write_text(pattern.sub(lambda found: found[1] + blocks[found[2]], page.read_text()))


def main() -> None:
    KEPT.mkdir(parents=True, exist_ok=True)
    suites = {name: tables.read_suite(kept(name, partial(time_suite, name))) for name in SUITES}
    blocks = {name: tables.of_programs(suite) for name, suite in suites.items()}
    for name, command in SCRIPTS.items():
        blocks[name] = listing(kept(name, partial(output_of, sys.executable, *command.split())))
    blocks["torch-xla"] = listing(kept("torch-xla", partial(output_of, *TORCH_XLA)))

    groups = tables.groups_of(suites)
    blocks |= {"machine": describe_machine(), "summary": tables.summary(groups), "losses": tables.losses(groups)}
    for page in PAGES:
        fill(page, blocks)
    for phase, title in ("run", "Times faster than XLA in running"), ("compile", "Times faster than XLA in compiling"):
        gains = {group: [program.gain(phase) for program in programs] for group, programs in groups.items()}
        (ROOT / f"docs/{phase}.svg").write_text(charts.strip_chart(title, gains))


if __name__ == "__main__":
    main()
