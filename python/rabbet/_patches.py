"""Every change that Rabbet makes to JAX. Each rests on names that are not public, and imports those before all else.

If a later JAX has moved one of them, that patch is left out, and a warning says what is lost. The others still apply.
tests/python/test_versions.py tests each.
"""

import atexit
import contextlib
import ctypes
import functools
import os
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.extend.backend

from rabbet import _cards, _ffi, _interrupts, _library, _options, _versions

# JAX puts the arguments of callbacks and DLPack imports on the back end named "cpu", so Rabbet takes that name too.
_PLATFORMS = ("rabbet", "cpu", "xla_cpu")

# Rabbet's two names share a client. After `clear_backends`, other options make a new one.
_client_by_options: dict[frozenset[tuple[str, str]], Any] = {}


def _patch(*, or_else: str) -> Callable[[Callable[..., None]], Callable[..., bool]]:
    """Marks a patch, which then applies only once and returns whether it could. `or_else` says what is lost if not."""

    def decorate(function: Callable[..., None]) -> Callable[..., bool]:
        @functools.cache
        @functools.wraps(function)
        def attempt(*arguments: Any) -> bool:
            try:
                function(*arguments)
            except _versions.SIGNS_OF_A_MOVE as error:
                message = f"JAX {jax.__version__} has changed ({error}), so {or_else}. {_versions.ADVICE}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
                return False
            return True

        return attempt

    return decorate


def _is_ours(client: Any) -> bool:
    return client is not None and "rabbet" in client.platform_version


def _lowers_for_us(context: Any) -> bool:
    return _is_ours(context.module_context.get_backend(optional=True))


def has_chosen_devices() -> bool | None:
    """Whether JAX has made its clients, or None if there is no way to tell."""
    try:
        from jax._src.xla_bridge import backends_are_initialized
    except ImportError:
        return None
    return backends_are_initialized()


@_patch(
    or_else='Rabbet is a plain plugin: the platform "cpu" is stock XLA, there is no "xla_cpu", and JAX\'s options for '
    "its CPU back end do not reach Rabbet"
)
def replace_cpu_backend(connect: Callable[[], None]) -> None:
    """Registers Rabbet as "cpu", and stock XLA as "xla_cpu". `connect` is called before any client is made."""
    from jax._src.xla_bridge import _alias_to_platforms, make_cpu_client, make_pjrt_c_api_client
    from jaxlib.xla_client import load_pjrt_plugin_dynamically

    from rabbet import _network

    # JAX only logs what goes wrong while plugins are found, but raises what goes wrong in a factory.
    @functools.cache
    def load_plugin() -> None:
        connect()
        add_profiler(load_pjrt_plugin_dynamically("rabbet", str(_library.PATH)))

    @_versions.using_private_jax()
    def our_client() -> Any:
        load_plugin()
        options = _options.for_client() | _network.client_options()
        if (key := frozenset(options.items())) not in _client_by_options:
            _client_by_options.clear()
            _client_by_options[key] = make_pjrt_c_api_client("rabbet", options)
        if _client_by_options[key].device_count() > 1:
            lower_custom_partitioning()
        return _client_by_options[key]

    def stock_client() -> Any:
        load_plugin()  # Rabbet must hook the FFI's registry before a stock client claims it.
        return make_cpu_client(_network.stock_collectives())

    _alias_to_platforms["rabbet"] = list(_PLATFORMS)
    for name in _PLATFORMS:
        factory = stock_client if name == "xla_cpu" else our_client
        jax.extend.backend.register_backend_factory(name, factory, fail_quietly=False)


@_patch(or_else="jax.profiler shows none of Rabbet's kernels")
def add_profiler(plugin: object) -> None:
    from jaxlib._profiler import register_plugin_profiler

    register_plugin_profiler(plugin)


@_patch(or_else="Rabbet lacks the handlers of jax.ffi and of sparse arrays, and uses the system's LAPACK")
def share_ffi_handlers() -> None:
    """Whatever is registered for the CPU, so far or later, then reaches both Rabbet and stock XLA."""
    from jaxlib._jax import register_custom_call_target, register_custom_type
    from jaxlib.cpu._lapack import initialize
    from jaxlib.xla_client import (
        _custom_callback_handler,
        _custom_type_id_handler,
        custom_call_targets,
        register_custom_call_handler,
        register_custom_type_handler,
        xla_platform_names,
    )

    def register_target(name: str, handler: Any, platform: str, /, api_version: int = 0, traits: Any = 0) -> None:
        register_custom_call_target(name, handler, platform, api_version, traits)
        if api_version == _ffi.TYPED:
            _ffi.add_target(name, handler, initialize)

    def register_type(name: str, capsules: Any, /) -> None:
        register_custom_type(name, capsules)  # This gives the type its id.
        _ffi.add_type(capsules)

    for name, handler in custom_call_targets("cpu").items():
        if isinstance(handler, dict) and name not in _ffi.PYTHON_CALLBACKS:
            _ffi.add_target(name, handler, initialize)
    # If stock XLA has had a client, as before `clear_backends`, it holds these places, and jaxlib leaves it there.
    _custom_callback_handler.pop(xla_platform_names["cpu"], None)
    _custom_type_id_handler.pop(xla_platform_names["cpu"], None)
    register_custom_type_handler("cpu", register_type)  # First, as handlers with state name their types.
    register_custom_call_handler("cpu", register_target)


@_patch(or_else="special functions such as lgamma are JAX's own expansions, which are slower and less accurate")
def lower_special_functions() -> None:
    """Lowers special functions to composites that Rabbet knows by name. Programs for stock XLA stay as they were."""
    from jax.interpreters.mlir import register_lowering

    from rabbet import _special

    def choose(ours: Any, stock: Any, context: Any, *operands: Any, **parameters: Any) -> Any:
        return (ours if _lowers_for_us(context) else stock)(context, *operands, **parameters)

    for primitive, rule in _special.rules():
        register_lowering(primitive, functools.partial(choose, rule, _special.stock_rule(primitive)), platform="cpu")


@_patch(or_else="custom_partitioning cannot be compiled for several devices")
def lower_custom_partitioning() -> None:
    """Lowers custom_partitioning to its plain function, as its sharding rules are written for XLA's partitioner."""
    from jax._src.custom_partitioning import _custom_partitioning_lowering_rule, custom_partitioning_p
    from jax.extend.core import jaxpr_as_fun
    from jax.interpreters.mlir import lower_fun, register_lowering

    def lower(context: Any, *operands: Any, call: Any, **rest: Any) -> Any:
        if not _lowers_for_us(context):
            return _custom_partitioning_lowering_rule(context, *operands, call=call, **rest)
        return lower_fun(jaxpr_as_fun(call), multiple_results=True)(context, *operands)

    register_lowering(custom_partitioning_p, lower)


@_patch(or_else="jax_enable_compilation_cache and jax_cpu_flush_subnormals have no effect on Rabbet")
def pass_on_compile_options() -> None:
    from jax._src import compiler

    original: Any = compiler.backend_compile_and_load

    def compile_and_load(
        backend: Any, module: object, executable_devices: object, options: Any, *rest: Any, **more: Any
    ) -> Any:
        if (flags := _options.for_program()) and _is_ours(backend):
            options.env_option_overrides = [*flags, *options.env_option_overrides]
        return original(backend, module, executable_devices, options, *rest, **more)

    vars(compiler)["backend_compile_and_load"] = compile_and_load


@_patch(or_else="Lowered.cost_analysis() gives None")
def count_lowered_costs() -> None:
    """Makes Lowered.cost_analysis() work. JAX refuses it on every plugin without asking the plugin."""
    from jax._src.interpreters.pxla import MeshComputation
    from jaxlib._jax import hlo_module_cost_analysis

    original = MeshComputation.cost_analysis

    def cost_analysis(self: Any) -> Any:
        if not _is_ours(self.compile_args["backend"]):
            return original(self)
        # No back end has seen a lowered program yet, so its cost is the one that jaxlib counts for any CPU.
        stock = next(client for client in jax.extend.backend.backends().values() if not _is_ours(client))
        return hlo_module_cost_analysis(stock, self.hlo().as_hlo_module())

    MeshComputation.cost_analysis = cost_analysis  # type: ignore[method-assign]


@_patch(or_else="from_dlpack may fail with copy=True, and may copy with copy=False")
def honour_dlpack_copy() -> None:
    """Gives from_dlpack's `copy` its meaning. jaxlib only asks a plugin for a view, and never tells it of `copy`."""
    from jaxlib import _jax

    original: Any = _jax.dlpack_managed_tensor_to_buffer

    def to_buffer(tensor: object, device: Any, stream: object, copy: bool | None, *rest: object) -> Any:
        if copy is None or not _is_ours(device.client):
            return original(tensor, device, stream, copy, *rest)
        if copy:
            return jax.device_put(original(tensor, device, stream, None, *rest), may_alias=False).block_until_ready()
        try:
            _library.load().rabbet_let_views_copy(False)
            return original(tensor, device, stream, copy, *rest)
        except jax.errors.JaxRuntimeError as error:
            if not str(error).startswith("FAILED_PRECONDITION: "):
                raise
            raise ValueError(f"{str(error).partition(': ')[2]}. Pass copy=None or copy=True") from None
        finally:
            _library.load().rabbet_let_views_copy(True)

    vars(_jax)["dlpack_managed_tensor_to_buffer"] = to_buffer


@_patch(or_else="DLPack cannot share arrays that are on a GPU")
def share_arrays_on_cards() -> None:
    from jax._src.array import ArrayImpl
    from jax._src.dlpack import _DL_DEVICE_TO_PLATFORM
    from jaxlib import _jax

    array: Any = ArrayImpl
    export, device_of, view = array.__dlpack__, array.__dlpack_device__, _jax.dlpack_managed_tensor_to_buffer
    array.__dlpack__ = functools.partialmethod(functools.partial(_cards.export, export))
    array.__dlpack_device__ = functools.partialmethod(functools.partial(_cards.device_of, device_of))
    vars(_jax)["dlpack_managed_tensor_to_buffer"] = functools.partial(_cards.view, view)
    # If the user has asked for JAX's own GPU plugin too, arrays that come from a GPU stay that plugin's.
    if not {"cuda", "gpu"} & set((jax.config.values["jax_platforms"] or "").split(",")):
        platforms: dict[Any, str] = _DL_DEVICE_TO_PLATFORM
        platforms[_cards.CUDA] = "cpu"


@_patch(or_else="Ctrl-C does not end the wait in np.asarray, and exiting reports the runs that it has cancelled")
def heed_interrupts() -> None:
    from jax._src.array import ArrayImpl
    from jax._src.dispatch import runtime_tokens

    _interrupts.hook_buffer_protocol(ArrayImpl)

    @atexit.register
    def prepare_to_exit() -> None:
        """Runs before JAX's own wait for effects, which would report each run that Ctrl-C has cancelled."""
        if _library.load().rabbet_stop_calling_python():
            with contextlib.suppress(jax.errors.JaxRuntimeError):
                jax.effects_barrier()
            runtime_tokens.clear()


@_patch(or_else="a forked child hangs if it compiles")
def survive_forks() -> None:
    """Gives a forked child new clients, as each of jaxlib's compiles on threads that stay with the parent."""
    from jax._src import compiler, xla_bridge
    from jax._src.compiler import backend_compile_and_load  # noqa: F401
    from jax._src.dispatch import runtime_tokens
    from jax._src.xla_bridge import _backends  # noqa: F401

    def refuse_to_compile_on(clients: list[Any]) -> None:
        original = compiler.backend_compile_and_load

        def compile_and_load(backend: Any, *arguments: Any, **options: Any) -> Any:
            if backend in clients:
                raise RuntimeError(
                    "this process was forked, and cannot compile for its parent's devices: "
                    "call jax.devices() again, and move committed arrays by way of NumPy"
                )
            return original(backend, *arguments, **options)

        vars(compiler)["backend_compile_and_load"] = compile_and_load

    def start_afresh() -> None:
        if not (clients := list(xla_bridge._backends.values())):
            return
        for client in clients:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(client))  # Its destructor would wait for those threads.
        refuse_to_compile_on(clients)
        runtime_tokens.clear()  # Nothing here would finish the runs that these stand for.
        if not jax.distributed.is_initialized():
            _client_by_options.clear()
            jax.extend.backend.clear_backends()

    os.register_at_fork(after_in_child=start_afresh)
