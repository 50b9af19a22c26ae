"""MuJoCo MJX drops a batch of four-legged robots on a floor, and drives their joints."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import side_by_side
from mujoco import mjx

ROBOTS, STEPS = 32, 100
CORNERS = [(x, y) for x in (-0.2, 0.2) for y in (-0.2, 0.2)]

LEG = """
  <body pos="{x} {y} 0"> <joint name="hip{i}" axis="0 0 1"/> <geom fromto="0 0 0 {x} {y} 0"/>
    <body pos="{x} {y} 0"> <joint name="knee{i}" axis="{y} {back} 0"/> <geom fromto="0 0 0 {x} {y} -0.3" contype="1"/>
    </body>
  </body>"""
# The contact solver is left to converge. Cut short, it lets one ulp in the input move a path by 0.1, on XLA too.
ROBOT = f"""
<mujoco>
  <option timestep="0.005"/>
  <default>
    <joint range="-40 40" damping="1" armature="0.1"/> <motor gear="10"/>
    <geom type="capsule" size="0.06" contype="0" conaffinity="0" density="200"/>
  </default>
  <worldbody>
    <geom type="plane" size="5 5 1" conaffinity="1"/>
    <body pos="0 0 0.45"> <freejoint/> <geom type="sphere" size="0.22" contype="1"/>
      {"".join(LEG.format(i=i, x=x, y=y, back=-x) for i, (x, y) in enumerate(CORNERS))}
    </body>
  </worldbody>
  <actuator> {"".join(f'<motor joint="hip{i}"/> <motor joint="knee{i}"/>' for i in range(len(CORNERS)))} </actuator>
</mujoco>"""


def rollout(model: mjx.Model, start: mjx.Data, phases: jax.Array) -> jax.Array:
    def step(data: mjx.Data, _: None) -> tuple[mjx.Data, jax.Array]:
        data = mjx.step(model, data.replace(ctrl=0.5 * jnp.sin(10 * data.time + phases)))
        return data, data.qpos

    return jax.lax.scan(step, start, length=STEPS)[1]


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    description = mujoco.MjModel.from_xml_string(ROBOT)
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (ROBOTS, description.nu))

    def prepare() -> Callable[[], jax.Array]:
        device = jax.config.jax_default_device
        model, start = mjx.put_model(description, device=device), mjx.make_data(description, device=device)
        return partial(jax.jit(jax.vmap(partial(rollout, model, start))), phases)

    ours, peer = side_by_side.run(prepare)
    np.testing.assert_allclose(ours, peer, rtol=0, atol=1e-6)
    print(f"The robots end {ours[:, -1, 2].mean():.2f} m high, and the paths agree to {np.abs(ours - peer).max():.1e}.")


if __name__ == "__main__":
    main()
