"""What the benchmarks become on an H100, from their launches alone. They are far too large to run on the stand-in."""

import re
import sys

import jax
import numpy as np
import pytest

from helpers import ROOT, command
from test_cuda import ON_STAND_IN, needs_stand_in

sys.path.append(str(ROOT / "benchmarks"))
import gpu_workloads
import networks
import registry
import workloads

pytestmark = needs_stand_in
H100 = ON_STAND_IN | {"STAND_IN_CAPABILITY": "90", "RABBET_CUDA_STRICT": "1"}


def shown(stage, function, arguments, folder):
    (folder / "program.mlir").write_text(jax.jit(function).lower(*arguments).as_text())
    return command("show", str(folder / "program.mlir"), "--as", stage, **H100).stdout


def launches(name, folder):
    return shown("clusters", *gpu_workloads.PROGRAMS[name], folder)


@pytest.mark.parametrize("name", list(registry.WORKLOADS))
def test_work_is_shared_and_operands_stay_narrow(name, tmp_path, monkeypatch):
    for suite in (networks, workloads):
        monkeypatch.setattr(suite, "normal", lambda *shape, dtype=np.float32: np.zeros(shape, dtype))
    workload = registry.WORKLOADS[name]
    with jax.enable_x64(workload.x64):
        lines = shown("clusters", *(gpu_workloads.PROGRAMS.get(name) or workload.build(0)), tmp_path)
    assert max(map(int, re.findall(r"up to (\d+) elements each", lines)), default=0) <= 10_000, lines
    assert "widened" not in lines


@pytest.mark.parametrize(
    ("name", "patterns"),
    [
        ("product_bf16", [r"dot to bf16: cuBLASLt, 1 of 8192 x 8192 x 8192 in bf16"]),
        ("product_f32", [r"cuBLASLt.* in f32"]),
        ("product_tf32", [r"cuBLASLt.* in tf32"]),
        ("product_fp8", [r"dot to bf16: cuBLASLt.* in f8e4m3fn"]),
        ("product_thin", [r"dot to bf16: cuBLASLt, 1 of 8 x 4096 x 14336 in bf16"]),
        ("product_int8", [r"transpose: kernel", r"dot to s32: cuBLASLt.* in s8"]),
        ("convolution", [r"pad: kernel", r"patches: kernel", r"dot to bf16: cuBLASLt, 1 of 401408 x 576 x 64 in bf16"]),
        ("batched_loop", [r"kernel, 16384 x 64 threads"]),
        ("fft_4096", [r"kernel", r"cuFFT, 1 of 4096 x 4096"]),
    ],
)
def test_these_are_the_only_launches(name, patterns, tmp_path):
    lines = [line for line in launches(name, tmp_path).splitlines() if ": " in line]
    assert len(lines) == len(patterns), lines
    assert all(map(re.search, patterns, lines)), lines


@pytest.mark.parametrize(
    ("name", "absent"),
    [
        ("pool_gradient", "sort|digits"),
        ("long_sort", r"\bsort"),
        ("vocabulary_top_k", "digits"),
        ("factorisations", "on the host"),
        ("spectra", "on the host"),
        ("tridiagonal_solves", "on the host"),
        ("stencil_loop", r"each trip:(.|\n)*copy"),
    ],
)
def test_these_are_not_launched(name, absent, tmp_path):
    assert not re.search(absent, launches(name, tmp_path))


def test_weights_that_are_widened_are_named(tmp_path):
    x, w = gpu_workloads.array(512, 512), gpu_workloads.array(512, 512, dtype=np.int8)
    assert "of widened s8" in shown("clusters", lambda x, w: x @ w.astype(np.float32), (x, w), tmp_path)


@pytest.mark.parametrize("differentiates", [False, True])
def test_attention_takes_memory_in_proportion_to_its_length(differentiates, tmp_path):
    def workspace(length):
        qkv = [gpu_workloads.array(1, length, 16, 64, dtype=gpu_workloads.BF16)] * 3
        attend = gpu_workloads.attention_8192_gradient if differentiates else jax.nn.dot_product_attention
        return int(re.search(r"workspace (\d+) bytes", shown("plan", attend, qkv, tmp_path))[1])

    assert workspace(32768) <= 4 * workspace(8192) < 2**32
