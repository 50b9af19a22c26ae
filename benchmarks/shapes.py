"""Single ops and short programs in many shapes and types, for `compare.py --suite benchmarks/shapes.py`.

`workloads.py` says how fast real programs run. This suite looks for the shapes that fall off a fast path.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from registry import normal, uniform, workload

Shape = tuple[int, ...]


def case(group: str, name: str, fn: Callable[..., Any], *shapes: Shape, dtype: Any = np.float32) -> None:
    """Registers `fn` on normal arrays of `shapes`. Results narrower than f32 are widened, to be compared."""
    is_narrow = dtype in (jnp.bfloat16, np.float16)

    def array(shape: Shape) -> np.ndarray:
        if np.issubdtype(dtype, np.complexfloating):
            return (normal(*shape) + 1j * normal(*shape)).astype(dtype)
        return (normal(*shape) * (3 if np.issubdtype(dtype, np.integer) else 1)).astype(dtype)

    def widened(*args: jax.Array) -> Any:
        return jax.tree.map(lambda x: x.astype(np.float32), fn(*args))

    def build() -> tuple[Callable[..., Any], tuple[np.ndarray, ...]]:
        return widened if is_narrow else fn, tuple(map(array, shapes))

    build.__name__ = name
    workload(group, x64=dtype == np.float64, tol=2e-2 if is_narrow else None)(build)


def indices(count: int, limit: int) -> np.ndarray:
    return (uniform(count) * limit).astype(np.int32)


def gradients(fn: Callable[..., jax.Array]) -> Callable[..., Any]:
    return lambda *args: jax.grad(lambda *xs: jnp.sum(fn(*xs) ** 2), tuple(range(len(args))))(*args)


def convolve(layout: str, strides: Shape = (1, 1), **options: Any) -> Callable[..., jax.Array]:
    numbers = {"NHWC": ("NHWC", "HWIO", "NHWC"), "NCHW": ("NCHW", "OIHW", "NCHW"), "NWC": ("NWC", "WIO", "NWC")}[layout]
    return lambda x, w: lax.conv_general_dilated(x, w, strides, "SAME", dimension_numbers=numbers, **options)


def attention(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    return jnp.einsum("bhqk,bhkd->bhqd", jax.nn.softmax(jnp.einsum("bhqd,bhkd->bhqk", q, k) / 8), v)


def repeat(step: Callable[..., jax.Array], times: int) -> Callable[..., jax.Array]:
    return lambda x, *rest: lax.fori_loop(0, times, lambda _, x: step(x, *rest), x)


def positive_definite(a: jax.Array) -> jax.Array:
    return a @ a.mT / a.shape[-1] + jnp.eye(a.shape[-1])


product = partial(case, "products")
product("square_f64", jnp.matmul, (768, 768), (768, 768), dtype=np.float64)
product("square_odd", jnp.matmul, (701, 653), (653, 599))
product("square_large", jnp.matmul, (2048, 2048), (2048, 2048))
product("square_small", jnp.matmul, (96, 96), (96, 96))
product("square_bf16", jnp.matmul, (512, 512), (512, 512), dtype=jnp.bfloat16)
product("square_complex", jnp.matmul, (384, 384), (384, 384), dtype=np.complex64)
product("square_int8", partial(jnp.matmul, preferred_element_type=np.int32), (512, 512), (512, 512), dtype=np.int8)
product("left_transposed", lambda a, b: a.T @ b, (1024, 1024), (1024, 512))
product("right_transposed", lambda a, b: a @ b.T, (512, 1024), (1024, 1024))
product("result_transposed", lambda a, b: (a @ b).T, (512, 512), (512, 768))
product("deep", jnp.matmul, (128, 16_384), (16_384, 128))
product("gram", lambda a: a.T @ a, (100_000, 24))
product("few_rows", jnp.matmul, (8, 2048), (2048, 2048))
product("few_columns", jnp.matmul, (8192, 512), (512, 6))
product("shallow", jnp.matmul, (2048, 8), (8, 1024))
product("matrix_vector", jnp.matmul, (2048, 2048), (2048,))
product("vector_matrix", jnp.matmul, (2048,), (2048, 2048))
product("batched_3", jnp.matmul, (100_000, 3, 3), (100_000, 3, 3))
product("batched_12", jnp.matmul, (4000, 12, 12), (4000, 12, 12))
product("batched_64", jnp.matmul, (128, 64, 64), (128, 64, 64))
product("attention", attention, *[(2, 8, 384, 64)] * 3)
product("attention_gradients", gradients(attention), *[(4, 4, 192, 48)] * 3)

window = partial(case, "windows")
window("nhwc", convolve("NHWC"), (8, 28, 28, 96), (3, 3, 96, 96))
window("nchw", convolve("NCHW"), (8, 64, 28, 28), (64, 64, 3, 3))
window("nchw_gradients", gradients(convolve("NCHW")), (8, 32, 14, 14), (48, 32, 3, 3))
window("strided_gradients", gradients(convolve("NHWC", (2, 2))), (8, 32, 32, 32), (3, 3, 32, 64))
window("stem", convolve("NHWC", (2, 2)), (4, 128, 128, 3), (7, 7, 3, 64))
window("pointwise_gradients", gradients(convolve("NHWC")), (8, 14, 14, 256), (1, 1, 256, 128))
window("grouped_gradients", gradients(convolve("NHWC", feature_group_count=4)), (4, 28, 28, 64), (3, 3, 16, 64))
window("sequence_gradients", gradients(convolve("NWC", (1,))), (8, 1000, 32), (5, 32, 32))
window("blur", convolve("NCHW"), (1, 1, 1024, 1024), (1, 1, 5, 5))
window("filter_1d", lambda x, w: jnp.convolve(x, w, "same"), (500_000,), (65,))
pool = partial(lax.reduce_window, window_dimensions=(1, 3, 3, 1), window_strides=(1, 2, 2, 1), padding="SAME")
window("max_pool_gradient", gradients(lambda x: pool(x, -jnp.inf, lax.max)), (8, 56, 56, 32))
window("mean_pool_gradient", gradients(lambda x: pool(x, 0.0, lax.add)), (8, 56, 56, 32))
window(
    "stencil_3d",
    repeat(lambda u: u + 0.1 * sum(jnp.roll(u, s, a) - u for s in (1, -1) for a in range(3)), 10),
    (96,) * 3,
)
window(
    "jacobi",
    repeat(lambda u: u.at[1:-1, 1:-1].set((u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4), 50),
    (401, 403),
)

reduction = partial(case, "reductions")
reduction("sum_all", jnp.sum, (4_000_037,))
reduction("sum_columns", partial(jnp.sum, axis=0), (4000, 1000))
reduction("sum_few_columns", partial(jnp.sum, axis=0), (1_000_000, 3))
reduction("sum_short_rows", partial(jnp.sum, axis=1), (300_000, 13))
reduction("max_middle", partial(jnp.max, axis=1), (300, 300, 40))
reduction("argmin_all", jnp.argmin, (4_000_000,))
reduction("argmax_columns", partial(jnp.argmax, axis=0), (2000, 2000))
reduction("count_int8", lambda x: jnp.sum(x > 0, axis=1), (2000, 4000), dtype=np.int8)
reduction("batch_norm_gradient", gradients(lambda x: jnp.tanh(jax.nn.standardize(x, (0, 1, 2)))), (16, 32, 32, 64))
reduction("softmax_bf16", jax.nn.softmax, (2048, 1000), dtype=jnp.bfloat16)
reduction("softmax_columns", partial(jax.nn.softmax, axis=0), (1000, 2000))
reduction("softmax_short_f64", jax.nn.log_softmax, (200_000, 10), dtype=np.float64)
reduction("distances", lambda a, b: jnp.linalg.norm(a[:, None] - b, axis=-1), (1000, 50), (1000, 50))
reduction("cumsum_columns", partial(jnp.cumsum, axis=0), (2000, 1000))
reduction("cumsum_short_rows", partial(jnp.cumsum, axis=1), (100_000, 20))
reduction(
    "linear_recurrence",
    lambda a, b: lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a / 4, b))[1],
    (4096, 64),
    (4096, 64),
)

movement = partial(case, "movement")
movement("add", jnp.add, (4_000_000,), (4_000_000,))
movement("gelu_f16", jax.nn.gelu, (2_000_000,), dtype=np.float16)
movement("complex_arithmetic", lambda a, b: jnp.exp(a) * b / (1 + abs(b)), (500_000,), (500_000,), dtype=np.complex64)
movement("integer_division", lambda a, b: a // 3 + a % (abs(b) + 1), (1_000_000,), (1_000_000,), dtype=np.int32)
movement("transpose", jnp.transpose, (2048, 2048))
movement("transpose_odd_f64", jnp.transpose, (1201, 1303), dtype=np.float64)
movement("channels_first", lambda x: x.transpose(0, 3, 1, 2), (16, 224, 224, 3))
movement("cross", jnp.cross, (500_000, 3), (500_000, 3))
movement("stack_last", lambda *xs: jnp.stack([jnp.sin(x) for x in xs], -1), *[(300_000,)] * 3)
movement("stack_many", lambda x: jnp.concatenate([x[i] * i for i in range(40)]), (40, 50_001))
movement("reflect", lambda x: jnp.pad(x, 3, "reflect")[::-1, ::2], (1500, 1500))
movement("gather_rows", lambda x: x[indices(50_000, 20_000)], (20_000, 48))
movement("gather_columns", lambda x: x[:, indices(700, 1000)], (2000, 1000))
movement("scatter_rows", lambda x: jax.ops.segment_max(x, indices(100_000, 100), 100), (100_000, 20))
movement("histogram", lambda x: jnp.bincount(jnp.clip(x, -8, 8) + 8, length=17), (1_000_000,), dtype=np.int32)
movement("interpolate", lambda x, y: jnp.interp(x, jnp.arange(-512, 512) / 128, y), (200_000,), (1024,))
movement("resize", lambda x: jax.image.resize(x, (512, 512, 3), "linear"), (300, 300, 3))
movement("median_columns", partial(jnp.median, axis=0), (101, 5000))
movement("fft_odd", jnp.fft.fft, (64, 1001), dtype=np.complex64)

solver = partial(case, "solvers", dtype=np.float64)
solver("cholesky", lambda a: jnp.linalg.cholesky(positive_definite(a)), (700, 700))
solver("triangular", lambda a, b: jax.scipy.linalg.solve_triangular(a / 600 + jnp.eye(600), b), (600, 600), (600, 400))
solver("batched_solve", lambda a, b: jnp.linalg.solve(positive_definite(a), b), (5000, 6, 6), (5000, 6, 2))
solver("batched_inverse", lambda a: jnp.linalg.inv(positive_definite(a)), (500, 20, 20))
solver("power_iteration", repeat(lambda x, a: a @ x / jnp.linalg.norm(x), 2000), (50,), (50, 50))
solver("matrix_recurrence", repeat(lambda p, a: jnp.tanh(a @ p @ a.T / 40 + a), 2000), (9, 9), (9, 9))
solver("oscillators", repeat(lambda x: x + 0.001 * jnp.sin(x - x[:, None]).sum(1), 1000), (37,))
solver(
    "recurrent_batch",
    lambda w, xs: lax.scan(lambda h, x: (jnp.tanh(h @ w.T / 20 + x),) * 2, xs[0], xs)[1],
    (128, 128),
    (300, 16, 128),
)
