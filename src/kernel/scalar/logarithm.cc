#include "kernel/scalar/logarithm.h"

#include <numbers>

#include "kernel/scalar/assists.h"
#include "kernel/scalar/polynomials.h"

namespace rabbet::kernel {
namespace {

using std::numbers::ln2;

Val root_half_bits(Val x) { return to_bits(like(x, std::numbers::sqrt2 / 2)); }

// The bits of a normal `x`, moved so that the exponent field steps at a mantissa of sqrt(2).
Val centred_bits(Val x) { return to_bits(x) + (to_bits(like(x, 1)) - root_half_bits(x)); }

// The exponent field as a float, plus FloatLayout::rounder. AVX2 cannot convert 64-bit integers.
Val exponent_field(Val bits) {
  const FloatLayout layout = layout_of(bits);
  return from_bits(lshr(bits, layout.mantissa_bits) | to_bits(bits.builder().real(layout.real, layout.rounder())));
}

// `usual` if x is positive and finite, and otherwise log(x).
Val unless_special(Val x, Val usual) {
  return select(x > 0, select(x < kInfinity, usual, x), choose(eq(x, 0), x, -kInfinity, kNan));
}

// log(1 + f) for a factored mantissa. The series of 2 atanh(f / (2 + f)) is a third as long as the plain one, which in
// F64 is worth a division.
Val small_log1p(Val f, bool may_be_tiny) {
  const auto square = [&](Val x) { return may_be_tiny ? square_of(x) : Square{x * x, x * x}; };
  const auto sum = [&](Val x) {
    return may_be_tiny ? series(x, kLog1pF32, kAtanhF64) : polynomial(x, kLog1pF32, kAtanhF64);
  };
  if (is_f32(f)) return fma(square(f).or_zero, sum(f), f);
  const Val s = f / (f + 2);
  const Square z = square(s);
  return fma(-s, fma(z.or_zero * -2, sum(z.normal), f), f);
}

}  // namespace

Factored factor(Val x) {
  const FloatLayout layout = layout_of(x);
  const Val subnormal = x < layout.min_normal();
  const Val bits = centred_bits(select(subnormal, multiply(x, like(x, two_to(layout.mantissa_bits))), x));
  const double origin = layout.rounder() + layout.bias;
  return {from_bits((bits & layout.mantissa_mask()) + root_half_bits(x)),
          exponent_field(bits) - choose(subnormal, x, origin + layout.mantissa_bits, origin)};
}

// Special values enter through the exponent, so their selects run in parallel with the polynomial and not after it.
Val log(Val x) {
  const auto [mantissa, exponent] = factor(x);
  return fma(unless_special(x, exponent), ln2, small_log1p(mantissa - 1, /*may_be_tiny=*/false));
}

// The rounded 1 + x gives only the exponent k. The mantissa less one is x 2^-k - (1 - 2^-k), which loses nothing of x.
Val log1p(Val x) {
  const FloatLayout layout = layout_of(x);
  const Val sum = x + 1;
  const Val bits = centred_bits(sum);
  const Val k_bits = (bits & ~layout.mantissa_mask()) - to_bits(like(x, 1));
  // 2^-k itself may be subnormal.
  const Val four_scales = from_bits(to_bits(like(x, 4)) - k_bits);
  const Val f = from_bits(to_bits(x) - k_bits) - fma(four_scales, -0.25, 1);
  // Working with -k keeps the sign of log1p(-0).
  const Val minus_k = (layout.rounder() + layout.bias) - exponent_field(bits);
  return unless_special(sum, fma(minus_k, -ln2, small_log1p(f, /*may_be_tiny=*/true)));
}

Val log_to_f64(Val x) {
  const Factored factored = factor(x);
  const Val mantissa = resize_float(factored.mantissa, Scalar::F64);
  const Val exponent = resize_float(unless_special(x, factored.exponent), Scalar::F64);
  const Val s = (mantissa - 1) / (mantissa + 1);
  const Val z = s * s;
  return fma((s + s) * z, polynomial(z, kAtanhF32), fma(exponent, ln2, s + s));
}

// Half the logarithm is k ln(2) / 2 + s + s^3 / 3 + ..., with s = f / (2 + f). Those three terms get double words.
DoubleWord log_to_double_word(Val x) {
  constexpr double kLn2High = 0x1.62e42fefa38p-1;  // Short, so that its product with any exponent is exact.
  constexpr double kLn2Low = 0x1.ef35793c7673p-45;
  constexpr double kThirdLow = 0x1.5555555555555p-56;

  const auto [mantissa, exponent] = factor(x);
  const Val f = mantissa - 1;
  const Val reciprocal = 1 / (mantissa + 1);
  const Val s = f * reciprocal;
  const Val s_low = fma(-s, f, fma(s, -2, f)) * reciprocal;
  const auto [z, z_low] = exact_product(s, s);
  const DoubleWord cube = exact_product(s, z);
  const DoubleWord cubic = exact_product(cube.high, like(x, 1.0 / 3));
  const Val cubic_low = fma(fma(s, z_low, cube.low), 1.0 / 3, fma(cube.high, kThirdLow, cubic.low));

  const DoubleWord first = exact_ordered_sum(exponent * (kLn2High / 2), s);
  const DoubleWord second = exact_ordered_sum(first.high, cubic.high);
  const Val from_s_low = fma(s_low, fma(z, z, z), s_low);
  const Val low = (fma(exponent, kLn2Low / 2, first.low) + from_s_low) + (second.low + cubic_low);
  const DoubleWord half = exact_ordered_sum(second.high, fma(cube.high * z, polynomial(z, kAtanhTailF64), low));
  return {unless_special(x, half.high + half.high), half.low + half.low};
}

}  // namespace rabbet::kernel
