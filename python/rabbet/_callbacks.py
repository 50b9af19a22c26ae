"""What the library asks of Python: to run JAX's host callbacks, and to parse HLO text with jaxlib."""

import functools
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from jaxlib import xla_client

from rabbet import _library
from rabbet._arrays import ArrayType, dtype_of


def _array_type(text: str) -> ArrayType | None:
    name, dims = text.removesuffix("]").split("[")
    return None if name == "token" else ArrayType(dtype_of(name), tuple(int(dim) for dim in dims.split(",") if dim))


@functools.lru_cache(maxsize=1024)
def _parse_signature(signature: bytes) -> list[list[ArrayType | None]]:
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
