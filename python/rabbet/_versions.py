"""Which releases of JAX Rabbet knows."""

import contextlib
from collections.abc import Iterator

OLDEST, NEWEST = "0.10.2", "0.12.2"
ADVICE = f"Rabbet supports {OLDEST} to {NEWEST}: install one of those, or a later Rabbet"

SIGNS_OF_A_MOVE = (AttributeError, ImportError, KeyError, TypeError)


@contextlib.contextmanager
def using_private_jax() -> Iterator[None]:
    """Turns an error from a private name of JAX that has moved into one that says what to do."""
    try:
        yield
    except SIGNS_OF_A_MOVE as error:
        import jax

        raise RuntimeError(f"Rabbet does not work with JAX {jax.__version__} ({error}). {ADVICE}") from error
