"""Prints src/kernel/scalar/polynomials.h, or with --formulas src/formats/formulas/polynomials.h. Needs mpmath."""

import argparse
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp

mp.mp.dps = 80
Function = Callable[[mp.mpf], mp.mpf]
GRID = 600


@dataclass
class Fit:
    """A polynomial P that minimises the largest |weight * (P - target)| on an interval."""

    name: str
    meaning: str
    interval: tuple[float, float]
    target: Function
    weight: Function
    # How many coefficients each float type gets; none if that type does not use this fit.
    terms32: int
    terms64: int


def peaks(errors: list[mp.mpf], count: int) -> list[int]:
    """The places of `count` extrema that alternate in sign."""
    found = [0]
    for i, error in enumerate(errors):
        if (error > 0) != (errors[found[-1]] > 0):
            found.append(i)
        elif abs(error) > abs(errors[found[-1]]):
            found[-1] = i
    while len(found) > count:
        found.pop(0 if abs(errors[found[0]]) < abs(errors[found[-1]]) else -1)
    return found


def remez(xs: list[mp.mpf], ys: list[mp.mpf], weights: list[mp.mpf], terms: int) -> list[mp.mpf]:
    places = [(2 * i + 1) * GRID // (2 * terms + 2) for i in range(terms + 1)]
    for _ in range(30):
        rows = [[xs[p] ** j for j in range(terms)] + [(-1) ** i / weights[p]] for i, p in enumerate(places)]
        solution = list(mp.lu_solve(mp.matrix(rows), mp.matrix([ys[p] for p in places])))[:terms]
        errors = [w * (mp.polyval(solution[::-1], x) - y) for x, y, w in zip(xs, ys, weights, strict=True)]
        places, previous = peaks(errors, terms + 1), places
        if places == previous:
            break
    return solution


def solve(fit: Fit, terms: int, precision: int) -> tuple[list[float], float]:
    """Rounds one coefficient at a time, and lets the later ones make up for it."""
    low, high = fit.interval
    xs = [low + (high - low) * (1 - mp.cospi((i + mp.mpf(0.5)) / GRID)) / 2 for i in range(GRID)]
    ys, weights = [fit.target(x) for x in xs], [abs(fit.weight(x)) for x in xs]
    coefficients, rest = [], []
    for left in range(terms, 0, -1):
        # Dividing by x leaves a pole if the interval spans zero, so such a fit is made once.
        rest = rest[1:] if rest and low < 0 else remez(xs, ys, weights, left)
        with mp.workprec(precision):
            coefficients.append(float(+rest[0]))
        ys = [(y - coefficients[-1]) / x for x, y in zip(xs, ys, strict=True)]
        weights = [abs(w * x) for x, w in zip(xs, weights, strict=True)]
    return coefficients, float(max(abs(w * y) for y, w in zip(ys, weights, strict=True)))


def odd_fit(name: str, function: Function, meaning: str, limit: float, terms32: int, terms64: int) -> Fit:
    """Of function(x) = x + x^3 P(x^2)."""
    return Fit(
        name,
        f"{meaning}(x) = x + x^3 P(x^2) for |x| <= {limit}",
        (0, limit**2),
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        terms32,
        terms64,
    )


def even_fit(name: str, function: Function, meaning: str, limit: float, terms32: int, terms64: int) -> Fit:
    """Of function(x) = 1 + x^2 P(x^2)."""
    return Fit(
        name,
        f"{meaning} = 1 + x^2 P(x^2) for |x| <= {limit}",
        (0, limit**2),
        lambda z: (function(mp.sqrt(z)) - 1) / z,
        lambda z: z / function(mp.sqrt(z)),
        terms32,
        terms64,
    )


KERNEL_FITS = [
    Fit(
        "Expm1",
        "expm1(x) = x + x^2 P(x) for |x| <= 0.3467",
        (-0.3467, 0.3467),
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        5,
        10,
    ),
    odd_fit("Tanh", mp.tanh, "tanh", 0.1734, 3, 6),
    Fit(
        "Erf",
        "erf(x) = x + x P(x^2) for |x| <= 1",
        (0, 1),
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        6,
        12,
    ),
    Fit(
        "ErfcRoot",
        "erf(x) = 1 - P(x - 1)^4 for 1 <= x <= 4",
        (0, 3),
        lambda t: mp.root(mp.erfc(t + 1), 4),
        lambda t: 4 * mp.erfc(t + 1) ** 0.75 + 1e-5,
        8,
        0,
    ),
    Fit(
        "ErfcScaled",
        "erf(x) = 1 - exp(-x^2) P((x - 1) / (x + 3)) for 1 <= x <= 6",
        (0, 5 / 9),
        lambda t: mp.erfc(x := (1 + 3 * t) / (1 - t)) * mp.exp(x * x),
        lambda t: mp.exp(-(((1 + 3 * t) / (1 - t)) ** 2)),
        0,
        12,
    ),
    Fit(
        "Log1p",
        "log1p(x) = x + x^2 P(x) for -0.293 <= x <= 0.4143",
        (-0.293, 0.4143),
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / mp.log1p(x),
        8,
        0,
    ),
    odd_fit("Atanh", mp.atanh, "atanh", 0.1716, 4, 7),
    Fit(
        "AtanhTail",
        "atanh(x) = x + x^3 / 3 + x^5 P(x^2) for |x| <= 0.1716",
        (0, 0.1716**2),
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2,
        0,
        7,
    ),
    Fit(
        "Cbrt",
        "cbrt(1 + x) = P(x) for -0.293 <= x <= 0.4143",
        (-0.293, 0.4143),
        lambda x: mp.cbrt(1 + x),
        lambda x: 1 / mp.cbrt(1 + x),
        3,
        7,
    ),
    odd_fit("Sin", mp.sin, "sin", 0.81, 3, 6),
    even_fit("Cos", mp.cos, "cos(x)", 0.81, 4, 7),
    even_fit("Cot", lambda x: x * mp.cot(x), "x cot(x)", 0.81, 4, 9),
    odd_fit("Atan", mp.atan, "atan", 1, 8, 20),
]


def log_gamma_over_roots(v: mp.mpf) -> mp.mpf:
    t = (0.75 + 2.75 * v) / (1 - v)
    return mp.loggamma(1 + t) / (t * (t - 1))


def stirling_error(x: mp.mpf) -> mp.mpf:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def digamma_over_root(v: mp.mpf) -> mp.mpf:
    x = (1.25 + 3.25 * v) / (1 - v)
    return x * mp.digamma(x) / (x - DIGAMMA_ROOT)


def scaled_erfc(y: mp.mpf) -> mp.mpf:
    x = 3 * y / (1 - y)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def erf_inv_at(w: mp.mpf) -> mp.mpf:
    return mp.erfinv(mp.sqrt(-mp.expm1(-w)))


def erf_inv_ratio(w: mp.mpf) -> mp.mpf:
    return erf_inv_at(w) / mp.sqrt(-mp.expm1(-w))


def erf_inv_tail(middle: float, terms32: int, terms64: int) -> Fit:
    """The float below 1 has r = 3.993 in f32, and 6.004 in f64."""
    return Fit(
        "ErfInvTail",
        f"erf_inv(x) = r + P(r - {middle}) for 2.5 <= r = sqrt(-log(1 - x^2)) <= {2 * middle - 2.49:g}",
        (2.5 - middle, middle - 2.49),
        lambda z: erf_inv_at((z + middle) ** 2) - (z + middle),
        lambda z: 1 / erf_inv_at((z + middle) ** 2),
        terms32,
        terms64,
    )


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)

# A function with poles along the negative axis needs half as many terms in (x - c) / (x + c) as it does in x.
FORMULA_FITS = [
    Fit(
        "LogGamma",
        "lgamma(1 + t) = t (t - 1) (1/2 + P((t - 0.75) / (t + 2.75))) for -0.25 <= t <= 3",
        (-0.4, 0.392),
        lambda v: log_gamma_over_roots(v) - 0.5,
        lambda v: 1 / log_gamma_over_roots(v),
        11,
        23,
    ),
    Fit(
        "Stirling",
        "gamma(x) = sqrt(2 pi / x) (x / e)^x exp(P(1 / x^2) / x) for x >= 4",
        (0, 1 / 16),
        lambda z: stirling_error(1 / mp.sqrt(z)) / mp.sqrt(z),
        mp.sqrt,
        3,
        8,
    ),
    Fit(
        "Digamma",
        "digamma(x) = (x - root) (1 + P((x - 1.25) / (x + 3.25))) / x for 0 <= x <= 4",
        (-0.385, 0.38),
        lambda v: digamma_over_root(v) - 1,
        lambda v: 1 / digamma_over_root(v),
        11,
        24,
    ),
    Fit(
        "DigammaTail",
        "digamma(x) = log(x) - 1 / (2 x) - P(1 / x^2) / x^2 for x >= 4",
        (0, 1 / 16),
        lambda z: (-mp.log(z) / 2 - mp.sqrt(z) / 2 - mp.digamma(1 / mp.sqrt(z))) / z,
        lambda z: z / mp.digamma(1 / mp.sqrt(z)),
        3,
        8,
    ),
    Fit(
        "Trigamma",
        "trigamma(x) = 1 / x^2 + u + u^2 P(u - 0.25) with u = 1 / (x + 2), for x >= 0",
        (-0.25, 0.25),
        lambda z: (mp.psi(1, 1 / (z + 0.25) - 1) - (z + 0.25)) / (z + 0.25) ** 2,
        lambda z: (z + 0.25) ** 2 / mp.psi(1, 1 / (z + 0.25) - 2),
        10,
        22,
    ),
    odd_fit("SinPi", lambda x: mp.sinpi(x) / mp.pi, "sin_pi_over_pi", 0.5, 4, 8),
    Fit(
        "Erfc",
        "erfc(x) = exp(-x^2) (1 + y P(y - 0.5)) / (1 + 2 x) with y = x / (x + 3), for 0 <= x <= 28",
        (-0.5, 0.404),
        lambda z: (scaled_erfc(z + 0.5) - 1) / (z + 0.5),
        lambda z: (z + 0.5) / scaled_erfc(z + 0.5),
        11,
        22,
    ),
    Fit(
        "ErfInv",
        "erf_inv(x) = x (sqrt(pi) / 2 + w P(w - 3.125)) for w = -log(1 - x^2) <= 6.25",
        (-3.125, 3.125),
        lambda z: (erf_inv_ratio(z + 3.125) - mp.sqrt(mp.pi) / 2) / (z + 3.125),
        lambda z: (z + 3.125) / erf_inv_ratio(z + 3.125),
        10,
        24,
    ),
    erf_inv_tail(3.25, 7, 0),
    erf_inv_tail(4.25, 0, 26),
]

HEAD = """#pragma once

// Written by tools/fit_polynomials.py: minimax fits, lowest power first. Each comment gives the largest relative error
// of its formula in exact arithmetic.

namespace rabbet::{} {{

// clang-format off"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formulas", action="store_true")
    namespace, fits = ("formats::formulas", FORMULA_FITS) if parser.parse_args().formulas else ("kernel", KERNEL_FITS)
    print(HEAD.format(namespace))
    for fit in fits:
        for bits, precision, terms in ((32, 24, fit.terms32), (64, 53, fit.terms64)):
            if terms == 0:
                continue
            coefficients, error = solve(fit, terms, precision)
            numbers = ", ".join(f"{c:.9g}" if bits == 32 else repr(c) for c in coefficients)
            print(f"// {fit.meaning}, within {error:.1e}.")
            print(f"inline constexpr double k{fit.name}F{bits}[] = {{")
            print(textwrap.fill(numbers + "};", 120, initial_indent="    ", subsequent_indent="    "))
    print(f"// clang-format on\n\n}}  // namespace rabbet::{namespace}")


if __name__ == "__main__":
    main()
