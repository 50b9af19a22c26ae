#!/usr/bin/env python3
"""Times work on two devices, on Rabbet and on stock XLA in turns: within one process, and then between two."""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import parallel
import rabbet

Work = Callable[[], object]
ROUNDS = 15


def all_reduce(devices: Sequence[jax.Device], size: int) -> Work:
    mesh = Mesh(np.array(devices), ["i"])
    total = jax.jit(jax.shard_map(lambda x: jax.lax.psum(x, "i"), mesh=mesh, in_specs=P("i"), out_specs=P()))
    piece = np.arange(size // 4, dtype=np.float32)
    x = jax.make_array_from_callback((len(devices) * len(piece),), NamedSharding(mesh, P("i")), lambda _: piece)
    return lambda: total(x)


def training_step(devices: Sequence[jax.Device]) -> Work:
    step, arguments = parallel.transformer(devices, "data")
    return lambda: step(*arguments)


def chains(devices: Sequence[jax.Device]) -> Work:
    """NUTS on the eight schools. NumPyro's own pmap always takes the default back end's devices, so this is ours."""
    import numpyro
    from numpyro.distributions import HalfCauchy, Normal

    effects, errors = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]], np.float32)

    def model() -> None:
        mean, spread = numpyro.sample("mean", Normal(0, 5)), numpyro.sample("spread", HalfCauchy(5))
        offsets = numpyro.sample("offsets", Normal(0, 1).expand([8]))
        numpyro.sample("effects", Normal(mean + spread * offsets, errors), obs=effects)

    def chain(key: jax.Array) -> object:
        mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(model), num_warmup=500, num_samples=1000, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()

    sample = jax.pmap(chain, devices=devices)
    keys = np.asarray(jax.random.split(jax.random.PRNGKey(0), len(devices)))
    return lambda: sample(keys)


def seconds_of(work: Work, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        result = jax.block_until_ready(work())
    del result
    return (time.perf_counter() - start) / calls


def compare(title: str, build: Callable[[Sequence[jax.Device]], Work], calls: int) -> None:
    sides = [build(jax.devices(name)) for name in ("rabbet", "xla_cpu")]
    for side in sides:
        seconds_of(side, 2)
    ours, peer = np.median([[seconds_of(side, calls) for side in sides] for _ in range(ROUNDS)], axis=0)
    if jax.process_index() == 0:
        print(f"{title:44}{1e3 * ours:10.3f}{1e3 * peer:10.3f}{peer / ours:8.2f}", flush=True)


def measure(process: int | None, port: int) -> None:
    if process is None:
        jax.config.update("jax_num_cpu_devices", 2)
    else:
        jax.distributed.initialize(f"127.0.0.1:{port}", 2, process, coordinator_bind_address=f"127.0.0.1:{port}")
    rabbet.enable()
    where = "one process" if process is None else "two processes"
    compare(f"all-reduce of 1 kB, {where}", lambda devices: all_reduce(devices, 1 << 10), 200)
    compare(f"all-reduce of 16 MB, {where}", lambda devices: all_reduce(devices, 16 << 20), 5)
    compare(f"data-parallel step, {where}", training_step, 3)
    if process is None:
        compare("NumPyro, a chain on each device", chains, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--process", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.port is not None:
        return measure(options.process, options.port)
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [sys.executable, __file__, f"--port={server.getsockname()[1]}"]
    environment = os.environ | {"RABBET_BACKEND": "cpu", "RABBET_TIERS": "0"}
    print(f"{'milliseconds':44}{'Rabbet':>10}{'XLA':>10}{'ratio':>8}", flush=True)
    subprocess.run(command, env=environment, check=True)
    processes = [subprocess.Popen([*command, f"--process={i}"], env=environment) for i in range(2)]
    sys.exit(max([abs(process.wait()) for process in processes]))


if __name__ == "__main__":
    main()
