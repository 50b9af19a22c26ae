"""Which releases of JAX Rabbet knows."""

import contextlib
from collections.abc import Iterator

OLDEST, NEWEST = "0.10.2", "0.12.2"


@contextlib.contextmanager
def using_private_jax() -> Iterator[None]:
    """Says what to do if something that is not public has moved."""
    try:
        yield
    except (AttributeError, ImportError, TypeError) as error:
        import jax

        raise RuntimeError(
            f"Rabbet does not work with JAX {jax.__version__} ({error}). "
            f"It supports {OLDEST} to {NEWEST}: install one of those, or a later Rabbet"
        ) from error
