#pragma once

#include <span>

#include "ir/term.h"

// The arithmetic helpers that the formulas are written with. Each adds ops to the graph of its operands.

namespace rabbet::formats::formulas {

inline bool is_f32(Term x) { return x.element() == ElementType::F32; }
inline Term to_f64(Term x) { return x.to(ElementType::F64); }

inline Term abs(Term x) { return x.apply(Op::Abs); }
inline Term exp(Term x) { return x.apply(Op::Exp); }
inline Term log(Term x) { return x.apply(Op::Log); }
inline Term log1p(Term x) { return x.apply(Op::Log1p); }
inline Term sqrt(Term x) { return x.apply(Op::Sqrt); }
inline Term real(Term z) { return z.apply(Op::Real); }
inline Term imag(Term z) { return z.apply(Op::Imag); }
inline Term complex(Term x, Term y) { return x.apply(Op::Complex, y); }
inline Term equals(Term x, double y) { return x.is(Comparison::Eq, y); }
// These two propagate a NaN.
inline Term at_most(Term x, double bound) { return x.apply(Op::Minimum, x.filled(bound)); }
inline Term at_least(Term x, double bound) { return x.apply(Op::Maximum, x.filled(bound)); }
// The signed distance from the nearest integer to `x`, in [-1/2, 1/2]. The subtraction is exact.
inline Term fraction(Term x) { return x - x.apply(Op::RoundEven); }
// `value` where the condition holds, and `x` elsewhere.
inline Term except(Term x, Term condition, double value) { return condition.select(x.filled(value), x); }

// x y + z, rounded once.
Term fma(Term x, Term y, Term z);
inline Term fma(Term x, Term y, double z) { return fma(x, y, x.filled(z)); }

// `y`, negated where `x` has its sign bit set.
Term times_sign(Term y, Term x);

// Evaluates a polynomial, with the coefficients that suit the type of `x`. They start at the lowest power.
Term polynomial(Term x, std::span<const double> for_f32, std::span<const double> for_f64);

}  // namespace rabbet::formats::formulas
