"""How the processes of a job reach each other, for Rabbet's client and for stock XLA's beside it."""

import os
from typing import Any

import jax
from jax._src.distributed import global_state
from jaxlib._jax import make_gloo_tcp_collectives


def client_options() -> dict[str, str]:
    """By default, Rabbet talks to its peers from the address that reaches the coordinator."""
    address = global_state.coordinator_address
    return {"coordinator_address": address} if address else {}


def stock_collectives() -> Any:
    """XLA's Gloo looks up the host's name as its client is made, and a failure there must not stop a job on Rabbet."""
    store = global_state.client
    if store is None or jax.config.values["jax_cpu_collectives_implementation"] != "gloo":
        return None
    try:
        return make_gloo_tcp_collectives(store, interface=os.environ.get("RABBET_INTERFACE") or None)
    except RuntimeError:
        return make_gloo_tcp_collectives(store, hostname="127.0.0.1")
