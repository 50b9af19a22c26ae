"""A short run of the tool that measures the errors in docs/accuracy.md, held to that table."""

import re
import runpy

import numpy as np
import pytest

from helpers import ROOT

TOOL = runpy.run_path(str(ROOT / "tools/special_errors.py"))


@pytest.mark.generated_code
@pytest.mark.parametrize("case", TOOL["CASES"], ids=lambda case: f"{case.function}, {case.domain}")
def test_errors_are_as_documented(case):
    start = re.escape(f"| `{case.function}` | {case.domain} |")
    row = re.search(rf"{start} (\S+) \| (\S+) \|", (ROOT / "docs/accuracy.md").read_text())
    for dtype, bound in zip((np.float32, np.float64), row.groups(), strict=True):
        assert round(TOOL["worst_error"](case, dtype, 100), 1) <= float(bound)
