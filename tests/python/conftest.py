"""Every test runs on Rabbet, on the back end that RABBET_BACKEND names."""

from pathlib import Path

import jax
import pytest

import rabbet

rabbet.enable()


def pytest_runtest_setup(item):
    if item.get_closest_marker("generated_code") and "interpreter" in jax.devices()[0].device_kind:
        pytest.skip("the interpreter generates no code")


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
