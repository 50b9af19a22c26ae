"""Prints the largest error of each special function, in ULP against mpmath, as the table in docs/accuracy.md."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import jax
import mpmath as mp
import numpy as np
from jax import lax

import rabbet

# Draws `count` arguments, of which the dtype can tell the nearest apart from a point.
Sampler = Callable[[np.random.Generator, int, type], np.ndarray]


def uniform(low: float, high: float) -> Sampler:
    return lambda random, count, _: random.uniform(low, high, count)


def decades(low: float, high: float) -> Sampler:
    return lambda random, count, _: np.sign(low) * np.exp(random.uniform(*sorted(np.log(np.abs([low, high]))), count))


def whole(low: int, high: int) -> Sampler:
    return lambda random, count, _: random.integers(low, high + 1, count)


def beside(*points: float) -> Sampler:
    def sample(random: np.random.Generator, count: int, dtype: type) -> np.ndarray:
        distance = decades(np.finfo(dtype).eps, 0.1)(random, count, dtype) * random.choice([-1, 1], count)
        return random.choice(points, count) * (1 + distance)

    return sample


def mixed(*samplers: Sampler) -> Sampler:
    return lambda random, count, dtype: random.permutation(
        np.concatenate([sampler(random, count, dtype) for sampler in samplers])
    )[:count]


def inside_one(random: np.random.Generator, count: int, dtype: type) -> np.ndarray:
    return 1 - decades(np.finfo(dtype).eps, 1)(random, count, dtype)


@dataclass
class Case:
    function: str
    domain: str
    reference: Callable[..., mp.mpf]
    samplers: tuple[Sampler, ...]
    # In f64, a result that is smaller than this has its error measured in the ULP of this.
    floor: Callable[..., mp.mpf] = lambda *_: 0


def log_gamma(x: mp.mpf) -> mp.mpf:
    return mp.loggamma(x).real


def zeta(s: mp.mpf, q: mp.mpf) -> mp.mpf:
    with mp.workdps(mp.mp.dps + int(s * mp.log10(abs(q) + 1))):  # mpmath's tolerance is absolute.
        return mp.zeta(s, q).real


def polygamma(n: mp.mpf, x: mp.mpf) -> mp.mpf:
    return -((-1) ** n) * mp.factorial(n) * zeta(n + 1, x)


def lower_gamma(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    return mp.gammainc(a, 0, x, regularized=True)


def upper_gamma(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    return mp.gammainc(a, x, regularized=True)


def lower_beta(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    return mp.betainc(a, b, 0, x, regularized=True)


POSITIVE = mixed(uniform(0, 5), uniform(0, 20), decades(1e-18, 1e30))
NEGATIVE = mixed(uniform(-5, 0), uniform(-50, 0), decades(-1e-18, -1e4))
LGAMMA_ROOTS = beside(-2.4570247382208006, -2.7476826467274126, -3.14358088834998, -3.955294284858598)
DIGAMMA_ROOTS = beside(-0.5040830082644554, -1.5734984731623904, -2.6107208684441447, -9.702672540001863)
SHAPE, POINT = decades(1e-3, 30), mixed(uniform(0, 3), decades(1e-3, 50))

CASES = [
    Case("erfc", "All", mp.erfc, (mixed(uniform(-4, 4), uniform(0, 27), decades(1e-18, 1)),)),
    Case("erf_inv", "All", mp.erfinv, (mixed(uniform(-1, 1), decades(1e-30, 1), inside_one),)),
    Case("lgamma", "x > 0", log_gamma, (mixed(POSITIVE, POSITIVE, beside(1, 2)),)),
    Case("lgamma", "x < 0", log_gamma, (mixed(NEGATIVE, LGAMMA_ROOTS),), lambda x: 1 + abs(log_gamma(1 - x))),
    Case("digamma", "x > 0", mp.digamma, (mixed(POSITIVE, POSITIVE, beside(1.4616321449683622)),)),
    Case("digamma", "x < 0", mp.digamma, (mixed(NEGATIVE, DIGAMMA_ROOTS),), lambda x: 1 + abs(mp.digamma(1 - x))),
    Case("polygamma", "n = 1", polygamma, (whole(1, 1), mixed(POSITIVE, uniform(-50, 0)))),
    Case("polygamma", "2 <= n <= 12, x > 0", polygamma, (whole(2, 12), decades(1e-2, 1e3))),
    Case("polygamma", "13 <= n <= 200, x > 0", polygamma, (whole(13, 200), decades(1, 1e3))),
    Case("zeta", "s <= 30, q > 0", zeta, (mixed(uniform(1, 30), uniform(1, 2)), decades(1e-2, 1e3))),
    Case("zeta", "s <= 12, q < 0", zeta, (whole(2, 12), uniform(-50, 0)), lambda s, _: 2**s),
    Case("igamma", "a <= 30, x <= 50", lower_gamma, (SHAPE, POINT)),
    Case("igammac", "a <= 30, x <= 50", upper_gamma, (mixed(SHAPE, decades(1e-20, 1)), POINT)),
    Case("betainc", "0.1 <= a, b <= 30", lower_beta, (decades(0.1, 30), decades(0.1, 30), uniform(0, 1))),
]


def worst_error(case: Case, dtype: type, count: int) -> float:
    """Poles, and results that overflow, are left out."""
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    arguments = [sampler(random, count, dtype).astype(dtype) for sampler in case.samplers]
    is_pole = (arguments[-1] <= 0) & (arguments[-1] == np.round(arguments[-1]))
    arguments = [argument[~is_pole] for argument in arguments]
    with jax.enable_x64(True):
        results = np.asarray(jax.jit(getattr(lax, case.function))(*arguments))
    errors = []
    with mp.workdps(40):
        for result, *point in zip(results.tolist(), *(map(mp.mpf, x.tolist()) for x in arguments), strict=True):
            exact = case.reference(*point)
            size = max(abs(exact), case.floor(*point) if dtype == np.float64 else 0, float(limits.tiny))
            if size < float(limits.max):
                errors.append(float(abs(result - exact) / mp.ldexp(float(limits.eps), mp.frexp(size)[1] - 1)))
    return float(np.max(errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", help="as jax.lax names them")
    parser.add_argument("--samples", type=int, default=10_000)
    options = parser.parse_args()
    rabbet.enable()
    for case in CASES:
        if case.function in options.functions or not options.functions:
            errors = " | ".join(
                f"{worst_error(case, dtype, options.samples):.1f}" for dtype in (np.float32, np.float64)
            )
            print(f"| `{case.function}` | {case.domain} | {errors} |", flush=True)


if __name__ == "__main__":
    main()
