"""Callers that were built with other versions of PJRT's header, and so pass structs of other sizes."""

import ctypes
from ctypes import CFUNCTYPE, c_int64, c_void_p

import jax.extend
import jax.numpy as jnp
import pytest

from helpers import ROOT

CLIENT_CREATE, CLIENT_DESTROY, CLIENT_DEVICES, COMPILE, MEMORY_STATS, COMPILED_MEMORY_STATS = 10, 11, 15, 20, 34, 96
ERROR_DESTROY, DESTROY_EXECUTABLE = 0, 50
UNTOUCHED = -0x5555


def call(slot, *fields, words=None, fails=False):
    """Passes a struct that has `words` after its header, and returns those and the next."""
    get_api = ctypes.CDLL(ROOT / "python/rabbet/librabbet.so").GetPjrtApi
    get_api.restype = ctypes.POINTER(c_void_p)
    words = len(fields) if words is None else words
    struct = (c_int64 * 40)(8 * (2 + words), 0, *fields, *[UNTOUCHED] * (38 - len(fields)))
    failure = CFUNCTYPE(c_void_p, c_void_p)(get_api()[5 + slot])(struct)
    assert bool(failure) == fails
    if failure:
        call(ERROR_DESTROY, failure)
    return struct[2:]


@pytest.fixture
def client():
    client = call(CLIENT_CREATE, *[0] * 7)[6]
    yield client
    call(CLIENT_DESTROY, client)


def test_nothing_is_written_past_the_end_of_a_shorter_struct(client):
    lowered = jax.jit(jnp.sin).lower(jnp.ones(3))
    code = jax.extend.mlir.serialize_portable_artifact(lowered.compiler_ir(), "1.0.0")
    texts = [ctypes.create_string_buffer(text) for text in (code, b"mlir")]
    program = (c_int64 * 6)(48, 0, ctypes.addressof(texts[0]), len(code), ctypes.addressof(texts[1]), 4)
    executable = call(COMPILE, client, ctypes.addressof(program), 0, 0, 0)[4]
    statistics = call(COMPILED_MEMORY_STATS, executable, words=12)
    assert statistics[2:4] == [12, 12]
    assert set(statistics[12:]) == {UNTOUCHED}
    call(DESTROY_EXECUTABLE, executable)


def test_the_statistics_that_a_longer_struct_adds_are_not_set(client):
    device = c_int64.from_address(call(CLIENT_DEVICES, client, 0, 0)[1]).value
    assert call(MEMORY_STATS, device, words=24)[22:25] == [0, 0, UNTOUCHED]


def test_a_struct_without_a_size_is_an_error(client):
    call(CLIENT_DEVICES, client, 0, 0, words=-2, fails=True)
