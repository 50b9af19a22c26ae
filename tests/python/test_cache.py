"""Rabbet's cache on disk, JAX's own, and serialised executables."""

import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable

from helpers import EMBEDS_CONSTANTS, assert_same_bits, command, output_of, random, run_python

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def programs(count):
    for i in range(count):
        Path(f"{i}.hlo").write_text(f"ENTRY e {{ x = s32[{i + 1}] iota(), iota_dimension=0  ROOT y = negate(x) }}")
    return [f"{i}.hlo" for i in range(count)]


def hits_in(output):
    """Checks the results of `programs` too."""
    rows = [json.loads(line) for line in output.splitlines()]
    assert [row["results"][0]["values"] for row in rows] == [[-k for k in range(i + 1)] for i in range(len(rows))]
    return [row["cached"] for row in rows]


def hits(count=1, **environment):
    return hits_in(command("run", "--json", *programs(count), **environment).stdout)


def test_it_is_on_by_default_and_the_command_looks_after_it(tmp_path):
    home = {"RABBET_CACHE": "", "XDG_CACHE_HOME": "", "HOME": str(tmp_path)}
    assert hits(2, **home) + hits(3, **home) == [False, False, True, True, False]
    assert command("cache", "info", **home).stdout == f"{tmp_path}/.cache/rabbet: 3 entries, 12.0 KiB of 1.0 GiB\n"
    assert "0 entries" in command("cache", "clear", **home).stdout
    assert hits(**home) + hits(**home | {"RABBET_CACHE": "off"}) == [False, False]
    assert hits(**home, RABBET_THREADS="77") == [True]
    assert "RABBET_CACHE_SIZE" in command("cache", "info", status=1, **home, RABBET_CACHE_SIZE="lots").stderr


def test_a_damaged_entry_costs_one_recompile():
    hits(RABBET_CACHE="cache")
    (entry,) = Path("cache").glob("*.rabbet")
    entry.write_bytes(entry.read_bytes()[:-100] + bytes(100))
    assert hits(RABBET_CACHE="cache") + hits(RABBET_CACHE="cache") == [False, True]


def test_a_folder_that_others_can_write_is_refused_with_one_warning():
    hits(RABBET_CACHE="cache")
    Path("cache").chmod(0o777)
    done = command("run", "--json", *programs(3), RABBET_CACHE="cache")
    assert hits_in(done.stdout) == [False] * 3
    assert done.stderr.count("other users can write") == 1


@pytest.mark.parametrize("options", ["size=8k", "ro"])
def test_a_full_or_read_only_disk_costs_only_recompiles(options):
    Path("disk").mkdir()
    mount = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o mode=700,{options} none disk && "$@" && "$@"', "sh"]
    if subprocess.run([*mount, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a disk")
    run = [sys.executable, "-m", "rabbet", "run", "--json", "--backend=cpu", *programs(5)]
    done = subprocess.run(mount + run, env=os.environ | {"RABBET_CACHE": "disk"}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert sum(hits_in("\n".join(done.stdout.splitlines()[5:]))) <= (options != "ro")


def test_eight_processes_share_a_small_cache():
    files, small = programs(24), {"RABBET_CACHE": "cache", "RABBET_CACHE_SIZE": "64K"}
    with ThreadPoolExecutor(8) as pool:
        for done in pool.map(lambda _: command("run", "--json", *files, **small), range(8)):
            assert len(hits_in(done.stdout)) == 24
    # Each of the sixteen threads may have had one more in hand.
    assert 0 < len(list(Path("cache").glob("*.rabbet"))) <= 32


def test_a_cached_program_has_the_callers_callbacks_and_lines():
    script = """
        import jax, numpy as np
        def refuse(x): raise ValueError("{0}")
        {1}
        jax.jit(lambda x: jax.pure_callback(refuse, x, x))(np.float32(1))
    """
    for word, gap, line in (("first", "", 5), ("second", "\n", 6)):
        settings = {"RABBET_BACKEND": "cpu", "RABBET_CACHE": "cache"}
        errors = run_python("-c", script.format(word, gap), JAX_PLATFORMS="rabbet", **settings).stderr
        assert f"INTERNAL: <string>:{line}:" in errors
        assert f"ValueError: {word}" in errors
        assert len(list(Path("cache").glob("*.rabbet"))) == 1


def test_captured_arrays_reach_the_disk_in_no_form():
    script = """
        import jax, jax.numpy as jnp, numpy as np
        data = np.load("data.npy")
        for function in (
            lambda x: x * data,
            lambda x: x * jnp.asarray(data)[8:24] + jnp.asarray(data)[99],
            lambda x: x * jnp.asarray(data[:4096])[8:24],
            lambda x: x * jnp.asarray(data[:200])[::-1],
            lambda x: x * -jnp.asarray(data[:64])[7],
            lambda x: [x * row for row in data[:400].reshape(-1, 8)],
            lambda x: [x * value for value in data[:300]],
            lambda x: jax.lax.scan(lambda x, row: (x * row.sum(), None), x, data[:128].reshape(2, -1))[0],
        ):
            jax.jit(lambda x: jax.tree.map(jnp.floor, function(x)))(np.float32(3))
    """
    data = np.abs(random(2**16)) + 1
    np.save("data.npy", data)
    output_of(script, JAX_PLATFORMS="rabbet", RABBET_BACKEND="cpu", RABBET_CACHE="cache", **EMBEDS_CONSTANTS)
    entries = [path.read_bytes() for path in Path("cache").glob("*.rabbet")]
    assert len(entries) == 2  # The first two programs, whose constant is too large to fold.
    for value in (*data[:400], -data[7]):
        assert not any(value.tobytes() in entry for entry in entries)


@pytest.mark.parametrize("is_shared_with_this_build", [False, True])
def test_the_entries_of_the_first_release_are_removed(is_shared_with_this_build):
    Path("cache").mkdir(mode=0o700)
    if is_shared_with_this_build:
        hits(RABBET_CACHE="cache")
    old = [Path("cache", name) for name in ("ledger.rabbet-size", "a" * 32 + ".rabbet", "b" * 32 + ".rabbet.12.345")]
    for path in (*old, Path("cache/notes")):
        path.write_text("private")
    assert hits(RABBET_CACHE="cache") + hits(RABBET_CACHE="cache") == [False, True]
    assert [path.name for path in Path("cache").iterdir() if path.read_bytes() == b"private"] == ["notes"]


def test_jaxs_persistent_cache_works_and_tells_float_modes_apart():
    script = """
        import jax, numpy as np
        jax.config.update("jax_compilation_cache_dir", "jax")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.monitoring.register_event_listener(lambda name, **_: name.endswith("cache_hits") and print("hit"))
        print(np.asarray(jax.jit(lambda x: x * x)(np.float32(1e-20))).view(np.int32) > 0)
    """
    settings = {"JAX_PLATFORMS": "rabbet", "RABBET_BACKEND": "cpu", "RABBET_CACHE": "off"}
    outputs = [output_of(script, RABBET_FLOATS=floats, **settings) for floats in ("strict", "strict", "fast")]
    assert outputs == ["True\n", "hit\nTrue\n", "False\n"]


def solve_and_scan(a, x):
    y = jnp.linalg.solve(a + np.arange(1600, dtype=np.float32).reshape(40, 40) % 7, x)
    return jax.lax.fori_loop(0, 3, lambda _, y: jnp.cumsum(jnp.sort(y)) / 9, y)


def test_a_serialised_executable_comes_back_with_its_donation():
    a, x = random(40, 40), random(40)
    compiled = jax.jit(solve_and_scan, donate_argnums=1).lower(a, x).compile()
    loaded = serialize_executable.deserialize_and_load(
        *pickle.loads(pickle.dumps(serialize_executable.serialize(compiled))), execution_devices=jax.devices()[:1]
    )
    donated = jnp.array(x)
    assert_same_bits(np.asarray(loaded(a, donated)), np.asarray(compiled(a, x)))
    assert donated.is_deleted()
    assert "sort(" in loaded.as_text()
