"""Double pendulums that start almost alike, and soon part. Run it to export them as WebAssembly for index.html.

python pendulums.py && python -m http.server
"""

import jax
import jax.numpy as jnp
import numpy as np

import rabbet

FRAME, STEPS = 1 / 60, 4


def slope(state: jax.Array, gravity: jax.Array) -> jax.Array:
    """Of two angles and their speeds, for unit masses on unit rods."""
    upper, lower, upper_speed, lower_speed = state
    sine, cosine = jnp.sin(upper - lower), jnp.cos(upper - lower)
    inertia = jnp.array([[2, cosine], [cosine, 1]])
    torque = jnp.array(
        [-sine * lower_speed**2 - 2 * gravity * jnp.sin(upper), sine * upper_speed**2 - gravity * jnp.sin(lower)]
    )
    return jnp.concatenate([state[2:], jnp.linalg.solve(inertia, torque)])


def swing(state: jax.Array, gravity: jax.Array) -> tuple[jax.Array, jax.Array]:
    """One pendulum, a frame later, and where its two masses then are."""

    def runge_kutta(_: int, y: jax.Array) -> jax.Array:
        h = FRAME / STEPS
        k1 = slope(y, gravity)
        k2 = slope(y + h / 2 * k1, gravity)
        k3 = slope(y + h / 2 * k2, gravity)
        return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3, gravity))

    state = jax.lax.fori_loop(0, STEPS, runge_kutta, state)
    return state, jnp.cumsum(jnp.stack([jnp.sin(state[:2]), jnp.cos(state[:2])], axis=1), axis=0)


advance = jax.vmap(swing, in_axes=(0, None))

if __name__ == "__main__":
    states = jax.ShapeDtypeStruct(jax.export.symbolic_shape("count, 4"), np.float32)
    rabbet.export(advance, states, np.float32(9.8), to="pendulums", target="wasm32", donate_argnums=0)
