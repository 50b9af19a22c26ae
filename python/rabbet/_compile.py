"""Programs from files, as callables on NumPy's arrays."""

import functools
import os
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_size_t, c_void_p
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rabbet import _abi

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from rabbet._arrays import ArrayType


class Executable:
    """What `compile` gives. Several threads may call it at once, and other Python code runs meanwhile.

    Attributes:
        name: The module's.
        backend: The back end that it is on.
        parameters, results: The `dtype` and `shape` of each, with tuples flattened and tokens left out.
    """

    def __init__(self, handle: _abi.Handle) -> None:
        from rabbet._arrays import ArrayType, dtype_of

        pointer = POINTER(_abi.Signature)()
        _abi.call("rabbet_signature", handle, byref(pointer))
        signature = pointer.contents
        shapes = signature.shapes[: signature.parameter_count + signature.result_count]
        types = {
            place: ArrayType(dtype_of(shape.element.decode()), tuple(shape.dims.items[: shape.dims.count]))
            for place, shape in enumerate(shapes)
            if shape.element != b"token"
        }
        self._handle, self._places, self._buffers = handle, list(types), c_void_p * len(shapes)
        self.name: str = signature.name.decode(errors="replace")
        self.backend: str = signature.backend.decode()
        self.parameters = tuple(type_ for place, type_ in types.items() if place < signature.parameter_count)
        self.results = tuple(types.values())[len(self.parameters) :]

    def __repr__(self) -> str:
        parameters, results = (", ".join(map(str, types)) for types in (self.parameters, self.results))
        return f"<rabbet.Executable {self.name}({parameters}) -> ({results}) on {self.backend}>"

    def __call__(self, *arguments: "ArrayLike") -> Any:
        """Returns the one result, or else a tuple of them. The arguments are never changed."""
        import numpy as np

        arrays = self._fit_all(arguments)
        results = [np.empty(type_.shape, type_.dtype) for type_ in self.results]
        buffers = self._buffers()
        for place, array in zip(self._places, arrays + results, strict=True):
            buffers[place] = array.ctypes.data
        _abi.call("rabbet_run", self._handle, buffers, None)
        return results[0] if len(results) == 1 else tuple(results)

    def _fit_all(self, arguments: Sequence["ArrayLike"]) -> list["NDArray[Any]"]:
        if len(arguments) != len(self.parameters):
            raise TypeError(f"{self.name} takes {len(self.parameters)} arguments, but was given {len(arguments)}")
        return list(map(self._fit, range(len(arguments)), arguments, self.parameters))

    def _fit(self, number: int, argument: "ArrayLike", wanted: "ArrayType") -> "NDArray[Any]":
        """Makes an argument an array. Python's numbers take the parameter's type, unless that drops a fraction."""
        import numpy as np

        from rabbet._arrays import convert

        array = np.asarray(argument)
        takes = "b" if wanted.dtype.kind == "b" else "biu" if "int" in wanted.dtype.name else "biuf" + wanted.dtype.kind
        if not hasattr(argument, "dtype") and array.dtype.kind in takes:
            array = convert(array, wanted.dtype, f"argument {number} of {self.name}")
        fits = array.shape == wanted.shape or (
            array.ndim == len(wanted.shape)
            and all(size in (-1, own) for size, own in zip(wanted.shape, array.shape, strict=True))
        )
        if array.dtype.name != wanted.dtype.name or not fits:
            raise TypeError(
                f"argument {number} of {self.name} must be {wanted}, but is {array.dtype}{list(array.shape)}"
            )
        return np.require(array, wanted.dtype, ["C_CONTIGUOUS", "ALIGNED"])


class SymbolicExecutable(Executable):
    """A program with symbolic sizes, which are -1 in its `parameters`. It is compiled for each list of shapes that it
    is called with, and keeps that code. Its `results` and `backend` are empty, as they depend on the call."""

    def __init__(self, parameters: _abi.Handle, compile_for: Callable[..., Executable]) -> None:
        super().__init__(parameters)
        self._compile_for = functools.cache(compile_for)

    def __repr__(self) -> str:
        return f"<rabbet.Executable {self.name}({', '.join(map(str, self.parameters))})>"

    def __call__(self, *arguments: "ArrayLike") -> Any:
        from rabbet._arrays import ArrayType

        arrays = self._fit_all(arguments)
        return self._compile_for(*(ArrayType(array.dtype, array.shape) for array in arrays))(*arrays)


def compile(
    source: str | bytes | os.PathLike[str],
    *examples: Any,
    backend: str | None = None,
    floats: _abi.Floats | None = None,
    autotune: bool | None = None,
) -> Executable:
    """Compiles a program in any format that `rabbet run` reads. It needs NumPy, but not JAX.

    Args:
        source: A path, or the contents of a file. A string is a path unless it has a line break or a brace.
        examples: Anything with a `shape` and a `dtype`, one for each argument. They fix any symbolic sizes. Without
            them, such a program takes all the shapes that it allows, and is compiled at its first call with each.
        backend, floats, autotune: As RABBET_BACKEND, RABBET_FLOATS and RABBET_AUTOTUNE, which give the defaults.

    Raises:
        Error: The program cannot be read or compiled.
    """
    import numpy as np

    from rabbet._arrays import element_of

    if isinstance(source, str) and ("\n" in source or "{" in source) and not os.path.exists(source):
        source = source.encode()
    file, contents = ("<text>", bytes(source)) if isinstance(source, bytes | bytearray | memoryview) else (source, None)
    options = _abi.compile_options(backend, floats, autotune)

    def compile_for(*arrays: Any) -> Executable:
        nonlocal contents
        shapes = [_abi.Shape(element_of(np.dtype(x.dtype)).encode(), _abi.Ints.of(x.shape)) for x in arrays]
        module, is_symbolic = _abi.read(file, contents, shapes)
        if is_symbolic:
            # The file may be gone by the time of a call.
            contents = contents or Path(file).read_bytes()
            return SymbolicExecutable(module, compile_for)
        modules = byref(module._as_parameter_), c_size_t(1)
        return Executable(_abi.make("rabbet_compile", _abi.client(), *modules, byref(options)))

    return compile_for(*examples)
