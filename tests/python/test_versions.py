"""What depends on JAX's private interfaces."""

import inspect
import re

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax.experimental import serialize_executable

import rabbet
from helpers import assert_same_bits, jitted, on_xla, output_of, random, run_python
from rabbet import _patches


def test_a_training_step_agrees_with_xla():
    def step(w, x):
        noise = jax.random.normal(jax.random.key(0), w.shape)
        loss = jax.grad(lambda w: jax.lax.scan(lambda h, x: (jnp.tanh(h @ w + x), None), x[0], x)[0].sum())
        return jnp.linalg.solve(w + 9 * jnp.eye(50), loss(w / 9) + noise)

    assert "rabbet" in jax.devices()[0].device_kind
    w, x = random(50, 50), random(6, 50)
    np.testing.assert_allclose(jitted(step, w, x), on_xla(step, w, x), rtol=1e-3, atol=1e-4)


def test_the_ops_that_newer_releases_emit():
    x = np.float32([1, 0.25, 2.0**-140, 2.0**100, 3])
    np.testing.assert_allclose(jitted(jnp.log2, x), np.log2(x), rtol=1e-6)
    np.testing.assert_allclose(jitted(jnp.exp2, x[:3]), np.exp2(x[:3]), rtol=1e-6)
    np.testing.assert_allclose(jitted(jnp.polyval, x[:2], x), np.polyval(x[:2], x), rtol=1e-6)
    if hasattr(jax.lax, "fma"):
        near_one = np.float32(1 + 2**-12)
        assert jitted(jax.lax.fma, near_one, near_one, -(near_one * near_one)) == 2**-24


def test_callbacks_donation_dlpack_and_analyses():
    function = jax.jit(lambda x: jax.pure_callback(np.flip, x, x + 1), donate_argnums=0)
    x = jnp.from_dlpack(np.arange(3, dtype=np.float32), copy=True)
    assert np.from_dlpack(function(x)).tolist() == [3, 2, 1]
    assert x.is_deleted()
    compiled = jax.jit(jnp.sin).lower(np.float32(1)).compile()
    assert "sine(" in compiled.as_text()
    assert compiled.memory_analysis().argument_size_in_bytes == 4
    loaded = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(compiled), execution_devices=jax.devices()[:1]
    )
    assert_same_bits(np.asarray(loaded(np.float32(1))), np.asarray(compiled(np.float32(1))))


def test_an_export_holds_its_constants(tmp_path):
    table = random(50, 50)
    rabbet.export(lambda speed: jax.lax.lgamma(table @ speed), random(50), to=tmp_path / "gamma", donate_argnums=0)
    assert re.findall(r"^    (.*?),? +/\*", (tmp_path / "gamma.h").read_text(), re.M) == [
        "float speed[50]",
        "void *workspace",
    ]


def run_where_moved(names, script, **environment):
    """Rabbet, but not JAX itself, then fails to import whatever matches the pattern `names`."""
    prelude = f"""
        import builtins, re
        def import_unless_moved(module, scope=None, locals=None, members=(), level=0, original=builtins.__import__):
            if (scope or {{}}).get("__name__", "").startswith("rabbet"):
                for name in [f"{{module}}.{{member}}" for member in members or [""]]:
                    if re.match({names!r}, name):
                        raise ImportError(f"{{name}} has moved")
            return original(module, scope, locals, members, level)
        builtins.__import__ = import_unless_moved
    """
    done = run_python("-c", prelude + script, **environment)
    return done.stdout, re.findall(r"RuntimeWarning: JAX .* has moved\), so (.*)\. Rabbet supports", done.stderr), done


ENABLE = "\n        import rabbet; rabbet.enable()"
SOME_WORK = """
        import jax, numpy as np
        x = jax.jit(lambda x: jax.pure_callback(np.flip, x, x + 1))(np.arange(3))
        y = jax.numpy.linalg.eigvalsh(2 * np.eye(30)).sum() + jax.lax.lgamma(1.0)
        print(x, y, *("rabbet" in device.device_kind for device in (x.device, y.device, jax.devices("cpu")[0])))
"""


def test_a_name_that_has_moved_costs_only_its_own_patch():
    output, losses, _ = run_where_moved(r".*\.MeshComputation", SOME_WORK, JAX_PLATFORMS="rabbet")
    assert (output, losses) == ("[3 2 1] 60.0 True True True\n", ["Lowered.cost_analysis() gives None"])


@pytest.mark.parametrize("by_variable", [True, False])
def test_without_any_private_name_rabbet_is_a_plain_plugin_and_says_what_is_lost(by_variable):
    script, environment = (SOME_WORK, {"JAX_PLATFORMS": "rabbet"}) if by_variable else (ENABLE + SOME_WORK, {})
    output, losses, done = run_where_moved(r"jax\._src|jaxlib", script, **environment)
    assert output == "[3 2 1] 60.0 True True False\n", done.stderr
    assert losses[0].startswith("Rabbet is a plain plugin")
    # JAX itself gives a plain plugin its profiler.
    assert len(set(losses)) == len(losses) == inspect.getsource(_patches).count("\n@_patch(") - 1


def test_without_any_private_name_enabling_late_is_still_an_error():
    script = "\n        import jax; jax.devices()" + ENABLE
    assert "has already chosen its devices" in run_where_moved(r"jax\._src|jaxlib", script)[2].stderr


def test_a_jax_that_has_changed_says_nothing_to_those_who_do_not_ask_for_rabbet():
    output, _, done = run_where_moved(r"jax\._src|jaxlib", SOME_WORK)
    assert (output, done.stderr) == ("[3 2 1] 60.0 False False False\n", "")


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="this JAX needs SciPy")
def test_linear_algebra_without_scipy():
    script = """
        import sys
        sys.modules["scipy"] = None
        import jax.numpy as jnp, numpy as np
        x = np.random.default_rng(0).standard_normal((40, 40), np.float32)
        for name, a in ("svdvals", x), ("eigvalsh", x + x.T), ("eigvals", x), ("inv", x):
            ours, expected = (np.sort(abs(getattr(library.linalg, name)(a)), None) for library in (jnp, np))
            print(abs(ours - expected).max() < 1e-4 * expected.max())
    """
    assert output_of(script, JAX_PLATFORMS="rabbet").split() == ["True"] * 4


def test_collectives_along_some_axes_of_a_mesh():
    def exchange(x):
        return jax.lax.all_gather(jax.lax.psum(x, "y"), ("z", "x"), tiled=True)

    def run(platform):
        mesh = jax.sharding.Mesh(np.array(jax.devices(platform)).reshape(2, 2, 2), ("x", "y", "z"))
        specs = {"in_specs": jax.P(("x", "y", "z")), "out_specs": jax.P()}
        return jax.jit(jax.shard_map(exchange, mesh=mesh, **specs, check_vma=False))(np.arange(8))

    np.testing.assert_array_equal(run("rabbet"), run("xla_cpu"))


def test_dlpack_without_a_copy_shares_or_raises():
    raw = np.zeros(4 * 64 + 8, np.uint8)
    x = raw[4:-4].view(np.float32).reshape(8, 8)
    assert jnp.from_dlpack(x, copy=False).unsafe_buffer_pointer() == x.ctypes.data
    assert jnp.from_dlpack(x[:0], copy=False).shape == (0, 8)
    for awkward, reason in ((x.T, "row-major"), (raw[1:-7].view(np.float32), "aligned")):
        with pytest.raises(ValueError, match=f"without a copy, as it is not .*{reason}"):
            jnp.from_dlpack(awkward, copy=False)
        assert jnp.from_dlpack(awkward).shape == awkward.shape


def test_a_lowered_program_has_the_cost_that_it_has_on_xla():
    def cost_on(platform):
        x = jax.device_put(random(64, 64), jax.devices(platform)[0])
        return jax.jit(lambda x: jax.nn.gelu(x @ x).sum()).lower(x).cost_analysis()

    assert cost_on("rabbet")["flops"] > 2 * 64**3
    assert cost_on("rabbet") == cost_on("xla_cpu")


def test_products_keep_subnormals_when_jax_is_told_not_to_flush():
    script = """
        import jax, numpy as np
        options = {}
        if "jax_cpu_flush_subnormals" in jax.config.values:
            jax.config.update("jax_cpu_flush_subnormals", False)
        else:
            options["xla_cpu_ftz"] = False
        x, w = np.full((64, 256, 1), 2.0**-140, np.float32), np.ones((64, 256, 1), np.float32)
        products = lambda x, w: (x[..., 0] @ w[..., 0].T, jax.lax.conv(x, w, (1,), "VALID"))
        compiled = jax.jit(products, compiler_options=options).lower(x, w).compile()
        print(compiled.as_text().count("highest}"), *(np.asarray(y).view("i4").min() for y in compiled(x, w)))
    """
    assert output_of(script, JAX_PLATFORMS="rabbet", RABBET_FLOATS="fast") == f"2 {2**17} {2**17}\n"


@pytest.mark.generated_code
def test_jaxs_switch_turns_the_disk_cache_off_at_any_time(tmp_path):
    script = f"""
        import jax, pathlib
        for is_on, function in ((None, jax.numpy.sin), (True, jax.numpy.cos), (False, jax.numpy.tan)):
            if is_on is not None:
                jax.config.update("jax_enable_compilation_cache", is_on)
            jax.jit(function)(1.0)
            print(len(list(pathlib.Path({str(tmp_path)!r}).glob("*.rabbet"))))
    """
    settings = {"JAX_PLATFORMS": "rabbet", "RABBET_CACHE": str(tmp_path), "JAX_ENABLE_COMPILATION_CACHE": "false"}
    assert output_of(script, **settings).split() == ["0", "1", "1"]


@pytest.mark.parametrize("name", ["float6_e2m3fn", "float6_e3m2fn"])
def test_six_bit_floats_go_in_and_out(name):
    if not hasattr(jnp, name) or jax.__version_info__ < (0, 11):
        pytest.skip("this jaxlib has no arrays of six-bit floats")
    x = np.float32([0, 1, -1.5, 3]).astype(getattr(jnp, name))
    assert jitted(lambda x: (2 * x.astype(np.float32)).astype(x.dtype), x).astype(float).tolist() == [0, 2, -3, 6]


@pytest.mark.parametrize(("name", "refusal"), [("int1", "argument 0 is of int1"), ("uint1", "Failed to serialize")])
def test_one_bit_integers_go_in_and_out_but_no_program_takes_them(name, refusal):
    x = np.array([0, 1, 1, 0]).astype(getattr(ml_dtypes, name))
    moved = jax.device_put(jax.device_put(x), jax.devices()[1])
    np.testing.assert_array_equal(np.asarray(moved), x, strict=True)
    with pytest.raises(jax.errors.JaxRuntimeError, match=refusal):
        jitted(lambda x: x, x)


def test_enabling_after_stock_xla_has_had_a_client_keeps_the_handlers():
    script = """
        import jax, jax.extend, jax.numpy as jnp, rabbet
        jnp.ones(2)
        jax.extend.backend.clear_backends()
        rabbet.enable()
        print(jnp.linalg.eigvalsh(jnp.eye(30)).sum())
        print(jax.devices()[0].device_kind.split()[0], "liblapack.so" in open("/proc/self/maps").read())
    """
    assert output_of(script) == "30.0\nrabbet False\n"
