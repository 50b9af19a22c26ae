"""An extended Kalman filter that follows a target by its range and bearing. Run it to export one step as a C library.

python tracker.py && cc main.c libtracker.a -lm -pthread -o track && echo 10.1 0.52 | ./track

With the argument c it writes portable C, which cortex_m4/ runs on a microcontroller. With wasm32 it writes the module
that track.mjs runs.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np

import rabbet

PERIOD = 0.1
MOTION = np.eye(4, dtype=np.float32) + np.float32(PERIOD) * np.eye(4, k=2, dtype=np.float32)
DRIFT = np.diag(np.float32([1e-4, 1e-4, 1e-2, 1e-2]))
NOISE = np.diag(np.float32([1e-2, 1e-4]))


def sense(state: jax.Array) -> jax.Array:
    x, y = state[:2]
    return jnp.stack([jnp.hypot(x, y), jnp.arctan2(y, x)])


def step(mean: jax.Array, covariance: jax.Array, measurement: jax.Array) -> tuple[jax.Array, jax.Array]:
    mean = MOTION @ mean
    covariance = MOTION @ covariance @ MOTION.T + DRIFT
    slope = jax.jacfwd(sense)(mean)
    gain = jnp.linalg.solve(slope @ covariance @ slope.T + NOISE, slope @ covariance).T
    return mean + gain @ (measurement - sense(mean)), covariance - gain @ slope @ covariance


def export(target: str | None = None) -> None:
    shapes = (jax.ShapeDtypeStruct(shape, np.float32) for shape in ((4,), (4, 4), (2,)))
    rabbet.export(step, *shapes, to="tracker", donate_argnums=(0, 1), target=target)


if __name__ == "__main__":
    export(*sys.argv[1:])
