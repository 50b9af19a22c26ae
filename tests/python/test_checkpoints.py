"""Orbax names each array's device by `str(device)`. `./dev newest` runs this file on the newest JAX too."""

import json

import jax
import numpy as np
import orbax.checkpoint as orbax
import pytest

from helpers import run_python

WEIGHTS = np.arange(6, dtype=np.float32)


def test_devices_have_xlas_names():
    assert list(map(str, jax.devices("rabbet"))) == list(map(str, jax.devices("xla_cpu")))


@pytest.mark.parametrize(("saver", "restorer"), [("cpu", "rabbet"), ("rabbet", "cpu")])
def test_a_checkpoint_crosses_without_a_target(saver, restorer, tmp_path):
    def run(platform, statement):
        script = f"""
            import jax, orbax.checkpoint as orbax
            path, device = {str(tmp_path / "step")!r}, jax.devices()[1]
            with orbax.StandardCheckpointer() as checkpointer:
                {statement}
        """
        done = run_python("-c", script, JAX_PLATFORMS=platform, JAX_NUM_CPU_DEVICES="2")
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(saver, "checkpointer.save(path, {'w': jax.numpy.arange(3, device=device)})")
    assert run(restorer, "w = checkpointer.restore(path)['w']; print(w, w.device == device)") == "[0 1 2] True\n"


@pytest.mark.parametrize("is_abstract", [False, True])
def test_a_checkpoint_with_the_earlier_names_restores_with_a_target(is_abstract, tmp_path):
    path, target = tmp_path / "step", jax.numpy.zeros_like(WEIGHTS)
    with orbax.StandardCheckpointer() as checkpointer:
        checkpointer.save(path, {"w": jax.device_put(WEIGHTS)})
        checkpointer.wait_until_finished()
        shardings = (path / "_sharding").read_text()
        assert [json.loads(each)["device_str"] for each in json.loads(shardings).values()] == ["cpu:0"]
        (path / "_sharding").write_text(shardings.replace("cpu:0", "RabbetDevice(id=0)"))
        if is_abstract:
            target = jax.ShapeDtypeStruct(target.shape, target.dtype, sharding=target.sharding)
        restored = checkpointer.restore(path, {"w": target})["w"]
    np.testing.assert_array_equal(restored, WEIGHTS)
    assert restored.device == jax.devices()[0]
