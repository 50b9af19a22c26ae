"""`custom_partitioning`, whose rules are written for XLA's partitioner. Rabbet is given its function instead."""

from collections.abc import Callable
from typing import Any

from jax._src import core, custom_partitioning
from jax._src.interpreters import mlir
from jaxlib import xla_client


def connect(is_ours: Callable[[xla_client.Client], bool]) -> None:
    def lower(context: Any, *operands: Any, call: Any, **rest: Any) -> Any:
        backend = context.module_context.get_backend(optional=True)
        if backend is None or not is_ours(backend):
            return custom_partitioning._custom_partitioning_lowering_rule(context, *operands, call=call, **rest)
        return mlir.lower_fun(core.jaxpr_as_fun(call), multiple_results=True)(context, *operands)

    mlir.register_lowering(custom_partitioning.custom_partitioning_p, lower)
