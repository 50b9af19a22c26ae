#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "kernel/code/operators.h"

// Tools for F32 and F64 values, and the operations on them that are exact.

namespace rabbet::kernel {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline double two_to(int exponent) { return std::ldexp(1.0, exponent); }

struct FloatLayout {
  Scalar real;
  Scalar integer;
  int width;
  int mantissa_bits;
  int bias;

  int64_t mantissa_mask() const { return (int64_t{1} << mantissa_bits) - 1; }
  int64_t exponent_mask() const { return int64_t{2 * bias + 1} << mantissa_bits; }
  int64_t magnitude_mask() const { return exponent_mask() | mantissa_mask(); }
  int64_t sign_mask() const { return ~magnitude_mask(); }
  double min_normal() const { return two_to(1 - bias); }
  // Adding this rounds a small number to an integer, and leaves that integer in the low bits of the sum.
  double rounder() const { return 1.5 * two_to(mantissa_bits); }
};

inline bool is_f32(Val x) { return x.scalar() == Scalar::F32; }
// The layout of a float, or of the float whose bits an integer holds.
inline FloatLayout layout_of(Val x) {
  if (bit_width(x.scalar()) == 32) return {Scalar::F32, Scalar::I32, 32, 23, 127};
  return {Scalar::F64, Scalar::I64, 64, 52, 1023};
}

inline Val to_bits(Val x) { return bitcast(x, layout_of(x).integer); }
inline Val from_bits(Val bits) { return bitcast(bits, layout_of(bits).real); }
inline Val resize_float(Val x, Scalar to) { return x.builder().cast(Opcode::FloatResize, x, to); }
inline Val trunc(Val x) { return apply(Opcode::Trunc, x); }
inline Val is_finite(Val x) { return abs(x) < kInfinity; }
inline Val is_infinite(Val x) { return eq(abs(x), kInfinity); }
inline Val sign_bit(Val x) { return to_bits(x) & layout_of(x).sign_mask(); }
// `x`, negated if the sign bit of `sign` is set.
inline Val times_sign(Val x, Val sign) { return from_bits(to_bits(x) ^ sign_bit(sign)); }
inline Val copy_sign(Val x, Val sign) { return times_sign(abs(x), sign); }
// A NaN passes through unchanged.
inline Val clamp(Val x, double low, double high) { return min(high, max(low, x)); }
// if_true where the condition holds, and otherwise if_false, in the type of `model`.
inline Val choose(Val condition, Val model, double if_true, double if_false) {
  return select(condition, like(model, if_true), if_false);
}

// Coefficients start at the lowest power. The chain of dependent operations grows with the logarithm of the degree.
Val polynomial(Val x, std::span<const double> coefficients);
// The same, with whichever coefficients suit the type of `x`.
Val polynomial(Val x, std::span<const double> for_f32, std::span<const double> for_f64);

// The powers of a tiny argument underflow, and many processors are slow on subnormals. series(), normal_square() and
// square_of() never make a subnormal from a normal `x`. They differ from the plain forms only where a power is too
// small to change a series' sum.
Val series(Val x, std::span<const double> for_f32, std::span<const double> for_f64);
// Nearly x^2, but not zero even where `x` is. So it suits only a term that is added to a constant.
Val normal_square(Val x);
struct Square {
  Val normal;   // Like normal_square(), for a term that is added to a constant.
  Val or_zero;  // For a term that is added to `x`. It is zero wherever its product with `x` would be subnormal.
};
Square square_of(Val x);

// A number held to twice the precision, as an unevaluated sum.
struct DoubleWord {
  Val high;
  Val low;
};
DoubleWord exact_product(Val a, Val b);
DoubleWord exact_sum(Val a, Val b);
// Fast2Sum. It is cheaper than exact_sum(), but `larger` must be zero or have the larger magnitude.
DoubleWord exact_ordered_sum(Val larger, Val smaller);

// These propagate a NaN, and order -0 below +0.
Val float_maximum(Val a, Val b);
Val float_minimum(Val a, Val b);
Val float_sign(Val x);
Val round_away(Val x);
Val fmod(Val x, Val y);

}  // namespace rabbet::kernel
