"""Libraries with an open batch, with several functions, and with their weights in a file."""

import ctypes
import os
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rabbet
from exported import Library, with_open_batch
from helpers import assert_same_bits, command, jitted, random, source_line

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.generated_code]

WIDE, NARROW = random(600, 520) / 25, random(520, 5, seed=1) / 25
TARGETS = {"native": {"shared": True}, "c": {"target": "c"}}


def network(x):
    return jnp.tanh(x @ WIDE) @ NARROW


def classify(x, labels, scales):
    scores = jax.nn.log_softmax(network(x) * scales)
    return scores, scores[jnp.arange(labels.shape[0]), labels]


def statistics(x):
    settled = jax.vmap(lambda v: jax.lax.while_loop(lambda v: v.max() > 0.1, lambda v: v * 0.9, v))(x[:, :3])
    recurrent = jax.lax.scan(lambda h, column: (jnp.sin(h) + column, None), x[:, 0], x.T[:5])[0]
    largest = jnp.take_along_axis(x, x.argmax(axis=1)[:, None], axis=1)
    return x.var(axis=1), jnp.cumsum(x, axis=1), jnp.sort(x)[:, 7], settled, recurrent, largest


def slices_of(library):
    return [int(rows) for rows in re.search(r"slices of ([\d, ]+) ", library.header)[1].split(",")]


def check_rows(library, function, batched, shared=()):
    """Each run of rows must have the bits that it has in the whole batch, on any number of threads."""
    rows = len(batched[0])
    whole = library.call(function, *batched, *shared, count=rows)
    for actual, expected in zip(whole, jax.tree.leaves(jitted(function, *batched, *shared)), strict=True):
        assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)
    for threads in (3, 1) if "set_threads" in library.header else (1,):
        if "set_threads" in library.header:
            library["set_threads"](threads)
        for first, count in (0, rows), (5, 1), (3, 7), (1, 64), (2, 100):
            part = library.call(function, *(x[first : first + count] for x in batched), *shared, count=count)
            for actual, expected in zip(part, whole, strict=True):
                assert_same_bits(actual, expected[first : first + count])


@pytest.mark.parametrize("target", TARGETS)
def test_a_row_of_a_network_has_the_same_bits_in_any_batch(target):
    batched, scales = (random(300, 600), np.int32(np.arange(300) % 5)), random(5)
    rabbet.export(classify, *with_open_batch(*batched), scales, to="net", weights_file=True, **TARGETS[target])
    library = Library("net")
    weights = Path("net.weights").read_bytes()
    assert (
        library["use_weights"](weights, len(weights)) if target == "c" else library["load_weights"](b"net.weights")
    ) == 0
    check_rows(library, classify, batched, [scales])
    assert len(weights) < 1.2 * WIDE.nbytes
    assert max(slices_of(library)) > 1
    assert re.findall(r"^    (.*?),? +/\*", library.header, re.M)[:4] == [
        "size_t count",
        "const float x[][600]",
        "const int32_t labels[]",
        "const float scales[5]",
    ]


def test_sums_sorts_and_loops_have_the_same_bits_in_any_batch():
    x = random(700, 150)
    rabbet.export(statistics, *with_open_batch(x), to="rows", shared=True)
    check_rows(Library("rows"), statistics, [x])


def test_a_donated_batch_is_updated_in_place_in_slices_of_several_sizes():
    x = random(1000, 3)
    rabbet.export(lambda count: jnp.sin(count), *with_open_batch(x), to="sine", shared=True, donate_argnums=0)
    library = Library("sine")
    assert len(slices_of(library)) == 2
    for count in 0, 1, 40, 999:
        state = x.copy()
        assert library.status_of("run", [state], count) == 0
        assert_same_bits(state, np.concatenate([jitted(jnp.sin, x)[:count], x[count:]]))


def mixers():
    return [
        lambda x: x - x.mean(axis=0),
        lambda x: jnp.cumsum(x, axis=0),
        lambda x: x[::-1],
        lambda x: x + x[:1],
        lambda x: (x @ x.T) @ x,
        lambda x: x + jnp.arange(x.shape[0])[:, None],
        lambda x: x / x.shape[0],
        lambda x: x * jnp.minimum(x.shape[0], 20),
        lambda x: x * jnp.minimum(jnp.float32(x.shape[0]), 20),
        lambda x: jnp.where(jnp.int32(x.shape[0]) == 7, x, -x),
        lambda x: jax.lax.fori_loop(0, x.shape[0], lambda _, x: x / 2, x),
        lambda x: jax.lax.while_loop(lambda x: (x > 1).any(), lambda x: x / 2, x),
    ]


@pytest.mark.parametrize("number", range(len(mixers())))
def test_a_program_that_mixes_rows_is_refused_with_its_line(number):
    function = mixers()[number]
    with pytest.raises(rabbet.Error, match=source_line(function, "lambda") + ".*cannot be left open"):
        rabbet.export(function, *with_open_batch(random(1, 4)), to="mixed", target="c")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("shape", "function", "message"),
    [
        ("3, n", jnp.sin, r"only a first axis.*argument x is f32\[3,10007\]"),
        ("n, 3", jnp.transpose, "only a first axis.*result"),
        ("n, 3", lambda x: (x, jnp.ones(2)), "result 1 is f32.2. for any batch"),
    ],
)
def test_only_a_first_axis_can_be_open(shape, function, message):
    with pytest.raises(rabbet.Error, match=message):
        rabbet.export(function, jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32), to="m", target="c")


def test_functions_share_one_packed_copy_of_their_weights():
    def slope(x):
        return jax.grad(lambda x: network(x).sum())(x)

    many, one = random(128, 600), random(1, 600)
    functions = {"decode": (network, one), "prefill": (network, many), "slope": (slope, many)}
    rabbet.export(functions, to="model", shared=True)
    library = Library("model")
    for name, (function, x) in functions.items():
        assert_allclose(library.call(function, x, function=name)[0], jitted(function, x), rtol=1e-4, atol=1e-5)
    contents = Path("libmodel.so").read_bytes()
    assert len(contents) < 1.3 * WIDE.nbytes
    assert WIDE[0, :8].tobytes() in contents
    assert WIDE[0].tobytes() not in contents


def test_the_command_makes_a_function_of_each_file():
    x = random(5, 3)
    Path("twice.mlir").write_text(jax.jit(lambda x: 2 * x).lower(x).as_text())
    Path("any-rows.jax").write_bytes(jax.export.export(jax.jit(jnp.abs))(*with_open_batch(x)).serialize())
    command("compile", "twice.mlir", "any-rows.jax", "-o", "both", "--target", "c")
    library = Library("both")
    assert_same_bits(library.call(jnp.abs, x, function="twice")[0], 2 * x)
    assert_same_bits(library.call(jnp.abs, x, function="any_rows", count=5)[0], abs(x))
    assert "another function called twice" in command("compile", "twice.mlir", "twice.mlir", "-o", "a", status=1).stderr


def test_a_bad_file_of_weights_is_an_error_code():
    x = random(2, 520)
    rabbet.export(lambda x: x @ -NARROW, x, to="other", target="c", weights_file=True)
    rabbet.export(lambda x: x @ NARROW, x, to="model", shared=True, weights_file=True)
    library, good = Library("model"), Path("model.weights").read_bytes()
    names = {int(code): name for name, code in re.findall(r"MODEL_(\w+) = (\d)", library.header)}

    def load(contents):
        Path("bad").write_bytes(contents)
        return names[library["load_weights"](b"bad")]

    def run():
        return names[library.status_of("run", [x, np.empty((2, 5), np.float32)])]

    assert run() == "NO_WEIGHTS"
    assert library["load_weights"](b"model.weights") == 0
    os.mkfifo("pipe")
    assert {names[library["load_weights"](path)] for path in (b"missing", b".", b"pipe")} == {"UNREADABLE_WEIGHTS"}
    assert {load(Path("other.weights").read_bytes()), load(good[:8] + b"\2" + good[9:])} == {"WRONG_WEIGHTS"}
    flipped = good[:999] + bytes([good[999] ^ 0x80]) + good[1000:]
    assert set(map(load, [b"", good[:30], good[:-64], good + b"\0", flipped])) == {"DAMAGED_WEIGHTS"}
    assert_allclose(library.call(lambda x: x @ NARROW, x)[0], x @ NARROW, atol=1e-5)
    assert library["load_weights"](ctypes.c_char_p()) == 0
    assert run() == "NO_WEIGHTS"


def test_compile_takes_any_shapes_that_a_symbolic_program_allows():
    shape = jax.export.symbolic_shape("n, m", constraints=["m >= 2"])
    exported = jax.export.export(jax.jit(lambda x, k: k * x.sum(axis=0)))(jax.ShapeDtypeStruct(shape, np.float32), 1.0)
    Path("sums").write_bytes(exported.serialize())
    sums = rabbet.compile("sums")
    Path("sums").unlink()
    assert [parameter.shape for parameter in sums.parameters] == [(-1, -1), ()]
    for rows, columns in (1, 2), (5, 3), (1, 2):
        assert sums([[1] * columns] * rows, 2).tolist() == [2 * rows] * columns
    assert sums._compile_for.cache_info().misses == 2
    with pytest.raises(rabbet.Error, match="m >= 2"):
        sums([[1]], 2)
    with pytest.raises(TypeError, match=r"must be float32\[-1, -1\], but is float32\[3\]"):
        sums(random(3), 2)
