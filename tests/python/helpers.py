import inspect
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import jax
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
# By default, JAX 0.12 passes a large captured array as an argument.
EMBEDS_CONSTANTS = {"JAX_EMBEDDED_CONSTANTS_MAX_BYTES": str(2**40)}


def random(*shape, dtype=np.float32, seed=0):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.issubdtype(dtype, np.complexfloating) else real).astype(dtype)


def whole_numbers(*shape, dtype=np.float32, seed=0):
    """Small enough for their sums and products to be exact in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def jitted(function, *arguments):
    return jax.tree.map(np.asarray, jax.jit(function)(*arguments))


def on_xla(function, *arguments):
    with jax.default_device(jax.devices("xla_cpu")[0]):
        return jitted(function, *arguments)


def assert_same_bits(actual, expected):
    """Tells the zeros apart, but not one NaN from another."""
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0))


def source_line(function, text):
    """The "file:line" at which `function` has `text`."""
    lines, first = inspect.getsourcelines(function)
    number = next(number for number, line in enumerate(lines, first) if text in line)
    return f"{os.path.basename(inspect.getsourcefile(function))}:{number}"


def run_python(*arguments, **environment):
    """Starts a process in which only `environment` says what JAX runs on."""
    inherited = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    command = [sys.executable, *map(textwrap.dedent, arguments)]
    return subprocess.run(command, env=inherited | environment, capture_output=True, text=True, timeout=600)


def output_of(script, **environment):
    """The script must succeed, and write nothing to stderr."""
    done = run_python("-c", script, **environment)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def command(*arguments: str, status: int = 0, **environment: str) -> subprocess.CompletedProcess[str]:
    """Runs `rabbet` on the CPU back end. It must end with `status`."""
    variables = os.environ | {"RABBET_BACKEND": "cpu"} | environment
    done = subprocess.run(
        [ROOT / "build/bin/rabbet", *arguments], env=variables, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stderr
    return done


def run_file(program, *arguments, flags=()):
    """Runs the text or bytes of a program with `rabbet`, in the current folder, and gives its results."""
    Path("program").write_bytes(program.encode() if isinstance(program, str) else program)
    np.savez("arguments.npz", *arguments)
    command("run", "program", "--output=results.npz", *(["--input=arguments.npz"] if arguments else []), *flags)
    return list(np.load("results.npz").values())


def error_from_file(program, *flags):
    Path("program").write_bytes(program.encode() if isinstance(program, str) else program)
    return command("run", "program", *flags, status=1).stderr


def succeed(*words, **options):
    """Runs a program, and gives what it printed."""
    done = subprocess.run(words, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
