"""Prints src/kernel/scalar/polynomials.h. Needs mpmath."""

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


FITS = [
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

HEAD = """#pragma once

// Written by tools/fit_polynomials.py: minimax fits, lowest power first. Each comment gives the largest relative error
// of its formula in exact arithmetic.

namespace rabbet::kernel {

// clang-format off"""


def main() -> None:
    print(HEAD)
    for fit in FITS:
        for bits, precision, terms in ((32, 24, fit.terms32), (64, 53, fit.terms64)):
            if terms == 0:
                continue
            coefficients, error = solve(fit, terms, precision)
            numbers = ", ".join(f"{c:.9g}" if bits == 32 else repr(c) for c in coefficients)
            print(f"// {fit.meaning}, within {error:.1e}.")
            print(f"inline constexpr double k{fit.name}F{bits}[] = {{")
            print(textwrap.fill(numbers + "};", 120, initial_indent="    ", subsequent_indent="    "))
    print("// clang-format on\n\n}  // namespace rabbet::kernel")


if __name__ == "__main__":
    main()
