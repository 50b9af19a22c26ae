"""What the library asks of Python: to run JAX's host callbacks, and to parse HLO text with jaxlib."""

import ctypes
import functools
import math
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from jaxlib import xla_client

from rabbet import _library


class _ArrayType(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def view(self, address: int) -> np.ndarray[Any, Any]:
        size = math.prod(self.shape) * self.dtype.itemsize
        return np.ndarray(self.shape, self.dtype, _memory_type(size).from_address(address) if size else None)


@functools.lru_cache(maxsize=1024)
def _memory_type(size: int) -> Any:
    return ctypes.c_char * size


def _dtype(name: str) -> np.dtype[Any]:
    """Takes HLO's name for an element type, such as "s32" or "f8e4m3fn"."""
    if name in ("pred", "bf16"):
        return np.dtype(bool if name == "pred" else ml_dtypes.bfloat16)
    family = {"s": "int", "u": "uint", "f": "float", "c": "complex"}[name[0]]
    full_name = family + name[1:].replace("e", "_e", 1)
    return np.dtype(getattr(ml_dtypes, full_name, full_name))


def _array_type(text: str) -> _ArrayType | None:
    name, dims = text.removesuffix("]").split("[")
    return None if name == "token" else _ArrayType(_dtype(name), tuple(int(dim) for dim in dims.split(",") if dim))


@functools.lru_cache(maxsize=1024)
def _parse_signature(signature: bytes) -> list[list[_ArrayType | None]]:
    return [[_array_type(text) for text in side.split()] for side in signature.decode().split("->")]


def _run_callback(callback: Callable[..., Sequence[Any]], signature: bytes, buffers: Any) -> bytes:
    operands, results = _parse_signature(signature)
    # Copies, as the callback may keep its arguments while the program reuses their memory.
    arguments = [None if array is None else array.view(buffers[i]).copy() for i, array in enumerate(operands)]
    # JAX has checked the types and shapes of what the callback returns.
    for i, (array, value) in enumerate(zip(results, callback(*arguments), strict=True), len(operands)):
        if array is not None:
            array.view(buffers[i])[...] = value
    return b""


def _parse_hlo(text: bytes) -> bytes:
    module = xla_client.hlo.hlo_module_from_text(text.decode())  # type: ignore[attr-defined]
    return bytes(module.as_serialized_hlo_module_proto())


def _replying(function: Callable[..., bytes]) -> Callable[..., None]:
    """Hands the library the result, or the traceback: ctypes would print any exception and carry on."""

    def call(reply: int, *arguments: Any) -> None:
        try:
            succeeded, answer = True, function(*arguments)
        except BaseException:
            succeeded, answer = False, traceback.format_exc().encode(errors="replace")
        _library.load().rabbet_reply(reply, succeeded, answer, len(answer))

    return call


# The library keeps pointers to these.
_CALL_PYTHON = _library.CallPython(_replying(_run_callback))
_PARSE_HLO = _library.ParseHlo(_replying(_parse_hlo))


def connect() -> None:
    _library.load().rabbet_connect_python(_CALL_PYTHON, _PARSE_HLO)
