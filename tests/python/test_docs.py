"""The snippets in the manual run, and its links lead somewhere. What builds, installs or fetches is left out."""

import os
import platform
import re
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from helpers import EXAMPLES, ROOT, output_of

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
SLOW = re.compile(r"\./dev|\bpip |cmake|ninja|git |auditwheel|\.venv|build/(tests/\w+_test|fuzz|embed|corpus)")
TRAIN = "import jax\nprint(jax.jit(lambda x: jax.numpy.tanh(x @ x))(jax.numpy.eye(3)))\n"
LOOP = """
loop { p = f32[64] parameter(0)  ROOT d = f32[64] tanh(p) }
ENTRY e { x = f32[64] parameter(0)  ROOT y = f32[64] call(x), to_apply=loop }
"""
# What the pages leave to the reader.
PRELUDE = f"""
import runpy, jax, numpy as np, rabbet
f, x = jax.jit(jax.numpy.sin), np.float32(1)
step = runpy.run_path({str(EXAMPLES / "tracker/tracker.py")!r})["step"]
mean, covariance, measurement = np.ones(4, np.float32), np.eye(4, dtype=np.float32), np.ones(2, np.float32)
"""


def snippets(page, *languages):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [(language, block) for language, block in blocks if language in languages]


def pages_with(*languages):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if snippets(page, *languages)], ids=lambda page: page.name
    )


@pytest.fixture
def readers_files(in_empty_folder):
    function, x = jax.jit(lambda x: jnp.tanh(x - x.sum())), np.ones(3, np.float32)
    Path("train.py").write_text(TRAIN)
    Path("loop.hlo").write_text(LOOP)
    Path("model.mlir").write_text(jax.jit(lambda: jnp.arange(3) * 2).lower().as_text())
    Path("model.hlo").write_text(function.lower(x).as_text("hlo"))
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b"), x.dtype)
    Path("model.export").write_bytes(jax.export.export(function)(batch).serialize())
    np.save("batch.npy", x)
    np.savez("arguments.npz", x)
    Path("build").symlink_to(ROOT / "build")
    Path("examples").symlink_to(EXAMPLES)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.generated_code
@pytest.mark.usefixtures("readers_files")
@pages_with("sh", "console")
def test_commands(page):
    environment = os.environ | {
        "PATH": os.pathsep.join([str(ROOT / "build/bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "LD_LIBRARY_PATH": str(ROOT / "build/tests/cuda/stand_in"),
        "JAX_PLATFORMS": "cpu",
        "RABBET_CACHE": "cache",
    }
    script = ['XLA_FLAGS="--xla_dump_to=dump --xla_dump_hlo_snapshots" python train.py'] * (page.name == "README.md")
    for language, block in snippets(page, "sh", "console"):
        lines = re.findall(r"^\$ (.*)", block, re.M) if language == "console" else block.splitlines()
        # A command that is shown with an error must fail.
        script += [
            f"if {line}; then exit 1; fi" if "error:" in block else line for line in lines if not SLOW.search(line)
        ]
    text = "\n".join([*script, "wait"]).replace(":4321", f":{free_port()}")
    done = subprocess.run(["bash", "-ec", text], env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.generated_code
@pytest.mark.usefixtures("in_empty_folder")
@pages_with("python")
def test_python(page):
    output_of(PRELUDE + "".join(block for _, block in snippets(page, "python")), RABBET_BACKEND="cpu")


@pytest.mark.usefixtures("readers_files")
@pages_with("cpp")
def test_cpp(page):
    includes, _, body = "".join(block for _, block in snippets(page, "cpp")).partition("\n")
    Path("main.cc").write_text(f"{includes}\n#include <algorithm>\nint main() {{ {body} return y.size() != 3; }}")
    library = ROOT / "python/rabbet"
    subprocess.run(
        ["c++", "-std=c++20", f"-I{ROOT}/include", "main.cc", f"-L{library}", "-lrabbet", f"-Wl,-rpath,{library}"],
        check=True,
    )
    subprocess.run(["./a.out"], check=True)


@pytest.mark.generated_code
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the listings are for AVX2")
def test_the_walk_through_shows_real_output():
    blocks = snippets(ROOT / "docs/architecture.md", "console")
    assert len(blocks) == 4
    environment = os.environ | {"PATH": f"{ROOT / 'build/bin'}:{os.environ['PATH']}", "RABBET_BACKEND": "cpu"}
    for _, block in blocks:
        line, shown = block.removeprefix("$ ").split("\n", 1)
        output = subprocess.check_output(line, shell=True, cwd=ROOT, env=environment, text=True)
        pieces = re.sub(r"\d+", "0", shown).split("...")
        assert re.search(
            ".*?".join(map(re.escape, [piece.strip("\n") for piece in pieces])), re.sub(r"\d+", "0", output), re.S
        ), output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
