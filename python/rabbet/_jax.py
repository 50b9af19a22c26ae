"""Puts Rabbet in the place of JAX's CPU back end."""

import ctypes
import functools

import jax
from jax._src import xla_bridge
from jaxlib import xla_client

from rabbet import (
    _callbacks,
    _costs,
    _dlpack,
    _ffi,
    _forks,
    _interrupts,
    _library,
    _network,
    _options,
    _partitioning,
    _special,
)
from rabbet._versions import using_private_jax

# JAX puts the arguments of callbacks and DLPack imports on the back end named "cpu", so Rabbet takes that name too.
_PLATFORMS = ("rabbet", "cpu", "xla_cpu")


def _is_ours(client: xla_client.Client) -> bool:
    return "rabbet" in client.platform_version


@functools.cache
def _load_plugin() -> None:
    library = _library.load()
    _callbacks.connect()
    _ffi.connect()
    _forks.connect(_client_with.cache_clear)
    _interrupts.connect_jax()
    _costs.connect(_is_ours)
    _dlpack.connect(_is_ours)
    _options.connect(_is_ours)
    _special.connect(_is_ours)
    xla_client.load_pjrt_plugin_dynamically("rabbet", str(_library.PATH))
    # This runs after every `atexit` function, as those may still want results, and before libraries are torn down.
    ctypes.pythonapi.Py_AtExit(library.rabbet_stop)


@functools.lru_cache(maxsize=1)
def _client_with(**options: str) -> xla_client.Client:
    """Rabbet's two names share a client. After `clear_backends`, other options make a new one."""
    # JAX only logs what goes wrong while plugins are found, but raises what goes wrong here.
    _load_plugin()
    client = xla_bridge.make_pjrt_c_api_client("rabbet", options)
    if client.device_count() > 1:
        _partitioning.connect(_is_ours)
    return client


@using_private_jax()
def _client() -> xla_client.Client:
    return _client_with(**_options.for_client(), **_network.client_options())


def _stock_client() -> xla_client.Client:
    _load_plugin()  # The first to ask is told of the FFI's handlers.
    return xla_bridge.make_cpu_client(_network.stock_collectives())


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
