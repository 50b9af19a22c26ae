"""Calling what `rabbet.export` has written, from its header."""

import ctypes
import re
from pathlib import Path

import jax
import numpy as np

from helpers import succeed

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


class Library:
    """libNAME.so, which is first compiled if there is a NAME.c."""

    def __init__(self, name, *flags):
        self.name, self.header = name, Path(f"{name}.h").read_text()
        if Path(f"{name}.c").exists():
            succeed("cc", *STRICT, "-O1", *flags, "-shared", "-fPIC", f"{name}.c", "-o", f"lib{name}.so", "-lm")
        self.handle = ctypes.CDLL(str(Path(f"lib{name}.so").resolve()))

    def __getitem__(self, function):
        return self.handle[f"{self.name}_{function}"]

    def status_of(self, function, arrays, count=None):
        """The workspace is dirty and misaligned, and has a guard at its end."""
        workspace = np.full(int(re.search(r"_WORKSPACE_BYTES (\d+)", self.header)[1]) + 3, 0xFF, np.uint8)
        counts = [] if count is None else [ctypes.c_size_t(count)]
        status = self[function](*counts, *(ctypes.c_void_p(x.ctypes.data) for x in (*arrays, workspace[1:])))
        assert workspace[-2:].tolist() == [0xFF, 0xFF]
        return status

    def call(self, original, *arguments, function="run", count=None):
        """Gives the results, which have the types of `original`'s. Each has a guard at its end."""
        types = jax.tree.leaves(jax.eval_shape(original, *arguments))
        rooms = [np.full(leaf.size + 1, 77, leaf.dtype) for leaf in types]
        assert self.status_of(function, [*map(np.ascontiguousarray, arguments), *rooms], count) == 0
        assert all(room[-1] == room.dtype.type(77) for room in rooms)
        return [room[:-1].reshape(leaf.shape) for room, leaf in zip(rooms, types, strict=True)]


def with_open_batch(*arrays):
    (rows,) = jax.export.symbolic_shape("rows")
    return [jax.ShapeDtypeStruct((rows, *x.shape[1:]), x.dtype) for x in arrays]
