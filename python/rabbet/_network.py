"""How the processes of a job reach each other, for Rabbet's client and for stock XLA's beside it."""

import os
from typing import Any

import jax
from jax._src.distributed import global_state
from jaxlib._jax import make_gloo_tcp_collectives


def client_options() -> dict[str, str]:
    """Tells Rabbet the coordinator's address. By default it talks to its peers from the interface that reaches that."""
    address = global_state.coordinator_address
    return {"coordinator_address": address} if address else {}


def stock_collectives() -> Any:
    """Makes the collectives of stock XLA's client.

    Its Gloo looks up the host's name, and a failure there must not stop a job that runs on Rabbet.
    """
    store = global_state.client
    if store is None or jax.config.values["jax_cpu_collectives_implementation"] != "gloo":
        return None
    try:
        return make_gloo_tcp_collectives(store, interface=os.environ.get("RABBET_INTERFACE") or None)
    except RuntimeError:
        return make_gloo_tcp_collectives(store, hostname="127.0.0.1")
