"""Attention, however it is spelt, has memory that is linear in the length, and skips the keys that are masked."""

import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from helpers import command, on_xla, random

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


def with_an_additive_mask(q, k, v):
    bias = jnp.triu(jnp.full((q.shape[1], k.shape[1]), -jnp.inf), 1)
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4 + bias), v)


def capped_with_where(q, k, v):
    seen = jnp.arange(k.shape[1]) <= jnp.arange(q.shape[1])[:, None]
    weights = jax.nn.softmax(30 * jnp.tanh(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 30), where=seen)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v)


def as_flax_does(q, k, v):
    logits = jnp.einsum("bqhd,bkhd->bhqk", q / 4, k)
    logits = jnp.where(jnp.tril(jnp.ones(logits.shape[2:])), logits, jnp.finfo(logits.dtype).min)
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(logits), v)


MASKED = [causal, grouped_heads_in_a_window, with_an_additive_mask, capped_with_where, as_flax_does]
SPELLINGS = [causal, grouped_heads_in_a_window, einsum_with_a_bias, two_layers]


@pytest.mark.parametrize("attend", SPELLINGS)
@pytest.mark.parametrize("transform", [lambda attend: attend, with_gradient], ids=["forwards", "backwards"])
def test_memory_is_far_less_than_the_scores(attend, transform):
    length, heads = 32768, 4
    x = jax.ShapeDtypeStruct((1, length, heads, 64), np.float32)
    memory = jax.jit(transform(attend)).lower(x, x, x).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 4 * heads * length**2 / 16


@pytest.mark.parametrize("attend", [*MASKED, einsum_with_a_bias])
@pytest.mark.parametrize("length", [2048, 2053])
def test_gradients_agree_with_xla(attend, length):
    operands = random(3, 1, length, 2, 16)
    _, ours = jax.jit(with_gradient(attend))(*operands)
    for gradient, expected in zip(ours, on_xla(with_gradient(attend), *operands)[1], strict=True):
        np.testing.assert_allclose(gradient, expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("attend", [*MASKED, einsum_with_a_bias])
@pytest.mark.parametrize(
    ("transform", "loops"), [(lambda attend: attend, 1), (with_gradient, 2)], ids=["forwards", "backwards"]
)
@pytest.mark.usefixtures("in_empty_folder")
def test_a_block_of_queries_has_a_version_for_half_the_keys(attend, transform, loops):
    x = jax.ShapeDtypeStruct((1, 1024, 4, 16), np.float32)
    Path("attend.mlir").write_text(jax.jit(transform(attend)).lower(x, x, x).as_text())
    plan = command("show", "attend.mlir", "--as", "plan").stdout
    assert plan.count("region attend_to_512") == (loops if attend in MASKED else 0)


@pytest.mark.parametrize("attend", [causal, einsum_with_a_bias, grouped_heads_in_a_window])
def test_gradients_agree_when_a_block_takes_some_of_the_heads(attend):
    operands = random(3, 3, 1030, 4, 8)
    _, ours = jax.jit(with_gradient(attend))(*operands)
    for gradient, expected in zip(ours, on_xla(with_gradient(attend), *operands)[1], strict=True):
        np.testing.assert_allclose(gradient, expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("attend", [causal, jax.nn.dot_product_attention])
def test_eight_heads_of_8192_tokens_need_little_workspace(attend):
    x = jax.ShapeDtypeStruct((1, 8192, 8, 64), np.float32)
    for fn, bound in (attend, 100e6), (with_gradient(attend), 300e6):
        scratch = len(os.sched_getaffinity(0)) * 2**22
        assert jax.jit(fn).lower(x, x, x).compile().memory_analysis().temp_size_in_bytes < bound + scratch


def hostile_inputs(case):
    q, k, v = random(3, 1, 1024, 2, 16)
    mask = np.tri(1024, dtype=bool)
    match case:
        case "an infinite value under the mask":
            v[0, -1, 0, 3] = np.inf
        case "a NaN key under the mask":
            k[0, -1, 1, 0] = np.nan
        case "a row that is masked whole":
            mask[5] = False
        case "one far key":
            mask[200, 1023] = True
        case "scores that outweigh the mask":
            q, k = np.round(100 * q), np.round(100 * k)
    return q, k, v, mask


@pytest.mark.parametrize(
    "case",
    [
        "an infinite value under the mask",
        "a NaN key under the mask",
        "a row that is masked whole",
        "one far key",
        "scores that outweigh the mask",
    ],
)
def test_masked_keys_count_where_they_show(case):
    def attend(q, k, v, mask):
        logits = jnp.einsum("bqhd,bkhd->bhqk", q, k) + jnp.where(mask, 0, -1e4)
        return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(logits), v)

    operands = hostile_inputs(case)
    np.testing.assert_allclose(jax.jit(attend)(*operands), on_xla(attend, *operands), atol=2e-3)
