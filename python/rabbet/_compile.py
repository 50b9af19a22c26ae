"""Programs from files, as callables on NumPy's arrays."""

import os
from ctypes import POINTER, byref, c_size_t, c_void_p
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

        if len(arguments) != len(self.parameters):
            raise TypeError(f"{self.name} takes {len(self.parameters)} arguments, but was given {len(arguments)}")
        arrays = list(map(self._fit, range(len(arguments)), arguments, self.parameters))
        results = [np.empty(type_.shape, type_.dtype) for type_ in self.results]
        buffers = self._buffers()
        for place, array in zip(self._places, arrays + results, strict=True):
            buffers[place] = array.ctypes.data
        _abi.call("rabbet_run", self._handle, buffers, None)
        return results[0] if len(results) == 1 else tuple(results)

    def _fit(self, number: int, argument: "ArrayLike", wanted: "ArrayType") -> "NDArray[Any]":
        """Python's own numbers and lists take the parameter's type, unless that would drop a fraction."""
        import numpy as np

        from rabbet._arrays import convert

        array = np.asarray(argument)
        takes = "b" if wanted.dtype.kind == "b" else "biu" if "int" in wanted.dtype.name else "biuf" + wanted.dtype.kind
        if not hasattr(argument, "dtype") and array.dtype.kind in takes:
            array = convert(array, wanted.dtype, f"argument {number} of {self.name}")
        if (array.dtype.name, array.shape) != (wanted.dtype.name, wanted.shape):
            raise TypeError(
                f"argument {number} of {self.name} must be {wanted}, but is {array.dtype}{list(array.shape)}"
            )
        return np.require(array, wanted.dtype, ["C_CONTIGUOUS", "ALIGNED"])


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
        examples: Anything with a `shape` and a `dtype`, one for each argument. Only symbolic shapes need them.
        backend, floats, autotune: As RABBET_BACKEND, RABBET_FLOATS and RABBET_AUTOTUNE, which give the defaults.

    Raises:
        Error: The program cannot be read or compiled.
    """
    import numpy as np

    from rabbet._arrays import element_of

    shapes = [_abi.Shape(element_of(np.dtype(x.dtype)).encode(), _abi.Ints.of(x.shape)) for x in examples]
    if isinstance(source, str) and ("\n" in source or "{" in source) and not os.path.exists(source):
        source = source.encode()
    if isinstance(source, bytes | bytearray | memoryview):
        module = _abi.read("<text>", bytes(source), shapes)
    else:
        module = _abi.read(source, None, shapes)
    options = _abi.compile_options(backend, floats, autotune)
    modules = byref(module._as_parameter_), c_size_t(1)
    return Executable(_abi.make("rabbet_compile", _abi.client(), *modules, byref(options)))
