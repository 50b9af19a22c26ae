"""Tells Rabbet of the FFI handlers that are registered with JAX for the CPU: LAPACK's, and those of `jax.ffi`."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import c_char_p, c_int64, c_void_p, py_object
from typing import Any

from rabbet import _library

_STAGES = ("instantiate", "prepare", "initialize", "execute")
TYPED = 1  # The `api_version` of a handler that uses XLA's typed FFI.
# Rabbet has its own handlers for these.
PYTHON_CALLBACKS = ("xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback")

_capsule_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class _TypeInfo(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("extensions", c_void_p), ("deleter", c_void_p))


def _address(capsule: object) -> int:
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))


@functools.cache
def _as_handler(function: Callable[[], None]) -> int | None:
    handler = ctypes.CFUNCTYPE(c_void_p, c_void_p)(lambda _frame: function())
    ctypes.pythonapi.Py_IncRef(py_object(handler))  # The library keeps a pointer to it.
    return ctypes.cast(handler, c_void_p).value


def add_target(name: str, handler: object, bind_lapack: Callable[[], None]) -> None:
    """`bind_lapack` gives jaxlib's handlers their routines. Lowering does so too, but an export is lowered already."""
    capsules = handler if isinstance(handler, dict) else {"execute": handler}
    addresses: dict[str, int | None] = {stage: _address(capsule) for stage, capsule in capsules.items()}
    if name.startswith("lapack_"):
        addresses.setdefault("instantiate", _as_handler(bind_lapack))
    _library.load().rabbet_register_handlers(name.encode(), (c_void_p * len(_STAGES))(*map(addresses.get, _STAGES)))


def add_type(capsules: Any) -> None:
    type_id = c_int64.from_address(_address(capsules["type_id"])).value
    deleter = _TypeInfo.from_address(_address(capsules["type_info"])).deleter if "type_info" in capsules else None
    _library.load().rabbet_register_state_type(type_id, deleter)
