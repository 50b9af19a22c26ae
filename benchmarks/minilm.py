"""Exports MiniLM once, with an open batch, checks it against the JIT, and times it beside ONNX Runtime in f32.

pip install huggingface-hub onnxruntime safetensors tokenizers
python benchmarks/minilm.py [--tokens 128] [--threads 1,2] [--folder DIR]

A folder that already has the library is only timed.
"""

import argparse
import ctypes
import functools
import re
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import rabbet

MODEL, ONNX_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
LAYERS, HEADS, WIDTH = 6, 12, 384


def pooled(states: Any, mask: Any) -> Any:
    """The mean over a sentence's tokens, with length 1. It takes NumPy's arrays or JAX's."""
    total = (states * mask[..., None].astype(np.float32)).sum(axis=1)
    return total / (total * total).sum(axis=1, keepdims=True) ** 0.5


def embed(weights: dict[str, Any], ids: jax.Array, mask: jax.Array) -> Any:
    def linear(name: str, x: jax.Array) -> Any:
        return x @ np.ascontiguousarray(weights[f"{name}.weight"].T) + weights[f"{name}.bias"]

    def normalise(name: str, x: jax.Array) -> Any:
        x = x - x.mean(axis=-1, keepdims=True)
        x = x * jax.lax.rsqrt((x * x).mean(axis=-1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def table(name: str) -> Any:
        return weights[f"embeddings.{name}_embeddings.weight"]

    x = jnp.asarray(table("word"))[ids] + (table("position")[: ids.shape[1]] + table("token_type")[0])
    x = normalise("embeddings", x)
    for layer in (f"encoder.layer.{i}" for i in range(LAYERS)):
        q, k, v = (
            linear(f"{layer}.attention.self.{part}", x).reshape(*ids.shape, HEADS, WIDTH // HEADS)
            for part in ("query", "key", "value")
        )
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * (WIDTH // HEADS) ** -0.5
        attention = jax.nn.softmax(jnp.where(mask[:, None, None] != 0, scores, -1e30))
        mixed = jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape)
        x = normalise(f"{layer}.attention.output", x + linear(f"{layer}.attention.output.dense", mixed))
        hidden = linear(f"{layer}.intermediate.dense", x)
        hidden = hidden * 0.5 * (1 + jax.lax.erf(hidden * 0.5**0.5))
        x = normalise(f"{layer}.output", x + linear(f"{layer}.output.dense", hidden))
    return pooled(x, mask)


def sentences(count: int, tokens: int) -> tuple[Any, Any]:
    """Ids and masks, for texts of different lengths."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    words, random = str(__doc__).split(), np.random.default_rng(0)
    ids = np.zeros((count, tokens), np.int32)
    for row in ids:
        encoded = tokenizer.encode(" ".join(random.choice(words, random.integers(1, tokens // 2)))).ids[:tokens]
        row[: len(encoded)] = encoded
    return ids, (ids != 0).astype(np.int32)


class Exported:
    def __init__(self, folder: Path) -> None:
        self.library = ctypes.CDLL(str(folder / "libminilm.so"))
        assert self.library.minilm_load_weights(bytes(folder / "minilm.weights")) == 0
        size = re.findall(r"_WORKSPACE_BYTES (\d+)", (folder / "minilm.h").read_text())[0]
        self.workspace = ctypes.create_string_buffer(int(size))

    def __call__(self, ids: Any, mask: Any) -> Any:
        result = np.empty((len(ids), WIDTH), np.float32)
        arrays = ids.ctypes, mask.ctypes, result.ctypes
        assert self.library.minilm_run(ctypes.c_size_t(len(ids)), *arrays, self.workspace) == 0
        return result


def onnx_runtime(threads: int) -> Callable[[Any, Any], Any]:
    """Gives the states of all tokens, so its time leaves the pooling out."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(hf_hub_download(ONNX_MODEL, "onnx/model.onnx"), options)

    def run(ids: Any, mask: Any) -> Any:
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        return session.run(None, {name: x.astype(np.int64) for name, x in inputs.items()})[0]

    return run


def median_milliseconds(run: Callable[[Any, Any], Any], ids: Any, mask: Any) -> float:
    time.sleep(0.3)  # The other's threads stop spinning.
    return 1e3 * statistics.median(timeit.repeat(lambda: run(ids, mask), number=1, repeat=51 if len(ids) == 1 else 5))


def export_and_check(folder: Path, ids: Any, mask: Any) -> None:
    function = functools.partial(embed, load_file(hf_hub_download(MODEL, "model.safetensors")))
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"batch, {ids.shape[1]}"), np.int32)
    rabbet.export(function, batch, batch, to=folder / "minilm", shared=True, weights_file=True)
    print(*(f"{path.name}: {path.stat().st_size:,} bytes" for path in sorted(folder.iterdir())), sep="\n")
    exported = Exported(folder)
    whole = exported(ids, mask)
    for count in 1, 7, 64:
        assert np.array_equal(exported(ids[-count:], mask[-count:]), whole[-count:])
        error = abs(whole[:count] - jax.jit(function)(ids[:count], mask[:count])).max()
        print(f"a batch of {count} is within {error:.1e} of the JIT")
        assert error < 1e-5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--threads", default="1,2")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    rabbet.enable()
    ids, mask = sentences(64, options.tokens)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(options.folder or temporary).resolve()
        if not (folder / "libminilm.so").exists():
            export_and_check(folder, ids, mask)
        exported = Exported(folder)
    for threads in map(int, filter(None, options.threads.split(","))):
        peer = onnx_runtime(threads)
        exported.library.minilm_set_threads(threads)
        assert abs(pooled(peer(ids[:7], mask[:7]), mask[:7]) - exported(ids[:7], mask[:7])).max() < 1e-5
        for count in 1, 64:
            ours, theirs = (median_milliseconds(run, ids[:count], mask[:count]) for run in (exported, peer))
            print(f"{threads} threads, batch {count:2}: {ours:7.2f} ms, and ONNX Runtime {theirs:7.2f} ms")


if __name__ == "__main__":
    main()
