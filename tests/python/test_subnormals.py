"""The precision that lets a product flush subnormals, from JAX to the code."""

import platform
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rabbet
from helpers import assert_same_bits, command, jitted
from test_export import call

TINY = np.float32(2**-140)
PRODUCTS = {
    "dot": lambda x, w, precision: jnp.dot(x, w, precision=precision),
    "convolution": lambda x, w, precision: jax.lax.conv(x[..., None], w.T[..., None], (1,), "VALID", precision)[..., 0],
}
X, W = np.full((64, 256), TINY), np.ones((256, 64), np.float32)


@pytest.mark.parametrize("product", PRODUCTS.values(), ids=PRODUCTS.keys())
@pytest.mark.parametrize("precision", [None, "high", "highest"])
@pytest.mark.usefixtures("in_empty_folder")
def test_every_reader_sees_the_precision(product, precision):
    lowered = jax.jit(lambda x, w: product(x, w, precision)).lower(X, W)
    forms = lowered.as_text(), lowered.as_text("hlo"), lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
    texts = [lowered.compile().as_text()]
    for name, form in zip(("a.mlir", "a.hlo", "a.pb"), forms, strict=True):
        Path(name).write_bytes(form.encode() if isinstance(form, str) else form)
        texts.append(command("show", name).stdout)
    expected = [f"{precision},{precision}"] if precision else []
    assert [re.findall(r"operand_precision={(.*?)}", text) for text in texts] == [expected] * 4


@pytest.mark.parametrize("product", PRODUCTS.values(), ids=PRODUCTS.keys())
def test_the_highest_precision_keeps_subnormals(product):
    assert_same_bits(jitted(lambda x, w: product(x, w, "highest"), X, W), X[:, :64] * 256)


@pytest.mark.generated_code
@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 flushes")
@pytest.mark.parametrize("threads", [1, 3])
def test_an_export_for_any_x86_flushes_only_its_default_products(threads):
    def function(x, w, bias):
        return x @ w + bias, jnp.dot(x, w, precision="highest"), bias * 2

    bias = np.full((64, 64), TINY)
    rabbet.export(function, X, W, bias, to=f"tiny{threads}", cpu="x86-64-v3", shared=True)
    flushed, kept, doubled = call(f"tiny{threads}", function, X, W, bias, threads=threads)
    assert_same_bits(np.stack([flushed, kept, doubled]), np.stack([bias, bias * 256, bias * 2]))


def test_a_factorisation_leaves_the_float_mode_alone():
    def function(a):
        return jnp.linalg.cholesky(a) * TINY

    assert_same_bits(jitted(function, 4 * np.eye(100, dtype=np.float32)), 2 * TINY * np.eye(100, dtype=np.float32))
