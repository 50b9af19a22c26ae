"""JAX's options and XLA's flags: each is honoured, or is said once to have no effect."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from helpers import command, output_of, run_python

pytestmark = pytest.mark.usefixtures("in_empty_folder")

COUNT = "--xla_force_host_platform_device_count"


def ignored_in(script, **environment):
    done = run_python("-c", script, JAX_PLATFORMS="rabbet", **environment)
    assert done.returncode == 0, done.stderr
    return sorted(re.findall(r"^rabbet: warning: (\w+) has no effect", done.stderr, re.M))


@pytest.mark.parametrize(
    "flags",
    [
        f'{COUNT}="3"',
        f"\t{COUNT}=5\n{COUNT}='3'",
        f'{COUNT}=3 --xla_gpu_cuda_data_dir="a\\" {COUNT}=5"',
        f"{COUNT}=3 intra_op_parallelism_threads=1 {COUNT}=5",
        "flags.txt",
    ],
)
def test_xla_flags_are_parsed_as_xla_parses_them(flags):
    Path("flags.txt").write_text(f"{COUNT}=2\n{COUNT}=+3\n")
    script = "import jax; print(jax.device_count('rabbet'), jax.device_count('xla_cpu'))"
    assert output_of(script, JAX_PLATFORMS="rabbet", XLA_FLAGS=flags) == "3 3\n"


def test_jaxs_count_wins_and_is_read_again_with_the_back_ends():
    script = """
        import jax, jax.extend
        print(jax.device_count())
        jax.extend.backend.clear_backends()
        jax.config.update("jax_num_cpu_devices", 2)
        print(jax.device_count(), jax.numpy.ones(3).sum(), jax.devices()[0].device_kind.split()[0])
    """
    assert output_of(script, JAX_PLATFORMS="rabbet", XLA_FLAGS=f"{COUNT}=3") == "3\n2 3.0 rabbet\n"


@pytest.mark.generated_code
@pytest.mark.parametrize("devices", [1, 2])
def test_without_async_dispatch_a_call_has_read_its_arguments_when_it_returns(devices):
    script = """
        import jax, jax.numpy as jnp, numpy as np
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        raw = np.zeros(2**18 + 16, np.float32)
        batch = raw[-raw.ctypes.data % 64 // 4 :][: 2**18]
        step = jax.jit(
            lambda x, trips: jax.lax.fori_loop(0, trips, lambda i, x: jnp.sin(x), x) * 0 + x,
            in_shardings=(jax.NamedSharding(jax.make_mesh((jax.device_count(),), ("i",)), jax.P("i")), None),
        )
        results = []
        for i in range(5):
            batch[:] = i
            results.append(step(batch, 30))
            assert results[-1].is_ready()
        print([int(np.asarray(result).max()) for result in results])
    """
    assert output_of(script, JAX_PLATFORMS="rabbet", JAX_NUM_CPU_DEVICES=str(devices)) == "[0, 1, 2, 3, 4]\n"


@pytest.mark.generated_code
def test_fast_math_flushes_subnormals_unless_they_are_asked_for():
    def flushes(**options):
        return np.asarray(jax.jit(jnp.square, compiler_options=options)(np.float32(1e-20))).view(np.int32) == 0

    assert flushes(xla_cpu_enable_fast_math=True)
    assert not flushes(xla_cpu_enable_fast_math="false")
    assert not flushes(xla_cpu_enable_fast_math=True, xla_cpu_ftz=False)
    with pytest.raises(jax.errors.JaxRuntimeError, match="must be true or false"):
        flushes(xla_cpu_enable_fast_math="very")


@pytest.mark.generated_code
@pytest.mark.parametrize("setting", [{"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}, {"PJRT_NPROC": "1"}])
def test_one_thread_can_be_asked_for(setting):
    script = """
        import contextlib, os, pathlib, time, jax, jax.numpy as jnp
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        work, x = jax.jit(lambda x: jnp.sin(jnp.sin(x))), jnp.ones(2**24)
        work(x).block_until_ready()
        def spent():
            for thread in os.listdir("/proc/self/task"):
                with contextlib.suppress(OSError):  # It has ended.
                    yield thread, int(pathlib.Path("/proc/self/task", thread, "schedstat").read_text().split()[0])
        before, start = dict(spent()), time.process_time_ns()
        for _ in range(100):
            work(x).block_until_ready()
        print(max(now - before.get(thread, 0) for thread, now in spent()) / (time.process_time_ns() - start))
    """
    # Without tiers, no compiler is at work in the background.
    others = {"RABBET_THREADS": "4", "RABBET_TIERS": "0", "OPENBLAS_NUM_THREADS": "1"}
    largest_share = output_of(script, JAX_PLATFORMS="rabbet", **others, **setting)
    assert float(largest_share) > 0.9


def test_xlas_dump_flags_give_snapshots_that_replay():
    flags = "--xla_dump_to='my dump' --xla_dump_hlo_as_text --xla_dump_hlo_snapshots"
    assert ignored_in("import jax; jax.jit(jax.numpy.sin)(1.0).block_until_ready()", XLA_FLAGS=flags) == []
    (snapshot,) = Path("my dump").glob("*sin*.snapshot.pb")
    assert "was f32[]:0.84147" in command("run", snapshot).stdout


def test_what_has_no_effect_is_said_once():
    script = """
        import jax
        jax.config.update("jax_cpu_collectives_implementation", "mpi")
        jax.config.update("jax_optimization_level", "O1")
        jax.config.update("jax_memory_fitting_level", "O3")
        jax.config.update("jax_disable_most_optimizations", True)
        options = {"xla_cpu_use_xnnpack": False, "xla_embed_ir_in_executable": True}
        for function in (jax.numpy.sin, jax.numpy.cos):
            jax.jit(function, compiler_options=options)(1.0)
    """
    flags = "--xla_cpu_use_xnnpack=false --xla_cpu_ftz --xla_gpu_autotune_level=0 --xla_cpu_enable_fast_math=false"
    assert ignored_in(script, XLA_FLAGS=flags) == [
        "jax_cpu_collectives_implementation",
        "memory_fitting_level",
        "optimization_level",
        "xla_backend_optimization_level",
        "xla_cpu_ftz",
        "xla_cpu_use_xnnpack",
        "xla_embed_ir_in_executable",
    ]
