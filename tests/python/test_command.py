"""The `rabbet` command, on text and on NumPy's files."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from helpers import command, random

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SUM = "HloModule sum\nENTRY e {\n x = f32[2] parameter(0)\n y = f32[2] parameter(1)\n ROOT z = f32[2] add(x, y)\n}\n"

# All its ops are exactly rounded but tanh, whose last bit differs here and there from the interpreter's.
LOOP = """HloModule loop
goes_on {
  s = (s32[], f32[64], f32[64]) parameter(0)
  i = s32[] get-tuple-element(s), index=0
  ROOT c = pred[] compare(i, s32[] constant(30)), direction=LT
}
step {
  s = (s32[], f32[64], f32[64]) parameter(0)
  i = s32[] get-tuple-element(s), index=0
  x = f32[64] get-tuple-element(s), index=1
  y = f32[64] get-tuple-element(s), index=2
  p = f32[64] multiply(x, x)
  q = f32[64] subtract(p, y)
  d = f32[64] tanh(q), metadata={op_name="<b>tanh"}
  ROOT t = (s32[], f32[64], f32[64]) tuple(add(i, s32[] constant(1)), negate(d), y)
}
ENTRY e {
  x = f32[64] parameter(0)
  y = f32[64] parameter(1)
  s = (s32[], f32[64], f32[64]) tuple(s32[] constant(0), negate(x), negate(y))
  w = (s32[], f32[64], f32[64]) while(s), condition=goes_on, body=step
  r = f32[64] get-tuple-element(w), index=1
  ROOT a = f32[64] abs(r)
}
"""


def write(name: str, contents: str) -> str:
    Path(name).write_text(contents)
    return name


def program(body: str) -> str:
    return write("p", f"HloModule m\nENTRY e {{\n{body}\n}}\n")


def values_of(*arguments: str) -> list[list[float]]:
    return [array["values"] for array in json.loads(command("run", "--json", "--full", *arguments).stdout)["results"]]


def test_each_line_names_its_file_and_a_failure_stops_nothing() -> None:
    chunk = (
        "func.func @{}() -> tensor<i8> {{\n %c = stablehlo.constant dense<{}> : tensor<i8>\n return %c : tensor<i8>\n}}"
    )
    write("a", "\n// -----\n".join([chunk.format("one", 1), chunk.format("bad", "x"), chunk.format("two", 2)]))
    write("b", "e {\n\tx = f32[] constant(1)\n\ty = f32[] negate(z)\n}")
    write("c", "\ufeffe {\r\n x = (f32[], s8[2]) constant((1.5, {2, 3}))\r\n}")
    done = command("run", "a", "b", "missing", "c", status=1)
    assert done.stdout == "a: one :: s8[]:1\na: two :: s8[]:2\nc: e :: (f32[], s8[2]):(1.5, {2, 3})\n"
    assert done.stderr.startswith("a:7:")
    assert done.stderr.endswith(
        "b:3:19: error: no instruction before this is named 'z'\n y = f32[] negate(z)\n                  ^\n"
        "missing: error: cannot read this file: No such file or directory\n"
    )


def test_flags_take_underscores_dashes_and_values() -> None:
    file = program("x = s32[40] iota(), iota_dimension=0")
    assert command("run", file).stdout == "p: m :: s32[40]:{0, 1, 2, 3, ..., 36, 37, 38, 39}\n"
    assert "19, 20" in command("run", file, "--full", "--compile-only=false").stdout
    assert re.fullmatch(
        r"p: m: compiled in \S+ .?s\n", command("run", file, "--compile_only", RABBET_CACHE="off").stdout
    )
    timed = command("run", file, "--print_result=false", "--num_runs=3", "--intra_op_thread_pool_size", "1")
    assert re.fullmatch(r"p: m: compiled in .* \(the median of 3; .*\)\n", timed.stdout)
    for misuse in ("--num_runs=0", "--backend=tpu", "--disable-pass=lay-out", "--fake_infeed_shape=f32["):
        assert misuse.split("=")[0].replace("_", "-") in command("run", file, misuse, status=2).stderr


def test_arrays_pass_through_numpy_files_unchanged() -> None:
    arrays = {
        "f32[2,3,4]": np.asfortranarray(random(2, 3, 4)),
        "c128[3]": random(3, dtype=np.complex128).astype(">c16"),
        "bf16[5]": random(5).astype(ml_dtypes.bfloat16),
        "s4[3]": np.int8([-8, -1, 7]),
        "pred[]": np.bool_(True),
        "u64[0,2]": np.zeros((0, 2), np.uint64),
    }
    first, *rest = arrays.values()
    np.save("first.npy", first)
    np.savez_compressed("rest.npz", *rest)
    lines = [f"p{i} = {shape} parameter({i})" for i, shape in enumerate(arrays)]
    file = program("\n".join([*lines, "t = tuple(p0, p1, p2, p3, p4, p5)"]))
    command("run", "--input", "first.npy", "--input", "rest.npz", file, "--output", "out.npz")
    for saved, given in zip(np.load("out.npz").values(), arrays.values(), strict=True):
        np.testing.assert_array_equal(saved.view(given.dtype) if saved.dtype.kind == "V" else saved, given)


@pytest.mark.parametrize(
    ("element", "fits", "misfits"),
    [
        ("s4", np.int8([-8, 7]), [np.int8([0, 100]), np.int8([0, 8]), np.int8([0, -9]), np.uint8([0, 255])]),
        ("s4", np.array([-8, 7], ml_dtypes.int4), [np.array([0, 3], ml_dtypes.float8_e4m3fn)]),
        ("u4", np.int8([0, 15]), [np.int8([0, -1]), np.uint8([0, 16])]),
        ("s2", np.int8([-2, 1]), [np.int8([0, 2])]),
        ("u2", np.uint8([0, 3]), [np.uint8([0, 4]), np.array([0, 9], ml_dtypes.uint4)]),
        ("f4e2m1fn", np.array([-6, 3], ml_dtypes.float4_e2m1fn), [np.uint8([0, 100])]),
        ("f6e2m3fn", np.array([-6, 3], ml_dtypes.float6_e2m3fn), [np.uint8([0, 64])]),
        ("pred", np.bool_([0, 1]), [np.uint8([0, 2]).view(bool)]),
        ("u16", np.uint16([0, 1]), [np.array([0, 1], ml_dtypes.bfloat16)]),
    ],
)
def test_an_input_must_fit_its_parameter(element, fits, misfits) -> None:
    file = program(f"x = {element}[2] parameter(0)  y = s32[2] convert(x)")
    np.save("x.npy", fits)
    assert f"{{{int(fits[0])}, {int(fits[1])}}}" in command("run", file, "--input=x.npy").stdout
    for misfit in misfits:
        np.save("x.npy", misfit)
        assert re.search("argument 0 .*(not fit|untyped)", command("run", file, "--input=x.npy", status=1).stderr)


def test_wrong_arguments_are_explained() -> None:
    write("sum", SUM)
    np.save("x.npy", np.zeros(2))
    Path("short.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    assert "it takes 2 arguments, but was given 0; use --input" in command("run", "sum", status=1).stderr
    assert "must be f32[2], but is f64[2]" in command("run", "sum", *["--input=x.npy"] * 2, status=1).stderr
    assert command("run", "sum", "--input=short.npy", status=1).stderr.startswith("short.npy: error: at byte 128: 16")


def test_fake_data_is_seeded_and_its_indices_are_in_range() -> None:
    file = program("""x = f32[5] parameter(0)
        i = s32[200] parameter(1)
        g = f32[200,2] gather(x, s32[200,1] reshape(i)), offset_dims={1}, collapsed_slice_dims={}, start_index_map={0},
            index_vector_dim=1, slice_sizes={2}
        c = f32[3] constant({...})
        t = tuple(g, i, c)""")
    first, again, other = (values_of(file, "--use_fake_data", f"--seed={seed}") for seed in (1, 1, 2))
    assert first == again != other
    assert set(first[1]) == {0, 1, 2, 3}
    assert "--xla_dump_large_constants" in command("run", file, status=1).stderr


def test_opaque_constants_reach_into_loops_and_change_no_result() -> None:
    write("loop", LOOP)
    assert "constant(" not in command("show", "loop", "--opaque-constants", "--after=all").stdout
    assert values_of("loop", "--use_fake_data", "--opaque-constants") == values_of("loop", "--use_fake_data")


@pytest.mark.parametrize(
    ("target", "passing", "failing"),
    [("eq", "1", "1.0000001"), ("close", "1.0000004", "1.0000005"), ("almost_eq", "1.0009", "1.0011")],
)
def test_checks_hold_to_their_bounds(target: str, passing: str, failing: str) -> None:
    for value, status in ((passing, 0), (failing, 1)):
        operands = f"f32[2] constant({{nan, {value}}}), f32[2] constant({{nan, 1}})"
        call = f'custom_call_target="check.expect_{target}", custom_call_has_side_effect=true'
        done = command("run", program(f"c = () custom-call({operands}), {call}"), status=status)
    assert f"p:3:1: error: in m: check.expect_{target}: 1 of the elements of f32[2] differ; at [1]" in done.stderr


def test_infeed_and_outfeed() -> None:
    file = program("""f = (f32[3], token[]) infeed(token[] after-all())
        x = f32[3] get-tuple-element(f), index=0
        t = token[] get-tuple-element(f), index=1
        o = token[] outfeed(x, t), outfeed_shape=f32[3]
        ROOT y = f32[3] abs(x)""")
    (fed,) = values_of(file)
    assert len(set(fed)) == 3
    assert values_of(file, "--generate_fake_infeed=false", "--fake_infeed_shape=f32[3]") == [fed]
    assert "would wait for ever" in command("run", file, "--generate_fake_infeed=false", status=1).stderr
    assert "outfeed: it transfers (f32[3])" in command("run", file, "--fake_outfeed_shape=f32[4]", status=1).stderr


def test_show_follows_the_passes() -> None:
    file = program("x = f32[99] parameter(0)\ny = f32[99] negate(negate(x))\nz = f32[99] add(y, y)")
    assert "negate" in command("show", file, "--after=expand-composites").stdout
    assert "negate" not in command("show", file, "--after=simplify").stdout
    assert "negate" in command("show", file, "--after=all", "--disable-pass=simplify").stdout
    assert re.search(r"2 +198 +0 +1584 +negate +f32\[99\]", command("show", file, "--as=ops").stdout)
    for form, mark in {"plan": "workspace", "kernels": "add", "llvm": "fadd", "assembly": "rabbet_entry:"}.items():
        assert mark in command("show", file, f"--as={form}").stdout


def test_profile_counts_calls_and_names_lines() -> None:
    profile = json.loads(command("run", write("loop", LOOP), "--use_fake_data", "--profile", "--json").stdout)[
        "profile"
    ]
    by_line = {kernel["source"].split(":")[1]: kernel for kernel in profile}
    assert (by_line["21"]["kernel"], by_line["21"]["calls"], by_line["15"]["calls"]) == ("while", 1, 30)
    assert all(kernel["seconds"] > 0 for kernel in profile)


def test_names_stay_text_in_the_page_and_on_the_terminal() -> None:
    name = '<img src=x onerror="alert(1)">\x1b[2J'
    page = command("show", write(name, LOOP), "--as=html", "--use_fake_data").stdout
    tags, words = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), words.append
    parser.feed(page)
    assert {"svg", "table"} <= tags and not {"img", "b", "script"} & tags
    shown = name.replace("\x1b", r"\x1b")
    assert f"{shown}: loop" in words
    assert command("run", name, "--use_fake_data").stdout.startswith(shown)


def test_check_finds_the_instruction_within_a_loop_and_shrinks_it() -> None:
    arguments = "check", write("loop", LOOP), "--use_fake_data"
    assert command(*arguments).stdout == "loop: loop: agrees with the interpreter\n"
    report = command(*arguments, "--tolerance=0", status=1).stderr
    assert report.startswith("loop:14:3: error: in loop: tanh is the first to differ")
    assert re.search("code generation brings .*\n.* reproducer.pb is a snapshot that shows it in 1 instruction", report)
    command("run", "reproducer.pb", "--tolerance=0", "--backend=interpreter")
    assert "not the one recorded" in command("run", "reproducer.pb", "--tolerance=0", status=1).stderr


def test_check_finds_the_first_nan_even_if_it_is_masked() -> None:
    file = program("""x = f32[9] parameter(0)
        root = f32[9] sqrt(x)
        ok = pred[9] compare(root, root), direction=EQ
        ROOT y = f32[9] select(ok, root, x)""")
    report = command("check", file, "--nan", "--use_fake_data", status=1).stderr
    assert report.startswith("p:4:9: error: in m: sqrt makes the first NaN")
    assert "no instruction makes a NaN" in command("check", write("sum", SUM), "--nan", "--use_fake_data").stdout


def test_other_costs_change_the_estimates_and_bad_ones_are_refused():
    Path("sum.hlo").write_text("ENTRY e { x = f32[4096] parameter(0)  ROOT y = add(x, x) }")
    plans = [command("show", "sum.hlo", "--as", "plan", RABBET_COSTS=f"store={cost}").stdout for cost in (1, 9)]
    cheap, dear = (int(re.search(r"about (\d+) cycles", plan)[1]) for plan in plans)
    assert dear > 2 * cheap
    for setting in "stor=1", "store", "store=nan", "store=0", "store=1x":
        refusal = command("show", "sum.hlo", "--as", "plan", status=1, RABBET_COSTS=setting)
        assert f'but has "{setting}"' in refusal.stderr
