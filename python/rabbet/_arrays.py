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
    """NumPy's type for a name such as "s32" or "f8e4m3fn". Only those that NumPy lacks need ml_dtypes."""
    if element == "pred":
        return np.dtype(bool)
    family, rest = re.split(r"(?=\d)", element, maxsplit=1)
    name = _FAMILIES[family] + rest.replace("e", "_e", 1)
    if not hasattr(np, name):
        importlib.import_module("ml_dtypes")  # Importing it registers its types with NumPy.
    return np.dtype(name)


def element_of(dtype: np.dtype[Any]) -> str:
    short = next((short for short, family in _FAMILIES.items() if dtype.name.startswith(family)), None)
    if short is None:
        return "pred" if dtype.kind == "b" else dtype.name
    return short + dtype.name.removeprefix(_FAMILIES[short]).replace("_", "")


def convert(array: np.ndarray[Any, Any], dtype: np.dtype[Any], name: str) -> np.ndarray[Any, Any]:
    """Converts, and may round floats. Raises OverflowError where NumPy would wrap, saturate or give an infinity."""
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        if dtype.kind == "b" or "int" in dtype.name:
            fits = (converted if hasattr(np, dtype.name) else converted.astype(np.int8)) == array
        else:
            limits = (np if hasattr(np, dtype.name) else importlib.import_module("ml_dtypes")).finfo(dtype)
            back = converted.astype(np.complex128 if dtype.kind == "c" else np.float64)
            is_in_range = (abs(array) <= float(limits.max)) & np.isfinite(back)
            fits = is_in_range | np.isclose(back, array, rtol=float(limits.eps) / 2, atol=0, equal_nan=True)
    if not np.all(fits):
        raise OverflowError(f"{name} must be {dtype}, which cannot hold {array[~fits][0]}")
    return converted
