"""Attention, however it is spelt, has memory that is linear in the length, forwards and backwards."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from helpers import on_xla, random

pytestmark = pytest.mark.generated_code


def causal(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def grouped_heads_in_a_window(q, k, v):
    return jax.nn.dot_product_attention(q, k[:, :, ::2], v[:, :, ::2], local_window_size=(100, 0))


def einsum_with_a_bias(q, k, v):
    distance = abs(jnp.arange(q.shape[1])[:, None] - jnp.arange(k.shape[1]))
    weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q / 8, k) - 0.01 * distance)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v)


def two_layers(q, k, v):
    x = q + causal(q, k, v)
    return causal(x, x, v)


def with_gradient(attend):
    return jax.value_and_grad(lambda *operands: jnp.sin(attend(*operands)).sum(), (0, 1, 2))


SPELLINGS = [causal, grouped_heads_in_a_window, einsum_with_a_bias, two_layers]


@pytest.mark.parametrize("attend", SPELLINGS)
@pytest.mark.parametrize("transform", [lambda attend: attend, with_gradient], ids=["forwards", "backwards"])
def test_memory_is_far_less_than_the_scores(attend, transform):
    length, heads = 32768, 4
    x = jax.ShapeDtypeStruct((1, length, heads, 64), np.float32)
    memory = jax.jit(transform(attend)).lower(x, x, x).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 4 * heads * length**2 / 16


@pytest.mark.parametrize("attend", SPELLINGS[:3])
@pytest.mark.parametrize("length", [2048, 2053])
def test_gradients_agree_with_xla(attend, length):
    operands = random(3, 1, length, 2, 16)
    _, ours = jax.jit(with_gradient(attend))(*operands)
    for gradient, expected in zip(ours, on_xla(with_gradient(attend), *operands)[1], strict=True):
        np.testing.assert_allclose(gradient, expected, atol=1e-4 * abs(expected).max())
