"""Puts Rabbet in the place of JAX's CPU back end."""

import ctypes
import functools
import os
import re
from typing import Any

import jax
from jax._src import xla_bridge
from jaxlib import _jax, xla_client

from rabbet import _callbacks, _ffi, _forks, _interrupts, _library, _partitioning, _shortcut
from rabbet._versions import using_private_jax

# JAX puts the arguments of callbacks and DLPack imports on the back end named "cpu", so Rabbet takes that name too.
_PLATFORMS = ("rabbet", "cpu", "xla_cpu")


def _mend_dlpack_copies() -> None:
    """jaxlib refuses `from_dlpack(copy=True)` on any plugin without asking it, so this takes a view and copies that."""
    original: Any = _jax.dlpack_managed_tensor_to_buffer

    def to_buffer(tensor: object, device: xla_client.Device, stream: object, copy: bool | None, *rest: object) -> Any:
        if copy and device.client is _client():
            return jax.device_put(original(tensor, device, stream, None, *rest), may_alias=False).block_until_ready()
        return original(tensor, device, stream, copy, *rest)

    vars(_jax)["dlpack_managed_tensor_to_buffer"] = to_buffer


@functools.cache
def _load_plugin() -> None:
    library = _library.load()
    _callbacks.connect()
    _ffi.connect()
    _forks.connect(_client.cache_clear)
    _interrupts.connect()
    _mend_dlpack_copies()
    xla_client.load_pjrt_plugin_dynamically("rabbet", str(_library.PATH))
    # This runs after every `atexit` function, as those may still want results, and before libraries are torn down.
    ctypes.pythonapi.Py_AtExit(library.rabbet_stop)


def _device_count() -> int:
    """As JAX's own CPU back end counts them."""
    configured: int = jax.config.values["jax_num_cpu_devices"]
    forced = re.findall(r"--xla_force_host_platform_device_count=(\d+)", os.environ.get("XLA_FLAGS", ""))
    return configured if configured >= 0 else int(forced[-1]) if forced else 1


@functools.cache
@using_private_jax()
def _client() -> xla_client.Client:
    # JAX only logs what goes wrong while plugins are found, but raises what goes wrong here.
    _load_plugin()
    client = xla_bridge.make_pjrt_c_api_client("rabbet", {"cpu_device_count": _device_count()})
    _shortcut.connect(client)
    if client.device_count() > 1:
        _partitioning.connect(client)
    return client


def _stock_client() -> xla_client.Client:
    _load_plugin()  # The first to ask is told of the FFI's handlers.
    return xla_bridge.make_cpu_client()


def register() -> None:
    for name in _PLATFORMS:
        xla_bridge.register_backend_factory(name, _stock_client if name == "xla_cpu" else _client, fail_quietly=False)
    xla_bridge._alias_to_platforms["rabbet"] = list(_PLATFORMS)


def enable() -> None:
    if not xla_bridge.backends_are_initialized():
        others = [name for name in (jax.config.values["jax_platforms"] or "").split(",") if name not in ("", "rabbet")]
        jax.config.update("jax_platforms", ",".join(["rabbet", *others]))
        register()
    elif "rabbet" not in xla_bridge.backends():
        raise RuntimeError("JAX has already chosen its devices: call rabbet.enable() before making any array")
