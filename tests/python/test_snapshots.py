"""The `rabbet` command, on the binary files that stock jaxlib writes; and jaxlib on those that Rabbet writes."""

import gzip
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.lib import xla_client

from helpers import command, output_of, random, whole_numbers

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def many_ops(x: jax.Array, i: jax.Array, flags: jax.Array) -> Any:
    image = lax.conv_general_dilated(x[None, None], x[None, None, :2, :3], (1, 2), ((1, 0), (0, 2)), (2, 1), (1, 2))
    pooled = jax.grad(lambda x: lax.reduce_window(x, -np.inf, lax.max, (2, 2), (1, 2), "SAME").sum())(x)
    looped = lax.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] @ x), (0, x.T))[1]
    chosen = lax.switch(i[0], [jnp.abs, jnp.negative, jnp.flip], x), lax.cond(flags[0], jnp.sort, jnp.square, x)
    moved = x[i], x.at[i, 1:3].add(1), lax.pad(x[::2, 1:], 7.0, ((1, 0, 1), (-1, 2, 0))), x.T.astype(jnp.bfloat16)
    rest = lax.top_k(x, 2), jnp.fft.rfft(x), x.argmax(0), lax.dynamic_slice(x, i[:2], (2, 2)), ~flags, i - 5
    return image, pooled, looped, chosen, moved, rest


ARGUMENTS = whole_numbers(4, 4), np.int32([2, 0, 3]), np.arange(11) % 3 == 0


def dump_from_xla(function: Callable[..., Any], *arguments: Any, **options: bool) -> list[np.ndarray]:
    """Runs `function` on stock XLA, which dumps into ./dump."""
    on_xla = jax.device_put(arguments, jax.devices("xla_cpu")[0])
    compiled = jax.jit(function).lower(*on_xla).compile({"xla_dump_to": str(Path("dump").resolve()), **options})
    return [np.asarray(leaf) for leaf in jax.tree.leaves(compiled(*on_xla))]


def dumped(pattern: str) -> str:
    return str(next(Path("dump").glob(pattern)))


def assert_gives(expected: list[np.ndarray], *arguments: str) -> None:
    command("run", *arguments, "--output=out.npz")
    for saved, wanted in zip(np.load("out.npz").values(), expected, strict=True):
        np.testing.assert_array_equal(saved.view(wanted.dtype), wanted, strict=True)


def test_a_snapshot_is_compared_with_its_recorded_result() -> None:
    expected = dump_from_xla(many_ops, *ARGUMENTS, xla_dump_hlo_snapshots=True)
    snapshot = dumped("*.snapshot.*")
    assert_gives(expected, snapshot)
    before, _, after = Path(snapshot).read_bytes().rpartition(expected[2].tobytes())
    Path("wrong").write_bytes(before + (expected[2] * 2).tobytes() + after)
    done = command("run", "wrong", status=1)
    assert "\nwrong: jit_many_ops was (f32[" in done.stdout
    assert "the result is not the one recorded: result 2: " in done.stderr


@pytest.mark.parametrize("is_streamed", [False, True])
def test_an_unoptimized_snapshot_has_its_arguments(is_streamed: bool) -> None:
    options = {"xla_dump_hlo_unoptimized_snapshots": True, "xla_dump_hlo_as_proto": is_streamed}
    expected = dump_from_xla(many_ops, *ARGUMENTS, **options)
    assert_gives(expected, dumped("*snapshot*.pb"))


def record(data: bytes) -> bytes:
    def checked(field: bytes) -> bytes:
        crc = 0xFFFFFFFF
        for byte in field:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
        crc ^= 0xFFFFFFFF
        return field + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    return checked(struct.pack("<Q", len(data))) + checked(data)


def test_protos_alone_and_in_record_files() -> None:
    expected = dump_from_xla(many_ops, *ARGUMENTS, xla_dump_hlo_as_proto=True)
    np.savez("in.npz", *ARGUMENTS)
    bare = jax.jit(many_ops).lower(*ARGUMENTS).compiler_ir("hlo").as_serialized_hlo_module_proto()
    Path("bare").write_bytes(gzip.compress(bare))
    assert_gives(expected, "bare", "--input=in.npz")

    protos = [Path(dumped(f"*{stage}_optimizations.hlo.pb")).read_bytes() for stage in ("before", "after")]
    Path("records").write_bytes(zlib.compress(b"".join(map(record, protos))))
    assert_gives(expected * 2, "records", "--input=in.npz")
    Path("damaged").write_bytes(record(bare[:-9]) + record(bare) + record(bare)[:-1] + b"?")
    done = command("run", "damaged", "--compile_only", status=1)
    assert done.stdout.count("compiled in") == 1
    assert "a field runs past the end" in done.stderr and "does not match its checksum" in done.stderr


def factorisations(a: jax.Array) -> Any:
    """Each result is unique, whatever the library's choice of signs and orders."""
    linalg, square = lax.linalg, a[:, :10]
    hermitian = square @ square.conj().mT + jnp.eye(10, dtype=a.dtype)
    values, left, right = linalg.eig(square)
    t, z = linalg.schur(square)
    u, s, vt = linalg.svd(a, full_matrices=False)
    w, v = jnp.linalg.eigh(hermitian)
    reflectors, taus = jnp.linalg.qr(a, mode="raw")
    rows = square[:, 0].at[:, 0].set(0), square[:, 1] + 9, square[:, 2].at[:, -1].set(0)
    return (
        (linalg.lu(a), jnp.linalg.cholesky(hermitian), jnp.linalg.solve(hermitian, square)),
        (jnp.linalg.qr(a, mode="complete"), linalg.qr(a, pivoting=True), linalg.ormqr(reflectors.mT, taus, a)),
        (right * values[:, None] @ jnp.linalg.inv(right), jnp.sort(abs(left).sum(1)), z @ t @ z.conj().mT),
        (u * s[:, None] @ vt, linalg.svd(a, compute_uv=False, algorithm=linalg.SvdAlgorithm.QR), w, abs(v)),
        (linalg.hessenberg(square), linalg.tridiagonal(hermitian), linalg.tridiagonal_solve(*rows, square)),
        jnp.linalg.eigvals(square * np.nan),
    )


@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
def test_lapack_calls_run_without_python(dtype: type) -> None:
    with jax.enable_x64():
        dump_from_xla(factorisations, random(2, 12, 10, dtype=dtype), xla_dump_hlo_snapshots=True)
    command("run", dumped("*.snapshot.*"))


def test_lapack_is_not_given_arrays_of_the_wrong_size() -> None:
    call = 'custom_call_target="lapack_sgetrf_ffi", api_version=API_VERSION_TYPED_FFI'
    Path("p").write_text(f"e {{ r = (f32[20,20], s32[2], s32[]) custom-call(f32[20,20] parameter(0)), {call} }}")
    assert "array 2 must lie in memory as s32[20]" in command("run", "p", "--use_fake_data", status=1).stderr


def test_check_names_the_pass_that_changes_the_rounding() -> None:
    Path("p").write_text(jax.jit(jnp.linalg.cholesky).lower(random(50, 4, 4)).as_text("hlo"))
    np.save("a.npy", random(50, 4, 4) / 9 + np.eye(4, dtype=np.float32))
    arguments = "check", "p", "--input=a.npy", "--tolerance=0"
    assert "the pass inline-lapack brings" in command(*arguments, status=1).stderr
    command(*arguments, "--disable-pass=inline-lapack")


def test_rabbet_writes_snapshots_that_it_replays_and_jaxlib_parses() -> None:
    script = f"""
        import sys; sys.path.append({str(Path(__file__).parent)!r})
        import jax, test_snapshots
        jax.devices()  # JAX 0.12 compiles twice the function whose call first imports jax.extend, as Rabbet does.
        function = jax.jit(test_snapshots.many_ops, donate_argnums=0)
        for _ in range(2):
            jax.block_until_ready(function(*test_snapshots.ARGUMENTS))
    """
    output_of(script, JAX_PLATFORMS="rabbet", RABBET_DUMP="dump", RABBET_SNAPSHOTS="1")
    expected = dump_from_xla(many_ops, *ARGUMENTS)
    snapshot = dumped("*many_ops.0001.snapshot.pb")
    assert_gives(expected, snapshot)

    module = Path(snapshot).read_bytes()
    for _ in range(2):  # The module is the first field of the first field.
        end = next(i for i in range(1, 9) if module[i] < 128)
        module = module[end + 1 :][: sum((byte & 127) << 7 * i for i, byte in enumerate(module[1 : end + 1]))]
    parsed = xla_client.hlo.HloModule.from_serialized_hlo_module_proto(module)
    Path("text").write_text(parsed.to_string())
    np.savez("in.npz", *ARGUMENTS)
    assert_gives(expected, "text", "--input=in.npz")


def test_a_host_callback_fails_only_if_it_is_reached() -> None:
    def checked(x: jax.Array) -> jax.Array:
        return lax.cond(x.min() < 0, lambda x: jax.pure_callback(np.abs, x, x), jnp.sqrt, x)

    expected = dump_from_xla(checked, np.float32([1, 4]), xla_dump_hlo_snapshots=True)
    assert_gives(expected, dumped("*.snapshot.*"))
    assert "(case)" in command("run", dumped("*.snapshot.*"), "--profile").stdout
    np.save("negative.npy", np.float32([-1, 4]))
    error = command("run", dumped("*.snapshot.*"), "--input=negative.npy", status=1).stderr
    assert "reached a host callback" in error
