#include "kernel/scalar/exponential.h"

#include <numbers>

#include "kernel/scalar/outline.h"
#include "kernel/scalar/polynomials.h"

namespace rabbet::kernel {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// What is left of ln 2 once it is rounded to the type of `x`.
double ln2_low(Val x) { return is_f32(x) ? -0x1.05c61p-29 : 0x1.abc9e3b39803fp-56; }

// The integer k that is nearest to some product, and 2^(k + shift).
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

Val small_expm1(Val r) { return fma(r * r, polynomial(r, kExpm1F32, kExpm1F64), r); }

// The k at which 2^k times any mantissa first rounds to zero.
int vanishing_octave(const FloatLayout& layout) { return -(layout.bias + layout.mantissa_bits + 1); }

// The argument of exp, clamped to where the result is zero or infinite, and 2^k as two factors, since it may be
// subnormal or too large. Where the result is zero so is the first factor: masked logits meet no slow subnormals.
struct FullRange {
  Val x;
  Val k;
  Val first;
  Val second;
};

FullRange full_range(Val x) {
  const FloatLayout layout = layout_of(x);
  const int shift = layout.mantissa_bits + 1;
  const Val clamped = clamp(x, vanishing_octave(layout) * ln2, (layout.bias + 2) * ln2);
  const Octave octave = nearest_octave(clamped, log2e, layout.bias);
  const Val second = choose(x < 0, x, two_to(-shift), two_to(shift));
  return {clamped, octave.k, from_bits(to_bits(octave.scale) - to_bits(second)), second};
}

Val erf_above_one(Val a) {
  if (is_f32(a)) {
    const Val root = polynomial(min(4, a) - 1, kErfcRootF32);
    const Val square = root * root;
    return fma(-square, square, 1);
  }
  const Val x = min(6, a);
  const Val exponent = -x * x;
  const Octave octave = nearest_octave(exponent, log2e);
  const Val gaussian = fma(small_expm1(reduce(exponent, octave.k)), octave.scale, octave.scale);
  return fma(-gaussian, polynomial((x - 1) / (x + 3), kErfcScaledF64), 1);
}

Val inline_erf(Val x) {
  const Val near_zero = fma(x, polynomial(x * x, kErfF32, kErfF64), x);
  return select(abs(x) > 1, times_sign(erf_above_one(abs(x)), x), near_zero);
}

}  // namespace

Val exp(Val x) {
  const FullRange range = full_range(x);
  return fma(small_expm1(reduce(range.x, range.k)), range.first, range.first) * range.second;
}

Val exp(DoubleWord x) {
  const FullRange range = full_range(x.high);
  const Val high = fma(range.k, -ln2, range.x);
  const Val low = fma(range.k, -ln2_low(high), select(eq(range.x, x.high), x.low, 0));
  const Val r = high + low;
  const DoubleWord head = exact_ordered_sum(like(r, 1), high);
  const Val mantissa = head.high + fma(r * r, polynomial(r, kExpm1F64), head.low + low);
  return mantissa * range.first * range.second;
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
  // Halved, as 2^k may overflow where the result does not.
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
  return one / fma(small_expm1(reduce(exponent, octave.k)), finite_scale, octave.scale + one);
}

// The addition formula on x = k ln(2) / 2 + r, where the first term's tanh is (2^k - 1) / (2^k + 1).
Val tanh(Val x) {
  const double saturated = is_f32(x) ? 10 : 20;
  const Val clamped = clamp(x, -saturated, saturated);
  const Octave octave = nearest_octave(clamped, 2 * log2e);
  Val r = fma(octave.k, -ln2 / 2, clamped);
  if (!is_f32(x)) r = fma(octave.k, -ln2_low(x) / 2, r);
  // Adding zero to r^3, and negating 1 - 2^k, both keep the sign of tanh(-0).
  const Val t = fma(fma(r, r * r, 0), polynomial(r * r, kTanhF32, kTanhF64), r);
  const Val below = -(1 - octave.scale);
  const Val above = octave.scale + 1;
  return fma(above, t, below) / fma(below, t, above);
}

Val erf(Val x) { return is_f32(x) ? inline_erf(x) : call_outlined("erf", Heat::Hot, inline_erf, x); }

}  // namespace rabbet::kernel
