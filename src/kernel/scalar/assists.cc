// An F32 product or quotient is computed in F64, where it is normal, and has digits enough that rounding it twice does
// no harm. Nothing is wider than F64, so the operands of the other ops are *magnified*: scaled by the power of two that
// takes the least normal number to 1. For 3 * 2^-1074 times 0.5:
//
//   magnify      3 * 2^-1074 becomes 3 * 2^-52, by arithmetic on its bits
//   multiply     1.5 * 2^-52 is under 1, so the result is subnormal
//   round        fma(3 * 2^-52, 0.5, 1) rounds once, at the place of the least subnormal, to 1 + 2 * 2^-52
//   take off 1   as integers, which leaves the bits of 2 * 2^-1074
//
// That takes some thirty instructions, so it is a function that only vectors with tiny operands call. Lanes that it
// cannot magnify get the plain instruction, in which the other lanes hold zeros.

#include "kernel/scalar/assists.h"

#include "kernel/scalar/outline.h"

namespace rabbet::kernel {
namespace {

Val widen(Val x) { return resize_float(x, Scalar::F64); }

Val is_under(Val x, double bound) { return (abs(x) < bound) & ne(x, 0); }
Val is_subnormal(Val x) { return is_under(x, layout_of(x).min_normal()); }
// The product of two numbers that are not small is normal, or zero.
double small_bound(Val x) { return std::sqrt(layout_of(x).min_normal()); }
Val is_small(Val x) { return is_under(x, small_bound(x)); }

// What magnifying adds to the bits of a normal number.
int64_t magnification(Val x) { return int64_t{layout_of(x).bias - 1} << layout_of(x).mantissa_bits; }

// x / min_normal in the lanes that are `wanted`, where |x| must be under 1, and zero in the others.
Val magnify(Val x, Val wanted) {
  x = select(wanted, x, 0);
  // A subnormal comes out of this between 1/2 and 1, with a leading one that it should not have.
  const Val moved = from_bits(to_bits(abs(x)) + magnification(x));
  return times_sign(min(moved, fma(moved, 2, -1)), x);
}

// Undoes magnify(). If |x| is under 1, `rounded` is its exact value plus a 1 of its sign, rounded once.
Val shrink(Val x, Val rounded) {
  return from_bits(select(abs(x) < 1, to_bits(rounded) - to_bits(like(x, 1)), to_bits(x) - magnification(x)));
}

Val tiny_multiply_add(Val a, Val b, Val c) {
  const FloatLayout layout = layout_of(a);
  const Val is_a_smaller = abs(a) < abs(b);
  const Val smaller = select(is_a_smaller, a, b), larger = select(is_a_smaller, b, a);
  const Val fits = (abs(smaller) < 1) & (abs(c) < 1);
  const Val left = magnify(smaller, fits), addend = magnify(c, fits);
  // If both factors are under this bound, only the sign of their product matters.
  const double least_factor = layout.min_normal() * two_to(layout.mantissa_bits + 2);
  const Val right = times_sign(max(least_factor, abs(larger)), larger);
  const Val sum = fma(left, right, addend);
  const Val shrunk = shrink(sum, fma(left, right, addend + copy_sign(like(sum, 1), sum)));
  // Adding 1 to an addend that is larger than 1 may round it.
  const Val is_shrunk = fits & is_finite(sum) & ((abs(sum) >= 1) | (abs(addend) <= 1));
  const Val is_absorbed =
      (abs(c) >= 1) & (abs(smaller) < small_bound(a)) & (abs(larger) < two_to(layout.mantissa_bits));
  const auto rest = [&](Val x) { return select(is_shrunk | is_absorbed, 0, x); };
  return select(is_shrunk, shrunk, select(is_absorbed, c, fma(rest(a), rest(b), rest(c))));
}

Val tiny_product(Val a, Val b) { return tiny_multiply_add(a, b, like(a, -0.0)); }

Val tiny_quotient(Val a, Val b) {
  const Val fits = abs(a) < 1;
  const Val has_tiny_divisor = abs(b) < layout_of(b).min_normal();
  const Val dividend = magnify(abs(a), fits);
  // Where this bound applies the result is zero with it or without, and it keeps the magnified quotient normal.
  const Val bounded = select(dividend < 0x1p100, min(0x1p900, abs(b)), abs(b));
  const Val divisor = select(has_tiny_divisor, magnify(abs(b), has_tiny_divisor), bounded);
  const Val quotient = dividend / divisor;
  // Adding 1 rounds for a second time. That is wrong only at a tie that the first rounding made, and the remainder
  // tells on which side of the tie the exact quotient lies.
  const Val rounded = quotient + 1;
  const Val dropped = quotient - (rounded - 1);
  const Val remainder = fma(-quotient, divisor, dividend);
  const Val is_misrounded = eq(abs(dropped), 0x1p-53) & select(dropped > 0, remainder > 0, remainder < 0);
  const Val shrunk = shrink(quotient, select(is_misrounded, fma(dropped, 2, rounded), rounded));
  const Val is_done = fits & (has_tiny_divisor | is_finite(quotient));
  const Val magnitude = select(has_tiny_divisor, quotient, shrunk);
  return select(is_done, times_sign(times_sign(magnitude, a), b), select(is_done, 0, a) / select(is_done, 1, b));
}

// Runs `rare` if any lane is rare, and otherwise `usual`. Unlike patch_rare(), it never runs `usual` on rare operands.
Val guarded(Val is_rare, FunctionRef<Val()> rare, FunctionRef<Val()> usual) {
  Builder& builder = is_rare.builder();
  return builder.branch(
      builder.any(is_rare), [&] { return Vals{rare()}; }, [&] { return Vals{usual()}; }, /*is_unlikely=*/true)[0];
}

}  // namespace

bool avoids_assists(Val x) { return x.builder().program().avoids_assists && !x.builder().is_flushing(); }

Val multiply(Val a, Val b) {
  if (!avoids_assists(a)) return a * b;
  if (is_f32(a)) return resize_float(widen(a) * widen(b), Scalar::F32);
  return guarded(
      is_small(a) | is_small(b), [&] { return call_outlined("tiny_product", Heat::Warm, tiny_product, a, b); },
      [&] { return a * b; });
}

Val divide(Val a, Val b) {
  if (!avoids_assists(a)) return a / b;
  if (is_f32(a)) return resize_float(widen(a) / widen(b), Scalar::F32);
  return guarded(
      is_small(a) | is_subnormal(b) | (abs(b) > 1 / small_bound(b)),
      [&] { return call_outlined("tiny_quotient", Heat::Warm, tiny_quotient, a, b); }, [&] { return a / b; });
}

Val square_root(Val x) {
  if (!avoids_assists(x)) return sqrt(x);
  const Val is_tiny = abs(x) < layout_of(x).min_normal();
  return sqrt(select(is_tiny, magnify(x, is_tiny), x)) * choose(is_tiny, x, small_bound(x), 1);
}

Val fused_multiply_add(Val a, Val b, Val c) {
  if (!avoids_assists(a)) return fma(a, b, c);
  const auto body = [](const Vals& in) { return Vals{tiny_multiply_add(in[0], in[1], in[2])}; };
  return guarded(
      is_small(a) | is_small(b) | is_subnormal(c),
      [&] { return call_outlined("tiny_multiply_add", Heat::Warm, {a, b, c}, 1, body)[0]; },
      [&] { return fma(a, b, c); });
}

Val without_subnormals(Val x) { return avoids_assists(x) ? select(abs(x) < layout_of(x).min_normal(), 0, x) : x; }

Val pass_subnormals(Val (*function)(Val), Val x) {
  const Val result = function(without_subnormals(x));
  return avoids_assists(x) ? select(abs(x) < layout_of(x).min_normal(), x, result) : result;
}

Val predict_unchanged(Val current, Val next) {
  if (!avoids_assists(current) || !is_float(current.scalar()) || current == next) return next;
  Builder& builder = current.builder();
  // With nothing in either arm, the builder would make the branch a select.
  return builder.branch(
      builder.any(ne(to_bits(current), to_bits(next))), [&] { return Vals{builder.opaque(next)}; },
      [&] { return Vals{current}; })[0];
}

}  // namespace rabbet::kernel
