"""Runs clang-tidy on the sources that have changed since they last passed.

Most of its time on a source goes to the system's headers, so sources are first checked in batches, each joined into
one file. A batch that fails proves nothing, as its sources may clash, and they are then checked in smaller ones.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CONFIG = ROOT / ".clang-tidy"
# An empty file for each state of a source and its headers that has passed.
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rabbet-lint"

TIDY = ["clang-tidy-19", "--quiet", f"--config-file={CONFIG}"]
# Most of what a source includes is templates that it never uses. Their bodies need not be parsed or visited.
FLAGS = ["-fdelayed-template-parsing", "-Wno-delayed-template-parsing-in-cxx20", "-Wno-unknown-warning-option"]
LARGEST_BATCH = 16
# Without its precompiled header, a source must include what it uses.
PRECOMPILED = re.compile(r"(-Xclang )?-include(-pch)? (-Xclang )?\S*cmake_pch\S*")

# The name that an unindented line declares, unless it is that of a member.
DECLARED = re.compile(
    r"^(?!namespace|template|TEST)\w[^(={;\n]*?[ *&](\w+)(?:\[\w*\])*(?: final)?(?:\(| =| \{| :)", re.M
)


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]
    names: frozenset[str]
    mark: Path


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def flags_by_source() -> dict[Path, tuple[str, ...]]:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"].split(" -o ")[0] for entry in entries}
    return {path: tuple(shlex.split(PRECOMPILED.sub("", command))[1:]) for path, command in commands.items()}


def inputs_by_source() -> dict[Path, list[Path]]:
    """What the compiler read for each source, from Ninja's log: records of a heading, the source, then its headers."""
    log = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    resolve = functools.cache(lambda line: (BUILD / line.strip()).resolve())
    records = (
        [resolve(line) for line in record.splitlines()[1:] if "cmake_pch" not in line]
        for record in log.strip().split("\n\n")
    )
    return {paths[0]: paths for paths in records if paths}


def describe(paths: list[Path]) -> Iterator[Source]:
    tool = [*TIDY, *FLAGS, subprocess.check_output([TIDY[0], "--version"], text=True).splitlines()[0], digest(CONFIG)]
    built, inputs = flags_by_source(), inputs_by_source()
    # Fuzzers and examples are built apart, and the Python tests build their own C++ against jaxlib's headers.
    jaxlib = metadata.distribution("jaxlib").locate_file("jaxlib/include")
    unbuilt = ("-std=c++20", f"-I{ROOT}/src", f"-I{ROOT}/include", "-isystem", str(jaxlib))
    for path in paths:
        flags = built.get(path, unbuilt)
        # The same tree has the same fingerprints wherever it is checked out.
        fingerprint = "\n".join([*tool, *flags, *map(digest, inputs.get(path, [path]))]).replace(str(ROOT), "")
        mark = PASSED / hashlib.sha256(fingerprint.encode()).hexdigest()
        yield Source(path, flags, frozenset(DECLARED.findall(path.read_text())), mark)


def batches_of(sources: list[Source]) -> list[list[Source]]:
    def go_together(a: Source, b: Source) -> bool:
        return a.flags == b.flags and a.path.parent == b.path.parent and a.names.isdisjoint(b.names)

    batches: list[list[Source]] = []
    for source in sources:
        for batch in batches:
            if len(batch) < LARGEST_BATCH and all(go_together(source, other) for other in batch):
                batch.append(source)
                break
        else:
            batches.append([source])
    return batches


def complaints_about(batch: list[Source]) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.writelines(source.path.read_text() for source in batch)
        joined.flush()
        path = joined.name if len(batch) > 1 else batch[0].path
        run = subprocess.run([*TIDY, path, "--", *batch[0].flags, *FLAGS], capture_output=True, text=True)
    return "" if run.returncode == 0 else f"{run.stdout}{run.stderr}{path}: clang-tidy failed"


def check_batch(batch: list[Source]) -> bool:
    complaints = complaints_about(batch)
    if not complaints:
        for source in batch:
            source.mark.touch()
        return True
    if len(batch) == 1:
        print(complaints, flush=True)
        return False
    middle = len(batch) // 2
    return check_batch(batch[:middle]) & check_batch(batch[middle:])


def check(paths: list[Path]) -> bool:
    """The build must be up to date, as it says which headers each source reads."""
    PASSED.mkdir(parents=True, exist_ok=True)
    batches = batches_of([source for source in describe(paths) if not source.mark.exists()])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        # The largest go first, so that no core is left waiting for one at the end.
        outcomes = list(pool.map(check_batch, sorted(batches, key=len, reverse=True)))
    return all(outcomes)
