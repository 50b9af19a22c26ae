"""More whole programs, for `compare.py --suite benchmarks/algorithms.py`: a check that gains carry over."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from registry import normal, uniform, workload

F64 = np.float64


def integers(limit, *shape):
    return (uniform(*shape) * limit).astype(np.int32)


@workload("sequential")
def viterbi():
    def run(trans, scores):
        def forward(best, score):
            paths = best[:, None] + trans
            return paths.max(0) + score, paths.argmax(0)

        best, back = lax.scan(forward, scores[0], scores[1:])
        return lax.scan(lambda state, row: (row[state],) * 2, best.argmax(), back, reverse=True)[1]

    return run, (normal(21, 21), normal(4000, 21))


@workload("sequential")
def lstm_gradient():
    def loss(w, xs):
        def step(state, x):
            h, c = state
            i, f, g, o = jnp.split(jnp.concatenate([x, h], -1) @ w, 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return jnp.mean(lax.scan(step, (jnp.zeros((3, 20)),) * 2, xs)[1] ** 2)

    return jax.grad(loss), (0.2 * normal(25, 80), normal(1000, 3, 5))


@workload("sequential", x64=True)
def particle_filter():
    def run(zs, seed):
        def step(x, item):
            z, key = item
            x = 0.9 * x + 0.3 * jax.random.normal(key, x.shape)
            weights = jax.nn.softmax(-((x - z) ** 2))
            return x[jnp.searchsorted(jnp.cumsum(weights), (jnp.arange(300) + 0.5) / 300)], weights @ x

        return lax.scan(step, jnp.zeros(300), (zs, jax.random.split(jax.random.key(seed), len(zs))))[1]

    return run, (normal(300, dtype=F64), np.uint32(1))


@workload("sequential", x64=True)
def newton_steps():
    def run(a, targets):
        def solve(x, target):
            def residual(x):
                return x + 0.1 * jnp.tanh(a @ x) - target

            x = lax.fori_loop(0, 4, lambda _, x: x - jnp.linalg.solve(jax.jacfwd(residual)(x), residual(x)), x)
            return x, x

        return lax.scan(solve, targets[0], targets)[1]

    return run, (normal(7, 7, dtype=F64), normal(500, 7, dtype=F64))


@workload("sequential", x64=True)
def riccati():
    def run(a, b):
        def step(p, _):
            gain = jax.scipy.linalg.solve(jnp.eye(4) + b.T @ p @ b, b.T @ p @ a, assume_a="pos")
            return jnp.eye(12) + a.T @ p @ (a - b @ gain), gain

        return lax.scan(step, jnp.eye(12), length=2000)[1]

    return run, (0.2 * normal(12, 12, dtype=F64), normal(12, 4, dtype=F64))


@workload("sequential", x64=True)
def planets():
    def run(x, v):
        def energy(x):
            return -jnp.sum(lax.rsqrt(jnp.sum((x[:, None] - x) ** 2, -1) + 4))

        def step(_, state):
            x, v = state
            v = 0.999 * v - 1e-3 * jax.grad(energy)(x)
            return x + 1e-3 * v, v

        return lax.fori_loop(0, 10_000, step, (x, v))

    return run, (normal(7, 3, dtype=F64), normal(7, 3, dtype=F64))


@workload("sequential")
def quantum_steps():
    def run(h, psi):
        def step(psi, _):
            psi = psi - 0.01j * (h @ psi)
            return psi / jnp.linalg.norm(psi), jnp.abs(psi[0])

        return lax.scan(step, psi, length=5000)[1]

    return run, (normal(8, 8) + 1j * normal(8, 8), normal(8) + 0j)


@workload("sequential")
def knapsack():
    def run(weights, values):
        def step(best, item):
            taken = jnp.where(jnp.arange(3000) >= item[0], jnp.roll(best, item[0]) + item[1], 0)
            return jnp.maximum(best, taken), None

        return lax.scan(step, jnp.zeros(3000, np.int32), (weights, values))[0]

    return run, (integers(90, 2000), integers(90, 2000))


@workload("sequential")
def ising_flips():
    def run(spins, sites, thresholds):
        def step(s, item):
            (i, j), threshold = item
            field = s[(i + 1) % 48, j] + s[i - 1, j] + s[i, (j + 1) % 48] + s[i, j - 1]
            return lax.cond(s[i, j] * field < threshold, lambda: s.at[i, j].multiply(-1), lambda: s), None

        return lax.scan(step, spins, (sites, thresholds))[0]

    return run, (2 * integers(2, 48, 48) - 1, integers(48, 20_000, 2), integers(4, 20_000))


@workload("sequential", x64=True, tol=1e-5)
def quasi_newton():
    import optax

    def run(x, y):
        def loss(w):
            return jnp.mean(jnp.logaddexp(0, -y * (x @ w))) + 0.01 * w @ w

        optimizer = optax.lbfgs()

        def step(_, carry):
            w, state = carry
            value, grad = jax.value_and_grad(loss)(w)
            updates, state = optimizer.update(grad, state, w, value=value, grad=grad, value_fn=loss)
            return w + updates, state

        return lax.fori_loop(0, 12, step, (jnp.zeros(40), optimizer.init(jnp.zeros(40))))[0]

    return run, (normal(300, 40, dtype=F64), np.sign(normal(300, dtype=F64)))


@workload("parallel")
def game_of_life():
    def step(_, board):
        count = sum(jnp.roll(board, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)) - board
        return ((count == 3) | ((count == 2) & (board == 1))).astype(np.uint8)

    return lambda board: lax.fori_loop(0, 30, step, board), (integers(2, 700, 700).astype(np.uint8),)


@workload("parallel")
def shortest_paths():
    return lambda d: lax.fori_loop(0, 300, lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), d), (uniform(300, 300),)


@workload("parallel", x64=True, tol=1e-3)
def escape_times():
    def escape(c):
        def goes_on(state):
            return (abs(state[0]) < 2) & (state[1] < 40)

        return lax.while_loop(goes_on, lambda state: (state[0] ** 2 + c, state[1] + 1), (0j, 0.0))[1]

    return jax.vmap(escape), (normal(50_000, dtype=F64) + 1j * normal(50_000, dtype=F64),)


@workload("parallel")
def wave_fields():
    def step(_, fields):
        e, hx, hy = fields
        hx = hx.at[:, :-1].add(-0.5 * jnp.diff(e, axis=1))
        hy = hy.at[:-1].add(0.5 * jnp.diff(e, axis=0))
        return e.at[1:, 1:].add(0.5 * (jnp.diff(hy, axis=0)[:, 1:] - jnp.diff(hx, axis=1)[1:])), hx, hy

    return lambda *fields: lax.fori_loop(0, 40, step, fields), tuple(normal(3, 350, 350))


@workload("parallel", tol=0.01)
def gamma_samples():
    return lambda seed: jax.random.gamma(jax.random.key(seed), 2.5, (20_000,)), (np.uint32(1),)


@workload("parallel")
def neighbour_forces():
    def energy(x, neighbours):
        return jnp.sum((jnp.sum((x[:, None] - x[neighbours]) ** 2, -1) + 1) ** -3)

    return jax.grad(energy), (normal(10_000, 3), integers(10_000, 10_000, 24))


@workload("parallel")
def mixture_step():
    def run(x, means, scales):
        logits = -jnp.sum(((x[:, None] - means) / scales) ** 2 / 2 + jnp.log(scales), -1)
        weights = jax.nn.softmax(logits)
        return weights.T @ x / weights.sum(0)[:, None]

    return run, (normal(40_000, 6), normal(11, 6), 1 + uniform(11, 6))


@workload("parallel")
def rotations():
    def rotate(q, v):
        t = 2 * jnp.cross(q[1:], v)
        return v + q[0] * t + jnp.cross(q[1:], t)

    return jax.vmap(lambda q, v: rotate(q / jnp.linalg.norm(q), v)), (normal(400_000, 4), normal(400_000, 3))


@workload("parallel")
def nearest_neighbours():
    def run(queries, points):
        return lax.top_k(2 * queries @ points.T - jnp.sum(points**2, -1), 10)[0]

    return run, (normal(200, 32), normal(20_000, 32))


@workload("parallel")
def warp_image():
    def run(image, rows, columns):
        return jax.scipy.ndimage.map_coordinates(image, [500 * rows, 500 * columns], order=1)

    return run, (normal(500, 500), uniform(600, 600), uniform(600, 600))
