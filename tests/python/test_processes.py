"""Two processes of two devices each, over loopback."""

import os
import socket
import subprocess
import sys
import textwrap

import pytest

from helpers import ROOT

PRELUDE = """
import os, sys, time
import jax, numpy as np
from jax import P, lax
process, address = int(sys.argv[1]), sys.argv[2]
jax.config.update("jax_num_cpu_devices", 2)
jax.distributed.initialize(address, 2, process, coordinator_bind_address=address)

def on_each(function, x):
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ["i"])
    x = jax.make_array_from_callback(x.shape, jax.NamedSharding(mesh, P("i")), lambda index: x[index])
    result = jax.jit(jax.shard_map(function, mesh=mesh, in_specs=P("i"), out_specs=P("i"), check_vma=False))(x)
    return np.concatenate([shard.data for shard in result.addressable_shards])

def report(work):
    try:
        work()
    except RuntimeError as error:
        print(error, flush=True)

def vanish():
    # Without JAX's own farewells, which would wait for the other. The first process hosts the store, so it goes last.
    sys.stdout.flush()
    if process == 0:
        sys.stdin.read()
    os._exit(0)
"""


def run_both(script, timeout="120", interface="lo"):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    environment = os.environ | {"JAX_PLATFORMS": "rabbet", "RABBET_INTERFACE": interface, "RABBET_TIMEOUT": timeout}
    environment["PYTHONPATH"] = os.pathsep.join([str(ROOT / "benchmarks"), *sys.path])
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    source = PRELUDE + textwrap.dedent(script)
    processes = [
        subprocess.Popen([sys.executable, "-c", source, str(i), address], env=environment, text=True, **pipes)
        for i in range(2)
    ]
    try:
        outputs = [process.communicate(timeout=600) for process in reversed(processes)][::-1]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0], outputs
    return [output for output, _ in outputs]


@pytest.mark.generated_code
def test_training_and_collectives_match_one_process():
    script = """
        import parallel
        assert [device.process_index for device in jax.devices()] == [0, 0, 1, 1]
        step, arguments = parallel.transformer(jax.local_devices()[:1], "data")
        expected = jax.tree.leaves(step(*arguments))
        for kind in "data", "tensor":
            step, arguments = parallel.transformer(jax.devices(), kind)
            for ours, one in zip(jax.tree.leaves(step(*arguments)), expected, strict=True):
                for shard in ours.addressable_shards:
                    np.testing.assert_allclose(shard.data, np.asarray(one)[shard.index], atol=2e-6)

        x = np.random.default_rng(0).standard_normal((4, 1_200_004), np.float32)
        total = x[0] + x[1] + x[2] + x[3]
        for function, expected in [
            (lambda x: lax.psum(x, "i"), np.tile(total, (4, 1))),
            (lambda x: lax.pmax(x, "i"), np.tile(x.max(0), (4, 1))),
            (lambda x: lax.psum_scatter(x, "i", scatter_dimension=1, tiled=True), total.reshape(4, -1)),
            (lambda x: lax.all_to_all(x[:, :4], "i", 1, 1, tiled=True), x[:, :4].T),
            (lambda x: lax.ppermute(x, "i", [(0, 0), (1, 2), (2, 1)]), [x[0], x[2], x[1], 0 * x[3]]),
        ]:
            np.testing.assert_array_equal(on_each(function, x), expected[2 * process :][:2])

        sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(jax.devices()), ["i"]), P("i"))
        y = jax.make_array_from_callback((4,), sharding, lambda index: np.arange(4.0)[index])
        flip = jax.jit(lambda y: jax.pure_callback(np.flip, y, y), out_shardings=sharding.update(spec=P()))
        print(flip(y).addressable_data(0))
    """
    assert run_both(script) == ["[3. 2. 1. 0.]\n"] * 2


def test_a_peer_that_dies_is_an_error():
    script = """
        total = lambda: on_each(lambda x: lax.psum(x, "i"), np.ones(4))
        total()
        if process == 0:
            report(total)
            report(total)
        vanish()
    """
    first, second = run_both(script)[0].splitlines()
    assert "all_reduce: another process has failed" in first
    assert "the job must be started again" in second


def test_a_failure_in_one_process_fails_the_other():
    script = """
        def check(x):
            assert x != 3, "the last is unlucky"
            return x
        total = lambda x: on_each(lambda x: lax.psum(jax.pure_callback(check, x, x), "i"), x)
        total(np.ones(4))
        report(lambda: total(np.arange(4.0)))
        vanish()
    """
    for output in run_both(script):
        assert "another process has failed" in output or "the last is unlucky" in output


def test_a_peer_that_never_comes_is_an_error():
    script = """
        jax._src.distributed.global_state.client.wait_at_barrier("started", 100_000)
        if process == 0:
            report(jax.devices)
        vanish()
    """
    assert "process 1 has not started Rabbet within 0.5 s (RABBET_TIMEOUT)" in run_both(script, timeout="0.5")[0]


@pytest.mark.parametrize("interface", ["lo", ""])
def test_a_host_whose_name_does_not_resolve_runs_a_job(interface):
    script = """
        from jaxlib import _jax
        def make_collectives(distributed_client, hostname=None, interface=None, real=_jax.make_gloo_tcp_collectives):
            if hostname is None and interface is None:
                raise RuntimeError("[enforce fail] Unable to find address for this host")
            return real(distributed_client, hostname, interface)
        _jax.make_gloo_tcp_collectives = make_collectives
        print(on_each(lambda x: lax.psum(x, "i"), np.ones(4)))
    """
    assert [output.splitlines()[-1] for output in run_both(script, interface=interface)] == ["[4. 4.]"] * 2
