// Hyperbolic functions, the inverses of those and of the circular ones, and powers and logarithms of 2.

#include <numbers>

#include "formats/formulas/functions.h"

namespace rabbet::formats::formulas {
namespace {

using std::numbers::ln2;

// Beyond this size, a complex number's square dwarfs 1 but may be about to overflow.
constexpr double kHuge = 0x1p500;

bool is_complex(Term x) { return is(x.element(), kComplex); }
Term atan2(Term y, Term x) { return y.apply(Op::Atan2, x); }
Term larger_part(Term z) { return abs(real(z)).apply(Op::Maximum, abs(imag(z))); }

// Swaps the real and imaginary parts. That relates circular and hyperbolic forms: asinh(z) = swapped(asin(swapped(z))).
Term swapped(Term z) { return complex(imag(z), real(z)); }

// sqrt(1 - x^2). The factored form stays accurate near 1, where 1 - x * x cancels.
Term other_leg(Term x) { return sqrt((1 - x) * (x + 1)); }

// The last step of asinh and acosh. For large x both are log(2x), which avoids the overflow of x * x.
Term inverse_hyperbolic(Term x, Term excess_over_one) {
  return (x > 0x1p28).select(log(x) + ln2, log1p(excess_over_one));
}

// The last step of sinh and cosh. For large x both are exp(x) / 2, which is computed from exp(x / 2) because exp(x)
// overflows slightly before the result does.
Term hyperbolic(Term x, Term doubled) {
  const Term root = exp(x * 0.5);
  return (x > 32).select(root * 0.5 * root, doubled * 0.5);
}

// asin(x + iy) is atan2(x, leg) + i height, where the height takes the sign of y.
struct Arc {
  Term leg, height;
};

// Uses Kahan's products of square roots, which have no cancellation in the first quadrant.
Arc arc_of(Term z) {
  const Term x = abs(real(z)), y = abs(imag(z));
  const Term below = sqrt(complex(1 - x, y)), above = sqrt(complex(x + 1, y));
  const Term is_huge = larger_part(z) > kHuge;
  return {is_huge.select(y, real(below) * real(above) + imag(below) * imag(above)),
          is_huge.select(real(log(z)) + ln2, asinh(real(below) * imag(above) + imag(below) * real(above)))};
}

Term complex_atanh(Term z) {
  const Term x = abs(real(z)), y = imag(z);
  const Term gap = 1 - x, size = larger_part(z);
  const Term near = log1p(x * 4 / (gap * gap + y * y)) * 0.25;
  const Term at_pole = (ln2 - log(abs(y))) * 0.5;
  const Term u = x / size, v = y / size;
  const Term far = equals(size, kInfinity).select(x.filled(0), u / (u * u + v * v) / size);
  const Term is_huge = size > kHuge;
  const Term growth = is_huge.select(far, (equals(x, 1) & (abs(y) < 1 / kHuge)).select(at_pole, near));
  const Term turn = is_huge.select(times_sign(y.filled(std::numbers::pi), y), atan2(y * 2, gap * (x + 1) - y * y));
  return complex(times_sign(growth, real(z)), turn * 0.5);
}

// Returns along cos(y) + i across sin(y). Where y is 0 the imaginary part is 0, even if `across` has overflowed.
Term turned(Term along, Term across, Term y) {
  return complex(along * y.apply(Op::Cos), equals(y, 0).select(times_sign(y, across), across * y.apply(Op::Sin)));
}

// 2^n, built from its bits. `n` must be a whole number in the exponent range of normal floats.
Term power_of_two(Term n) {
  const FloatFormat& format = info(n.element()).format;
  const Term bits = (n.to(signed_type(bit_width(n.element()))) + format.bias) << format.mantissa_bits;
  return n.with(n.builder().bitcast(bits, n.element()));
}

// x 2^n, in two steps so that it works even where 2^n itself is out of range.
Term scaled(Term x, Term n) {
  const Term half = (n * 0.5).apply(Op::Floor);
  return x * power_of_two(half) * power_of_two(n - half);
}

}  // namespace

Term asin(Term x) {
  if (!is_complex(x)) return atan2(x, other_leg(x));
  const auto [leg, height] = arc_of(x);
  return complex(atan2(real(x), leg), times_sign(height, imag(x)));
}

Term acos(Term x) {
  if (!is_complex(x)) return atan2(other_leg(x), x);
  const auto [leg, height] = arc_of(x);
  return complex(atan2(leg, real(x)), times_sign(-height, imag(x)));
}

Term atan(Term x) { return is_complex(x) ? swapped(atanh(swapped(x))) : atan2(x, x.filled(1)); }

Term asinh(Term x) {
  if (is_complex(x)) return swapped(asin(swapped(x)));
  const Term size = abs(x), square = x * x;
  return times_sign(inverse_hyperbolic(size, size + square / (sqrt(square + 1) + 1)), x);
}

Term acosh(Term x) {
  if (!is_complex(x)) return inverse_hyperbolic(x, x - 1 + sqrt(x - 1) * sqrt(x + 1));
  const auto [leg, height] = arc_of(x);
  return complex(height, times_sign(atan2(leg, real(x)), imag(x)));
}

Term atanh(Term x) { return is_complex(x) ? complex_atanh(x) : (log1p(x) - log1p(-x)) * 0.5; }

// The whole part of the exponent is split off, so that powers of 2 come out exact.
Term exp2(Term x) {
  if (is_complex(x)) return turned(exp2(real(x)), exp2(real(x)), imag(x) * ln2);
  const double limit = 2 * info(x.element()).format.bias - 2;
  const Term held = at_least(at_most(x, limit), -limit);
  const Term whole = held.apply(Op::RoundEven);
  return scaled(exp((held - whole) * ln2), whole);
}

Term log2(Term x) {
  using std::numbers::log2e;
  if (is_complex(x)) return complex(real(log(x)) * log2e, imag(log(x)) * log2e);
  const Term rough = log(x) * log2e;
  const Term whole = rough.apply(Op::RoundEven);
  return rough.apply(Op::IsFinite).select(whole + log(scaled(x, -whole)) * log2e, rough);
}

Term sinh(Term x) {
  if (is_complex(x)) return turned(sinh(real(x)), cosh(real(x)), imag(x));
  const Term size = abs(x), growth = size.apply(Op::Expm1);
  return times_sign(hyperbolic(size, growth + growth / (growth + 1)), x);
}

Term cosh(Term x) {
  if (is_complex(x)) return turned(cosh(real(x)), sinh(real(x)), imag(x));
  const Term size = abs(x), power = exp(size);
  return hyperbolic(size, power + 1 / power);
}

}  // namespace rabbet::formats::formulas
