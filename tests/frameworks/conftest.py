"""Each test starts a process of its own, in the environment that `./dev frameworks` makes."""

import os
import subprocess
import sys

import pytest


@pytest.fixture
def python(tmp_path):
    """Runs Python on the CPU back end, and gives what it printed. With no device named, torch_xla looks for a TPU."""

    def run(*arguments, **variables):
        settings = {"PJRT_DEVICE": "RABBET", "RABBET_BACKEND": "cpu", "RABBET_CACHE": "off"}
        environment = os.environ | settings | variables
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
