"""The part of include/rabbet/abi.h that the package uses."""

import ctypes
import functools
import os
import weakref
from collections.abc import Sequence
from ctypes import POINTER, Structure, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p, sizeof
from typing import Any, Literal

from rabbet import _interrupts, _library

Floats = Literal["strict", "fast"]


class Text(Structure):
    _fields_ = (("bytes", c_char_p), ("count", c_size_t))


class Ints(Structure):
    _fields_ = (("items", POINTER(c_int64)), ("count", c_size_t))

    @classmethod
    def of(cls, numbers: Sequence[int]) -> "Ints":
        return cls((c_int64 * len(numbers))(*numbers), len(numbers))


class Shape(Structure):
    _fields_ = (("element", c_char_p), ("dims", Ints), ("layout", Ints))


class Signature(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("backend", c_char_p),
        ("shapes", POINTER(Shape)),
        ("parameter_count", c_size_t),
        ("result_count", c_size_t),
    )


class CompileOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("backend", c_char_p),
        *((name, c_int32) for name in ("device_ordinal", "fast_floats", "autotune", "profile")),
        ("argument_layouts", Ints),
        ("result_layouts", Ints),
        ("donated", Ints),
    )


class ExportOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, c_char_p) for name in ("path", "target", "cpu")),
        ("shared", c_int32),
        ("weights_file", c_int64),
    )


class ExportedFunction(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("file", c_char_p),
        ("contents", POINTER(Text)),
        ("donated", Ints),
        ("parameter_names", POINTER(c_char_p)),
        ("parameter_name_count", c_size_t),
    )


class Handle:
    """Owns one reference."""

    def __init__(self, address: int | None) -> None:
        self._as_parameter_ = c_void_p(address)
        # At exit, another thread may still be using the object.
        weakref.finalize(self, _library.load().rabbet_release, self._as_parameter_).atexit = False


def call(name: str, *arguments: Any) -> None:
    library = _library.load()
    function = getattr(library, name)
    function.restype = c_void_p
    if status := function(*arguments):
        error = Handle(status)
        library.rabbet_error_message.restype = c_char_p
        raise _library.Error(library.rabbet_error_message(error).decode(errors="replace"))


def make(name: str, *arguments: Any) -> Handle:
    """Calls a function whose last parameter gets a new object."""
    made = c_void_p()
    call(name, *arguments, byref(made))
    return Handle(made.value)


@functools.cache
def client() -> Handle:
    _interrupts.connect()
    return make("rabbet_client_new", 1)


def read(file: str | os.PathLike[str], contents: bytes | None, shapes: Sequence[Shape] = ()) -> tuple[Handle, bool]:
    """Gives the module and False, or its parameters and True if it has symbolic sizes and there are no `shapes`."""
    text = None if contents is None else byref(Text(contents, len(contents)))
    modules, count, parameters = POINTER(c_void_p)(), c_size_t(), c_void_p()
    arguments = ((Shape * len(shapes))(*shapes), c_size_t(len(shapes))) if shapes else (byref(parameters),)
    call(
        "rabbet_read" if shapes else "rabbet_read_open",
        os.fsencode(file),
        text,
        *arguments,
        byref(modules),
        byref(count),
    )
    if parameters:
        return Handle(parameters.value), True
    handles = [Handle(address) for address in modules[: count.value]]
    ctypes.CDLL(None).free(modules)
    if len(handles) > 1:
        raise _library.Error(f"{os.fspath(file)} holds {len(handles)} programs, not one")
    return handles[0], False


def compile_options(
    backend: str | None, floats: Floats | None, autotune: bool | None, donated: Sequence[int] = ()
) -> CompileOptions:
    if floats not in (None, "strict", "fast"):
        raise ValueError(f'floats must be "strict" or "fast", not {floats!r}')
    return CompileOptions(
        size=sizeof(CompileOptions),
        backend=(backend or "").encode(),
        fast_floats=-1 if floats is None else floats == "fast",
        autotune=-1 if autotune is None else autotune,
        donated=Ints.of(donated),
    )
