"""librabbet, with its private functions, which are in src/pjrt and src/cli."""

import ctypes
import functools
import os
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p, py_object
from pathlib import Path
from typing import Any

PATH = Path(__file__).with_name("librabbet.so")

CallPython = CFUNCTYPE(None, c_void_p, py_object, c_char_p, POINTER(c_void_p))
Run = CFUNCTYPE(None)
CopyLine = CFUNCTYPE(c_size_t, c_char_p, c_int, c_void_p, c_size_t)
TakePage = CFUNCTYPE(None, c_char_p)

# Each of these returns an error's message, or null.
_CHECKED: dict[str, list[Any]] = {
    "rabbet_connect_python": [CallPython],
    "rabbet_explain": [c_char_p, Run, c_double, c_double, CopyLine, TakePage],
    "rabbet_reply": [c_void_p, c_bool, c_char_p, c_size_t],
    "rabbet_register_handlers": [c_char_p, POINTER(c_void_p)],
    "rabbet_register_state_type": [c_int64, c_void_p],
}


class Error(RuntimeError):
    """A program could not be read, compiled or run."""

    __module__ = "rabbet"


def _raise_message(message: Any, *_: object) -> Any:
    if message is not None:
        raise Error(message.decode(errors="replace"))


@functools.cache
def load() -> ctypes.CDLL:
    # OpenBLAS's threads spin for 2 to this power of cycles after each call. Its default of 28 halves the speed of
    # whatever follows an `eigh`. It reads this when it is loaded, which JAX leaves until it needs LAPACK.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    library = ctypes.CDLL(str(PATH))
    for name, parameters in _CHECKED.items():
        function = getattr(library, name)
        function.argtypes, function.restype, function.errcheck = parameters, c_char_p, _raise_message
    library.rabbet_let_views_copy.argtypes = [c_bool]
    library.rabbet_expect_views_of_cards.argtypes = [c_bool]
    for name in ("rabbet_holds_interrupt", "rabbet_take_interrupt", "rabbet_stop_calling_python"):
        getattr(library, name).restype = c_bool
    library.rabbet_main.argtypes = [c_int, POINTER(c_char_p)]
    return library
