"""Single ops and training steps at sizes that fill an H100, for ./dev gpu-check. Their arguments are given as shapes,
so that their plans can be looked at without the memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from registry import WORKLOADS, Workload, normal, uniform

Function = Callable[..., Any]
BF16, FP8 = jnp.bfloat16, jnp.float8_e4m3fn
PROGRAMS: dict[str, tuple[Function, tuple[Any, ...]]] = {}


def array(*shape: int, dtype: Any = np.float32) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, dtype)


def filled(spec: jax.ShapeDtypeStruct) -> np.ndarray:
    """Floats are normal, and integers cover the type's range from 0."""
    if jnp.issubdtype(spec.dtype, jnp.integer):
        return np.asarray(uniform(*spec.shape, dtype=np.float64) * np.iinfo(spec.dtype).max).astype(spec.dtype)
    return np.asarray(normal(*spec.shape)).astype(spec.dtype)


def program(*specs: Any, group: str = "filling", tol: float = 1e-3) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        def in_f32(*arguments: Any) -> Any:
            return jax.tree.map(lambda x: x.astype(np.float32) if x.dtype == BF16 else x, function(*arguments))

        PROGRAMS[function.__name__] = function, specs
        WORKLOADS[function.__name__] = Workload(group, lambda: (in_f32, jax.tree.map(filled, specs)), False, tol)
        return function

    return register


@program(array(8192, 8192, dtype=BF16), array(8192, 8192, dtype=BF16), tol=1e-2)
def product_bf16(x: Any, w: Any) -> Any:
    return x @ w


@program(array(4096, 4096), array(4096, 4096))
def product_f32(x: Any, w: Any) -> Any:
    return x @ w


@program(array(4096, 4096), array(4096, 4096), tol=1e-2)
def product_tf32(x: Any, w: Any) -> Any:
    return jnp.dot(x, w, precision="tensorfloat32")


@program(array(4096, 4096, dtype=FP8), array(4096, 4096, dtype=FP8), tol=1e-2)
def product_fp8(x: Any, w: Any) -> Any:
    return jnp.dot(x, w.T, preferred_element_type=BF16)


@program(array(4096, 4096, dtype=np.int8), array(4096, 4096, dtype=np.int8))
def product_int8(x: Any, w: Any) -> Any:
    return jnp.dot(x, w, preferred_element_type=np.int32)


@program(array(8, 4096, dtype=BF16), array(4096, 14336, dtype=BF16), tol=1e-2)
def product_thin(x: Any, w: Any) -> Any:
    return x @ w


IMAGES, KERNEL = array(128, 56, 56, 64, dtype=BF16), array(3, 3, 64, 64, dtype=BF16)


@program(IMAGES, KERNEL, tol=1e-2)
def convolution(x: Any, w: Any) -> Any:
    return lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


@program(IMAGES, KERNEL, IMAGES, tol=1e-2)
def convolution_gradients(x: Any, w: Any, dy: Any) -> Any:
    _, pull_back = jax.vjp(convolution, x, w)
    return pull_back(dy)


@program(array(128, 112, 112, 64))
def pool_gradient(x: Any) -> Any:
    return jax.grad(lambda x: (lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME") ** 2).sum())(
        x
    )


ATTENTION = array(1, 8192, 16, 64, dtype=BF16)


@program(ATTENTION, ATTENTION, ATTENTION, tol=3e-2)
def attention_8192_gradient(q: Any, k: Any, v: Any) -> Any:
    attend = partial(jax.nn.dot_product_attention, is_causal=True)
    return jax.grad(lambda *qkv: (attend(*qkv).astype(np.float32) ** 2).sum(), (0, 1, 2))(q, k, v)


@program(array(2**22), array(2**20, dtype=np.int32))
def windows_gradient(x: Any, starts: Any) -> Any:
    windows: Function = jax.vmap(lambda x, start: lax.dynamic_slice(x, (start % (x.size - 8),), (8,)), (None, 0))
    return jax.grad(lambda x: (windows(x, starts) ** 2).sum())(x)


@program(array(4, 2**20, dtype=np.int32), array(4, 2**20))
def batched_scatter(places: Any, updates: Any) -> Any:
    return jax.vmap(lambda i, u: jnp.zeros(2**16).at[i % 2**16].add(u))(places, updates)


@program(array(2**24, dtype=np.int32), array(2**24))
def histograms(bins: Any, weights: Any) -> Any:
    return jnp.bincount(bins % 16, length=16), jnp.bincount(bins % 16, weights**2, length=16)


@program(array(2**24))
def long_sort(x: Any) -> Any:
    return jnp.sort(x)


@program(array(64, 128256))
def vocabulary_top_k(x: Any) -> Any:
    return lax.top_k(x, 50)


@program(array(2**26))
def long_argmax(x: Any) -> Any:
    return jnp.argmax(x)


@program(array(2**24))
def own_combiners(x: Any) -> Any:
    return lax.reduce(x, -np.inf, jnp.logaddexp, (0,)), lax.cumlogsumexp(x)


@program(array(4096, 4096))
def fft_4096(x: Any) -> Any:
    return jnp.fft.fft2(x)


@program(array(2048, 2048), array(4096, 16, 16))
def factorisations(a: Any, batch: Any) -> Any:
    definite = a @ a.T + 2048 * jnp.eye(2048)
    solved = jnp.linalg.solve(definite, a), jnp.linalg.inv(batch + 16 * jnp.eye(16))
    return jnp.linalg.cholesky(definite), jnp.linalg.qr(definite)[1], *solved


@program(array(1024, 1024), array(4096, 16, 16))
def spectra(a: Any, batch: Any) -> Any:
    """The vectors are multiplied out, as their signs are each library's choice."""

    def of(a: Any) -> Any:
        values, vectors = jnp.linalg.eigh(a + a.mT)
        u, singular, v = jnp.linalg.svd(a)
        return vectors * jnp.abs(values[..., None, :]) @ vectors.mT, u * jnp.sqrt(singular[..., None, :]) @ v

    return of(a), of(batch)


@program(array(3, 4096, 256), array(4096, 256, 1))
def tridiagonal_solves(diagonals: Any, b: Any) -> Any:
    below, diagonal, above = diagonals
    return lax.linalg.tridiagonal_solve(below.at[:, 0].set(0), diagonal + 12, above.at[:, -1].set(0), b)


@program(array(4096, 4096))
def stencil_loop(x: Any) -> Any:
    return lax.fori_loop(0, 100, lambda _, x: sum(jnp.roll(x, by, axis) for by in (1, -1) for axis in (0, 1)) / 4, x)


@program(array(2**20, 2))
def batched_loop(states: Any) -> Any:
    def swing(_: Any, state: Any) -> Any:
        return state + 0.001 * jnp.stack([state[1], -jnp.sin(state[0])])

    return jax.vmap(lambda state: lax.fori_loop(0, 1000, swing, state))(states)


# Each step of this group takes the last one's result as its first argument, so its arrays move.
@program([(array(1024, 1024), array(1024)) for _ in range(8)], array(4096, 1024), group="steps")
def moving_steps(layers: Any, batch: Any) -> Any:
    def loss(layers: Any) -> Any:
        x = batch
        for w, b in layers:
            x = jnp.tanh(x @ w / 32 + b)
        return (x**2).mean()

    return jax.tree.map(lambda p, g: p - g / 16, layers, jax.grad(loss)(layers))
