"""Fits a driven, damped Duffing oscillator to noisy measurements, on Rabbet and on stock XLA.

The model is integrated with Runge-Kutta steps, and its four parameters are found by Gauss-Newton steps that
differentiate through the integrator. The whole fit is one jitted function.
"""

import os
import sys
import time
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import rabbet

NAMES = ("damping", "stiffness", "hardening", "drive")
TRUTH = np.array([0.35, 1.2, 0.4, 0.6])
GUESS = np.array([0.6, 1.0, 0.2, 0.4])
STEP, STEPS, ITERATIONS, NOISE = 0.004, 5000, 20, 0.05


def positions(parameters: jax.Array) -> jax.Array:
    damping, stiffness, hardening, drive = parameters

    def slope(t: jax.Array, state: jax.Array) -> jax.Array:
        x, v = state
        return jnp.stack([v, drive * jnp.cos(0.8 * t) - damping * v - stiffness * x - hardening * x**3])

    def advance(state: jax.Array, t: jax.Array) -> tuple[jax.Array, jax.Array]:
        k1 = slope(t, state)
        k2 = slope(t + STEP / 2, state + STEP / 2 * k1)
        k3 = slope(t + STEP / 2, state + STEP / 2 * k2)
        k4 = slope(t + STEP, state + STEP * k3)
        state += STEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return state, state[0]

    return lax.scan(advance, jnp.array([1.0, 0.0]), STEP * jnp.arange(STEPS))[1]


def fit(guess: jax.Array, measured: jax.Array) -> jax.Array:
    def improve(_: int, parameters: jax.Array) -> jax.Array:
        jacobian, modelled = jax.jacfwd(lambda p: (positions(p),) * 2, has_aux=True)(parameters)
        curvature = jacobian.T @ jacobian + jnp.eye(len(NAMES))
        return parameters + jnp.linalg.solve(curvature, jacobian.T @ (measured - modelled))

    return lax.fori_loop(0, ITERATIONS, improve, guess)


class Trial(NamedTuple):
    parameters: np.ndarray
    compile_seconds: float
    run_seconds: float


def fit_on(platform: str, measured: np.ndarray) -> Trial:
    arguments = jax.device_put((GUESS, measured), jax.devices(platform)[0])
    jax.jit(jnp.negative)(arguments[0]).block_until_ready()  # Starts the compiler.
    lowered = jax.jit(fit).lower(*arguments)
    start = time.perf_counter()
    compiled = lowered.compile()
    np.asarray(compiled(*arguments))
    first_result = time.perf_counter() - start
    # Rabbet optimises a program in the background once it has proved hot.
    runs: list[float] = []
    while sum(runs) < 1:
        start = time.perf_counter()
        parameters = np.asarray(compiled(*arguments))
        runs.append(time.perf_counter() - start)
    return Trial(parameters, first_result - min(runs), min(runs))


def main() -> None:
    os.environ["RABBET_CACHE"] = "off"  # So that both really compile.
    rabbet.enable()
    jax.config.update("jax_enable_x64", True)
    measured = np.asarray(jax.jit(positions)(TRUTH)) + NOISE * np.random.default_rng(0).standard_normal(STEPS)
    ours, peer = fit_on("rabbet", measured), fit_on("xla_cpu", measured)

    print(f"{'':12}{'true':>10}{'Rabbet':>12}{'XLA':>12}")
    for row in zip(NAMES, TRUTH, ours.parameters, peer.parameters, strict=True):
        print("{:12}{:10.2f}{:12.6f}{:12.6f}".format(*row))
    for label, a, b in (
        ("compile, ms", ours.compile_seconds, peer.compile_seconds),
        ("run, ms", ours.run_seconds, peer.run_seconds),
    ):
        print(f"{label:22}{1e3 * a:12.1f}{1e3 * b:12.1f}{b / a:8.1f}x")

    difference = np.abs(ours.parameters - peer.parameters).max()
    if not difference < 1e-9:
        sys.exit(f"The fits disagree, by {difference:.1e}.")
    print(f"The fits agree to {difference:.1e}.")


if __name__ == "__main__":
    main()
