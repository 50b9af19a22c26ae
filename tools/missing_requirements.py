"""Prints the pins of some groups in pyproject.toml that this environment does not meet, one a line."""

import sys
import tomllib
from importlib import metadata
from pathlib import Path


def is_met(pin: str) -> bool:
    name, version = pin.split("==")
    return any(found.version == version for found in metadata.distributions(name=name))


if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    for group in sys.argv[1:]:
        for pin in project["dependency-groups"][group]:
            if not is_met(pin):
                print(pin)
