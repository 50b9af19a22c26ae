"""Large ops are cut up for more cores than this machine has, and the cuts change no answer."""

import json
import re
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from helpers import command, jitted, on_xla, output_of, random, whole_numbers

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.generated_code]

CYCLES_FOR_A_THREAD = 24_000  # plan::kParallelCycles


def write(function, *shapes):
    arguments = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    Path("program.mlir").write_text(jax.jit(function).lower(*arguments).as_text())
    return "program.mlir"


def convolve(x, kernel):
    return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


def attend(q, k, v):
    return jnp.einsum("hqk,hkd->hqd", jax.nn.softmax(jnp.einsum("hqd,hkd->hqk", q, k)), v)


def mlp(x, a, b):
    return jnp.tanh(jax.nn.standardize(x) @ a) @ b


def join_rows(x, axis=0):
    return jnp.concatenate([row * i for i, row in enumerate(x)], axis)


def least_and_sum(x, axis):
    initial = x.dtype.type(100), x.dtype.type(7)
    return lax.reduce((x, x), initial, lambda a, b: (jnp.minimum(a[0], b[0]), a[1] + b[1]), (axis,))


def depthwise_gradient(x, kernel, y, stride=1, dilation=1):
    options = {"rhs_dilation": (dilation,) * 2, "feature_group_count": x.shape[-1] // kernel.shape[2]}
    layout = "NHWC", "HWIO", "NHWC"
    return jax.grad(
        lambda k: jnp.vdot(
            y, lax.conv_general_dilated(x, k, (stride,) * 2, "SAME", dimension_numbers=layout, **options)
        )
    )(kernel)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (jnp.dot, [(4096, 4096), (4096, 4096)]),
        (jnp.dot, [(64, 4096), (4096, 4096)]),
        (jnp.dot, [(128, 1536), (1536, 570)]),
        (lambda a: a.T @ a, [(1_000_000, 24)]),
        (convolve, [(32, 56, 56, 128), (3, 3, 128, 128)]),
        (convolve, [(1, 14, 14, 512), (3, 3, 512, 512)]),
        (convolve, [(1, 224, 224, 3), (7, 7, 3, 64)]),
        (attend, [(6, 197, 64)] * 3),
        (attend, [(2, 512, 64)] * 3),
        (mlp, [(512, 128), (128, 512), (512, 128)]),
        (jnp.cumsum, [(16_000_000,)]),
        (partial(jnp.cumsum, axis=1), [(8, 2_000_000)]),
        (partial(jnp.cumsum, axis=1), [(61, 200_003)]),
        (partial(jnp.cumsum, axis=0), [(40_000, 700)]),
        (partial(lax.cumlogsumexp, axis=1), [(24, 400_000)]),
        (lambda x: (jnp.cumsum(jnp.exp(x), 1) < 1).sum(1), [(16, 3_000_000)]),
        (lambda x: least_and_sum(x.astype(int), 0), [(16_000_000,)]),
        (lambda x: least_and_sum(x.astype(int), 1), [(20, 1_000_000)]),
        (lambda x: least_and_sum(x, 0), [(100_000, 200)]),
        (jnp.argmax, [(16_000_000,)]),
        (lambda x: x.sum(1), [(8, 2_000_000)]),
        (lambda x: jnp.zeros(50).at[x.astype(int)].add(x), [(16_000_000,)]),
        (jax.nn.softmax, [(4096, 4096)]),
        (lambda a: a.T @ a, [(100_000, 24)]),
        (jnp.dot, [(196, 768), (768, 384)]),
        (partial(jnp.argmax, axis=0), [(2500, 1500)]),
        (jnp.transpose, [(1801, 1903)]),
        (lambda x: jnp.zeros(17).at[x.astype(int)].add(x), [(1_000_000,)]),
        (lambda x, i, u: x.at[i.astype(int)].add(u), [(1_000_000, 128), (50_000,), (50_000, 128)]),
        (lambda x, i: x.at[i.astype(int)].set(i), [(16_000_000,), (1_000_000,)]),
        (join_rows, [(30, 70_001)]),
        (lambda x: jax.nn.softmax(join_rows(x)), [(30, 1001, 70)]),
    ],
)
def test_the_longest_nest_has_tiles_for_the_threads_that_it_can_feed(function, shapes):
    plan = command("show", "--as=plan", write(function, *shapes)).stdout
    nests = re.findall(r"for t0 < (\d+):  // about (\d+) cycles\n(?:.* (\d+) from \d+ threads\.)?", plan)
    cycles, tiles = max((int(cycles), int(most or tiles)) for tiles, cycles, most in nests)
    # With 256-bit vectors each of these has work for 128 threads. With wider ones, the smallest have less.
    threads = cycles // CYCLES_FOR_A_THREAD
    assert threads >= 64
    assert tiles >= (128 if threads >= 128 else threads // 4)


@pytest.mark.parametrize(("inputs", "stride", "dilation"), [(1, 1, 1), (1, 2, 1), (1, 1, 2), (16, 1, 1)])
def test_a_kernels_gradient_is_summed_in_parts(inputs, stride, dilation):
    shapes = (16, 48 * stride, 40 * stride, 64), (5, 3, inputs, 64), (16, 48, 40, 64)
    function = partial(depthwise_gradient, stride=stride, dilation=dilation)
    plan = command("show", "--as=plan", write(function, *shapes))
    assert int(re.search(r"for.all -> %\d+ f32\[(\d+),", plan.stdout)[1]) >= 128
    arrays = [whole_numbers(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    np.testing.assert_array_equal(jitted(function, *arrays), on_xla(function, *arrays))


@pytest.mark.parametrize(
    ("function", "shapes"), [(attend, [(6, 197, 64)] * 3), (mlp, [(512, 128), (128, 512), (512, 128)])]
)
def test_nests_of_rows_with_ragged_tiles_or_cells_are_right(function, shapes):
    arrays = [random(*shape, seed=seed) / 4 for seed, shape in enumerate(shapes)]
    np.testing.assert_allclose(jitted(function, *arrays), on_xla(function, *arrays), atol=1e-4)


@pytest.mark.parametrize(("shape", "axis"), [((30, 20_003), 0), ((9, 3, 30_011), 1), ((12, 2001, 5), 0)], ids=str)
def test_a_concatenation_in_shares_is_right(shape, axis):
    function, x = partial(join_rows, axis=axis), random(*shape)
    assert "points of loop" in command("show", "--as=plan", write(function, shape)).stdout
    np.testing.assert_array_equal(jitted(function, x), on_xla(function, x))


def test_a_scatter_shared_by_destination_takes_its_updates_in_order():
    script = """
        import hashlib, jax, numpy as np
        generator = np.random.default_rng(0)
        for shape, count in (((40_000, 100), (100, 90)), ((3_000_000,), (300_000,))):
            x, u = (generator.standard_normal(s, np.float32) for s in (shape, count + shape[1:]))
            ids = generator.integers(0, 2 * shape[0], count) // generator.choice([1, 1000], count)
            added, last, inside = x.copy(), x.copy(), ids < shape[0]
            np.add.at(added, ids[inside], u[inside])
            last[ids[inside]] = u[inside]
            total = np.asarray(jax.jit(lambda x, i, u: x.at[i].add(u))(x, ids, u))
            np.testing.assert_allclose(total, added, atol=1e-3)
            print(hashlib.sha256(total).hexdigest())
            np.testing.assert_array_equal(jax.jit(lambda x, i, u: x.at[i].set(u))(x, ids, u), last)
    """
    assert len({output_of(script, JAX_PLATFORMS="rabbet", RABBET_THREADS=count) for count in ("1", "5", "64")}) == 1


@pytest.mark.parametrize("shape", [(300_007,), (2, 1 << 18), (100_003, 3), (13, 90_001)], ids=str)
@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_in_parts_is_right(shape, reverse):
    x, axis = whole_numbers(*shape), int(np.argmax(shape))
    flip = (lambda a: np.flip(a, axis)) if reverse else (lambda a: a)
    for ours, numpys in ((lax.cumsum, np.cumsum), (lax.cummax, np.maximum.accumulate)):
        actual = jitted(lambda x, scan=ours: scan(x, axis, reverse), x)
        np.testing.assert_array_equal(actual, flip(numpys(flip(x), axis)))


def test_a_scan_has_the_same_bits_in_one_pass_and_in_two():
    script = """
        import hashlib, jax, jax.numpy as jnp, numpy as np
        from jax import lax
        generator = np.random.default_rng(0)
        def padded(x, axis):
            return jnp.cumsum(jnp.pad(x, 3), axis)
        def latest(x, axis):
            window = [n if i == axis else 1 for i, n in enumerate(x.shape)]
            x, combine = jnp.int32(x / 3), lambda a, b: jnp.where(b == 0, a, b)
            return lax.reduce_window(x, -5, combine, window, (1, 1), [(n - 1, 0) for n in window])
        scans = jnp.cumsum, padded, latest, lax.cumlogsumexp, lambda x, axis: lax.cummax(x, axis, reverse=True)
        scans += lambda x, axis: jnp.cumprod(jnp.exp(1j * x), axis), lambda x, axis: jnp.bfloat16(x).cumsum(axis)
        for shape, axis in (((1, 1 << 20), 1), ((11, 150_001), 1), ((30_011, 70), 0)):
            x = generator.standard_normal(shape, np.float32)
            for scan in scans:
                print(hashlib.sha256(np.asarray(jax.jit(scan, static_argnums=1)(x, axis)).tobytes()).hexdigest())
    """
    assert len({output_of(script, JAX_PLATFORMS="rabbet", RABBET_THREADS=count) for count in ("1", "5", "64")}) == 1


@pytest.mark.parametrize(("shape", "axis"), [((300_007,), 0), ((20, 30_011), 1), ((5003, 130), 0)], ids=str)
def test_a_fold_of_integers_is_cut_only_if_it_is_associative(shape, axis):
    def polynomial_hash(x, axis):
        return lax.reduce(x, np.uint32(1), lambda a, b: a * 31 + b, (axis,))

    def is_whole(fold):
        plan = command("show", "--as=plan", write(lambda x: fold(x.astype("uint32"), axis), shape)).stdout
        return f"reduce over (0:{shape[axis]}" in plan

    assert is_whole(polynomial_hash)
    assert not is_whole(least_and_sum)
    x = np.random.default_rng(0).integers(50, 1 << 32, shape, np.uint32)
    least, total = jitted(partial(least_and_sum, axis=axis), x)
    np.testing.assert_array_equal(least, x.min(axis, initial=100))
    np.testing.assert_array_equal(total, x.sum(axis, np.uint32, initial=7))
    powers = np.cumprod([1] + [31] * shape[axis], dtype=np.uint32)[::-1]
    expected = np.moveaxis(np.insert(x, 0, 1, axis), axis, -1) @ powers
    np.testing.assert_array_equal(jitted(partial(polynomial_hash, axis=axis), x), expected)


@pytest.mark.parametrize("shape", [(300_007,), (3, 1 << 18), (11, 200_003)], ids=str)
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_an_extremum_found_in_parts_is_the_first(shape, name):
    with_nans = random(*shape)
    with_nans[..., [200_001, 77_777]] = np.nan
    worst = np.full(shape, -np.inf if name == "argmax" else np.inf, np.float32)
    last = np.zeros(shape, np.int32)
    last[..., -1] = 1 if name == "argmax" else -1
    for x in (random(*shape), whole_numbers(*shape), whole_numbers(*shape, dtype=np.int8), with_nans, worst, last):
        np.testing.assert_array_equal(jitted(lambda x: getattr(jnp, name)(x, -1), x), getattr(np, name)(x, -1))
        np.testing.assert_array_equal(jitted(lambda x: getattr(jnp, name)(x, 0), x.T), getattr(np, name)(x, -1))


def test_bits_do_not_depend_on_the_threads():
    script = """
        import hashlib, jax, jax.numpy as jnp, numpy as np
        a = np.random.default_rng(0).standard_normal((3, 400, 400), np.float32)
        def work(a):
            b = a @ a.mT + 400 * jnp.eye(400)
            flat = a.ravel()
            factors = jnp.linalg.solve(a, b), jnp.linalg.cholesky(b), jnp.linalg.qr(a[0])
            sums = jnp.cumsum(flat), flat.sum(), jnp.zeros(99).at[jnp.int32(abs(flat) * 9)].add(flat)
            forks = [jnp.tanh(x[:60] @ a[0]) for x in a]
            hidden = jnp.tanh(jax.nn.standardize(flat[:65536].reshape(512, 128)) @ b.ravel()[:65536].reshape(128, 512))
            chain = hidden @ flat[-65536:].reshape(512, 128), a[0].T @ a[1][:, :333] + b[2, 0, :333]
            return factors, sums, forks, chain, jnp.sort(flat), jnp.argsort(a.reshape(3, -1)), jnp.fft.fft2(a)
        print(hashlib.sha256(b"".join(np.asarray(x).tobytes() for x in jax.tree.leaves(jax.jit(work)(a)))).hexdigest())
    """
    settings = {"JAX_PLATFORMS": "rabbet", "RABBET_CACHE": "off"}
    assert len({output_of(script, **settings, RABBET_THREADS=count) for count in ("1", "2", "7", "64")}) == 1


def test_the_profile_predicts_and_names_the_step_that_is_serial():
    def parallel_then_serial(x):
        y = jnp.sin(x) + jnp.exp(x)
        return y, lax.fori_loop(0, 300_000, lambda _, s: jnp.sin(s), y[0])

    options = "run", write(parallel_then_serial, (8_000_000,)), "--use_fake_data", "--profile", "--num_runs=3"
    report = json.loads(command(*options, "--json").stdout)
    prediction = report["prediction"]
    assert [run["cores"] for run in prediction["runs"]] == [1, 2, 8, 64]
    assert report["profile"][prediction["runs"][-1]["limited_by"][0]]["kernel"] == "while"
    assert prediction["bytes"] == pytest.approx(64e6, rel=0.01)
    assert "leaves out memory bandwidth" in command(*options).stdout


def last_nonzero(a, b):
    """An associative combiner that does not commute."""
    return jnp.where(b == 0, a, b)


@pytest.mark.parametrize(
    ("shape", "axis"), [((300_007,), 0), ((2, 1 << 18), 1), ((100_003, 3), 0), ((9, 50_001), 1)], ids=str
)
def test_ordered_parts_keep_their_order(shape, axis):
    x = np.where(random(*shape) > 4, np.arange(np.prod(shape)).reshape(shape), 0).astype(np.float32)
    window = [n if i == axis else 1 for i, n in enumerate(shape)]

    def reduce(x):
        return lax.reduce((x, x), (-1.0, 7.0), lambda a, b: (last_nonzero(a[0], b[0]), a[1] + b[1]), (axis,))

    def scan(x, initial=-1.0, step=1):
        padding = [(n - 1, 0)[::step] for n in window]
        return lax.reduce_window(x, initial, last_nonzero, window, (1,) * x.ndim, padding)

    assert "parallel for" in command("show", "--as=plan", write(reduce, shape)).stdout
    running = np.maximum.accumulate(np.where(x == 0, -1, x), axis)
    last, total = jitted(reduce, x)
    np.testing.assert_array_equal(last, running.take(-1, axis))
    np.testing.assert_array_equal(total, x.sum(axis) + 7)
    np.testing.assert_array_equal(jitted(scan, x), running)
    ahead = np.flip(np.maximum.accumulate(np.flip(x, axis), axis), axis)
    np.testing.assert_array_equal(jitted(partial(scan, initial=0.0, step=-1), x), ahead)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_long_cumlogsumexp_is_right(reverse):
    x, step = random(300_007), -1 if reverse else 1
    expected = np.logaddexp.accumulate(x[::step].astype(np.float64))[::step]
    np.testing.assert_allclose(jitted(partial(lax.cumlogsumexp, reverse=reverse), x), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("shape", [(300_007,), (3, 1 << 18)], ids=str)
def test_a_top_k_in_parts_takes_the_first_of_equals(shape):
    ends_high = random(*shape)
    ends_high[..., -2:] = 9
    for x in (ends_high, np.round(3 * random(*shape)), whole_numbers(*shape, dtype=np.int8)):
        positions = np.argsort(-x, kind="stable")[..., :20]
        values, found = jitted(lambda x: lax.top_k(x, 20), x)
        np.testing.assert_array_equal(found, positions)
        np.testing.assert_array_equal(values, np.take_along_axis(x, positions, -1))
        np.testing.assert_array_equal(jitted(lambda x: lax.top_k(x, 20)[1][..., -1], x), positions[..., -1])
