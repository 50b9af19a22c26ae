"""Runs JAX's host callbacks for the library."""

import functools
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from rabbet import _library
from rabbet._arrays import ArrayType, dtype_of


def _array_type(text: str) -> ArrayType | None:
    name, dims = text.removesuffix("]").split("[")
    return None if name == "token" else ArrayType(dtype_of(name), tuple(int(dim) for dim in dims.split(",") if dim))


@functools.lru_cache(maxsize=1024)
def _parse_signature(signature: bytes) -> list[list[ArrayType | None]]:
    return [[_array_type(text) for text in side.split()] for side in signature.decode().split("->")]


def _run_callback(callback: Callable[..., Sequence[Any]], signature: bytes, buffers: Any) -> None:
    operands, results = _parse_signature(signature)
    # Copies, as the callback may keep its arguments while the program reuses their memory.
    arguments = [None if array is None else array.view(buffers[i]).copy() for i, array in enumerate(operands)]
    # JAX has checked the types and shapes of what the callback returns.
    for i, (array, value) in enumerate(zip(results, callback(*arguments), strict=True), len(operands)):
        if array is not None:
            array.view(buffers[i])[...] = value


def _run_and_reply(reply: int, *arguments: Any) -> None:
    """Hands the library any traceback: ctypes would print the exception and carry on."""
    try:
        _run_callback(*arguments)
        succeeded, answer = True, b""
    except BaseException:
        succeeded, answer = False, traceback.format_exc().encode(errors="replace")
    _library.load().rabbet_reply(reply, succeeded, answer, len(answer))


_CALL_PYTHON = _library.CallPython(_run_and_reply)  # The library keeps a pointer to it.


def connect() -> None:
    _library.load().rabbet_connect_python(_CALL_PYTHON)
