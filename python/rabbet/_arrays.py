"""HLO's array types as NumPy's."""

import ctypes
import functools
import importlib
import math
import re
from typing import Any, NamedTuple

import numpy as np

_FAMILIES = {"s": "int", "u": "uint", "f": "float", "c": "complex", "bf": "bfloat"}


class ArrayType(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"

    def view(self, address: int) -> np.ndarray[Any, Any]:
        size = math.prod(self.shape) * self.dtype.itemsize
        return np.ndarray(self.shape, self.dtype, _memory_type(size).from_address(address) if size else None)


@functools.lru_cache(maxsize=1024)
def _memory_type(size: int) -> Any:
    return ctypes.c_char * size


def dtype_of(element: str) -> np.dtype[Any]:
    """Takes a name such as "s32" or "f8e4m3fn". Only the types that NumPy lacks need ml_dtypes."""
    if element == "pred":
        return np.dtype(bool)
    family, rest = re.split(r"(?=\d)", element, maxsplit=1)
    name = _FAMILIES[family] + rest.replace("e", "_e", 1)
    if not hasattr(np, name):
        importlib.import_module("ml_dtypes")  # It teaches NumPy the name.
    return np.dtype(name)


def element_of(dtype: np.dtype[Any]) -> str:
    short = next((short for short, family in _FAMILIES.items() if dtype.name.startswith(family)), None)
    if short is None:
        return "pred" if dtype.kind == "b" else dtype.name
    return short + dtype.name.removeprefix(_FAMILIES[short]).replace("_", "")
