"""Passes on the options of JAX that jaxlib keeps from a plugin. src/pjrt/flags.cc acts on them, and reads XLA_FLAGS."""

import jax

# The options that JAX reads when it makes its CPU back end, each with the values that ask for nothing special.
_READ_AT_THE_START = {
    "jax_cpu_enable_async_dispatch": (True,),
    "jax_cpu_collectives_implementation": ("gloo", None),
    "jax_cpu_get_local_topology_timeout_minutes": (2,),
    "jax_cpu_get_global_topology_timeout_minutes": (5,),
}


def for_client() -> dict[str, str]:
    values = jax.config.values
    changed = [name for name, usual in _READ_AT_THE_START.items() if name in values and values[name] not in usual]
    options = {name: str(values[name]) for name in changed}
    if values.get("jax_num_cpu_devices", -1) >= 0:
        options["xla_force_host_platform_device_count"] = str(values["jax_num_cpu_devices"])
    return options


def for_program() -> list[tuple[str, bool]]:
    """The options that are read at each compile, as a script may change them at any time. Older JAX lacks some."""
    flags = {"jax_enable_compilation_cache": "jax_enable_compilation_cache", "jax_cpu_flush_subnormals": "xla_cpu_ftz"}
    return [(flag, False) for option, flag in flags.items() if not getattr(jax.config, option, True)]
