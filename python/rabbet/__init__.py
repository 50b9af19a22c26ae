"""Rabbet compiles and runs the programs that XLA does. For JAX, set JAX_PLATFORMS=rabbet or call `enable`."""

from rabbet._compile import Executable, compile
from rabbet._explain import Explanation, explain
from rabbet._export import export
from rabbet._library import Error

__all__ = ["Error", "Executable", "Explanation", "compile", "enable", "explain", "export"]


def enable() -> None:
    """Moves JAX to Rabbet, as JAX_PLATFORMS=rabbet does. Stock XLA remains as `jax.devices("xla_cpu")`.

    Raises:
        RuntimeError: JAX has already chosen its devices, which it does when the first array is made.
    """
    from rabbet import _jax

    _jax.enable()
