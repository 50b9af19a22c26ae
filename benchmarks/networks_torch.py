"""The programs of networks.py in eager PyTorch, with the same shapes, types and numbers, for compare.py.

They use what a careful user would: inference mode, fused attention and Adam, channels-last images, and the kernels for
quantised weights. Caches and Adam's arrays are updated in place.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves, tree_map

F32, BF16 = torch.float32, torch.bfloat16
rng = None


def normal(*shape):
    return torch.from_numpy(rng.standard_normal(shape, np.float32)).clone()  # the clone is aligned


def uniform(*shape):
    return torch.from_numpy(rng.random(shape, np.float32)).clone()


def integers(low, high, *shape, dtype=torch.int64):
    return torch.from_numpy(np.floor(rng.random(shape) * (high - low)) + low).to(dtype)


def weight(inputs, outputs, dtype=F32):
    """Outputs by inputs, as `F.linear` takes it."""
    return (normal(inputs, outputs) / inputs**0.5).to(dtype).T.contiguous()


def product(rows, terms, columns, dtype, transposed=False):
    x, w = normal(rows, terms).to(dtype), weight(terms, columns, dtype).T.contiguous()
    return lambda x: (x @ (w.T if transposed else w)).float(), x


def matmul_int8():
    a, b = integers(-127, 128, 2, 1024, 1024, dtype=torch.int8)
    return lambda a: torch._int_mm(a, b), a


def dequantise_int8():
    x, w = normal(1, 4096).to(BF16), integers(-127, 128, 4096, 4096, dtype=torch.int8)
    scale = (uniform(4096) / 4096).to(BF16)
    return lambda x: torch._weight_int8pack_mm(x, w, scale).float(), x


def dequantise_int4():
    x, packed = normal(1, 4096).to(BF16), integers(0, 256, 4096, 2048, dtype=torch.int32)
    scale = (uniform(4096, 32) / 256).to(BF16).T
    w = torch._convert_weight_to_int4pack_for_cpu(torch.stack([packed & 15, packed >> 4], -1).flatten(1), 1)
    scales_and_zeros = torch.stack([scale, 0 * scale], -1).contiguous()
    return lambda x: torch._weight_int4pack_mm_for_cpu(x, w, 128, scales_and_zeros).float(), x


def attend(q, k, v, causal=False):
    """On arrays of batch, place, head and feature."""
    q, k, v = (t.transpose(1, 2) for t in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=q.shape != k.shape).transpose(1, 2)


def attention(length, heads):
    return lambda qkv: attend(*qkv, causal=True), normal(3, 1, length, heads, 64)


def attention_gradient(length, heads):
    *qkv, dy = (t.clone().requires_grad_() for t in normal(4, 1, length, heads, 64))
    return lambda dy: torch.autograd.grad(attend(*qkv, causal=True), qkv, dy), dy


def dense_weights(inputs, outputs, dtype=F32):
    return weight(inputs, outputs, dtype), (0.1 * normal(outputs)).to(dtype)


def block_weights(dtype=F32):
    sizes = {"qkv": (384, 1152), "out": (384, 384), "up": (384, 1536), "down": (1536, 384)}
    block = {name: dense_weights(*size, dtype) for name, size in sizes.items()}
    return block | {
        name: ((1 + 0.1 * normal(384)).to(dtype), (0.1 * normal(384)).to(dtype)) for name in ("norm1", "norm2")
    }


def self_attention(x, block, heads, causal=False):
    q, k, v = F.linear(x, *block["qkv"]).unflatten(-1, (3, heads, -1)).unbind(2)
    return F.linear(attend(q, k, v, causal).flatten(2), *block["out"])


def feed_forward(x, block):
    return F.linear(F.gelu(F.linear(x, *block["up"])), *block["down"])


def pre_norm_blocks(x, blocks, causal=False):
    for block in blocks:
        x = x + self_attention(F.layer_norm(x, [384], *block["norm1"]), block, 6, causal)
        x = x + feed_forward(F.layer_norm(x, [384], *block["norm2"]), block)
    return x


def encoder(batch, length, dtype):
    words, places, blocks = (
        normal(30522, 384).to(dtype),
        normal(length, 384).to(dtype),
        [block_weights(dtype) for _ in range(6)],
    )

    def run(tokens):
        x = F.embedding(tokens, words) + places
        for block in blocks:
            x = F.layer_norm(x + self_attention(x, block, 12), [384], *block["norm1"])
            x = F.layer_norm(x + feed_forward(x, block), [384], *block["norm2"])
        return x.float().mean(1)

    return run, integers(0, 30522, batch, length)


def vit(batch):
    patch, places = dense_weights(768, 384), normal(197, 384)
    blocks, head = [block_weights() for _ in range(12)], dense_weights(384, 1000)

    def run(images):
        patches = images.reshape(-1, 14, 16, 14, 16, 3).transpose(2, 3).reshape(-1, 196, 768)
        return F.linear(pre_norm_blocks(F.pad(F.linear(patches, *patch), (0, 0, 1, 0)) + places, blocks)[:, 0], *head)

    return run, normal(batch, 224, 224, 3)


def resnet(batch):
    def conv(size, inputs, outputs, stride=1):
        w, bias = dense_weights(size * size * inputs, outputs)
        w = w.reshape(outputs, size, size, inputs).permute(0, 3, 1, 2)
        return partial(F.conv2d, weight=w, bias=bias, stride=stride, padding=size // 2)

    widths, stem = [64, 64, 64, 128, 128, 256, 256, 512, 512], conv(7, 3, 64, 2)
    blocks = [(conv(3, i, o, o // i), conv(3, o, o), i != o and conv(1, i, o, 2)) for i, o in pairwise(widths)]
    head = dense_weights(512, 1000)

    def run(images):
        x = F.max_pool2d(stem(images).relu_(), 3, 2, 1)
        for first, second, shortcut in blocks:
            x = second(first(x).relu_()).add_(shortcut(x) if shortcut else x).relu_()
        return F.linear(x.mean((2, 3)), *head)

    return run, normal(batch, 224, 224, 3).permute(0, 3, 1, 2)


def llm(dtype):
    sizes = [(576, 960), (576, 576), (576, 3072), (1536, 576)]
    words = (0.05 * normal(49152, 576)).to(dtype)
    layers = [[weight(*size, dtype) for size in sizes] for _ in range(30)]
    norm = partial(F.rms_norm, normalized_shape=[576], eps=1e-5)

    def run(tokens, start=0, caches=None):
        x, end = F.embedding(tokens, words), start + len(tokens)
        angles = torch.arange(start, end)[:, None, None] * 1e4 ** -(torch.arange(32) / 32)
        cos, sin = angles.cos().to(dtype), angles.sin().to(dtype)
        for index, (qkv, out, up, down) in enumerate(layers):
            qk, v = F.linear(norm(x), qkv).view(1, -1, 15, 64).split([12, 3], 2)
            a, b = qk.chunk(2, -1)
            q, k = torch.cat([a * cos - b * sin, b * cos + a * sin], -1).split([9, 3], 2)
            if caches:
                keys, values = caches[index]
                keys[:, start:end], values[:, start:end] = k, v
                k, v = keys[:, :end], values[:, :end]
            x = x + F.linear(attend(q, k, v, causal=not caches).reshape(x.shape), out)
            gate, hidden = F.linear(norm(x), up).chunk(2, -1)
            x = x + F.linear(F.silu(gate) * hidden, down)
        return F.linear(norm(x[-1:]), words)[0].float()

    return run


def prefill(dtype):
    return llm(dtype), integers(0, 49152, 128)


def decode(dtype):
    step, caches = llm(dtype), [normal(2, 1, 256, 3, 64).to(dtype).unbind() for _ in range(30)]
    return lambda tokens: torch.stack([step(t, 252 + i, caches) for i, t in enumerate(tokens)]), integers(
        0, 49152, 4, 1
    )


def training(dtype):
    p = 0.05 * normal(4096, 384), [block_weights() for _ in range(4)]
    leaves = [w.requires_grad_() for w in tree_leaves(p)]

    def run(tokens):
        words, blocks = tree_map(lambda w: w.to(dtype), p)
        logits = F.linear(pre_norm_blocks(F.embedding(tokens[:, :-1], words), blocks, causal=True), words).float()
        gradients = torch.autograd.grad(F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten()), leaves)
        return [w.detach() - g for w, g in zip(leaves, gradients, strict=True)]

    return run, integers(0, 4096, 4, 129)


def embedding_adam():
    table, m, v = normal(50_000, 128).requires_grad_(), normal(50_000, 128), 0.5 + uniform(50_000, 128)
    bags, targets = integers(0, 50_000, 512, 16), normal(512, 128)
    adam = torch.optim.Adam([table], fused=True)
    adam.state[table] = {"step": torch.tensor(999.0), "exp_avg": m, "exp_avg_sq": v}

    def run(bags):
        adam.zero_grad()
        F.mse_loss(F.embedding_bag(bags, table, mode="sum"), targets, reduction="sum").backward()
        adam.step()
        return table.detach(), m, v

    return run, bags


WORKLOADS = {
    "matmul_bf16": partial(product, 1024, 1024, 1024, BF16),
    "matmul_int8": matmul_int8,
    "linear_8_rows": partial(product, 8, 4096, 4096, F32),
    "linear_64_rows_transposed": partial(product, 64, 4096, 4096, F32, transposed=True),
    "dequantise_int8": dequantise_int8,
    "dequantise_int4": dequantise_int4,
    "attention_512": partial(attention, 512, 8),
    "attention_2048": partial(attention, 2048, 8),
    "attention_2048_gradient": partial(attention_gradient, 2048, 4),
    "encoder_query": partial(encoder, 1, 32, F32),
    "encoder_f32": partial(encoder, 8, 128, F32),
    "encoder_bf16": partial(encoder, 8, 128, BF16),
    "vit_batch_1": partial(vit, 1),
    "resnet_batch_1": partial(resnet, 1),
    "resnet_batch_8": partial(resnet, 8),
    "llm_prefill_f32": partial(prefill, F32),
    "llm_prefill_bf16": partial(prefill, BF16),
    "llm_decode_f32": partial(decode, F32),
    "llm_decode_bf16": partial(decode, BF16),
    "gpt_training_f32": partial(training, F32),
    "gpt_training_bf16": partial(training, BF16),
    "embedding_adam": embedding_adam,
}


def build(name, seed):
    """Gives a function and its one argument."""
    global rng
    rng = np.random.default_rng(seed)
    run, x = WORKLOADS[name]()
    learns = any(word in name for word in ("gradient", "training", "adam"))
    return run if learns else torch.inference_mode()(run), x
