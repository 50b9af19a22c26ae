"""Clients other than JAX. They may be built with other versions of PJRT's header, whose structs differ in size."""

import ctypes
import io
from ctypes import CFUNCTYPE, c_int64, c_void_p
from pathlib import Path

import jax.extend
import numpy as np
import pytest

from helpers import ROOT, command, succeed

PLUGIN = ROOT / "python/rabbet/librabbet.so"
CLIENT_CREATE, CLIENT_DESTROY, CLIENT_DEVICES, MEMORY_STATS, ERROR_DESTROY = 10, 11, 15, 34, 0
UNTOUCHED = -0x5555


def call(slot, *fields, words=None, fails=False):
    """Passes a struct that has `words` after its header, and returns those and the next."""
    get_api = ctypes.CDLL(PLUGIN).GetPjrtApi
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


@pytest.fixture(scope="module")
def client_in_c(tmp_path_factory):
    program = tmp_path_factory.mktemp("pjrt") / "client"
    source = Path(__file__).with_name("pjrt_client.c")
    succeed("cc", "-Werror", "-isystem", jax.ffi.include_dir(), source, "-ldl", "-o", program)
    return program


def test_the_command_says_where_the_plugin_is():
    assert command("--plugin-path").stdout == f"{PLUGIN}\n"


@pytest.mark.parametrize("age", ["new", "old"])
@pytest.mark.parametrize(
    "scene", ["programs", "descriptions", "portable", "replicas", "buffers", "transfers", "handlers"]
)
def test_a_client_in_c(client_in_c, scene, age):
    assert succeed(client_in_c, PLUGIN, age, scene) == "done\n"


def plain_bytecode(lowered):
    file = io.BytesIO()
    lowered.compiler_ir().operation.write_bytecode(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("format", "write"),
    [
        ("hlo", lambda lowered: lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()),
        ("mlir", lambda lowered: lowered.as_text(debug_info=True).encode()),
        ("mlir", lambda lowered: jax.extend.mlir.serialize_portable_artifact(lowered.compiler_ir(), "1.0.0")),
    ],
)
def test_a_client_in_c_compiles_what_xla_writes(client_in_c, tmp_path, format, write):
    (tmp_path / "program").write_bytes(write(jax.jit(lambda x: 2 * x).lower(np.ones((2, 3), np.float32))))
    assert succeed(client_in_c, PLUGIN, "new", "file", format, tmp_path / "program") == "done\n"


def test_the_statistics_that_a_longer_struct_adds_are_not_set(client):
    device = c_int64.from_address(call(CLIENT_DEVICES, client, 0, 0)[1]).value
    assert call(MEMORY_STATS, device, words=24)[22:25] == [0, 0, UNTOUCHED]


def test_a_struct_without_a_size_is_an_error(client):
    call(CLIENT_DEVICES, client, 0, 0, words=-2, fails=True)
