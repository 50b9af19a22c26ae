// Most functions here rest on one range reduction. The *octave* k is the integer nearest to x / ln 2, and:
//
//   r = x - k ln 2,  so |r| is at most about ln(2) / 2      exp(x) = 2^k (1 + expm1(r))
//
// A polynomial gives expm1(r), and 2^k is built in the exponent field.

#include "kernel/scalar/exponential.h"

#include <numbers>

#include "kernel/scalar/assists.h"
#include "kernel/scalar/outline.h"
#include "kernel/scalar/polynomials.h"

namespace rabbet::kernel {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// What is left of ln 2 once it is rounded to the type of `x`.
double ln2_low(Val x) { return is_f32(x) ? -0x1.05c61p-29 : 0x1.abc9e3b39803fp-56; }

// The integer k that is nearest to x * factor, and 2^(k + shift), as nearest_octave() gives them.
struct Octave {
  Val k;
  // Zero or infinite at the ends of the exponent field, beyond which the field wraps.
  Val scale;
};

Octave nearest_octave(Val x, double factor, int shift = 0) {
  const FloatLayout layout = layout_of(x);
  const double rounder = layout.rounder() + layout.bias + shift;
  const Val rounded = fma(x, factor, rounder);
  return {rounded - rounder, from_bits(to_bits(rounded) << layout.mantissa_bits)};
}

// x - k ln 2.
Val reduce(Val x, Val k) { return fma(k, -ln2_low(x), fma(k, -ln2, x)); }

Val small_expm1(Val r) { return fma(normal_square(r), series(r, kExpm1F32, kExpm1F64), r); }

// The k at which 2^k times any mantissa first rounds to zero.
int vanishing_octave(const FloatLayout& layout) { return -(layout.bias + layout.mantissa_bits + 1); }

// The argument of exp, clamped to where the result is zero or infinite, and its octave.
struct FullRange {
  Val x;
  Val k;
  // The mantissa that 2^k takes to the least normal number. Its bits count down with k, and for k > 1 it is negative.
  Val least;
};

FullRange full_range(Val x) {
  const FloatLayout layout = layout_of(x);
  const Val clamped = clamp(x, vanishing_octave(layout) * ln2, (layout.bias + 1.25) * ln2);
  const Octave inverse = nearest_octave(clamped, -log2e, 1 - layout.bias);
  return {clamped, -inverse.k, inverse.scale};
}

// mantissa * 2^k, without a multiplication that a subnormal result would slow. Adding `least` to a smaller mantissa
// rounds it as a subnormal, and leaves that subnormal's bits above those of `least`. Any other mantissa is doubled, so
// that the same subtraction of bits adds k to its exponent.
Val times_octave(Val mantissa, const FullRange& range) {
  const Val result = from_bits(to_bits(mantissa + max(mantissa, range.least)) - to_bits(range.least));
  // An overflow has left the bits of a NaN, for which Min gives its second operand: infinity, unless x is a NaN.
  return min(result, max(kInfinity, range.x));
}

// (1 + excess) * 2^k, with 2^k as two factors since it may be subnormal or too large. This has a lower latency than
// times_octave(), which is what counts in scalar code. Where the result is zero so is the first factor.
Val times_octave_by_factors(Val excess, const FullRange& range) {
  const FloatLayout layout = layout_of(excess);
  const int shift = layout.mantissa_bits + 1;
  const Val second = choose(range.x < 0, excess, two_to(-shift), two_to(shift));
  const Val first = from_bits(layout.exponent_mask() - to_bits(second) - to_bits(range.least));
  return fma(excess, first, first) * second;
}

Val erf_above_one(Val a) {
  if (is_f32(a)) {
    const Val root = polynomial(min(4, a) - 1, kErfcRootF32);
    const Val square = root * root;
    return fma(-square, square, 1);
  }
  const Val x = min(6, a);
  const Val exponent = -normal_square(x);
  const Octave octave = nearest_octave(exponent, log2e);
  const Val gaussian = fma(small_expm1(reduce(exponent, octave.k)), octave.scale, octave.scale);
  return fma(-gaussian, polynomial((x - 1) / (x + 3), kErfcScaledF64), 1);
}

Val inline_erf(Val x) {
  const Val normal = without_subnormals(x);
  const Val near_zero = fused_multiply_add(x, series(normal_square(normal), kErfF32, kErfF64), x);
  return select(abs(x) > 1, times_sign(erf_above_one(abs(normal)), x), near_zero);
}

}  // namespace

Val exp(Val x) {
  const FullRange range = full_range(x);
  const Val excess = small_expm1(reduce(range.x, range.k));
  return x.lanes() > 1 || avoids_assists(x) ? times_octave(excess + 1, range) : times_octave_by_factors(excess, range);
}

Val exp(DoubleWord x) {
  const FullRange range = full_range(x.high);
  const Val high = fma(range.k, -ln2, range.x);
  const Val low = fma(range.k, -ln2_low(high), select(eq(range.x, x.high), x.low, 0));
  const Val r = high + low;
  const DoubleWord head = exact_ordered_sum(like(r, 1), high);
  return times_octave(head.high + fma(normal_square(r), series(r, kExpm1F32, kExpm1F64), head.low + low), range);
}

Val exp_to_f32(Val x) {
  const Val clamped = clamp(x, -110, 110);
  const Octave octave = nearest_octave(clamped, log2e);
  const Val r = fma(octave.k, -ln2, clamped);
  return resize_float(fma(r * r, polynomial(r, kExpm1F32), r + 1) * octave.scale, Scalar::F32);
}

Val expm1(Val x) {
  const FloatLayout layout = layout_of(x);
  const Val clamped = clamp(x, -(layout.mantissa_bits + 3) * ln2, (layout.bias + 1.25) * ln2);
  // The result is computed at half its size, as 2^k may overflow where the result does not.
  const Octave half = nearest_octave(clamped, log2e, -1);
  const Val halved = fma(small_expm1(reduce(clamped, half.k)), half.scale, half.scale - 0.5);
  return select(abs(x) < two_to(-layout.mantissa_bits - 1), x, halved + halved);
}

// 1 / (1 + exp(-x)), with both sides of the fraction scaled so that the divisor is infinite only if the result is zero.
Val logistic(Val x) {
  const FloatLayout layout = layout_of(x);
  const double one = two_to(-layout.mantissa_bits);
  const Val exponent = -clamp(x, vanishing_octave(layout) * ln2, (layout.mantissa_bits + 3) * ln2);
  const Octave octave = nearest_octave(exponent, log2e, -layout.mantissa_bits);
  const Val finite_scale = min(octave.scale, two_to(layout.bias));
  return divide(like(x, one), fma(small_expm1(reduce(exponent, octave.k)), finite_scale, octave.scale + one));
}

// The addition formula on x = k ln(2) / 2 + r, where the first term's tanh is (2^k - 1) / (2^k + 1).
Val tanh(Val x) {
  const double saturated = is_f32(x) ? 10 : 20;
  const Val clamped = clamp(x, -saturated, saturated);
  const Octave octave = nearest_octave(clamped, 2 * log2e);
  Val r = fma(octave.k, -ln2 / 2, clamped);
  if (!is_f32(x)) r = fma(octave.k, -ln2_low(x) / 2, r);
  const Square z = square_of(r);
  // Adding zero to r^3, and negating 1 - 2^k, both keep the sign of tanh(-0).
  const Val t = fma(fma(r, z.or_zero, 0), series(z.normal, kTanhF32, kTanhF64), r);
  const Val below = -(1 - octave.scale);
  const Val above = octave.scale + 1;
  return fma(above, t, below) / fma(below, t, above);
}

Val erf(Val x) { return is_f32(x) ? inline_erf(x) : call_outlined("erf", Heat::Hot, inline_erf, x); }

}  // namespace rabbet::kernel
