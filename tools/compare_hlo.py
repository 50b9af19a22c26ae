"""Runs HLO text files on Rabbet and on stock XLA:CPU with the same random arguments, and compares the results.

jaxlib compiles only StableHLO, and XLA:CPU lacks some of what its GPU twin has. Where a file does not get through as it
is, XLA alone is given a plainer spelling of it.
"""

import argparse
import collections
import functools
import math
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import ml_dtypes
import numpy as np
from jax._src.lib import xla_client
from jax.extend.backend import get_backend

LARGEST_BYTES, PATIENCE_SECONDS = 4 << 30, 60


def arrays_of(shape: Any) -> Iterator[Any]:
    if shape.is_tuple():
        for member in shape.tuple_shapes():
            yield from arrays_of(member)
    else:
        yield shape


def random_array(shape: Any, rng: np.random.Generator) -> np.ndarray:
    dtype, dims = shape.numpy_dtype(), shape.dimensions()
    if "int" in dtype.name or dtype.kind == "b":
        return np.asarray(rng.integers(0, 2 if dtype.kind == "b" else 4, dims)).astype(dtype)
    return np.asarray(rng.uniform(0.05, 1, dims)).astype(dtype)


def check_size(size: int) -> None:
    if size > LARGEST_BYTES:
        sys.exit(f"Error: it needs at least {size / 2**30:.1f} GB")


def as_reshape(bitcast: re.Match[str], shapes: dict[str, Any]) -> str:
    """A bitcast reshapes its operand's axes, in their order in memory, to those of its result."""
    root, name, operand = bitcast["root"], bitcast["name"], bitcast["operand"]
    source, target = shapes[operand], shapes[name]
    before, after = (list(reversed(shape.layout().minor_to_major())) for shape in (source, target))
    element, sizes = bitcast["type"], np.array(target.dimensions(), int)

    def listed(numbers: Any) -> str:
        return ",".join(map(str, numbers))

    stored = listed(np.array(source.dimensions(), int)[before])
    return (
        f"  {name}.bits = {element}[{listed(source.dimensions())}] bitcast-convert({operand})\n"
        f"  {name}.a = {element}[{stored}] transpose({name}.bits), dimensions={{{listed(before)}}}\n"
        f"  {name}.b = {element}[{listed(sizes[after])}] reshape({name}.a)\n"
        f"  {root}{name} = {element}[{listed(sizes)}] transpose({name}.b), dimensions={{{listed(np.argsort(after))}}}"
    )


def respelt(text: str) -> str:
    """Has calls for fusions, reshapes for bitcasts, and no schedule or layouts."""
    text = xla_client.hlo.hlo_module_from_text(text).to_string()
    computations = []
    for part in text.split("\n\n"):
        arrays = re.findall(r"(%\S+) = (\w+\[[\d,]*\](?:{[\d,]*})?)", part)
        shapes = {name: xla_client.Shape(shape) for name, shape in arrays}
        bitcast = r"^  (?P<root>(ROOT )?)(?P<name>%\S+) = (?P<type>\w+)\S+ bitcast\((?P<operand>%[^)]+)\).*"
        computations.append(re.sub(bitcast, functools.partial(as_reshape, shapes=shapes), part, flags=re.M))
    text = re.sub(r" fusion(\(.*\)), kind=\w+, calls=(%[^,\s]+).*", r" call\1, to_apply=\2", "\n\n".join(computations))
    return re.sub(r"(?<=\]){[\d,]*(:[^}]*)?}", "", re.sub(r"\AHloModule.*", "HloModule respelt", text))


def run_on_xla(file: Path, folder: Path, respells: bool, zeros: bool) -> None:
    """Writes the arguments and XLA's results, or what it says. XLA may abort, so this gets a process of its own."""
    os.dup2(os.open(folder / "complaint", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), sys.stderr.fileno())
    jax.config.update("jax_enable_x64", True)
    backend = get_backend("cpu")
    module = xla_client.hlo.hlo_module_from_text(respelt(file.read_text()) if respells else file.read_text())
    computation = xla_client.XlaComputation(module.as_serialized_hlo_module_proto())
    shapes = [array for shape in computation.program_shape().parameter_shapes() for array in arrays_of(shape)]
    check_size(sum(math.prod(shape.dimensions()) * shape.numpy_dtype().itemsize for shape in shapes))
    text = xla_client._xla.mlir.xla_computation_to_mlir_module(computation)
    if respells:
        text = re.sub(r"mhlo\.(a?(?:sin|cos|tan)h?) (%\S+) : (\S+)", r"chlo.\1 \2 : \3 -> \3", text)
    executable = backend.compile_and_load(text, backend.devices()[:1], xla_client.CompileOptions())
    memory = executable.get_compiled_memory_stats()
    check_size(memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes)
    rng = np.random.default_rng(0)
    arguments = [random_array(shape, rng) for shape in shapes]
    if zeros:
        arguments = [x if x.ndim else np.zeros_like(x) for x in arguments]
    results = [np.asarray(result) for result in executable.execute(jax.device_put(arguments))]
    np.savez(folder / "arguments.npz", *(x.view(f"V{x.itemsize}") if x.dtype.isbuiltin == 2 else x for x in arguments))
    np.savez(folder / "xla.npz", *(x.astype(np.float32) if x.dtype.isbuiltin == 2 else x for x in results))
    (folder / "dtypes").write_text(" ".join(result.dtype.name for result in results))


def difference(folder: Path) -> str:
    ours, theirs = (np.load(folder / name).values() for name in ("rabbet.npz", "xla.npz"))
    dtypes = [np.dtype(getattr(ml_dtypes, name, name)) for name in (folder / "dtypes").read_text().split()]
    differing = []
    for index, (a, b, dtype) in enumerate(zip(ours, theirs, dtypes, strict=True)):
        a = (a.view(dtype) if a.dtype.kind == "V" else a).astype(b.dtype)
        is_exact = "int" in dtype.name or dtype.kind == "b"
        allowed = 0 if is_exact else float(ml_dtypes.finfo(dtype).eps) ** 0.5 * abs(b[np.isfinite(b)]).max(initial=0)
        agree = a.shape == b.shape and (np.array_equal(a, b) if is_exact else np.allclose(a, b, 0, allowed, True))
        if not agree:
            differing.append(f"result {index}, {dtype}{list(b.shape)}")
    return "; ".join(differing)


def failure_of(*arguments: str | Path) -> str:
    try:
        done = subprocess.run(
            [sys.executable, "-m", "rabbet", *arguments], capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return "it took too long"
    return (re.findall(".*rror.*", done.stderr) or [f"status {done.returncode}"])[-1][:200] if done.returncode else ""


def xla_failure(file: Path, folder: Path, respells: bool, zeros: bool) -> str:
    xla = multiprocessing.get_context("fork").Process(target=run_on_xla, args=(file, folder, respells, zeros))
    xla.start()
    xla.join(PATIENCE_SECONDS)
    if xla.exitcode is None:
        xla.kill()
        return "it took too long"
    complaints = re.findall(r"(?:Error|Check failed): (.*)", (folder / "complaint").read_text())
    return (complaints or [f"status {xla.exitcode}"])[-1][:200] if xla.exitcode else ""


def judge(file: Path, folder: Path, zeros: bool) -> tuple[str, str]:
    if reason := failure_of("show", "--as=ops", "--use_fake_data", file):
        return "not read", reason
    respells = bool(xla_failure(file, folder, respells=False, zeros=zeros))
    if respells and (reason := xla_failure(file, folder, respells=True, zeros=zeros)):
        return "read, and XLA does not run it", reason
    arguments = "--input", folder / "arguments.npz", "--output", folder / "rabbet.npz"
    if reason := failure_of("run", file, *arguments, "--num_replicas=1", "--num_partitions=1"):
        return "FAILED", reason
    if reason := difference(folder):
        return "random" if re.search(r" rng[-a-z]*\(", file.read_text()) else "DIFFERENT", reason
    return "same, respelt for XLA" if respells else "same", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--zero-scalars", action="store_true", help="as a sum may add its initial value many times")
    options = parser.parse_args()
    verdicts: collections.Counter[str] = collections.Counter()
    for file in options.files:
        with tempfile.TemporaryDirectory() as folder:
            verdict, reason = judge(file, Path(folder), options.zero_scalars)
        verdicts[verdict] += 1
        print(f"{file.name}: {verdict}. {reason}", flush=True)
    print(dict(verdicts))
    sys.exit(verdicts["FAILED"] + verdicts["DIFFERENT"] > 0)


if __name__ == "__main__":
    main()
