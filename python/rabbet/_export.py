"""JAX functions as C libraries."""

import os
from collections.abc import Callable, Sequence
from ctypes import byref, sizeof
from typing import Any

from rabbet import _abi
from rabbet._versions import using_private_jax

_NEWEST_STABLEHLO = "1.25.0"


def export(
    function: Callable[..., Any],
    *examples: Any,
    to: str | os.PathLike[str],
    donate_argnums: int | Sequence[int] = (),
    shared: bool = False,
    target: str | None = None,
    cpu: str | None = None,
    floats: _abi.Floats | None = None,
    autotune: bool | None = None,
) -> None:
    """Compiles `function` ahead of time, and writes NAME.h, libNAME.a and NAME-config.cmake.

    Args:
        function: Whatever `jax.jit` takes. Each leaf of its arguments and results becomes a parameter of NAME_run.
        examples: Its arguments, or `jax.ShapeDtypeStruct`s in their place.
        to: NAME, in the folder that the files should go to.
        donate_argnums: The arguments to update in place, each leaf with the first result of its shape and type.
        shared: Write libNAME.so instead.
        target, cpu: As for `rabbet compile`. The default is this machine.
        floats, autotune: As RABBET_FLOATS and RABBET_AUTOTUNE, which give the defaults.

    Raises:
        Error: The function cannot be exported, or the system's compiler is missing.
    """
    import jax

    jitted = jax.jit(function, keep_unused=True, donate_argnums=donate_argnums)
    traced = jitted.trace(*examples)
    module = _abi.read("<jax>", _bytecode_of(traced))
    donated = [i for i, argument in enumerate(jax.tree.leaves(traced.args_info)) if argument.donated]
    options = _abi.compile_options("cpu", floats, autotune, donated)
    names = os.fsencode(to), (target or "").encode(), (cpu or "").encode()
    library = _abi.ExportOptions(sizeof(_abi.ExportOptions), *names, shared)
    _abi.call("rabbet_export", _abi.client(), module, byref(options), byref(library))


@using_private_jax()
def _bytecode_of(traced: Any) -> bytes:
    """Unlike text, it lets an error name the line of Python."""
    from jax._src.interpreters.mlir import LoweringParameters
    from jaxlib import _jax
    from jaxlib.mlir.dialects import stablehlo

    from rabbet import _special

    # Newer releases would make the function's large constants into arguments.
    parameters = LoweringParameters(hoist_constants_as_args=False, override_lowering_rules=_special.rules())
    lowered = traced.lower(lowering_platforms=("cpu",), _private_parameters=parameters)
    version = stablehlo.get_smaller_version(stablehlo.get_current_version(), _NEWEST_STABLEHLO)
    return bytes(_jax.mlir.serialize_portable_artifact(lowered.compiler_ir(), version, True))
