"""Tells Rabbet of the FFI handlers that are registered with JAX for the CPU: LAPACK's, and those of `jax.ffi`."""

import ctypes
from ctypes import c_char_p, c_int64, c_void_p, py_object
from typing import Any

from jaxlib import _jax, xla_client
from jaxlib.cpu import _lapack

from rabbet import _library

_STAGES = ("instantiate", "prepare", "initialize", "execute")
_TYPED_FFI = 1
# Rabbet has its own handlers for these.
_PYTHON_CALLBACKS = ("xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback")

_capsule_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class _TypeInfo(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("extensions", c_void_p), ("deleter", c_void_p))


def _address(capsule: object) -> int:
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))


def _bind_lapack(_frame: int) -> None:
    """Gives jaxlib's handlers SciPy's routines. Lowering does so too, but an exported program is lowered already."""
    _lapack.initialize()


_BIND_LAPACK = ctypes.CFUNCTYPE(c_void_p, c_void_p)(_bind_lapack)


def _add_target(name: str, handler: object) -> None:
    capsules = handler if isinstance(handler, dict) else {"execute": handler}
    addresses: dict[str, int | None] = {stage: _address(capsule) for stage, capsule in capsules.items()}
    if name.startswith("lapack_"):
        addresses.setdefault("instantiate", ctypes.cast(_BIND_LAPACK, c_void_p).value)
    _library.load().rabbet_register_handlers(name.encode(), (c_void_p * len(_STAGES))(*map(addresses.get, _STAGES)))


def _register_target(name: str, handler: Any, platform: str, /, api_version: int = 0, traits: Any = 0) -> None:
    _jax.register_custom_call_target(name, handler, platform, api_version, traits)
    if api_version == _TYPED_FFI:
        _add_target(name, handler)


def _register_type(name: str, capsules: Any, /) -> None:
    _jax.register_custom_type(name, capsules)  # This gives the type its id.
    type_id = c_int64.from_address(_address(capsules["type_id"])).value
    deleter = _TypeInfo.from_address(_address(capsules["type_info"])).deleter if "type_info" in capsules else None
    _library.load().rabbet_register_state_type(type_id, deleter)


def connect() -> None:
    """Whatever is registered, so far or later, then reaches both Rabbet and stock XLA."""
    for name, handler in xla_client.custom_call_targets("cpu").items():
        if isinstance(handler, dict) and name not in _PYTHON_CALLBACKS:
            _add_target(name, handler)
    # If stock XLA has had a client, as before `clear_backends`, it holds these places, and jaxlib leaves it there.
    platform = xla_client.xla_platform_names["cpu"]
    xla_client._custom_callback_handler.pop(platform, None)
    xla_client._custom_type_id_handler.pop(platform, None)
    xla_client.register_custom_type_handler("cpu", _register_type)  # First, as handlers with state name their types.
    xla_client.register_custom_call_handler("cpu", _register_target)
