"""Spares jaxlib serialising a program that it has serialised before, which takes ten times as long as loading its code.

The plugin keeps what jaxlib made, under a name that this gives it: see src/pjrt/shortcut.h. The next time, jaxlib is
handed only the program's outline.
"""

import hashlib
from typing import Any

from jax._src import compiler
from jax.errors import JaxRuntimeError
from jaxlib import version, xla_client
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from rabbet import _library

# Of bytecode. A smaller program is serialised about as fast as its outline, and a larger one is mostly constants.
_FEWEST_BYTES, _MOST_BYTES = 8 << 10, 8 << 20


class _Hasher:
    """A file that keeps the digest of what is written to it."""

    def __init__(self, start: str) -> None:
        self.digest, self.size = hashlib.sha256(start.encode()), 0

    def write(self, part: bytes) -> None:
        self.size += len(part)
        if self.size <= _MOST_BYTES:
            self.digest.update(part)


def _name_of(module: Any, options: Any) -> str | None:
    """It covers all that jaxlib's result depends on."""
    hasher = _Hasher(f"{version.__version__} {options.executable_build_options.use_shardy_partitioner} ")
    module.operation.write_bytecode(hasher)
    return hasher.digest.hexdigest() if _FEWEST_BYTES <= hasher.size <= _MOST_BYTES else None


def _outline_of(module: Any) -> Any:
    """What jaxlib itself reads of a program: the signature of its main function, and the meshes that this names."""
    with module.context, module.operation.location:
        outline: Any = ir.Module.create()
        for name in module.operation.attributes:
            outline.operation.attributes[name] = module.operation.attributes[name]
        with ir.InsertionPoint(outline.body):
            for member in module.body:
                if not isinstance(member, func.FuncOp):
                    member.clone()
            whole: Any = ir.SymbolTable(module.operation)["main"]
            main: Any = func.FuncOp("main", whole.type)
        for name in whole.attributes:
            main.attributes[name] = whole.attributes[name]
        with ir.InsertionPoint(main.add_entry_block()):
            func.ReturnOp(stablehlo.CustomCallOp(whole.type.results, [], "rabbet.outline").results)
    return outline


def connect(client: xla_client.Client) -> None:
    if not _library.load().rabbet_has_cache():
        return
    original: Any = compiler.backend_compile_and_load

    def compile_and_load(
        backend: object, module: Any, executable_devices: object, options: Any, *rest: Any, **more: Any
    ) -> Any:
        name = _name_of(module, options) if backend is client else None
        if name is None:
            return original(backend, module, executable_devices, options, *rest, **more)
        overrides = options.env_option_overrides

        def compile_with(option: str, program: Any) -> Any:
            options.env_option_overrides = [*overrides, (option, name)]
            try:
                return original(backend, program, executable_devices, options, *rest, **more)
            finally:
                options.env_option_overrides = overrides

        try:
            return compile_with("rabbet_outline_of", _outline_of(module))
        except JaxRuntimeError as error:
            if not str(error).startswith("NOT_FOUND"):
                raise
        return compile_with("rabbet_keep_as", module)

    vars(compiler)["backend_compile_and_load"] = compile_and_load
