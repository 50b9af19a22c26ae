"""What JAX can learn about a compiled program, and programs that were exported."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jaxlib import xla_client
from numpy.testing import assert_allclose

from helpers import output_of, random


def compiled(function, *arguments, **options):
    return jax.jit(function, **options).lower(*arguments).compile()


def layer(weights, x):
    return jnp.tanh(x @ weights)


def many_kinds_of_op(x, key):
    def step(carry, row):
        jax.debug.print("{}", row, ordered=True)
        return lax.cond(row[0] > 0, jnp.sort, jnp.cumsum, carry + row), jnp.argmax(row)

    carry, places = lax.scan(step, jax.random.normal(key, x.shape[1:]), x)
    return x.at[places].add(carry), jnp.linalg.eigh(x @ x.T), jnp.fft.rfft(jnp.convolve(carry, carry)), lax.top_k(x, 2)


def test_text_is_hlo_that_xla_parses():
    text = compiled(many_kinds_of_op, random(3, 4), jax.random.key(0)).as_text()
    assert text.startswith("HloModule jit_many_kinds_of_op")
    for op in ("while(", "fft(", "rabbet.eigh"):
        assert op in text
    assert xla_client.hlo.hlo_module_from_text(text).name == "jit_many_kinds_of_op"


def test_cost_analysis():
    costs = compiled(layer, random(48, 40), random(64, 48)).cost_analysis()
    assert costs["flops"] == 2 * 64 * 48 * 40
    assert costs["transcendentals"] == 64 * 40
    assert costs["bytes accessed"] >= 4 * (48 * 40 + 64 * 48 + 64 * 40)


def test_memory_analysis():
    memory = compiled(lambda a, b: (a + 1, b.sum()), random(1000), random(30), donate_argnums=0).memory_analysis()
    assert memory.argument_size_in_bytes == 4120
    assert memory.output_size_in_bytes == 4004
    assert memory.alias_size_in_bytes == 4000
    assert memory.peak_memory_in_bytes >= 4124 + memory.temp_size_in_bytes


@pytest.mark.generated_code
def test_memory_analysis_foretells_what_a_run_allocates():
    script = """
        import jax, numpy as np
        x = jax.device_put(np.ones(300, np.float32))
        program = jax.jit(lambda x: jax.numpy.sort(x[:, None] * x, axis=0).sum(1)).lower(x).compile()
        memory = program.memory_analysis()
        program(x).block_until_ready()
        print(x.device.memory_stats()["peak_bytes_in_use"], memory.temp_size_in_bytes)
        print(memory.generated_code_size_in_bytes)
    """
    peak, temporaries, code = map(int, output_of(script, JAX_PLATFORMS="rabbet").split())
    assert peak == 2 * 4 * 300 + temporaries
    assert temporaries > 0
    assert code > 0


def test_shardings_and_layouts():
    program = compiled(layer, random(3, 2), random(4, 3))
    assert program.output_shardings.device_set == {jax.devices()[0]}
    assert program.output_formats.layout.major_to_minor == (0, 1)


def test_exported_linear_algebra_runs_in_a_process_that_never_lowered_any():
    a = np.float32([[2, 1], [1, 2]])
    text = jax.export.export(jax.jit(jnp.linalg.eigvalsh))(a).mlir_module()
    script = f"""
        import jax, numpy as np
        from jax.extend import backend
        device = jax.devices()[0]
        program = device.client.compile_and_load({text!r}, [device], backend.get_compile_options(1, 1))
        print(program.execute([jax.device_put(np.float32({a.tolist()}))])[0].round(3))
    """
    assert output_of(script, JAX_PLATFORMS="rabbet") == "[1. 3.]\n"


def test_an_export_with_symbolic_shapes():
    shapes = [jax.ShapeDtypeStruct(shape, np.float32) for shape in ((3, 2), jax.export.symbolic_shape("n, 3"))]
    exported = jax.export.export(jax.jit(layer))(*shapes)
    weights, x = random(3, 2), random(5, 3, seed=1)
    assert_allclose(exported.call(weights, x), np.tanh(x @ weights), atol=1e-6)


def test_what_a_sink_is_given_is_computed():
    compiled = jax.jit(lambda x: (jax.lax.dce_sink(jnp.cos(x), prevent_mlir_dce=True), x)[1]).lower(1.0).compile()
    assert "cosine" in compiled.as_text()
    assert compiled(1.0) == 1


def test_an_order_that_is_asked_for_changes_no_result():
    control_deps = pytest.importorskip("jax.experimental.control_deps")

    def ordered(x):
        first, second = x + 1, x * 3
        control_deps.schedule([second, first])
        return first + second

    assert jax.jit(ordered)(2.0) == 9
