"""The examples of docs/clients.md print what they say, and their programs go through Rabbet."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).resolve().parents[2] / "docs/clients.md").read_text()


@pytest.mark.parametrize("heading", ["PyTorch", "Keras", "torchax"])
def test_example(python, tmp_path, heading):
    section = PAGE.partition(f"\n## {heading}\n")[2]
    variables = dict(re.findall(r"(\w+)=(\S+) ", re.search(r"^(\w+=.*) python ", section, re.M)[0]))
    example = re.search(r"^```py\n(.*?)^```", section, re.M | re.S)[1]
    output = python("-c", example, **variables, RABBET_DUMP="dump", KERAS_HOME=str(tmp_path))
    assert output.splitlines() == re.findall(r"^print\(.*\)  # (.*)", example, re.M)
    assert any(" dot(" in path.read_text() for path in tmp_path.glob("dump/*.input.hlo"))
