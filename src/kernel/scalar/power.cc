#include "kernel/scalar/power.h"

#include "kernel/scalar/assists.h"
#include "kernel/scalar/exponential.h"
#include "kernel/scalar/logarithm.h"
#include "kernel/scalar/outline.h"
#include "kernel/scalar/polynomials.h"

namespace rabbet::kernel {
namespace {

Val is_integral(Val x) { return eq(trunc(x), x); }

// exp(y log(a)), with the logarithm in twice the precision.
Val power_of_magnitude(Val a, Val y) {
  if (is_f32(a)) return exp_to_f32(resize_float(y, Scalar::F64) * log_to_f64(a));
  const DoubleWord logarithm = log_to_double_word(a);
  const DoubleWord product = exact_product(y, logarithm.high);
  return exp(DoubleWord{product.high, fma(y, logarithm.low, product.low)});
}

Val general_power(Val x, Val y) {
  const Val is_one = eq(y, 0) | eq(x, 1) | (eq(x, -1) & is_infinite(y));
  const Val is_undefined = (x < 0) & (x > -kInfinity) & ~is_integral(y);
  const Val is_odd = is_integral(y) & (abs(y) >= 1) & ~is_integral(y * 0.5);
  const Val sign = select(is_undefined, kNan, select(is_odd, copy_sign(like(x, 1), x), 1));
  return select(is_one, 1, multiply(power_of_magnitude(abs(x), y), sign));
}

// x^y, where y is a multiple of one half whose whole part fits in `bits` bits. The base is inverted first, so that
// nothing overflows unless the result does. A constant `y` folds all of this to a few products.
Val multiply_out(Val x, Val y, int bits) {
  // Unlike sqrt, pow takes -0 and -infinity as positive.
  const Val positive = select(is_integral(y), x, select(eq(x, -kInfinity), kInfinity, x + 0));
  // The reciprocal of a huge negative number is subnormal, not zero, so its root is still a NaN.
  const Val base = select(y < 0, divide(like(x, 1), positive), positive);
  Val product = like(x, 1);
  Val square = base;
  for (int bit = 0; bit < bits; ++bit, square = multiply(square, square)) {
    const Val is_set = ~is_integral(trunc(abs(y) * two_to(-bit)) * 0.5);
    product = select(is_set, multiply(product, square), product);
  }
  return select(is_integral(y), product, select(eq(y, -0.5), rsqrt(positive), multiply(product, square_root(base))));
}

// Whether products in the type's own precision meet the error bound.
Val is_short(Val y) { return ((y >= -2) & (y <= 3)) | eq(y, 4) | eq(y, -3); }

Val has_products(Val y) { return is_integral(y + y) & (is_f32(y) ? abs(y) <= 64 : is_short(y)); }

Val power_by_products(Val x, Val y) {
  const Val product = select(eq(y, -3), (1 / x) / (x * x), multiply_out(x, y, 3));
  if (!is_f32(x)) return product;
  const Val wide = multiply_out(resize_float(x, Scalar::F64), resize_float(y, Scalar::F64), 7);
  return select(is_short(y), product, resize_float(wide, Scalar::F32));
}

}  // namespace

Val repeated_product(Val x, uint64_t count) {
  Val product;
  for (; count != 0; count >>= 1, x = x * x) {
    if ((count & 1) != 0) product = product ? product * x : x;
  }
  return product ? product : like(x, 1);
}

// An exponent takes the same route whether or not it is known in advance, so that `jit` changes no bit.
Val pow(Val x, Val y) {
  const Val is_product = has_products(y);
  if (is_product.as_integer() == 1) return power_by_products(x, y);
  // Inlining lets the logarithm of a constant base be folded, and that of a scalar base be taken once for all lanes.
  const bool is_inline = x.is_constant() || x.lanes() < y.lanes();
  const Val general = is_inline ? general_power(x, y) : call_outlined("pow", Heat::Hot, general_power, x, y);
  return patch_rare(is_product, {general},
                    [&] { return Vals{call_outlined("products", Heat::Hot, power_by_products, x, y)}; })[0];
}

Val rsqrt(Val x) { return 1 / square_root(x); }

// With |x| = w 8^q, one step of Halley's method improves a fitted root of w.
Val cbrt(Val x) {
  const FloatLayout layout = layout_of(x);
  const auto [mantissa, exponent] = factor(abs(x));
  const double rounder = layout.rounder() + layout.bias;
  const Val rounded = fma(exponent, 1.0 / 3, rounder);
  const Val leftover = fma(rounded - rounder, -3, exponent);
  // base^leftover, as the parabola through its three values.
  const auto to_leftover = [&](double base) {
    return fma(fma(leftover, (base + 1 / base) / 2 - 1, (base - 1 / base) / 2), leftover, 1);
  };
  const Val w = mantissa * to_leftover(2);
  const Val guess = polynomial(mantissa - 1, kCbrtF32, kCbrtF64) * to_leftover(1.2599210498948732);
  const Val excess = fma(guess * guess, guess, -w);
  const Val root = fma(-guess, excess / fma(excess, 2, w * 3), guess);
  const Val scale = times_sign(from_bits(to_bits(rounded) << layout.mantissa_bits), x);
  return select(is_finite(x) & ne(x, 0), root * scale, x);
}

}  // namespace rabbet::kernel
