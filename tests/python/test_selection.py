"""Order statistics and searches, which neither sort nor search where they need not. Stock XLA does both in full."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from helpers import command, jitted, on_xla, random

EVEN = np.linspace(-2, 2, 33, dtype=np.float32)
TABLES = {
    "even": EVEN,
    "nearly even": EVEN + 0.02 * random(33),
    "uneven": EVEN**3,
    "tied": np.round(EVEN),
    "descending": EVEN[::-1],
    "unsorted": random(33),
    "constant": np.zeros_like(EVEN),
    "infinite": np.append(EVEN, np.float32(np.inf)),
    "with a NaN": np.where(EVEN == 1, np.nan, EVEN),
}
SELECTIONS = {
    "median": lambda x: jnp.median(x, axis=-1),
    "quantiles": lambda x: jnp.quantile(x, jnp.abs(x.ravel()[:3]) % 1, axis=-1, method="nearest"),
    "middle": lambda x: jnp.partition(x, 1500)[..., 1500],
    "partition": lambda x: jnp.partition(x, 700),
    "argpartition": lambda x: jnp.argpartition(x, 1200)[..., :1201],
    "nearest": lambda x: jnp.argsort(x)[..., :9],
    "runner-up": lambda x: jnp.sort(x, descending=True)[..., 1],
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_searches_agree_with_xla(table):
    def searches(table, x):
        sides = [jnp.searchsorted(table, x, side) for side in ("left", "right")]
        return *sides, jnp.digitize(x, table), jnp.histogram(x, table)[0]

    edges = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, 3e38])
    beside = [np.nextafter(table[table != 0], np.float32(limit)) for limit in (-9, 9)]  # XLA has no subnormals.
    x = np.concatenate([2 * random(1000), table, *beside, edges])
    for actual, expected in zip(jitted(searches, table, x), on_xla(searches, table, x), strict=True):
        assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("select", SELECTIONS.values(), ids=SELECTIONS)
def test_selections_agree_with_xla(select):
    with_nans = np.where(random(3, 3001, seed=1) > 3, np.nan, random(3, 3001))
    for x in (random(40_000), np.round(random(3, 3001)), with_nans):
        # A median may ask for an unstable sort, and then a zero may have either sign.
        assert_array_equal(jitted(select, x), on_xla(select, x), strict=True)


@pytest.mark.generated_code
def test_a_histogram_has_no_loop_of_searches(tmp_path):
    path = tmp_path / "histogram.mlir"
    path.write_text(jax.jit(jnp.histogram).lower(random(1000), EVEN).as_text())
    assert " while(" in command("show", str(path)).stdout
    assert " while(" not in command("show", str(path), "--after", "all").stdout
