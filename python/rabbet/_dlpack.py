"""Gives `from_dlpack`'s `copy` its meaning. jaxlib only ever asks a plugin for a view, and never tells it of `copy`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.errors import JaxRuntimeError
from jaxlib import _jax, xla_client

from rabbet import _cards, _library


def connect(is_ours: Callable[[xla_client.Client], bool]) -> None:
    from jax._src.array import ArrayImpl
    from jax._src.dlpack import _DL_DEVICE_TO_PLATFORM, DLDeviceType

    array: Any = ArrayImpl
    array.__dlpack__ = functools.partialmethod(functools.partial(_cards.export, array.__dlpack__))
    array.__dlpack_device__ = functools.partialmethod(functools.partial(_cards.device_of, array.__dlpack_device__))
    _DL_DEVICE_TO_PLATFORM[DLDeviceType.kDLCUDA] = "cpu"
    original: Any = functools.partial(_cards.view, _jax.dlpack_managed_tensor_to_buffer)

    def to_buffer(tensor: object, device: xla_client.Device, stream: object, copy: bool | None, *rest: object) -> Any:
        if copy is None or not is_ours(device.client):
            return original(tensor, device, stream, copy, *rest)
        if copy:
            return jax.device_put(original(tensor, device, stream, None, *rest), may_alias=False).block_until_ready()
        try:
            _library.load().rabbet_let_views_copy(False)
            return original(tensor, device, stream, copy, *rest)
        except JaxRuntimeError as error:
            if not str(error).startswith("FAILED_PRECONDITION: "):
                raise
            raise ValueError(f"{str(error).partition(': ')[2]}. Pass copy=None or copy=True") from None
        finally:
            _library.load().rabbet_let_views_copy(True)

    vars(_jax)["dlpack_managed_tensor_to_buffer"] = to_buffer
