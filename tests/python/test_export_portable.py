"""Portable C, on this machine and on a microcontroller, and WebAssembly under Node."""

import json
import re
import runpy
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rabbet
from exported import STRICT, Library, with_open_batch
from helpers import EXAMPLES, ROOT, assert_same_bits, jitted, random, source_line, succeed

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.generated_code]

MEASUREMENTS = np.float32([10.3, 0.5]) + np.float32([0.1, 0.01]) * np.cumsum(random(50, 2), axis=0)


@pytest.fixture
def clang(monkeypatch):
    monkeypatch.setenv("RABBET_CLANG", shutil.which("clang-19") or "clang")


def export_tracker(target):
    """Gives the JIT's estimates."""
    example = runpy.run_path(str(EXAMPLES / "tracker/tracker.py"))
    example["export"](target)
    states = [(np.float32([9, 5, 0, 0]), np.eye(4, dtype=np.float32))]
    for measurement in MEASUREMENTS:
        states.append(jitted(example["step"], *states[-1], measurement))
    return np.array([mean for mean, _ in states[1:]])


def node(script):
    return succeed("node", "--input-type=module", "-e", 'import { load } from "./m.mjs";' + script)


def test_the_tracker_fits_a_cortex_m4_and_has_the_jits_bits():
    expected = export_tracker("c")
    board = EXAMPLES / "tracker/cortex_m4"
    cpu = "-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"
    link = "-nostartfiles", "--specs=nano.specs", "-T", board / "board.ld", "-lm"
    succeed("arm-none-eabi-gcc", *STRICT, "-O2", *cpu, "-I.", board / "main.c", "tracker.c", *link)
    MEASUREMENTS.tofile("measurements.bin")
    succeed("qemu-system-arm", "-M", "mps2-an386", "-nographic", "-semihosting", "-kernel", "a.out", input="")
    words = np.fromfile("estimates.bin", np.uint32)
    assert_same_bits(words[:-1].view(np.float32).reshape(-1, 4), expected)
    assert 0 < words[-1] <= int(re.search(r"(\d+) bytes of stack", Path("tracker.h").read_text())[1]) < 2000


def test_the_tracker_has_the_jits_bits_under_node(clang):
    expected = export_tracker("wasm32")
    shutil.copy(EXAMPLES / "tracker/track.mjs", ".")
    lines = succeed("node", "track.mjs", input="".join(f"{r:.9g} {b:.9g}\n" for r, b in MEASUREMENTS)).splitlines()
    assert_same_bits(np.float32([line.split() for line in lines]), expected)


@pytest.mark.parametrize("flags", [[], ["-DRABBET_NO_VECTORS"]])
def test_math_functions_have_the_jits_bits_without_an_fma(flags, x64):
    def functions(*arrays):
        return [jnp.stack([jnp.sin(x * 1e3), jnp.exp(x), jnp.log(abs(x)), jnp.tanh(x)]) for x in arrays]

    arrays = random(300) * 9, random(300, dtype=np.float64) * 9
    rabbet.export(functions, *arrays, to="math", target="c")
    for actual, expected in zip(
        Library("math", *flags).call(functions, *arrays), jitted(functions, *arrays), strict=True
    ):
        assert_same_bits(actual, expected)


def test_the_arithmetic_that_c_may_lack_is_exact():
    succeed("cc", "-O1", f"-I{ROOT}/src", ROOT / "tests/support/portable_arithmetic.c", "-lm")
    assert succeed("./a.out") == ""


def test_sorts_transforms_and_solves_need_no_routines():
    def heavy(a, z):
        factor = jnp.linalg.cholesky(a @ a.T + jnp.eye(12))
        solves = jnp.linalg.solve(a, a[0]), jnp.linalg.det(a / 6), jnp.linalg.solve(z, z[:, :, ::-1])
        return jnp.sort(a, axis=0), jax.lax.top_k(a, 3)[1], jnp.fft.rfft(a), factor, *solves

    a = np.roll(random(12, 12) + 6 * np.eye(12, dtype=np.float32), 5, axis=0)
    z = random(2, 3, 3, dtype=np.complex64)
    rabbet.export(heavy, a, z, to="heavy", target="c")
    for actual, expected in zip(Library("heavy").call(heavy, a, z), jitted(heavy, a, z), strict=True):
        assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    assert not re.search("alloc|pthread|mmap|_Z", succeed("nm", "-u", "libheavy.so"))


def test_what_portable_code_lacks_is_refused_with_its_line():
    def spectrum(a):
        return jnp.linalg.eigvalsh(a)

    with pytest.raises(rabbet.Error, match=source_line(spectrum, "eigvalsh") + ".*no routine for this"):
        rabbet.export(spectrum, random(5, 5), to="m", target="c")
    with pytest.raises(rabbet.Error, match="needs a Linux target"):
        rabbet.export(jnp.sin, 1.0, to="m", target="c", shared=True)
    with pytest.raises(rabbet.Error, match="function called load_f32 of its own"):
        rabbet.export({"f32": (jnp.sin, 1.0)}, to="load", target="c")
    assert not list(Path().iterdir())


def test_javascript_gets_typed_arrays_and_clear_errors(clang, x64):
    table = random(40, 3)

    def layer(x, function, flag):
        return {"y */ `${0}`": jnp.where(flag, x @ table, 0), "z": jnp.int64(x[:, 0]) * function}

    x = np.float32(np.arange(120).reshape(3, 40) / 7)
    functions = {"layer": (layer, *with_open_batch(x), np.int64(1), True), "total": (lambda x: (x @ table).sum(), x)}
    rabbet.export(functions, to="m", target="wasm32", weights_file=True)
    output = node(f"""const m = await load(), x = {x.ravel().tolist()};
        const [y, z] = m.layer(x, 2n ** 40n, true);
        console.log(JSON.stringify([[...y], [...z].map(String), m.total(x), m.layer([], 1, 0)[0].length]));
        const attempts = [() => m.total([1]), () => m.layer(x.slice(1), 1, 1), () => m.total([x]), () => m.total(),
                          () => load({{ weights: new Uint8Array(99) }})];
        for (const attempt of attempts) await (async () => attempt())().catch((e) => console.log(e.message));""")
    (y, z, total, none), errors = json.loads(output.splitlines()[0]), output.splitlines()[1:]
    assert_allclose(np.reshape(y, (3, 3)), x @ table, rtol=1e-5)
    assert (z, total, none) == ([str(int(first) << 40) for first in x[:, 0]], pytest.approx((x @ table).sum(), 1e-5), 0)
    assert errors == [
        "x of total must be of length 120, not 1",
        "x of layer must be of length 120, not 119",
        "x of total must be a flat array",
        "total takes 1 arguments, but was given 0",
        "these are not the weights of m.wasm, or they are damaged",
    ]
    declared = (
        '"layer"(x: ArrayLike<number>, $function: bigint, flag: boolean | number): [Float32Array, BigInt64Array];'
    )
    assert declared in Path("m.d.mts").read_text()


def test_the_pendulums_of_the_page_swing_as_under_the_jit(clang):
    advance = runpy.run_path(str(EXAMPLES / "pendulums/pendulums.py"), run_name="__main__")["advance"]
    Path("pendulums.mjs").rename("m.mjs")
    states = random(70, 4)
    output = node(f"""const states = Float32Array.from({states.ravel().tolist()});
        const masses = (await load()).run(states, 9.75);
        console.log(states.join(" "), masses.join(" "));""")
    expected = np.concatenate([result.ravel() for result in jitted(advance, states, np.float32(9.75))])
    assert_same_bits(np.float32(output.split()), expected)
