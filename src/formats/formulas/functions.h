#pragma once

#include <limits>

#include "ir/term.h"

namespace rabbet::formats::formulas {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Of f32, f64 or c128.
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

// Of f64.
Term bessel_i1e(Term x);
Term digamma(Term x);
Term erfc(Term x);
Term erf_inv(Term y);
Term lgamma(Term x);
Term polygamma(Term n, Term x);
Term zeta(Term s, Term q);

inline Term abs(Term x) { return x.apply(Op::Abs); }
inline Term exp(Term x) { return x.apply(Op::Exp); }
inline Term log(Term x) { return x.apply(Op::Log); }
inline Term sqrt(Term x) { return x.apply(Op::Sqrt); }
inline Term real(Term z) { return z.apply(Op::Real); }
inline Term imag(Term z) { return z.apply(Op::Imag); }
inline Term complex(Term x, Term y) { return x.apply(Op::Complex, y); }
inline Term equals(Term x, double y) { return x.is(Comparison::Eq, y); }

// `y`, negated where `x` has its sign bit set.
inline Term times_sign(Term y, Term x) {
  return (x.with(x.builder().bitcast(x, signed_type(bit_width(x.element())))) < 0).select(-y, y);
}

}  // namespace rabbet::formats::formulas
