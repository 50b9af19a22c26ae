#pragma once

#include <limits>

#include "formats/formulas/arithmetic.h"

// Special functions, expanded into ordinary IR ops so that they fuse and every back end can compile them. Most are made
// of approximations for parts of the domain, joined by selects. formats/formulas.cc maps op names to these functions,
// and converts the operands to a type that they accept.

namespace rabbet::formats::formulas {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// elementary.cc: these take f32, f64 or c128.
Term acos(Term x);
Term acosh(Term x);
Term asin(Term x);
Term asinh(Term x);
Term atan(Term x);
Term atanh(Term x);
Term cosh(Term x);
Term exp2(Term x);
Term log2(Term x);
Term sinh(Term x);

// bessel.cc: this takes f64.
Term bessel_i1e(Term x);

// The rest take f32 or f64. At their poles and outside their domains, they return what SciPy does.

// error.cc
Term erfc(Term x);
Term erf_inv(Term x);

// gamma.cc
Term lgamma(Term x);
Term digamma(Term x);
Term trigamma(Term x);
// lgamma(1 + t) for -1/4 <= t <= 3. It never forms 1 + t, which would round away a small t.
Term lgamma_after_one(Term t);
// The error of Stirling's formula for x > 0: lgamma(x) - ((x - 1/2) log(x) - x + log(2 pi) / 2).
Term stirling_error(Term x);

// zeta.cc
Term zeta(Term s, Term q);
Term polygamma(Term n, Term x);

// incomplete.cc: the regularised incomplete gamma and beta functions.
Term igamma(Term a, Term x);
Term igammac(Term a, Term x);
Term betainc(Term a, Term b, Term x);

}  // namespace rabbet::formats::formulas
