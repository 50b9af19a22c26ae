#!/usr/bin/env python3
"""Serializes each program in this folder as jaxlib does for a plugin. Run it after changing one."""

from pathlib import Path

from jaxlib import _jax

CURRENT = "1.17.0"
# These use the first version of the bytecode, and the last before ops had properties.
OLDER = {"regions": ["0.9.0", "0.14.0"]}


def main() -> None:
    for source in sorted(Path(__file__).parent.glob("*.mlir")):
        for version in [CURRENT, *OLDER.get(source.stem, [])]:
            artifact = _jax.mlir.serialize_portable_artifact(source.read_text(), version, version == CURRENT)
            suffix = "" if version == CURRENT else f"-{version}"
            source.with_name(f"{source.stem}{suffix}.bc").write_bytes(artifact)


if __name__ == "__main__":
    main()
