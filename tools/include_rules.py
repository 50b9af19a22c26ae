"""Which folders of src/ may include which. docs/architecture.md gives the reasons."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

# A folder may also include whatever these may.
USES = {
    "support": [],
    "base": ["support"],
    "ir": ["base"],
    "formats": ["ir"],
    "eval": ["ir"],
    "passes": ["eval"],
    "plan": ["ir"],
    "kernel": ["plan"],
    "codegen": ["kernel"],
    "runtime": ["ir"],
    "backends/interpreter": ["formats", "passes", "runtime"],
    "backends/cpu": ["formats", "passes", "runtime", "codegen"],
    "backends/cuda": ["formats", "passes", "runtime", "codegen"],
    "client": ["backends/interpreter", "backends/cpu", "backends/cuda"],
    "api": ["client"],
    "pjrt": ["client"],
    "replay": ["client"],
    "cli": ["replay"],
    "launcher": [],
    "gloo": ["runtime"],
}

LINUX_HEADERS = ("linux/", "link.h", "malloc.h", "sys/auxv.h", "sys/prctl.h", "sys/syscall.h", "sys/vfs.h")
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def folder_of(path: str) -> str | None:
    """Takes a path below src/."""
    return next((folder for folder in USES if PurePosixPath(path).is_relative_to(folder)), None)


def reach(folder: str) -> set[str]:
    return {folder}.union(*map(reach, USES[folder]))


def objection(path: str, folder: str, header: str, is_quoted: bool) -> str | None:
    if header.startswith(("llvm/", "llvm-c/")):
        return None if folder == "codegen" else "only src/codegen may include LLVM"
    if header.startswith(LINUX_HEADERS):
        # An exported library has only what is in src/support.
        return None if path.startswith(("base/linux/", "support/")) else "what only Linux has belongs in src/base/linux"
    if header.startswith("rabbet/"):
        return None if folder == "api" else "only src/api may include the public headers"
    owner = folder_of(header)
    if is_quoted and (owner is None or ".." in header):
        return "an include names its header by the path from src/"
    return None if owner is None or owner in reach(folder) else f"src/{folder} may not include src/{owner}"


def violations(path: str, source: str) -> Iterator[str]:
    """Takes a path below src/, and that file's text."""
    folder = folder_of(path)
    if folder is None:
        yield f"src/{path}: its folder has no rule in tools/include_rules.py"
        return
    for number, line in enumerate(source.splitlines(), 1):
        found = INCLUDE.match(line)
        if found and (reason := objection(path, folder, found[2], is_quoted=found[1] == '"')):
            yield f"src/{path}:{number}: {reason}"
