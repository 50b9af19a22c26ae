"""Rabbet compiles and runs JAX programs. Set JAX_PLATFORMS=rabbet, or call `enable`."""

__all__ = ["enable"]


def enable() -> None:
    """Moves JAX to Rabbet, as JAX_PLATFORMS=rabbet does. Stock XLA remains as `jax.devices("xla_cpu")`.

    Raises:
        RuntimeError: JAX has already chosen its devices, which it does when the first array is made.
    """
    from rabbet import _jax

    _jax.enable()
