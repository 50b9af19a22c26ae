#include "kernel/scalar/floats.h"

#include <utility>

#include "kernel/scalar/outline.h"

namespace rabbet::kernel {
namespace {

// Estrin's scheme, down to three terms, where Horner's is as shallow and needs no square.
Val evaluate(Val x, std::span<const double> coefficients, Val (*square)(Val)) {
  Vals terms;
  terms.reserve(coefficients.size());
  for (const double coefficient : coefficients) terms.push_back(like(x, coefficient));
  while (terms.size() > 3) {
    Vals pairs;
    for (size_t i = 0; i < terms.size(); i += 2) {
      pairs.push_back(i + 1 < terms.size() ? fma(x, terms[i + 1], terms[i]) : terms[i]);
    }
    terms = std::move(pairs);
    x = square(x);
  }
  Val sum = terms.back();
  for (size_t i = terms.size() - 1; i-- > 0;) sum = fma(x, sum, terms[i]);
  return sum;
}

// Whether a / b is too large for its integer part to be found by one division.
Val has_long_quotient(Val a, Val b) { return a / b >= two_to(layout_of(a).mantissa_bits); }

// The remainder of two magnitudes whose quotient is short. The quotient may have been rounded up to an integer, which
// the last step undoes.
Val short_remainder(Val a, Val b) {
  const Val rest = fma(-trunc(a / b), b, a);
  return select(rest < 0, rest + b, rest);
}

// Long division, which takes off multiples of b scaled to lie nearly a mantissa's length below what is left.
Val long_remainder(Val a, Val b) {
  const FloatLayout layout = layout_of(a);
  const Val normal = select(b < layout.min_normal(), b * two_to(layout.mantissa_bits), b);
  const Val mantissa = to_bits(normal) & layout.mantissa_mask();
  const Vals rest = a.builder().while_loop(
      {select(eq(b, 0), kNan, a)}, [&](const Vals& left) { return a.builder().any(has_long_quotient(left[0], b)); },
      [&](const Vals& left) -> Vals {
        const Val aligned = from_bits((to_bits(left[0]) & layout.exponent_mask()) | mantissa);
        const Val divisor = select(has_long_quotient(left[0], b), aligned * two_to(2 - layout.mantissa_bits), b);
        return {short_remainder(left[0], divisor)};
      });
  return short_remainder(rest[0], b);
}

}  // namespace

Val polynomial(Val x, std::span<const double> coefficients) {
  return evaluate(x, coefficients, [](Val power) { return power * power; });
}

Val polynomial(Val x, std::span<const double> for_f32, std::span<const double> for_f64) {
  return polynomial(x, is_f32(x) ? for_f32 : for_f64);
}

Val series(Val x, std::span<const double> for_f32, std::span<const double> for_f64) {
  return evaluate(x, is_f32(x) ? for_f32 : for_f64, normal_square);
}

// The offset is the square of a float, and so large that its difference from any other square is normal. It is taken
// off and not added because a square that is a tie always rounds down, so that no rounding changes.
Val normal_square(Val x) { return fma(x, x, is_f32(x) ? -0x1p-100 : -0x1p-900); }

// Taking the offset off and adding it back leaves zero or at least 2^-82 in F32, and then |x| is over 2^-42.
Square square_of(Val x) {
  const double offset = is_f32(x) ? 0x1p-58 : 0x1p-400;
  const Val normal = fma(x, x, -offset);
  return {normal, normal + offset};
}

DoubleWord exact_product(Val a, Val b) {
  const Val product = a * b;
  return {product, fma(a, b, -product)};
}

DoubleWord exact_sum(Val a, Val b) {
  const Val sum = a + b;
  const Val from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

DoubleWord exact_ordered_sum(Val larger, Val smaller) {
  const Val sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

// Max and Min give their second operand for a tie or a NaN.
Val float_maximum(Val a, Val b) {
  if (b.is_constant()) std::swap(a, b);
  if (const auto bound = a.as_float()) {
    if (std::isnan(*bound)) return a;
    return *bound == 0 && !std::signbit(*bound) ? abs(max(a, b)) : max(a, b);
  }
  // A maximum is negative only if both operands are.
  const Val larger = from_bits(to_bits(max(b, a)) & (to_bits(b) | layout_of(a).magnitude_mask()));
  return select(is_nan(b), b, larger);
}

Val float_minimum(Val a, Val b) {
  if (b.is_constant()) std::swap(a, b);
  if (const auto bound = a.as_float()) {
    if (std::isnan(*bound)) return a;
    return *bound == 0 && std::signbit(*bound) ? -abs(min(a, b)) : min(a, b);
  }
  // The two differ only for zeros and NaNs, where setting bits gives -0 and NaN.
  return from_bits(to_bits(min(a, b)) | to_bits(min(b, a)));
}

Val float_sign(Val x) { return select(abs(x) > 0, copy_sign(like(x, 1), x), x); }

Val round_away(Val x) {
  const double below_half = 0.5 - two_to(-2 - layout_of(x).mantissa_bits);
  return trunc(x + copy_sign(like(x, below_half), x));
}

Val fmod(Val x, Val y) {
  const Val a = abs(x);
  const Val b = abs(y);
  const Val usual = select(eq(b, kInfinity) & (a < b), a, short_remainder(a, b));
  const Vals rest = patch_rare(has_long_quotient(a, b), {usual},
                               [&] { return Vals{call_outlined("long_remainder", Heat::Cold, long_remainder, a, b)}; });
  return times_sign(rest[0], x);
}

}  // namespace rabbet::kernel
