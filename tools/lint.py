"""Runs every linter. It needs a finished build in build/, so run it as ./dev lint."""

import argparse
import subprocess
import sys
from pathlib import Path

import include_rules
import tidy

ROOT = Path(__file__).resolve().parent.parent


def passes(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT).returncode == 0


def cpp_files() -> list[Path]:
    tops = ("examples", "include", "src", "tests")
    return sorted(path for top in tops for path in (ROOT / top).rglob("*") if path.suffix in (".c", ".cc", ".h"))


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


def check_tidy(below: list[Path]) -> bool:
    return tidy.check([path for path in cpp_files() if path.suffix == ".cc" and any(map(path.is_relative_to, below))])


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
