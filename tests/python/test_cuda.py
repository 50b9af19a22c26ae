"""The CUDA back end from outside, on the stand-in driver of tests/cuda."""

import ctypes.util
import os
from pathlib import Path

import pytest

from helpers import ROOT, command, run_python

STAND_IN = ROOT / "build/tests/cuda/stand_in"
ON_STAND_IN = {"LD_LIBRARY_PATH": str(STAND_IN), "RABBET_BACKEND": "cuda"}
needs_stand_in = pytest.mark.skipif(not (STAND_IN / "libcuda.so.1").exists(), reason="./dev test builds the stand-in")

LOOP = """
body {
  p = (s32[], f32[8192]) parameter(0)
  i = s32[] get-tuple-element(p), index=0
  x = f32[8192] get-tuple-element(p), index=1
  one = s32[] constant(1)
  next = s32[] add(i, one)
  backwards = f32[8192] reverse(x), dimensions={0}
  y = f32[8192] add(x, backwards)
  ROOT t = (s32[], f32[8192]) tuple(next, y)
}
goes_on {
  p = (s32[], f32[8192]) parameter(0)
  i = s32[] get-tuple-element(p), index=0
  limit = s32[] constant(10)
  ROOT less = pred[] compare(i, limit), direction=LT
}
ENTRY loop {
  zero = s32[] constant(0)
  x = f32[8192] iota(), iota_dimension=0
  start = (s32[], f32[8192]) tuple(zero, x)
  end = (s32[], f32[8192]) while(start), condition=goes_on, body=body
  y = f32[8192] get-tuple-element(end), index=1
  ROOT first = f32[1] slice(y), slice={[0:1]}
}
"""
ANSWER = "f32[1]:{4193792}"


@pytest.fixture
def loop(tmp_path):
    (tmp_path / "loop.hlo").write_text(LOOP)
    return str(tmp_path / "loop.hlo")


@needs_stand_in
@pytest.mark.parametrize("tests", ["on_stand_in.py", "on_card.py"])
def test_jax(tests):
    done = run_python("-m", "pytest", "-q", str(Path(__file__).with_name(tests)), **ON_STAND_IN)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_stand_in
@pytest.mark.parametrize(
    ("setting", "drawn"),
    [
        ({}, "loop on the GPU"),
        ({"STAND_IN_DRIVER": "12000", "STAND_IN_CAPABILITY": "90"}, "loop on the host"),
        ({"RABBET_CUDA_GRAPHS": "0"}, "loop on the host"),
    ],
)
def test_where_a_loop_runs(loop, setting, drawn):
    assert drawn in command("show", loop, "--as", "clusters", **ON_STAND_IN, **setting).stdout
    done = command("run", loop, **ON_STAND_IN, **setting)
    assert ANSWER in done.stdout
    assert done.stderr == ""


@needs_stand_in
@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ({"STAND_IN_CARDS": "0"}, "NVIDIA's driver finds no GPU to use: cuInit failed"),
        ({"STAND_IN_DRIVER": "11080"}, "NVIDIA's driver is for CUDA 11.8"),
        ({"STAND_IN_CAPABILITY": "75"}, "none of the 1 GPUs here is sm_80 or later"),
    ],
)
def test_a_list_moves_on_from_a_gpu_that_will_not_do(loop, setting, reason):
    done = command("run", loop, "--backend", "cuda,cpu", **ON_STAND_IN, **setting)
    assert ANSWER in done.stdout
    assert f"moves to cpu, as cuda cannot compile it ({reason}" in done.stderr


@needs_stand_in
def test_a_wrong_setting_is_named(loop):
    done = command("run", loop, status=1, **ON_STAND_IN, RABBET_CUDA_GRAPHS="no")
    assert 'RABBET_CUDA_GRAPHS is "no", but must be 0 or 1' in done.stderr


@needs_stand_in
def test_a_later_process_loads_the_program(loop, tmp_path):
    def phases():
        settings = {"RABBET_CACHE": str(tmp_path / "cache"), "RABBET_TRACE": str(tmp_path / "trace")}
        assert ANSWER in command("run", loop, **ON_STAND_IN, **settings).stdout
        return (tmp_path / "trace").read_text()

    assert '"generate"' in phases()
    assert '"generate"' not in phases()


def test_without_a_driver_programs_can_be_shown_but_not_run(loop):
    no_gpu = {"RABBET_BACKEND": "cuda", "CUDA_VISIBLE_DEVICES": ""}
    assert "NVIDIA's driver" in command("run", loop, status=1, **no_gpu).stderr
    assert command("show", loop, "--as", "clusters", **no_gpu).stdout.startswith("┌─ graph 1\n")
    assert ".target sm_80" in command("show", loop, "--as", "ptx", **no_gpu).stdout


@needs_stand_in
def test_gpu_check_works_from_a_pack_alone(tmp_path):
    check = str(ROOT / "benchmarks/gpu_check.py")
    assert run_python(check, "--pack", str(tmp_path)).returncode == 0
    assert (tmp_path / "rabbet.zip").stat().st_size < 50e6
    done = run_python(check, "--stand-in", "--from", str(tmp_path), PYTHONPATH=os.devnull)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("ok\n") == 6


def with_driver_alone(folder):
    (folder / "libcuda.so.1").symlink_to(STAND_IN / "libcuda.so.1")
    # A driver for CUDA 12 cannot use the libraries of the toolkit that may be installed here.
    return ON_STAND_IN | {"LD_LIBRARY_PATH": str(folder), "STAND_IN_DRIVER": "12080", "JAX_PLATFORMS": "rabbet"}


@needs_stand_in
def test_a_missing_library_is_named_once(tmp_path):
    settings = with_driver_alone(tmp_path)
    script = "import numpy, jax\nfor n in 64, 65: print(jax.jit(lambda x: x @ x)(numpy.ones((n, n)))[0, 0])"
    done = run_python("-c", script, **settings)
    if "not installed" not in done.stderr and ctypes.util.find_library("cublasLt") == "libcublasLt.so.12":
        pytest.skip("cuBLASLt is installed")
    assert done.stdout.split() == ["64.0", "65.0"]
    assert done.stderr.count("cuBLASLt is not installed") == 1
    assert "FAILED_PRECONDITION: cuBLASLt" in run_python("-c", script, **settings, RABBET_CUDA_STRICT="1").stderr


@needs_stand_in
def test_without_cusolver_factorisations_still_run(tmp_path):
    settings = with_driver_alone(tmp_path)
    script = "from jax.numpy import eye, linalg\nprint(linalg.cholesky(4 * eye(128))[9, 9], linalg.eigh(eye(40))[0][9])"
    done = run_python("-c", script, **settings)
    if ctypes.util.find_library("cusolver") == "libcusolver.so.11":
        pytest.skip("cuSOLVER is installed")
    assert done.stdout.split() == ["2.0", "1.0"]
    assert done.stderr.count("cuSOLVER is not installed") == 1
