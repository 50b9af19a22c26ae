#!/usr/bin/env python3
"""Serializes each program in this folder as jaxlib does for a plugin. Run it after changing one.

It also makes the sample of jax.export, which needs the package flatbuffers.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
from jaxlib import _jax

CURRENT = "1.17.0"
# These use the first version of the bytecode, and the last before ops had properties.
OLDER = {"regions": ["0.9.0", "0.14.0"]}


def pairwise_sums(x: jax.Array) -> jax.Array:
    sign = jax.lax.platform_dependent(cpu=lambda: 1, default=lambda: -1)
    return sign * x.reshape(x.shape[0] // 2, 2).sum(axis=1)


def export() -> bytes:
    jax.config.update("jax_traceback_in_locations_limit", 0)
    argument = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2 * n"), jnp.float32)
    return bytes(jax.export.export(jax.jit(pairwise_sums), platforms=["tpu", "cpu"])(argument).serialize())


def main() -> None:
    Path(__file__).with_name("pairwise_sums.export").write_bytes(export())
    for source in sorted(Path(__file__).parent.glob("*.mlir")):
        for version in [CURRENT, *OLDER.get(source.stem, [])]:
            artifact = _jax.mlir.serialize_portable_artifact(source.read_text(), version, version == CURRENT)
            suffix = "" if version == CURRENT else f"-{version}"
            source.with_name(f"{source.stem}{suffix}.bc").write_bytes(artifact)


if __name__ == "__main__":
    main()
