#include <numbers>

#include "base/error.h"
#include "kernel/scalar/complex.h"
#include "kernel/scalar/exponential.h"
#include "kernel/scalar/logarithm.h"
#include "kernel/scalar/outline.h"
#include "kernel/scalar/power.h"
#include "kernel/scalar/trigonometric.h"

// These work in F64, whatever the operands were, so that C64 results are rounded little more than once.

namespace rabbet::kernel {
namespace {

Element real_number(Val model, double value) { return {like(model, value), like(model, 0)}; }
Element times_i(Element z) { return {-z.imag, z.real}; }
Element over_i(Element z) { return {z.imag, -z.real}; }
Val equals(Element z, double real) { return eq(z.real, real) & eq(z.imag, 0); }

// exp(x) = exp(rest) * factor. The exponential may overflow where its product with a sine or cosine does not.
struct Deferred {
  Val rest;
  Val factor;
};

Deferred defer_overflow(Val x) {
  constexpr double kExpOf709 = 0x1.d422d2be5dc9bp+1022;
  return {select(x > 709, x - 709, x), choose(x > 709, x, kExpOf709, 1)};
}

// unit * size * factor, except that a `unit` of zero gives zero even if `size` is infinite.
Val stretch(Val unit, Val size, Val factor) { return select(eq(unit, 0), unit, unit * size * factor); }

Element complex_exp(Element z) {
  const auto [x, factor] = defer_overflow(z.real);
  const Val size = exp(x);
  return {cos(z.imag) * size * factor, stretch(sin(z.imag), size, factor)};
}

Element complex_expm1(Element z) {
  const Element plain = complex_exp(z);
  const Val half_sine = sin(z.imag * 0.5);
  const Val near_zero = fma(expm1(z.real), cos(z.imag), half_sine * half_sine * -2);
  return {select(abs(z.real) < 1, near_zero, plain.real - 1), plain.imag};
}

// offset + x^2 + y^2, accurate even where that cancels.
Val offset_norm(Val offset, Element z) {
  const DoubleWord xx = exact_product(z.real, z.real);
  const DoubleWord yy = exact_product(z.imag, z.imag);
  const DoubleWord first = exact_sum(offset, xx.high);
  const DoubleWord second = exact_sum(first.high, yy.high);
  const DoubleWord lows = exact_sum(xx.low, yy.low);
  const DoubleWord errors = exact_sum(lows.high, first.low + second.low);
  return (second.high + errors.high) + (lows.low + errors.low);
}

// log |z|. `excess` is |z|^2 - 1, for use near the unit circle, and `real_low` is the rounding error of the real part.
Val log_modulus(Element z, Val excess, Val real_low) {
  const Val large = larger_part(z) > 0x1p500;
  const Val small = larger_part(z) < 0x1p-450;
  const Val scale = select(large, 0x1p-600, choose(small, excess, 0x1p600, 1));
  const Val octaves = select(large, 600, choose(small, excess, -600, 0));
  const DoubleWord xx = exact_product(z.real * scale, z.real * scale);
  const DoubleWord yy = exact_product(z.imag * scale, z.imag * scale);
  const DoubleWord norm = exact_sum(xx.high, yy.high);
  const Val norm_low = fma(z.real * scale, real_low * (scale + scale), xx.low + yy.low + norm.low);

  const Val is_near = abs(excess) < 0.5;
  const DoubleWord near = exact_ordered_sum(like(excess, 1), excess);
  const Val high = select(is_near, near.high, norm.high);
  const Val correction = select(is_near, near.low, norm_low) / high;
  const Val half = (log(high) + select(is_nan(correction), 0, correction)) * 0.5;
  return select(is_infinite(z.real) | is_infinite(z.imag), kInfinity, fma(octaves, std::numbers::ln2, half));
}

Element complex_log(Element z) {
  const Element ordered = {larger_part(z), min(abs(z.imag), abs(z.real))};
  return {log_modulus(z, offset_norm(like(z.real, -1), ordered), like(z.real, 0)), atan2(z.imag, z.real)};
}

Element complex_log1p(Element z) {
  const DoubleWord x = exact_sum(z.real, like(z.real, 1));
  return {log_modulus({x.high, z.imag}, offset_norm(z.real + z.real, z), x.low), atan2(z.imag, x.high)};
}

// `z` scaled by a power of four that keeps its modulus clear of overflow and of the subnormals, and the inverse of that
// power's square root.
struct Rescaled {
  Element z;
  Val inverse_root;
};

Rescaled rescale(Element z) {
  const Val large = larger_part(z) > 0x1p500;
  const Val small = larger_part(z) < 0x1p-450;
  const Val scale = select(large, 0x1p-600, choose(small, z.real, 0x1p600, 1));
  return {{z.real * scale, z.imag * scale}, select(large, 0x1p300, choose(small, z.real, 0x1p-300, 1))};
}

Val plain_modulus(Element z) { return sqrt(fma(z.real, z.real, z.imag * z.imag)); }

// The larger part of the root is found first, as nothing cancels in it.
Element complex_sqrt(Element z) {
  const auto [w, inverse_root] = rescale(z);
  const Val size = select(is_infinite(z.real), kInfinity, plain_modulus(w));
  const Val larger = sqrt((abs(w.real) + size) * 0.5) * inverse_root;
  const Val smaller = select(equals(z, 0), 0, abs(z.imag) / (larger + larger));
  const Element root = {select(z.real < 0, smaller, larger), copy_sign(select(z.real < 0, larger, smaller), z.imag)};
  return select(is_infinite(z.imag), Element{abs(z.imag), z.imag}, root);
}

Element complex_sign(Element z) {
  // Scaling down any further could make a part subnormal that is not so in the result.
  const Val scale = choose(larger_part(z) > 0x1p500, z.real, 0.25, 0x1p54);
  const Element w = {z.real * scale, z.imag * scale};
  const Val size = modulus(w);
  const Val unordered = is_nan(z.real) | is_nan(z.imag);
  const Val divisor = select(unordered, kNan, size);
  return select(equals(z, 0), real_number(size, 0), Element{w.real / divisor, w.imag / divisor});
}

// sinh(x) and cosh(x), both divided by `factor`, which defers overflow.
struct Hyperbolic {
  Val sinh;
  Val cosh;
  Val factor;
};

Hyperbolic hyperbolic(Val x) {
  const auto [rest, factor] = defer_overflow(abs(x));
  const Val grown = expm1(rest);
  const Val half = fma(grown, 0.5, 0.5);
  const Val one_sided = abs(x) > 40;
  return {times_sign(select(one_sided, half, (grown + grown / (grown + 1)) * 0.5), x),
          select(one_sided, half, fma(grown * 0.5, grown / (grown + 1), 1)), factor};
}

Element complex_sin(Element z) {
  const Hyperbolic y = hyperbolic(z.imag);
  return {stretch(sin(z.real), y.cosh, y.factor), stretch(y.sinh, cos(z.real), y.factor)};
}

Element complex_cos(Element z) {
  const Hyperbolic y = hyperbolic(z.imag);
  const Val imag =
      select(eq(y.sinh, 0), y.sinh * copy_sign(like(y.sinh, 1), sin(z.real)), stretch(sin(z.real), y.sinh, y.factor));
  return {cos(z.real) * y.cosh * y.factor, -imag};
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels.
Element complex_tanh(Element z) {
  const Hyperbolic x = hyperbolic(z.real);
  const Val cosine = cos(z.imag);
  const Val product = sin(z.imag) * cosine;
  const Val divisor = fma(x.sinh, x.sinh, cosine * cosine);
  const Val decay = exp(-abs(z.real));
  const Element saturated = {copy_sign(like(decay, 1), z.real), select(eq(decay, 0), 0, product * 4 * decay * decay)};
  // As in C, an imaginary part that is not finite is ignored only if the real part is infinite.
  const Val is_saturated = (abs(z.real) > 40) & (eq(product, product) | (abs(z.real) >= HUGE_VAL));
  return select(is_saturated, saturated, Element{x.sinh * x.cosh / divisor, product / divisor});
}

// The exponential is taken of whichever of z and -z has a negative real part, so that it cannot overflow.
Element complex_logistic(Element z) {
  const Val is_left = z.real < 0;
  const Element small = complex_function(Op::Exp, select(is_left, z, -z), {});
  return select(is_left, small, real_number(z.real, 1)) / Element{small.real + 1, small.imag};
}

Element complex_power(Element base, Element exponent) {
  const Element general = complex_function(Op::Exp, exponent * complex_function(Op::Log, base, {}), {});
  const Val is_real = eq(base.imag, 0) & eq(exponent.imag, 0) & (base.real >= 0);
  const Val is_one = equals(exponent, 0) | equals(base, 1);
  const Val is_zero = equals(base, 0) & (exponent.real > 0);
  const Val real = select(is_one, 1, select(is_real, pow(base.real, exponent.real), 0));
  return select(is_real | is_one | is_zero, Element{real, like(real, 0)}, general);
}

Element complex_cbrt(Element z) {
  const Val size = cbrt(modulus({z.real * 0.125, z.imag * 0.125}));
  const Val root = select(larger_part(z) > 1, size + size, cbrt(modulus({z.real * 0x1p60, z.imag * 0x1p60})) * 0x1p-20);
  const Val angle = atan2(z.imag, z.real) / 3;
  return {root * cos(angle), stretch(sin(angle), root, like(root, 1))};
}

// x^2 + y^2, accurate even where x is close to iy or -iy and the squares cancel.
Element sum_of_squares(Element x, Element y) {
  const Val product = y.real * y.imag;
  const Val half_imag = fma(x.real, x.imag, product) - fma(-y.real, y.imag, product);
  return {fma(x.real - y.imag, x.real + y.imag, (y.real - x.imag) * (y.real + x.imag)), half_imag + half_imag};
}

// -i log((x + iy) / sqrt(x^2 + y^2)).
Element complex_atan2(Element y, Element x) {
  return over_i(complex_function(Op::Log, (x + times_i(y)) / complex_function(Op::Sqrt, sum_of_squares(x, y), {}), {}));
}

Element inline_function(Op op, Element x, Element y) {
  switch (op) {
    case Op::Atan2: return complex_atan2(x, y);
    case Op::Cbrt: return complex_cbrt(x);
    case Op::Cos: return complex_cos(x);
    case Op::Exp: return complex_exp(x);
    case Op::Expm1: return complex_expm1(x);
    case Op::Log: return complex_log(x);
    case Op::Log1p: return complex_log1p(x);
    case Op::Logistic: return complex_logistic(x);
    case Op::Power: return complex_power(x, y);
    case Op::Rsqrt: return real_number(x.real, 1) / complex_sqrt(x);
    case Op::Sign: return complex_sign(x);
    case Op::Sin: return complex_sin(x);
    case Op::Sqrt: return complex_sqrt(x);
    case Op::Tan: return over_i(complex_tanh(times_i(x)));
    case Op::Tanh: return complex_tanh(x);
    default: throw unimplemented({}, "{} is not defined for complex numbers", op);
  }
}

}  // namespace

Element complex_function(Op op, Element x, Element y) {
  Vals arguments = {x.real, x.imag};
  if (y.real) arguments.insert(arguments.end(), {y.real, y.imag});
  for (Val& argument : arguments) argument = resize_float(argument, Scalar::F64);
  const Vals parts = call_outlined("complex_" + to_string(op), Heat::Hot, arguments, 2, [&](const Vals& in) {
    const Element result = inline_function(op, {in[0], in[1]}, y.real ? Element{in[2], in[3]} : Element{});
    return Vals{result.real, result.imag};
  });
  return resize_parts({parts[0], parts[1]}, x.real.scalar());
}

}  // namespace rabbet::kernel
