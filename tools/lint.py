"""Runs every linter. It needs a finished build in build/, so run it as ./dev lint."""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import include_rules

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
# An empty file for each state of a source and its headers that clang-tidy has passed.
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rabbet-lint"

# Most of what a file includes is templates that it never uses. Leaving their bodies unparsed also spares the checks
# from visiting them.
TIDY = [
    "clang-tidy-19",
    "--quiet",
    f"-p={BUILD}",
    "--extra-arg=-fdelayed-template-parsing",
    "--extra-arg=-Wno-delayed-template-parsing-in-cxx20",
    "--extra-arg=-Wno-unknown-warning-option",
]


def passes(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT).returncode == 0


def cpp_files() -> list[Path]:
    return sorted(path for top in ("src", "tests") for path in (ROOT / top).rglob("*") if path.suffix in (".cc", ".h"))


def check_includes() -> bool:
    sources = [path for path in cpp_files() if path.is_relative_to(ROOT / "src")]
    found = [
        violation
        for path in sources
        for violation in include_rules.violations(path.relative_to(ROOT / "src").as_posix(), path.read_text())
    ]
    for violation in found:
        print(violation)
    return not found


def inputs_by_source() -> dict[Path, list[Path]]:
    """What the compiler read for each source, from Ninja's log: records of a heading, the source, then its headers."""
    log = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    resolve = functools.cache(lambda line: (BUILD / line.strip()).resolve())
    records = ([resolve(line) for line in record.splitlines()[1:]] for record in log.strip().split("\n\n"))
    return {paths[0]: paths for paths in records if paths}


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def tidy(source: Path, fingerprint: str) -> bool:
    # The same tree has the same fingerprints wherever it is checked out.
    mark = PASSED / hashlib.sha256(fingerprint.replace(str(ROOT), "").encode()).hexdigest()
    if mark.exists():
        return True
    run = subprocess.run([*TIDY, source], capture_output=True, text=True)
    if run.returncode != 0:
        print(run.stdout + run.stderr, flush=True)
        return False
    mark.touch()
    return True


def check_tidy(below: list[Path]) -> bool:
    PASSED.mkdir(parents=True, exist_ok=True)
    tool = [*TIDY, subprocess.check_output([TIDY[0], "--version"], text=True), digest(ROOT / ".clang-tidy")]
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    inputs = inputs_by_source()
    sources = [path for path in cpp_files() if path.suffix == ".cc" and any(map(path.is_relative_to, below))]
    # The largest go first, so that no core is left waiting for one at the end.
    sources = sorted(commands.keys() & sources, key=lambda source: -len(inputs[source]))
    fingerprints = ["\n".join([*tool, commands[source], *map(digest, inputs[source])]) for source in sources]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(tidy, sources, fingerprints))
    return all(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="reformat, and apply ruff's fixes")
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="run clang-tidy only below these")
    options = parser.parse_args()
    fix = options.fix
    checks = {
        "clang-format": lambda: passes("clang-format-19", "--Werror", "-i" if fix else "--dry-run", *cpp_files()),
        "include rules": check_includes,
        "ruff check": lambda: passes(sys.executable, "-m", "ruff", "check", "-q", "--fix" if fix else "--no-fix"),
        "ruff format": lambda: passes(sys.executable, "-m", "ruff", "format", "-q", *([] if fix else ["--diff"])),
        "mypy": lambda: passes(sys.executable, "-m", "mypy", "--no-error-summary"),
        "clang-tidy": lambda: check_tidy([path.resolve() for path in options.paths]),
    }
    failed = []
    for name, check in checks.items():
        print(f"== {name}", flush=True)
        if not check():
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
