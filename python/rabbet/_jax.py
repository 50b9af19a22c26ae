"""Puts Rabbet in the place of JAX's CPU back end, or failing that beside it."""

import ctypes
import functools
import os

import jax
import jax.extend.backend

from rabbet import _callbacks, _interrupts, _library, _patches


@functools.cache
def _connect() -> None:
    _callbacks.connect()
    _interrupts.connect()
    _patches.share_ffi_handlers()
    _patches.survive_forks()
    _patches.heed_interrupts()
    _patches.count_lowered_costs()
    _patches.share_arrays_on_cards()
    _patches.honour_dlpack_copy()
    _patches.pass_on_compile_options()
    _patches.lower_special_functions()
    # This runs after every `atexit` function, as those may still want results, and before libraries are torn down.
    ctypes.pythonapi.Py_AtExit(_library.load().rabbet_stop)


def _platforms() -> list[str]:
    return [name for name in (jax.config.values["jax_platforms"] or "").split(",") if name]


def _register_plain_plugin() -> None:
    """Has JAX load Rabbet by its only public way: a variable that it reads after it has called `jax_plugins`."""
    listed = os.environ.get("PJRT_NAMES_AND_LIBRARY_PATHS", "").split(",")
    others = [entry for entry in listed if entry and not entry.startswith("rabbet:")]
    os.environ["PJRT_NAMES_AND_LIBRARY_PATHS"] = ",".join([*others, f"rabbet:{_library.PATH}"])
    if "cpu" not in _platforms():  # JAX puts the arguments of callbacks there.
        jax.config.update("jax_platforms", ",".join([*_platforms(), "cpu"]))
    _connect()
    _patches.lower_custom_partitioning()


def register() -> None:
    if not _patches.replace_cpu_backend(_connect):
        _register_plain_plugin()


def enable() -> None:
    has_chosen = _patches.has_chosen_devices()
    if not has_chosen:
        jax.config.update("jax_platforms", ",".join(["rabbet", *(name for name in _platforms() if name != "rabbet")]))
        register()
    # Asking for the devices makes JAX choose them, so that is avoided if it is known not to have chosen yet.
    if has_chosen is not False and "rabbet" not in jax.extend.backend.backends():
        raise RuntimeError("JAX has already chosen its devices: call rabbet.enable() before making any array")
