"""Several devices in one process."""

import re
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.experimental import serialize_executable
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import AxisType, NamedSharding

from helpers import ROOT, command, random, whole_numbers

sys.path.append(str(ROOT / "benchmarks"))
import parallel


def mesh_of(*sizes, kind=AxisType.Auto):
    return jax.make_mesh(sizes, tuple("xyz")[: len(sizes)], (kind,) * len(sizes))


def put(array, mesh, *spec):
    return jax.device_put(array, NamedSharding(mesh, P(*spec)))


def collectives_in(function, *arguments):
    return set(
        re.findall(
            r" (all-\w+|all-to-all|reduce-scatter|collective-\w+)\(", function.lower(*arguments).compile().as_text()
        )
    )


@pytest.fixture(scope="module")
def trained():
    step, arguments = parallel.transformer(jax.devices()[:1], "data")
    return jax.tree.map(np.asarray, step(*arguments))


@pytest.mark.generated_code
@pytest.mark.parametrize("count", [2, 4, 8])
@pytest.mark.parametrize("kind", ["data", "tensor"])
def test_training_matches_one_device(trained, kind, count):
    step, arguments = parallel.transformer(jax.devices()[:count], kind)
    compiled = step.lower(*arguments).compile()
    weights = compiled(*arguments)
    jax.tree.map(lambda ours, one: np.testing.assert_allclose(ours, one, atol=2e-6), weights, trained)
    total = sum(array.nbytes for array in jax.tree.leaves(trained))
    assert compiled.memory_analysis().output_size_in_bytes == (total // count if kind == "tensor" else total)
    if kind == "data":
        assert collectives_in(step, *arguments) == {"all-reduce"}


def test_each_device_counts_its_own_memory():
    def in_use():
        return np.array([device.memory_stats()["bytes_in_use"] for device in jax.devices()[1:5]])

    before = in_use()
    _, (weights, tokens) = parallel.transformer(jax.devices()[1:5], "tensor")
    weights = jax.block_until_ready(jax.jit(lambda tree: jax.tree.map(jnp.negative, tree))(weights))
    quarter = sum(array.nbytes for array in jax.tree.leaves(weights)) / 4
    np.testing.assert_allclose(in_use() - before, quarter, atol=tokens.nbytes)


def test_pmap_and_its_collectives():
    def each(x):
        ring = [(i, (i + 1) % 4) for i in range(4)]
        return {
            "sum": lax.psum(x, "i"),
            "max": lax.pmax(x, "i"),
            "narrow": lax.psum(x.astype(jnp.bfloat16), "i"),
            "halves": lax.psum(x, "i", axis_index_groups=[[0, 2], [1, 3]]),
            "gather": lax.all_gather(x, "i", axis=1),
            "scatter": lax.psum_scatter(x, "i", scatter_dimension=1),
            "exchange": lax.all_to_all(x, "i", 1, 0),
            "loop": lax.fori_loop(0, 3, lambda _, y: lax.ppermute(y, "i", ring) + lax.axis_index("i"), x),
        }

    x = whole_numbers(4, 3, 4)
    expected = jax.pmap(each, "i", devices=jax.devices("xla_cpu")[:4])(x)
    jax.tree.map(np.testing.assert_array_equal, jax.pmap(each, "i")(x), expected)


def test_sums_go_in_the_order_of_the_group():
    x = random(8, 50_001)
    expected = sum(x[1:], x[0])
    total = jax.pmap(lambda x: lax.psum(x, "i"), "i")
    for _ in range(5):
        np.testing.assert_array_equal(total(x), np.broadcast_to(expected, x.shape))


def test_shardings_are_reported():
    mesh = mesh_of(2, 4)
    x, w = put(whole_numbers(8, 16), mesh, "x"), put(whole_numbers(16, 4), mesh, None, "y")
    seen = []

    @jax.jit
    def layer(x, w):
        jax.debug.inspect_array_sharding(x.T, callback=seen.append)
        return (x @ w).T, x.sum(1)

    product, sums = layer(x, w)
    assert (product.sharding.spec, sums.sharding.spec) == (P("y", "x"), P("x"))
    assert seen[0].shard_shape((16, 8)) == (16, 4)
    np.testing.assert_array_equal(product, (np.asarray(x) @ np.asarray(w)).T)


def test_random_numbers_and_linear_algebra_stay_local():
    mesh = mesh_of(4)

    def solve(key, a):
        return jnp.linalg.solve(a + 9 * jnp.eye(12), jax.random.normal(key, (*a.shape[:2], 1)))

    arguments = jax.random.key(0), put(random(8, 12, 12), mesh, "x")
    assert collectives_in(jax.jit(solve), *arguments) == set()
    np.testing.assert_allclose(
        jax.jit(solve)(*arguments), jax.jit(solve)(arguments[0], np.asarray(arguments[1])), atol=1e-6
    )


def test_a_donated_piece_may_take_another_shape():
    mesh = mesh_of(2)
    x = put(whole_numbers(2, 2, 4), mesh, "x") + 0
    y = jax.jit(lambda x: x + 1, donate_argnums=0, out_shardings=jax.NamedSharding(mesh, P(None, "x")))(x)
    assert x.is_deleted()
    np.testing.assert_array_equal(y, whole_numbers(2, 2, 4) + 1)


def test_a_partitioned_callback_gets_each_piece():
    seen = []
    watch = jax.jit(lambda x: jax.debug.callback(lambda piece: seen.append(piece.tolist()), x, partitioned=True))
    watch(put(np.arange(4), mesh_of(2), "x"))
    jax.effects_barrier()
    assert sorted(seen) == [[0, 1], [2, 3]]


def test_a_batch_of_tridiagonal_systems_stays_cut():
    mesh = mesh_of(2)
    side, middle, right = (put(x, mesh, "x") for x in (np.zeros((4, 6)), np.full((4, 6), 2.0), np.ones((4, 6, 3))))
    compiled = jax.jit(lax.linalg.tridiagonal_solve).lower(side, middle, side, right).compile()
    assert "all-gather" not in compiled.as_text()
    np.testing.assert_array_equal(compiled(side, middle, side, right), np.full((4, 6, 3), 0.5))


def test_some_axes_may_be_manual():
    mesh = mesh_of(2, 4)

    @jax.jit
    @jax.shard_map(mesh=mesh, in_specs=P("x"), out_specs=P("x"), axis_names={"x"})
    def centre(x):
        return x - lax.psum(x.sum(1, keepdims=True), "x") + lax.axis_index("x")

    x = whole_numbers(4, 8)
    result = centre(put(x, mesh, "x", "y"))
    assert result.sharding.spec == P("x", "y")
    np.testing.assert_array_equal(
        result, x - np.tile((x[:2] + x[2:]).sum(1, keepdims=True), (2, 1)) + [[0], [0], [1], [1]]
    )


def test_narrow_sums_are_rounded_once_though_their_terms_are_cut():
    x = np.zeros(128, jnp.bfloat16)
    x[[0, 1, 64]] = 256, 1, 1  # The first device's share, 257, is not a bfloat16.
    sums = jax.jit(lambda x, ones: (lax.reduce_sum(x, [0]), x @ ones))
    assert sums(put(x, mesh_of(2), "x"), put(np.ones_like(x), mesh_of(2), "x")) == (258, 258)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_sums_may_be_left_unreduced(dtype):
    mesh = mesh_of(2, kind=AxisType.Explicit)
    x, w = whole_numbers(3, 4).astype(dtype), whole_numbers(4, 5, seed=1).astype(dtype)
    twice = jax.jit(lambda x, w: (y := jnp.dot(x, w, out_sharding=P(unreduced={"x"}))) + y)
    with jax.set_mesh(mesh):
        arguments = put(x, mesh, None, "x"), put(w, mesh, "x")
        assert collectives_in(twice, *arguments) == set()
        partial = twice(*arguments)
        np.testing.assert_array_equal(partial.addressable_shards[1].data, 2 * x[:, 2:] @ w[2:])
        np.testing.assert_array_equal(jax.reshard(partial, P()), 2 * x @ w)


def test_callbacks_run_once_or_on_each_device():
    mesh, seen = mesh_of(4), []

    def doubled(x):
        seen.append(x.shape)
        return np.asarray(jnp.sort(x) * 2)

    def call(x):
        return jax.pure_callback(doubled, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    x = put(np.arange(8.0), mesh, "x")
    np.testing.assert_array_equal(jax.jit(lambda x: call(x) + x)(x), 3 * np.arange(8))
    each = jax.shard_map(lambda x: lax.psum(call(x), "x"), mesh=mesh, in_specs=P("x"), out_specs=P(), check_vma=False)
    np.testing.assert_array_equal(jax.jit(each)(x), [24, 32])
    assert seen == [(8,), *[(2,)] * 4]


def test_a_failure_on_one_device_reaches_the_others():
    def check(x):
        if x == 2:
            raise ValueError("the third is unlucky")
        return x

    total = jax.pmap(lambda x: lax.psum(jax.pure_callback(check, x, x), "i"), "i")
    for shard in total(np.arange(4.0)).addressable_shards:
        with pytest.raises(jax.errors.JaxRuntimeError, match="the third is unlucky"):
            shard.data.block_until_ready()
    np.testing.assert_array_equal(total(np.ones(4)), [4] * 4)
    jax._src.dispatch.runtime_tokens.clear()  # Or JAX would raise it again at exit.


def test_custom_partitioning_runs_its_function():
    ranked = custom_partitioning(lambda x: jnp.sort(x))
    ranked.def_partition(partition=lambda *_: pytest.fail("only XLA asks"), sharding_rule="i -> i")
    x = random(16)
    np.testing.assert_array_equal(jax.jit(ranked)(put(x, mesh_of(4), "x")), np.sort(x))


def test_donation_and_serialisation():
    x = put(np.arange(8.0), jax.sharding.Mesh(np.array(jax.devices())[[5, 2]], ["x"]), "x")
    compiled = jax.jit(lambda x: x - x.mean(), donate_argnums=0).lower(x).compile()
    loaded = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(compiled), execution_devices=list(x.sharding.mesh.devices)
    )
    addresses = [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]
    result = loaded(x)
    assert x.is_deleted()
    assert [shard.data.unsafe_buffer_pointer() for shard in result.addressable_shards] == addresses
    np.testing.assert_array_equal(result, np.arange(8) - 3.5)


@pytest.mark.parametrize("uses_shardy", [True, False])
@pytest.mark.parametrize("dialect", ["stablehlo", "hlo"])
@pytest.mark.usefixtures("in_empty_folder")
def test_the_command_runs_what_jax_wrote(dialect, uses_shardy):
    mesh, x = mesh_of(2, 2), whole_numbers(4, 6)
    fold = jax.shard_map(lambda x: lax.psum(x, "x"), mesh=mesh, in_specs=P("x", "y"), out_specs=P(None, "y"))
    with jax._src.config.use_shardy_partitioner(uses_shardy), open("fold", "w") as file:
        file.write(jax.jit(lambda x: jnp.sort(fold(x))).lower(put(x, mesh, "y")).as_text(dialect))
    np.save("x.npy", x)
    flags = ["fold", "--input=x.npy", "--num_partitions=4"]
    command("run", *flags, "--output=out.npz")
    np.testing.assert_array_equal(list(np.load("out.npz").values()), [np.sort(x[:2] + x[2:])])
    assert "sort gathers operand 0, from f32[2,3] to f32[2,6]" in command("show", *flags, "--as=gatherings").stdout
    assert "{{0,1},{2,3}} has 2 replicas of 2" in command("run", *flags, "--device_assignment=0,1/2,3", status=1).stderr


@pytest.mark.usefixtures("in_empty_folder")
def test_the_command_gives_each_replica_its_own_inputs():
    with open("sum.hlo", "w") as file:
        file.write("add { ROOT c = s32[] add(s32[] parameter(0), s32[] parameter(1)) }")
        file.write("ENTRY e { y = s32[] all-reduce(s32[] parameter(0)), to_apply=add, replica_groups={{0,2},{1}} }")
    np.savez("inputs.npz", *np.int32([1, 20, 300]))
    lines = command("run", "sum.hlo", "--input=inputs.npz").stdout.splitlines()
    assert lines == [f"sum.hlo: e (replica {i}) :: s32[]:{total}" for i, total in enumerate([301, 20, 301])]


@pytest.mark.usefixtures("in_empty_folder")
def test_groups_may_name_the_axes_of_a_mesh():
    with open("gather.mlir", "w") as file:
        file.write("""module attributes {mhlo.num_replicas = 4 : i32} {
          sdy.mesh @mesh = <["x"=2, "y"=2]>
          func.func @main() -> tensor<2xui32> {
            %0 = stablehlo.replica_id : tensor<ui32>
            %1 = stablehlo.reshape %0 : (tensor<ui32>) -> tensor<1xui32>
            %2 = "stablehlo.all_gather"(%1) <{all_gather_dim = 0 : i64, replica_groups =
                #stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "x">]>}>
                : (tensor<1xui32>) -> tensor<2xui32>
            return %2 : tensor<2xui32> } }""")
    lines = command("run", "gather.mlir").stdout.splitlines()
    assert [line.rpartition(":")[2] for line in lines] == ["{0, 2}", "{1, 3}"] * 2
