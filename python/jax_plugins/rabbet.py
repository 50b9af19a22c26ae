"""JAX finds this module by itself. It does nothing unless JAX_PLATFORMS names Rabbet."""

import jax


def initialize() -> None:
    if "rabbet" in (getattr(jax.config, "jax_platforms", None) or "").split(","):
        from rabbet import _jax

        _jax.register()
