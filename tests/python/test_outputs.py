"""Every file that Rabbet writes is replaced whole, and only on success."""

import io
import json
import os
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import ROOT, command

RABBET = ROOT / "build/bin/rabbet"


@pytest.fixture(autouse=True)
def programs(in_empty_folder):
    Path("good.hlo").write_text("ENTRY e { ROOT x = s32[5000] iota(), iota_dimension=0 }")
    Path("bad.hlo").write_text("ENTRY e { ROOT x = s32[] negate(nothing) }")
    Path("old").write_text("precious")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def with_files_of_at_most(size, *arguments, **environment):
    words = ["prlimit", f"--fsize={size}", RABBET, *arguments]
    return subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("output", ["old", "new"])
@pytest.mark.parametrize(
    ("words", "status"),
    [("run bad.hlo", 1), ("run good.hlo bad.hlo", 1), ("run good.hlo --compile-only", 0), ("show good.hlo bad.hlo", 1)],
)
def test_a_command_without_all_its_results_writes_nothing(words, status, output):
    before = contents()
    command(*words.split(), "--output", output, status=status)
    assert contents() == before


def test_a_write_that_fails_leaves_the_old_file():
    before = contents()
    done = with_files_of_at_most(10_000, "run", "good.hlo", "--output", "old")
    assert done.returncode == 1
    assert "old: error: cannot write this file: File too large" in done.stderr
    assert contents() == before


def test_an_export_replaces_all_its_files_or_none():
    Path("libmodel.a").write_text("precious")
    Path("model-config.cmake").mkdir()
    before = contents()
    assert "model-config.cmake" in command("compile", "good.hlo", "-o", "model", status=1).stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("words", "environment"),
    [("run good.hlo --output old", {}), ("show good.hlo --output old", {}), ("run good.hlo", {"RABBET_TRACE": "old"})],
)
def test_a_reader_keeps_the_file_that_it_opened(words, environment):
    with open("old") as reader:
        command(*words.split(), **environment)
        assert reader.read() == "precious"
    assert Path("old").read_bytes() != b"precious"


def test_a_trace_that_runs_out_of_room_is_still_whole():
    assert with_files_of_at_most(500, "run", "good.hlo", RABBET_TRACE="old", RABBET_CACHE="off").returncode == 0
    assert len(json.loads(Path("old").read_text())) > 1


def test_links_and_permissions_stay():
    Path("old").chmod(0o604)
    Path("links").mkdir()
    for name in ("old", "new"):
        Path("links", name).symlink_to(f"../{name}")
        command("run", "good.hlo", "--output", f"links/{name}")
        assert Path("links", name).is_symlink()
        assert np.load(name)["arr_0"][-1] == 4999
    assert stat.S_IMODE(Path("old").stat().st_mode) == 0o604
    assert Path("new").stat().st_mode == Path("good.hlo").stat().st_mode
    Path("loop").symlink_to("loop")
    assert "symbolic links" in command("run", "good.hlo", "--output", "loop", status=1).stderr


def test_pipes_and_descriptors_are_written_to():
    words = [RABBET, "run", "good.hlo", "--print-result=false", "--output"]
    os.mkfifo("pipe")
    with subprocess.Popen([*words, "pipe"]):
        piped = Path("pipe").read_bytes()
    assert np.load(io.BytesIO(piped))["arr_0"][-1] == 4999
    assert subprocess.check_output([*words, "/dev/stdout"]) == piped
    with open("old", "w+b") as redirected:
        subprocess.run([*words, "/dev/stdout"], stdout=redirected, check=True)
        assert redirected.read() == piped
