"""Has special functions reach Rabbet whole, as composites that its readers know by name.

JAX and jaxlib would otherwise expand them into arithmetic that is slow, and in places wrong. A composite still holds
that expansion, so the program remains valid for any other compiler.
"""

import functools
from collections.abc import Callable
from typing import Any

from jax._src.interpreters.mlir import _lowerings, _platform_specific_lowerings, multi_broadcast_in_dim
from jax.extend.core import Primitive, primitives
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import func, stablehlo

_Rule = Callable[..., Any]

_PRIMITIVES = {
    "betainc": primitives.regularized_incomplete_beta_p,
    "digamma": primitives.digamma_p,
    "erf_inv": primitives.erf_inv_p,
    "erfc": primitives.erfc_p,
    "igamma": primitives.igamma_p,
    "igammac": primitives.igammac_p,
    "lgamma": primitives.lgamma_p,
    "polygamma": primitives.polygamma_p,
    "zeta": primitives.zeta_p,
}


@functools.cache
def stock_rule(primitive: Primitive) -> _Rule:
    return (_platform_specific_lowerings["cpu"].get(primitive) or _lowerings[primitive]).rule


def _lower_as_composite(name: str, stock: _Rule, context: Any, *operands: Any, **parameters: Any) -> Any:
    # A decomposition cannot see symbolic sizes, and the only parameter is a request for some other accuracy.
    if context.dim_var_values or any(value is not None for value in parameters.values()):
        return stock(context, *operands, **parameters)
    (result,) = context.avals_out
    operands = tuple(multi_broadcast_in_dim(context, operands, context.avals_in, result.shape, result.sharding))
    types = [operand.type for operand in operands]
    # The stubs describe the generated classes, and not the extended ones that these modules export.
    func_op: Any = func.FuncOp
    composite_op: Any = stablehlo.CompositeOp
    decomposition = func_op(name, (types, types[:1]), visibility="private", ip=context.module_context.ip)
    symbol = context.module_context.symbol_table.insert(decomposition).value
    with ir.InsertionPoint(decomposition.add_entry_block()):
        inner = context.replace(avals_in=[result] * len(operands))
        func.ReturnOp(list(stock(inner, *decomposition.arguments, **parameters)))
    return composite_op(types[:1], operands, f"rabbet.{name}", symbol).results


def rules() -> Any:
    """Pairs of a primitive and its rule, as JAX takes them for overriding its own."""
    return tuple(
        (primitive, functools.partial(_lower_as_composite, name, stock_rule(primitive)))
        for name, primitive in _PRIMITIVES.items()
    )
