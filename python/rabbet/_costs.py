"""`Lowered.cost_analysis()`, which JAX refuses on every plugin without asking it."""

from collections.abc import Callable
from typing import Any

from jax._src.interpreters import pxla
from jax.extend.backend import get_backend
from jaxlib import _jax, xla_client


def connect(is_ours: Callable[[xla_client.Client], bool]) -> None:
    original = pxla.MeshComputation.cost_analysis

    def cost_analysis(self: Any) -> Any:
        if not is_ours(self.compile_args["backend"]):
            return original(self)
        # No back end has seen a lowered program yet, so its cost is the one that jaxlib counts for any CPU.
        return _jax.hlo_module_cost_analysis(get_backend("xla_cpu"), self.hlo().as_hlo_module())

    pxla.MeshComputation.cost_analysis = cost_analysis  # type: ignore[method-assign]
