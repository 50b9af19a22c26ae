"""Runs TensorFlow functions on `rabbet`, in each form that `experimental_get_compiler_ir` writes, and compares results.

It needs TensorFlow, which the project's own environments lack.
"""

import argparse
import collections
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

# "optimized_hlo_proto_serialized" is left out, as it never has the elements of its constants.
FORMS = (
    "hlo",
    "hlo_no_metadata",
    "hlo_serialized",
    "optimized_hlo",
    "optimized_hlo_serialized",
    "stablehlo",
    "stablehlo_serialized",
)
TOLERANCE = 1e-4

RANDOM = np.random.default_rng(0)
SHAPES = {"x": (6, 5), "w": (5, 7), "v": (12,), "image": (2, 8, 8, 3), "kernel": (3, 3, 3, 4), "tall": (2, 12, 10)}
# A function gets the arrays that its parameters name.
ARRAYS: dict[str, Any] = {name: RANDOM.normal(size=shape).astype(np.float32) for name, shape in SHAPES.items()}
ARRAYS |= {"i": RANDOM.integers(0, 5, 12, np.int32), "gram": ARRAYS["x"].T @ ARRAYS["x"] + np.eye(5, dtype=np.float32)}


def positive(v: Any) -> Any:
    return tf.boolean_mask(v, v > 0)


def some_rows(x: Any) -> Any:
    return tf.boolean_mask(x, x[:, 0] > 0)


def gradient(function: Callable[[Any], Any], x: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(x)
        total = tf.reduce_sum(function(x))
    return tf.convert_to_tensor(tape.gradient(total, x))


def pooled(image: Any, kernel: Any) -> Any:
    return tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(image, kernel, 1, "SAME")), 2, 2, "VALID")


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "dense": lambda x, w: tf.nn.softmax(tf.nn.gelu(x @ w)),
    "convolution": pooled,
    "convolution's gradient": lambda image, kernel: gradient(lambda y: pooled(y, kernel) ** 2, image),
    "batch norm": lambda image: tf.compat.v1.nn.fused_batch_norm(image, tf.ones(3), tf.zeros(3))[0],
    "top k": lambda x: (*tf.math.top_k(x, 3), tf.argsort(x), tf.argmax(x, 1)),
    "segments": lambda v, i: (tf.math.unsorted_segment_sum(v, i, 5), tf.gather(v, i), tf.one_hot(i, 5)),
    "special": lambda v: (tf.math.lgamma(abs(v)), tf.math.erf(v), tf.math.igamma(abs(v), abs(v))),
    "scan": lambda x: tf.scan(lambda total, row: total * 0.5 + row, x),
    "qr": lambda tall: tuple(tf.linalg.qr(tall, full_matrices=True)),
    "eigh": lambda gram: tuple(map(abs, tf.linalg.eigh(gram))),
    "svd": lambda x: tuple(map(abs, tf.linalg.svd(x))),
    "solves": lambda gram: (tf.linalg.inv(gram), tf.linalg.cholesky(gram)),
    "unique": lambda i: tuple(tf.unique(i)),
    "where": lambda x: tf.where(x > 0),
    "masked reductions": lambda v: (tf.reduce_mean(positive(v)), tf.argmin(positive(v)), tf.reduce_prod(positive(v))),
    "masked products": lambda x, w: (some_rows(x) @ w, tf.matmul(some_rows(x), some_rows(x), transpose_a=True)),
    "masked softmax": lambda x: tf.reshape(tf.nn.softmax(tf.transpose(some_rows(x))), [-1]),
    "masked sort": lambda v: (tf.sort(positive(v)), tf.reverse(positive(v), [0]), tf.cumsum(positive(v), reverse=True)),
    "masked concat": lambda v: (tf.concat([positive(v), v[:2], positive(-v)], 0), tf.pad(positive(v), [[1, 2]])),
    "masked scatter": lambda x: tf.tensor_scatter_nd_add(x, tf.where(x > 0), tf.gather_nd(x, tf.where(x > 0))),
    "masked gradient": lambda v: gradient(lambda y: positive(y) ** 2, v),
    "masked loop": lambda v: tf.while_loop(
        lambda k, _: k < 3, lambda k, y: (k + 1, y * 2 - tf.reduce_mean(y)), (0, positive(v))
    )[1],
    "masked branch": lambda v: tf.cond(v[0] > 0, lambda: positive(v), lambda: positive(-v)),
    "partition": lambda v, i: tuple(tf.dynamic_partition(v, i % 2, 2)),
}


def compare(rabbet: str, program: str | bytes, arguments: Sequence[Any], expected: Sequence[Any]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program").write_bytes(program.encode() if isinstance(program, str) else program)
        np.savez(Path(folder, "arguments.npz"), *arguments)
        command = [rabbet, "run", "program", "--input=arguments.npz", "--output=results.npz"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            return "lacks its constants" if "were left out" in done.stderr else f"fails: {done.stderr}"
        actual = list(np.load(Path(folder, "results.npz")).values())
    has_shapes = [y.shape for y in actual] == [y.shape for y in expected]
    agrees = has_shapes and all(np.allclose(a, b, TOLERANCE, TOLERANCE) for a, b in zip(actual, expected, strict=True))
    return "agrees" if agrees else "differs"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rabbet", type=Path, default=Path(__file__).parents[1] / "build/bin/rabbet")
    rabbet = str(parser.parse_args().rabbet.resolve())
    counts: collections.Counter[str] = collections.Counter()
    for name, function in FUNCTIONS.items():
        code = function.__code__
        arguments = [tf.constant(ARRAYS[parameter]) for parameter in code.co_varnames[: code.co_argcount]]
        compiled = tf.function(function, jit_compile=True, autograph=False)
        expected = [y.numpy() for y in tf.nest.flatten(compiled(*arguments))]
        for form in FORMS:
            outcome = compare(rabbet, compiled.experimental_get_compiler_ir(*arguments)(form), arguments, expected)
            counts[outcome.partition(":")[0]] += 1
            if outcome != "agrees":
                print(f"{name}, as {form}, {outcome}")
    print(f"{len(FUNCTIONS)} functions in {len(FORMS)} forms: {dict(counts)}")
    return 1 if counts["fails"] or counts["differs"] else 0


if __name__ == "__main__":
    sys.exit(main())
