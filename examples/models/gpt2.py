"""GPT-2 continues a text, a token at a time, with a key-value cache.

Each token reads every weight once, so memory bandwidth limits its speed, and narrower weights raise that limit.
"""

import argparse
import json
import os
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import side_by_side
from huggingface_hub import snapshot_download
from jax import lax
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Weights = dict[str, jax.Array]
Cache = list[tuple[jax.Array, jax.Array]]  # For each layer, the keys and the values, as [head, position, feature].


def narrowed(weights: dict[str, np.ndarray], mode: str) -> dict[str, np.ndarray]:
    """Stores the matrices as `mode` says. An int8 matrix has a scale for each of its outputs."""
    stored = {}
    for name, w in weights.items():
        if w.ndim != 2 or name == "wpe.weight" or mode == "f32":
            stored[name] = w
        elif mode == "bf16":
            stored[name] = w.astype(jnp.bfloat16)
        else:
            scale = abs(w).max(axis=1 if name == "wte.weight" else 0, keepdims=True) / 127
            stored[name] = np.round(w / scale).astype(np.int8)
            stored[name.replace(".weight", ".scale")] = scale.ravel()
    return stored


def read_bandwidth() -> float:
    """In bytes a second, with every core reading an array of its own that no cache could hold."""
    cores = len(os.sched_getaffinity(0))
    arrays = np.ones((cores, 2**27 // cores), np.int64)
    with ThreadPoolExecutor(cores) as pool:
        return arrays.nbytes / min(timeit.repeat(lambda: list(pool.map(np.max, arrays)), number=1, repeat=10))


def predict(weights: Weights, tokens: jax.Array, first: jax.Array | int, cache: Cache) -> tuple[jax.Array, Cache]:
    """Takes in `tokens`, which start at position `first`, and gives the likeliest next one."""

    def dense(name: str, x: jax.Array) -> jax.Array:
        return x @ weights[f"{name}.weight"] * weights.get(f"{name}.scale", 1) + weights[f"{name}.bias"]

    def normalise(name: str, x: jax.Array) -> jax.Array:
        return jax.nn.standardize(x, epsilon=1e-5) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    positions = first + jnp.arange(len(tokens))
    words, word_scales = weights["wte.weight"], weights.get("wte.scale", jnp.ones(len(weights["wte.weight"])))
    x = words[tokens] * word_scales[tokens, None] + weights["wpe.weight"][positions]
    updated = []
    for layer, (keys, values) in enumerate(cache):
        heads, length, width = keys.shape
        mixed = dense(f"h.{layer}.attn.c_attn", normalise(f"h.{layer}.ln_1", x))
        queries, new_keys, new_values = mixed.reshape(len(tokens), 3, heads, width).transpose(1, 2, 0, 3)
        keys = lax.dynamic_update_slice_in_dim(keys, new_keys, first, 1)
        values = lax.dynamic_update_slice_in_dim(values, new_values, first, 1)
        updated.append((keys, values))
        attention = jax.nn.softmax(queries @ keys.mT / width**0.5, where=jnp.arange(length) <= positions[:, None])
        x += dense(f"h.{layer}.attn.c_proj", (attention @ values).transpose(1, 0, 2).reshape(x.shape))
        hidden = jax.nn.gelu(dense(f"h.{layer}.mlp.c_fc", normalise(f"h.{layer}.ln_2", x)))
        x += dense(f"h.{layer}.mlp.c_proj", hidden)
    return jnp.argmax(words @ normalise("ln_f", x[-1]) * word_scales), updated


def generate(weights: Weights, prompt: jax.Array, count: int, config: dict[str, int]) -> jax.Array:
    empty = jnp.zeros((config["n_head"], len(prompt) + count, config["n_embd"] // config["n_head"]))

    def step(state: tuple[jax.Array, Cache], position: jax.Array) -> tuple[tuple[jax.Array, Cache], jax.Array]:
        token, cache = state
        return predict(weights, token[None], position, cache), token

    start = predict(weights, prompt, 0, [(empty, empty)] * config["n_layer"])
    return lax.scan(step, start, len(prompt) + jnp.arange(count))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn how a compiler works is")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on Hugging Face, or a folder")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--weights", choices=["f32", "bf16", "int8"], default="f32", help="activations stay f32")
    options = parser.parse_args()
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    folder = Path(
        options.model if Path(options.model).is_dir() else snapshot_download(options.model, allow_patterns=files)
    )
    config = json.loads((folder / "config.json").read_text())
    weights = {name.removeprefix("transformer."): w for name, w in load_file(folder / "model.safetensors").items()}
    weights = narrowed(weights, options.weights)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    prompt = np.array(tokenizer.encode(options.prompt).ids, np.int32)
    if not 0 < len(prompt) <= config["n_positions"] - options.tokens:
        parser.error(f"the prompt must have a token, and the whole text at most {config['n_positions']}")

    def prepare() -> Callable[[], jax.Array]:
        return partial(jax.jit(partial(generate, count=options.tokens, config=config)), jax.device_put(weights), prompt)

    bytes_per_token = sum(w.nbytes for name, w in weights.items() if w.ndim <= 2 and name != "wpe.weight")
    ours, peer = side_by_side.run(prepare, counted=("tokens/s", options.tokens))
    bandwidth = read_bandwidth()
    print(
        f"Reading {bytes_per_token / 1e6:.0f} MB of weights at {bandwidth / 1e9:.0f} GB/s "
        f"allows {bandwidth / bytes_per_token:.0f} tokens/s."
    )
    print(options.prompt + tokenizer.decode(ours.tolist()))
    np.testing.assert_array_equal(ours, peer)
    print("The tokens are the same.")


if __name__ == "__main__":
    main()
