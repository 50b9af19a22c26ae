"""JAX functions as C libraries, portable C or WebAssembly."""

import os
from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_char_p, c_size_t, pointer, sizeof
from typing import Any

from rabbet import _abi
from rabbet._versions import using_private_jax

_NEWEST_STABLEHLO = "1.25.0"

Donated = int | Sequence[int]


def export(
    function: Callable[..., Any] | Mapping[str, Sequence[Any]],
    *examples: Any,
    to: str | os.PathLike[str],
    donate_argnums: Donated | Mapping[str, Donated] = (),
    shared: bool = False,
    target: str | None = None,
    cpu: str | None = None,
    weights_file: bool = False,
    floats: _abi.Floats | None = None,
    autotune: bool | None = None,
) -> None:
    """Compiles `function` ahead of time, and writes NAME.h, libNAME.a and NAME-config.cmake.

    Args:
        function: Whatever `jax.jit` takes. Each leaf of its arguments and results becomes a parameter of NAME_run.
            For several functions that share their constants, a mapping from each one's name to `(function, *examples)`.
        examples: Its arguments, or `jax.ShapeDtypeStruct`s in their place. A first axis from
            `jax.export.symbolic_shape` is a batch of any size.
        to: NAME, in the folder that the files should go to.
        donate_argnums: The arguments to update in place, each leaf with the first result of its shape and type. For
            several functions, a mapping from their names to those.
        shared: Write libNAME.so instead.
        target, cpu: As for `rabbet compile`. The default is this machine. The target "c" writes NAME.c and NAME.h, and
            "wasm32" writes NAME.wasm, NAME.mjs and NAME.d.mts.
        weights_file: Keep the constants apart, in NAME.weights.
        floats, autotune: As RABBET_FLOATS and RABBET_AUTOTUNE, which give the defaults.

    Raises:
        Error: The function cannot be exported, or the system's compiler is missing.
    """
    if isinstance(function, Mapping) and (
        examples or (donate_argnums != () and not isinstance(donate_argnums, Mapping))
    ):
        raise TypeError("with several functions, each lists its own examples, and donate_argnums is by name")
    calls = function if isinstance(function, Mapping) else {"run": (function, *examples)}
    donated = donate_argnums if isinstance(donate_argnums, Mapping) else dict.fromkeys(calls, donate_argnums)
    if strays := donated.keys() - calls.keys():
        raise ValueError(f"donate_argnums names {min(strays)!r}, which is not among the functions")
    functions = [_lower(name, call, donated.get(name, ())) for name, call in calls.items()]
    listed = (_abi.ExportedFunction * len(functions))(*functions), c_size_t(len(functions))
    options = _abi.compile_options("cpu", floats, autotune)
    names = os.fsencode(to), (target or "").encode(), (cpu or "").encode()
    library = _abi.ExportOptions(sizeof(_abi.ExportOptions), *names, shared, weights_file)
    _abi.call("rabbet_export_functions", _abi.client(), *listed, byref(options), byref(library))


def _lower(name: str, call: Sequence[Any], donate_argnums: Donated) -> _abi.ExportedFunction:
    import jax

    if not isinstance(call, Sequence) or not call:
        raise TypeError(f"{name!r} must be given as a tuple of a function and its examples")
    function, *examples = call
    jitted = jax.jit(function, keep_unused=True, donate_argnums=donate_argnums)
    traced = jitted.trace(*examples)
    arguments = jax.tree.leaves(traced.args_info)
    is_symbolic = any(jax.export.is_symbolic_dim(size) for argument in arguments for size in argument.shape)
    bytecode, names = _lower_symbolic(jitted, traced, examples) if is_symbolic else (_bytecode_of(traced), [])
    contents = pointer(_abi.Text(bytecode, len(bytecode)))
    donated = _abi.Ints.of([i for i, argument in enumerate(arguments) if argument.donated])
    return _abi.ExportedFunction(
        name.encode(), b"<jax>", contents, donated, (c_char_p * len(names))(*names), len(names)
    )


@using_private_jax()
def _lower_symbolic(jitted: Any, traced: Any, examples: Sequence[Any]) -> tuple[bytes, list[bytes]]:
    """Only `jax.export` adds the code that takes each symbolic size from the arguments. It drops their names, so this
    gives those too."""
    import jax

    from rabbet import _special

    exporter = jax.export.export(jitted, platforms=("cpu",), _override_lowering_rules=_special.rules())
    names = traced.jaxpr.jaxpr.debug_info.arg_names or ()
    return exporter(*examples).mlir_module_serialized, [name.encode(errors="replace") for name in names]


@using_private_jax()
def _bytecode_of(traced: Any) -> bytes:
    """The module as bytecode, which keeps the locations by which an error names a line of Python."""
    from jax._src.interpreters.mlir import LoweringParameters
    from jaxlib import _jax
    from jaxlib.mlir.dialects import stablehlo

    from rabbet import _special

    # Newer releases would make the function's large constants into arguments.
    parameters = LoweringParameters(hoist_constants_as_args=False, override_lowering_rules=_special.rules())
    lowered = traced.lower(lowering_platforms=("cpu",), _private_parameters=parameters)
    version = stablehlo.get_smaller_version(stablehlo.get_current_version(), _NEWEST_STABLEHLO)
    return bytes(_jax.mlir.serialize_portable_artifact(lowered.compiler_ir(), version, True))
