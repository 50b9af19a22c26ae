"""Kinds of program on which compilers have blown up. Sizes stand in for times, which would vary."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from helpers import command, random, whole_numbers


def compiled(function, *arguments, **options):
    return jax.jit(function, **options).lower(*arguments).compile()


@pytest.mark.generated_code
def test_a_running_sum_of_a_constant_is_linear():
    table = whole_numbers(500_000, dtype=np.int32)
    program = compiled(lambda k: k + lax.cumsum(jnp.asarray(table)), 1)
    assert program.cost_analysis()["flops"] < 10 * table.size
    assert_array_equal(program(1), 1 + table.cumsum())


@pytest.mark.generated_code
def test_a_large_constant_is_not_folded_into_the_program():
    program = compiled(lambda k: jnp.full((2000, 2000), 3.0).at[5, 7].set(1) + k, 1.0)
    assert program.memory_analysis().generated_code_size_in_bytes < 100_000
    assert np.argwhere(np.asarray(program(1.0)) != 4).tolist() == [[5, 7]]


@pytest.mark.generated_code
def test_code_grows_linearly_with_an_unrolled_stencil():
    def diffuse(xp, x, steps):
        for _ in range(steps):
            x = (xp.roll(x, -1) + x + xp.roll(x, 2)) / 3
        return x

    x = random(300)
    short, long = (compiled(lambda x, steps=steps: diffuse(jnp, x, steps), x) for steps in (12, 48))
    sizes = [program.memory_analysis().generated_code_size_in_bytes for program in (short, long)]
    assert sizes[1] < 8 * sizes[0]
    assert_array_equal(long(x), diffuse(np, x, 48))


@pytest.mark.generated_code
def test_a_loop_that_reads_and_updates_its_array_needs_no_second_one():
    def swap_with_next(x, places):
        def step(x, i):
            return lax.dynamic_update_slice(x, lax.dynamic_slice(x, (i,), (2,))[::-1], (i,)), x[i]

        return lax.scan(step, x, places)

    x, places = jnp.arange(100_000), jnp.arange(50)
    program = compiled(swap_with_next, x, places, donate_argnums=0)
    assert program.memory_analysis().temp_size_in_bytes < x.nbytes / 10
    result, seen = program(x, places)
    assert_array_equal(result[:52], [*range(1, 51), 0, 51])
    assert not seen.any()


@pytest.mark.generated_code
def test_the_gradient_of_lookups_in_a_loop_needs_no_second_table():
    def loss(table, tokens):
        return lax.scan(lambda total, t: (total + (table[t] * table[t + 1]).sum(), None), 0.0, tokens)[0]

    table, tokens = whole_numbers(20_000, 16), np.arange(400).reshape(50, 8) * 7 % 101
    program = compiled(jax.grad(loss), table, tokens)
    assert program.memory_analysis().temp_size_in_bytes < table.nbytes / 10
    expected = np.zeros_like(table)
    np.add.at(expected, tokens, table[tokens + 1])
    np.add.at(expected, tokens + 1, table[tokens])
    assert_array_equal(program(table, tokens), expected)


@pytest.mark.generated_code
@pytest.mark.parametrize("count", [1, 50])
def test_deposits_in_a_loop_need_no_second_array(count):
    def deposit(total, amounts, places):
        return lax.scan(lambda t, p: (t + jax.ops.segment_sum(*p, len(t)), None), total, (amounts, places))[0]

    total, amounts, places = whole_numbers(100_000), whole_numbers(30, count), whole_numbers(30, count, dtype=int) + 4
    program = compiled(deposit, total, amounts, places)
    assert program.memory_analysis().temp_size_in_bytes < total.nbytes / 10
    assert_array_equal(program(total, amounts, places), total + np.bincount(places.flat, amounts.flat, len(total)))


@pytest.mark.generated_code
def test_code_grows_linearly_with_a_chain_of_shuffles():
    def interleave(x, rounds):
        for _ in range(rounds):
            x = x.reshape(30, -1).T.ravel()
        return x

    x = random(1500)
    short, long = (compiled(lambda x, rounds=rounds: interleave(x, rounds), x) for rounds in (24, 240))
    sizes = [program.memory_analysis().generated_code_size_in_bytes for program in (short, long)]
    assert sizes[1] < 12 * sizes[0]
    assert_array_equal(long(x), interleave(x, 240))


@pytest.mark.generated_code
def test_pairs_are_not_stored():
    def pull(xp, targets, sources):
        offsets = sources - targets[:, None]
        return (offsets / (1 + (offsets**2).sum(2, keepdims=True))).sum(1)

    points = random(3000, 3)
    program = compiled(lambda points: pull(jnp, points, points), points)
    assert program.memory_analysis().temp_size_in_bytes < len(points) ** 2
    assert_allclose(program(points)[:9], pull(np, points[:9], points.astype(np.float64)), atol=1e-2)


def test_handlers_that_use_threads_do_not_wait_for_each_other():
    a = random(300, 20, 20) + 20 * np.eye(20, dtype=np.float32)
    determinants = jax.jit(lambda a: [jnp.linalg.slogdet(scale * a)[1] for scale in (1, 2, 4)])
    for _ in range(3):
        for scale, result in zip((1, 2, 4), determinants(a), strict=True):
            assert_allclose(result, np.linalg.slogdet(scale * a)[1], rtol=1e-5)


@pytest.mark.generated_code
@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_rolls_of_narrow_elements_need_no_masked_load(dtype):
    """Without AVX-512, such a load takes a branch for each lane."""

    def neighbours(xp, x):
        return sum(xp.roll(x, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-70, -5, -1, 0, 1, 37))

    board = np.random.default_rng(0).integers(0, 10, (50, 300)).astype(dtype)
    function = jax.jit(lambda x: neighbours(jnp, x))
    assert_array_equal(function(board), neighbours(np, board))
    Path("rolls.mlir").write_text(function.lower(board).as_text())
    kernels = command("show", "rolls.mlir", "--as=kernels", RABBET_ISA="avx2").stdout
    operands = re.findall(r"load\.i\d+x\d+ (.*)", kernels)
    assert max(each.count("%") for each in operands) == 2  # An address and an epoch.
