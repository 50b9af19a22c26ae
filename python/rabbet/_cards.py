"""Shares arrays on a GPU through DLPack. jaxlib labels each of Rabbet's capsules as the CPU's and takes only those,
as that is the platform's name, so the labels are changed on the way."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from rabbet import _library

# DLPack's types of device.
CPU, CUDA = 1, 2
# Where a capsule of each name has its DLDevice, which is the type and the number.
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _label_of(capsule: object) -> Any:
    name = _name_of(capsule)
    if name not in _DEVICE_OFFSETS:
        raise BufferError(f"a DLPack capsule can be used only once, and this one is named {name!r}")
    return (ctypes.c_int32 * 2).from_address(_pointer_in(capsule, name) + _DEVICE_OFFSETS[name])


def card_of(device: Any) -> int | None:
    """CUDA's number for the GPU on which one of Rabbet's devices keeps its arrays."""
    return getattr(device, "cuda_device", None)


def _card_holding(array: Any) -> int | None:
    device, *others = array.sharding.device_set
    return card_of(device) if not others and array.sharding.memory_kind == "device" else None


def device_of(original: Callable[..., Any], array: Any) -> Any:
    """Takes the place of `__dlpack_device__`."""
    kind, number = original(array)
    return (kind, number) if (card := _card_holding(array)) is None else (type(kind)(CUDA), card)


def export(original: Callable[..., Any], array: Any, **options: Any) -> Any:
    """Takes the place of `__dlpack__`. The array is ready when it returns, so the consumer's stream need not wait."""
    if (card := _card_holding(array)) is None:
        return original(array, **options)
    options.pop("stream", None)
    wanted = tuple(options.pop("dl_device", None) or (CUDA, card))
    if wanted == (CPU, 0) and options.get("copy") is not False:
        return np.array(array).__dlpack__(**options)
    if wanted != (CUDA, card):
        raise BufferError(f"this array is on the DLPack device {CUDA, card}, and cannot be shared with {wanted}")
    capsule = original(array, **options)
    _label_of(capsule)[:] = CUDA, card
    return capsule


def view(original: Callable[..., Any], capsule: object, device: Any, stream: object, copy: object, *rest: Any) -> Any:
    """Takes the place of jaxlib's import of a capsule. The first of the `rest` is the type of its device."""
    if card_of(device) is None or (label := _label_of(capsule))[0] != CUDA:
        return original(capsule, device, stream, copy, *rest)
    if label[1] != card_of(device):
        raise BufferError(f"this array is on GPU {label[1]}, but {device} has GPU {card_of(device)}")
    label[:] = CPU, 0
    try:
        _library.load().rabbet_expect_views_of_cards(True)
        return original(capsule, device, stream, copy, *([CPU, *rest[1:]] if rest else []))
    finally:
        _library.load().rabbet_expect_views_of_cards(False)
