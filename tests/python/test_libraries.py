"""Libraries that are built on JAX run unchanged."""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import optax
import optimistix
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from helpers import command, jitted, on_xla, random


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg"])
def test_random_bits_are_xlas(generator):
    def draw(seed):
        first, second = jax.random.split(jax.random.key(seed, impl=generator))
        return jax.random.bits(first, (37,)), jax.random.permutation(second, 37)

    assert_array_equal(jitted(draw, 5), on_xla(draw, 5))


@pytest.mark.generated_code
def test_a_batch_of_optimistix_solves_runs_slice_by_slice(tmp_path):
    @jax.jit
    @jax.vmap
    def cube_root(c):
        return optimistix.root_find(lambda y, c: y**3 - c, optimistix.Newton(1e-5, 1e-5), c, c, throw=False).value

    cubes = 1 + 50 * np.abs(random(4000, 3))
    assert_allclose(cube_root(cubes), np.cbrt(cubes), rtol=1e-5)
    (tmp_path / "program.mlir").write_text(cube_root.lower(cubes).as_text())
    assert "\nfor-all" in command("show", str(tmp_path / "program.mlir"), "--as", "plan").stdout


def test_diffrax_solves_differentiates_and_reports_failure():
    def decayed(rate, max_steps=64):
        term = diffrax.ODETerm(lambda t, y, _: -rate * y)
        steps = diffrax.PIDController(rtol=1e-5, atol=1e-7)
        solution = diffrax.diffeqsolve(
            term, diffrax.Bosh3(), 0, 1, 0.1, 1.0, stepsize_controller=steps, max_steps=max_steps
        )
        return solution.ys[0]

    assert_allclose(jitted(jax.value_and_grad(decayed), 0.5), [np.exp(-0.5), -np.exp(-0.5)], rtol=1e-3)
    with pytest.raises(RuntimeError, match="maximum number of solver steps"):
        decayed(jnp.float32(50), max_steps=2)


def test_optax_fits_a_line():
    x = random(20, 2)
    optimiser = optax.adam(0.1)

    def step(_, carry):
        weights, state = carry
        gradient = jax.grad(lambda w: jnp.mean((x @ w - x @ jnp.array([2.0, -1.0])) ** 2))(weights)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(weights, updates), state

    weights, _ = jitted(lambda w: lax.fori_loop(0, 200, step, (w, optimiser.init(w))), np.zeros(2, np.float32))
    assert_allclose(weights, [2, -1], atol=1e-3)


def test_numpyro_samples():
    def model():
        numpyro.sample("x", numpyro.distributions.Normal(3, 0.5))

    chain = numpyro.infer.MCMC(numpyro.infer.NUTS(model), num_warmup=50, num_samples=200, progress_bar=False)
    chain.run(jax.random.key(0))
    samples = np.asarray(chain.get_samples()["x"])
    assert_allclose([samples.mean(), samples.std()], [3, 0.5], atol=0.25)
