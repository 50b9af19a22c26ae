"""C libraries, compiled ahead of time."""

import platform
import re
import runpy
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rabbet
from exported import Library
from helpers import EXAMPLES, ROOT, assert_same_bits, command, jitted, random, source_line, succeed

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.generated_code]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it emulates other machines on x86-64")

TABLE = random(300, 40)


def call(name, function, *arguments, threads=1):
    library = Library(name)
    assert library["set_threads"](threads) == threads
    results = library.call(function, *arguments)
    assert library["set_threads"](1) == 1
    return results


def needed_by(library):
    return set(re.findall(r"NEEDED.*\[lib(\w+)", succeed("readelf", "-d", library)))


def many_kinds(x):
    y = jax.nn.softmax(x @ TABLE)
    walk = jax.lax.scan(lambda s, row: (jnp.sin(s) + row, s.sum()), jnp.ones(40), y)[1]
    return y, walk, jnp.sort(x), abs(jnp.fft.rfft(x)), jnp.zeros((500, 300)).at[3].set(x[0])


def test_the_example_agrees_with_the_jit_bit_for_bit():
    example = runpy.run_path(str(EXAMPLES / "tracker/tracker.py"))
    example["export"]()
    succeed(
        "cc", "-Wall", "-Werror", "-I.", EXAMPLES / "tracker/main.c", "libtracker.a", "-lm", "-pthread", "-o", "track"
    )
    measurements = np.float32([10.3, 0.5]) + np.float32([0.1, 0.01]) * np.cumsum(random(50, 2), axis=0)
    lines = succeed("./track", input="".join(f"{r:.9g} {b:.9g}\n" for r, b in measurements)).splitlines()
    state = np.float32([9, 5, 0, 0]), np.eye(4, dtype=np.float32)
    for line, measurement in zip(lines, measurements, strict=True):
        state = jitted(example["step"], *state, measurement)
        assert_same_bits(np.float32(line.split()), state[0])
    assert Path("track").stat().st_size < 100_000
    assert needed_by("track") <= {"c", "m"}


def test_constants_routines_and_threads_give_the_jits_bits():
    x = random(200, 300)
    rabbet.export(many_kinds, x, to="kinds", shared=True)
    for threads in (1, 3):
        for actual, expected in zip(call("kinds", many_kinds, x, threads=threads), jitted(many_kinds, x), strict=True):
            assert_same_bits(actual, expected)
    assert needed_by("libkinds.so") <= {"c", "m"}
    symbols = succeed("nm", "-D", "libkinds.so")
    assert set(re.findall(r" [A-TV-Z] (\w+)", symbols)) == {"kinds_run", "kinds_set_threads"}
    assert not re.search("alloc|mmap|_Z", symbols)
    assert "LAPACK" not in Path("kinds.h").read_text()


def test_batched_loops_segments_scans_and_forks_give_the_jits_bits():
    def irregular(starts, values, ids):
        def settle(x):
            return jax.lax.while_loop(lambda x: x.max() > 0.01, lambda x: jnp.tanh(x) * 0.9, x)

        sums = jax.ops.segment_sum(values, ids, 500)
        sorted_sums = jax.ops.segment_sum(values[:, 0], ids.sort(), 500, indices_are_sorted=True)
        forks = jnp.sin(values[:3000]), jnp.cos(values[:2000])
        return jax.vmap(settle)(starts), sums, sorted_sums, jnp.cumsum(values.ravel()), *forks

    arguments = random(2000, 3), random(20_000, 16), np.int32(abs(random(20_000)) * 100)
    rabbet.export(irregular, *arguments, to="irregular", shared=True)
    for threads in (1, 3):
        results = call("irregular", irregular, *arguments, threads=threads)
        for actual, expected in zip(results, jitted(irregular, *arguments), strict=True):
            assert_same_bits(actual, expected)


def test_a_sink_is_left_out():
    def with_sink(x):
        jax.lax.dce_sink(jnp.cos(x), prevent_mlir_dce=True)
        return -x

    x = random(3)
    rabbet.export(with_sink, x, to="sink", shared=True)
    assert_same_bits(call("sink", with_sink, x)[0], -x)


def test_solves_and_small_spectra_need_only_libc_and_give_the_jits_bits():
    def solve(a, small):
        return jnp.linalg.solve(a, a), jnp.linalg.cholesky(a @ a.T + jnp.eye(300)), jnp.linalg.eigvalsh(small)

    arguments = random(300, 300), random(50, 5, 5)
    rabbet.export(solve, *arguments, to="solve", shared=True)
    for threads in (1, 3):
        results = call("solve", solve, *arguments, threads=threads)
        for actual, expected in zip(results, jitted(solve, *arguments), strict=True):
            assert_same_bits(actual, expected)
    assert needed_by("libsolve.so") <= {"c", "m"}
    assert "LAPACK" not in Path("solve.h").read_text()


def test_large_eigenproblems_call_lapack():
    def factorise(a):
        return jnp.linalg.solve(a, a[0]), jnp.linalg.eigvalsh(a + a.T), jnp.sort(abs(jnp.linalg.eigvals(a)))

    a = random(100, 100) + 20 * np.eye(100, dtype=np.float32)
    rabbet.export(factorise, a, to="factors", shared=True)
    assert "it needs LAPACK" in Path("factors.h").read_text()
    for actual, expected in zip(call("factors", factorise, a), jitted(factorise, a), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


def test_an_svd_of_a_matrix_with_an_infinity_gives_nans():
    def singular_values(a):
        return jnp.linalg.svd(a)[1]

    values = np.arange(30, 0, -1)
    batch = np.float32([np.ones((30, 30)), np.diag(values)])
    batch[0, 0, 0] = np.inf
    rabbet.export(singular_values, batch, to="svd", shared=True)
    # Above 25 rows LAPACK scales the matrix, which rounds.
    np.testing.assert_allclose(call("svd", singular_values, batch)[0], [[np.nan] * 30, values], rtol=3e-7)


def test_a_thread_with_a_small_stack_can_call_it():
    def function(x):
        for _ in range(4):
            x = jax.nn.softmax(jnp.sin(x) * 3) * 100
        return jnp.sort(x) + abs(jnp.fft.fft(x))

    x = random(512, 1024)
    rabbet.export(function, x, to="rows", shared=True)
    kilobytes = int(re.search(r"up to (\d+) kB of stack", Path("rows.h").read_text())[1])
    assert kilobytes < 80
    previous = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(1) as thread:
            results = [thread.submit(call, "rows", function, x, threads=threads).result()[0] for threads in (1, 3)]
    finally:
        threading.stack_size(previous)
    assert_same_bits(np.array(results), np.array([jitted(function, x)] * 2))


def test_the_header_names_and_shapes_each_array():
    def step(state, gain, default, I, flags, spectrum, nothing):  # noqa: E741
        return {"p */ #error": state["p"] * gain, "v": state["v"].sum()}

    state = {"p": np.zeros((2, 3), np.float32), "v": np.zeros(4, jnp.bfloat16)}
    others = np.int8(1), np.zeros(1, np.uint32), np.zeros(2, bool), np.complex64(1), np.zeros((0, 2), np.float32)
    rabbet.export(step, state, 1.0, *others, to="out/my-filter")
    assert re.findall(r"^    (.*?),? +/\*", Path("out/my-filter.h").read_text(), re.M) == [
        "const float state_p[2][3]",
        "const uint16_t state_v[4]",
        "float gain",
        "int8_t default_",
        "const uint32_t I_[1]",
        "const bool flags[2]",
        "const float spectrum[2]",
        "const float *nothing",
        "float result_p_error[2][3]",
        "uint16_t *result_v",
        "void *workspace",
    ]
    succeed("cc", "-std=c99", "-pedantic", "-Werror", "-include", "complex.h", "-fsyntax-only", "out/my-filter.h")


def test_several_libraries_link_into_one_program_with_cmake():
    for name, op in (("up", "LT"), ("down", "GT")):
        Path("p.hlo").write_text(f"""
            before {{ a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = compare(a, b), direction={op} }}
            ENTRY e {{ x = f32[100] parameter(0)  ROOT y = f32[100] sort(x), dimensions={{0}}, to_apply=before }}""")
        command("compile", "p.hlo", "-o", f"a folder/{name}")
    assert "const float x[100]" in Path("a folder/up.h").read_text()
    Path("main.c").write_text("""#include "up.h"
        #include "down.h"
        static char workspace[UP_WORKSPACE_BYTES + DOWN_WORKSPACE_BYTES];
        int main(void) {
          float x[100] = {1, -2, 3}, a[100], b[100];
          if (up_run(x, a, 0) != UP_NO_WORKSPACE || up_run(x, a, workspace) || down_run(x, b, workspace)) return 2;
          return a[0] != -2 || b[0] != 3;
        }""")
    Path("CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.22)
        project(both C)
        find_package(up REQUIRED PATHS "a folder")
        find_package(down REQUIRED PATHS "a folder")
        add_executable(both main.c)
        target_link_libraries(both up::up down::down)""")
    succeed("cmake", "-G", "Ninja", "-B", "build")
    succeed("cmake", "--build", "build")
    succeed("build/both")


def run_emulated(compiler, *emulator):
    """Links libk.a, of `many_kinds`, to a program that reads and writes raw floats. Its status is the call's."""
    Path("main.c").write_text("""#include <stdio.h>
        #include "k.h"
        float x[200][300];
        struct { float a[200][40], b[200], c[200][300], d[200][151], e[500][300]; } y;
        char workspace[K_WORKSPACE_BYTES];
        int main(void) {
          if (!fread(x, sizeof x, 1, stdin) || k_set_threads(2) != 2) return 9;
          int status = k_run(x, y.a, y.b, y.c, y.d, y.e, workspace);
          fwrite(&y, sizeof y, 1, stdout);
          return status;
        }""")
    succeed(compiler, "-static", "main.c", "libk.a", "-lm", "-pthread")
    return subprocess.run([*emulator, "./a.out"], input=random(200, 300).tobytes(), capture_output=True)


def assert_many_kinds(done):
    assert done.returncode == 0
    expected = np.concatenate([result.ravel() for result in jitted(many_kinds, random(200, 300))])
    np.testing.assert_allclose(np.frombuffer(done.stdout, np.float32), expected, rtol=1e-4, atol=1e-4)


@on_x86
def test_aarch64_runs_under_qemu():
    rabbet.export(many_kinds, random(200, 300), to="k", target="aarch64-linux-gnu")
    assert "aarch64-unknown-linux-gnu, generic" in Path("k.h").read_text()
    assert_many_kinds(run_emulated("aarch64-linux-gnu-gcc", "qemu-aarch64", "-cpu", "cortex-a53"))


def output_on_aarch64(hlo, main, *options):
    Path("k.hlo").write_text(hlo)
    command("compile", "k.hlo", "-o", "k", "--target", "aarch64", *options)
    Path("main.c").write_text(f"""#include <stdio.h>
        #include "k.h"
        char workspace[K_WORKSPACE_BYTES + 1];
        int main(void) {{ {main} }}""")
    succeed("aarch64-linux-gnu-gcc", "-static", "main.c", "libk.a", "-lm", "-pthread")
    return succeed("qemu-aarch64", "./a.out")


@on_x86
def test_a_negated_fma_keeps_the_sign_of_zero_on_aarch64():
    # A long fold is scalar code that LLVM optimises.
    hlo = """step { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = negate(fma(a, b, a)) }
        ENTRY e {
          x = f32[] parameter(0)  y = f32[] parameter(1)  terms = f32[10000] broadcast(y), dimensions={}
          ROOT z = reduce(terms, x), dimensions={0}, to_apply=step
        }"""
    assert output_on_aarch64(hlo, 'float z; k_run(0, -1, &z, workspace); printf("%g", z);') == "-0"


@on_x86
def test_narrowing_keeps_every_lane_on_aarch64():
    # This type is rounded in 64-bit lanes. Its byte is a biased exponent, here that of a letter.
    main = """float x[7];
        uint8_t y[8] = {0};
        for (int i = 0; i < 7; ++i) x[i] = __builtin_ldexpf(1, 'a' + i - 127);
        k_run(x, y, workspace);
        printf("%s", (char *)y);"""
    assert output_on_aarch64("ENTRY e { x = f32[7] parameter(0)  ROOT y = f8e8m0fnu[7] convert(x) }", main) == "abcdefg"


@on_x86
@pytest.mark.parametrize(("cpu", "instruction"), [("neoverse-n1", "sdot"), ("neoverse-v1", "smmla")])
def test_a_product_of_bytes_runs_on_the_dot_instructions_of_aarch64(cpu, instruction):
    hlo = """ENTRY e { a = u8[50,700] parameter(0)  b = s8[700,70] parameter(1)
        ROOT c = s32[50,70] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0} }"""
    main = """static uint8_t a[50 * 700];
        static int8_t b[700 * 70];
        static int32_t c[50 * 70];
        for (int i = 0; i < sizeof a; ++i) a[i] = i * 37 % 256;
        for (int i = 0; i < sizeof b; ++i) b[i] = i * 11 % 255 - 128;
        k_run(a, b, c, workspace);
        for (int i = 0; i < 50 * 70; ++i) printf("%d ", c[i]);"""
    a, b = np.arange(50 * 700).reshape(50, 700) * 37 % 256, np.arange(700 * 70).reshape(700, 70) * 11 % 255 - 128
    assert output_on_aarch64(hlo, main, "--cpu", cpu).split() == [str(x) for x in (a @ b).flat]
    assert instruction in succeed("aarch64-linux-gnu-objdump", "-d", "libk.a")


@on_x86
def test_a_product_of_halves_runs_on_the_matrix_instruction_of_aarch64():
    hlo = """ENTRY e { a = f32[51,701] parameter(0)  b = f32[701,70] parameter(1)
        ROOT c = f32[51,70] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0},
            algorithm=dot_bf16_bf16_f32 }"""
    main = """static float a[51 * 701], b[701 * 70], c[51 * 70];
        for (int i = 0; i < 51 * 701; ++i) a[i] = i * 37 % 101;
        for (int i = 0; i < 701 * 70; ++i) b[i] = i * 11 % 255 - 128;
        k_run(a, b, c, workspace);
        for (int i = 0; i < 51 * 70; ++i) printf("%d ", (int)c[i]);"""
    a, b = np.arange(51 * 701).reshape(51, 701) * 37 % 101, np.arange(701 * 70).reshape(701, 70) * 11 % 255 - 128
    assert output_on_aarch64(hlo, main, "--cpu", "neoverse-v1").split() == [str(x) for x in (a @ b).flat]
    assert "bfmmla" in succeed("aarch64-linux-gnu-objdump", "-d", "libk.a")


@on_x86
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_a_library_asks_for_amx_only_if_it_uses_it(dtype):
    x = np.ones((64, 512), dtype)
    rabbet.export(
        lambda x: jnp.matmul(x, x.T, preferred_element_type=jnp.zeros((), dtype).sum().dtype),
        x,
        to="k",
        cpu="sapphirerapids",
    )
    assert ("amx-tile" in Path("k.h").read_text()) == (dtype == np.int8)


@on_x86
def test_constant_weights_are_exported_packed():
    w = (np.arange(700 * 144).reshape(700, 144) * 11 % 255 - 128).astype(np.float32)
    hlo = f"""ENTRY e {{ a = f32[16,700] parameter(0)
        b = f32[700,144] constant({str(w.tolist()).replace("[", "{").replace("]", "}")})
        ROOT c = f32[16,144] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}} }}"""
    main = """static float a[16 * 700], c[16 * 144];
        for (int i = 0; i < 16 * 700; ++i) a[i] = i % 7;
        k_run(a, c, workspace);
        for (int i = 0; i < 16 * 144; ++i) printf("%d ", (int)c[i]);"""
    a = np.arange(16 * 700).reshape(16, 700) % 7
    assert output_on_aarch64(hlo, main).split() == [str(int(x)) for x in (a @ w).flat]
    library = Path("libk.a").read_bytes()
    assert w[:4, :16].tobytes() in library
    assert w[:2].tobytes() not in library


@on_x86
def test_a_cpu_without_the_features_gets_an_error_code():
    rabbet.export(many_kinds, random(200, 300), to="k", cpu="x86-64-v2")
    assert_many_kinds(run_emulated("cc", "qemu-x86_64", "-cpu", "Nehalem"))
    assert run_emulated("cc", "qemu-x86_64", "-cpu", "core2duo").returncode == 1
    assert "K_UNSUPPORTED_CPU = 1" in Path("k.h").read_text()


def test_a_host_callback_is_refused_with_its_line():
    def talkative(x):
        jax.debug.print("{}", x)
        return x

    with pytest.raises(rabbet.Error, match=source_line(talkative, "print") + ".*host callback needs Python"):
        rabbet.export(talkative, 1.0, to="talk")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("flags", "environment", "message"),
    [
        (["-o", "a;b"], {}, "must start with a letter"),
        (["-o", "a", "--cpu", "pentium"], {}, 'CPU named "pentium"'),
        (["-o", "a", "--target", "x86_64-apple-darwin"], {}, "the target must be"),
        (["-o", "a"], {"RABBET_CXX": "no-such-compiler"}, "cannot run no-such-compiler.*apt-get install g"),
        (["-o", "a"], {"RABBET_CXX": shutil.which("false")}, "false failed"),
        (["-o", "p.hlo/a"], {}, "cannot write this file"),
    ],
)
def test_what_cannot_be_done_is_explained(flags, environment, message):
    Path("p.hlo").write_text("ENTRY e { ROOT x = f32[] parameter(0) }")
    assert re.search(message, command("compile", "p.hlo", *flags, status=1, **environment).stderr)
    assert [path.name for path in Path().iterdir()] == ["p.hlo"]


@pytest.mark.parametrize("compiler", ["c++", "aarch64-linux-gnu-g++"])
def test_the_systems_compiler_takes_every_routine(compiler):
    if shutil.which(compiler) is None:
        pytest.skip(f"there is no {compiler}")
    succeed(compiler, "-std=c++20", "-fsyntax-only", f"-I{ROOT}/src", ROOT / "src/support/vector/baseline.cc")
