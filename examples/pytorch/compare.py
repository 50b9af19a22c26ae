"""Trains the models of train.py on Rabbet and on PyTorch/XLA's own CPU back end, and prints their losses and times."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

# There is no failover to the interpreter, and both sides really compile.
SETTINGS = {"RABBET_BACKEND": "cpu", "RABBET_CACHE": "off"}


def train(model: str, device: str) -> Any:
    command = [sys.executable, str(Path(__file__).with_name("train.py")), model]
    return json.loads(subprocess.check_output(command, env=os.environ | SETTINGS | {"PJRT_DEVICE": device}))


if __name__ == "__main__":
    print(f"{'':26}{'first loss':>12}{'last loss':>12}{'first two steps, ms':>22}{'a step, ms':>12}")
    for model in sys.argv[1:] or ("mlp", "cnn", "transformer"):
        ours, stock = train(model, "RABBET"), train(model, "CPU")
        for side, run in ("Rabbet", ours["device"]), ("eager", ours["eager"]), ("XLA:CPU", stock["device"]):
            losses = f"{run['losses'][0]:12.6f}{run['losses'][-1]:12.6f}"
            print(
                f"{model:14}{side:12}{losses}{1e3 * run['first_two_steps']:22.0f}{1e3 * run['step']:12.1f}", flush=True
            )
