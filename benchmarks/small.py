"""A few of the workloads on arguments so small that an interpreter of PTX can run them."""

import dataclasses
from collections.abc import Callable
from typing import Any

import gpu_suite  # noqa: F401
from registry import WORKLOADS, Workload

Arguments = tuple[Any, ...]

SHRINKERS: dict[str, Callable[..., Arguments]] = {
    "hmm_forward": lambda transitions, emissions, observations: (transitions, emissions, observations[:20]),
    "softmax_layernorm": lambda x: (x[:8],),
    "matmul_f32": lambda a, b: (a[:128, :128], b[:128, :128]),
    "moving_steps": lambda layers, batch: ([(w[:64, :64], b[:64]) for w, b in layers[:1]], batch[:64, :64]),
}


def shrunk(workload: Workload, shrink: Callable[..., Arguments]) -> Workload:
    def build() -> tuple[Callable[..., Any], Arguments]:
        function, arguments = workload.builder()
        return function, shrink(*arguments)

    return dataclasses.replace(workload, builder=build)


chosen = {name: shrunk(WORKLOADS[name], shrink) for name, shrink in SHRINKERS.items()}
WORKLOADS.clear()
WORKLOADS.update(chosen)
