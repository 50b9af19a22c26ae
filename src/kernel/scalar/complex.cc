#include "kernel/scalar/complex.h"

#include "kernel/scalar/assists.h"
#include "kernel/scalar/outline.h"

namespace rabbet::kernel {
namespace {

Val has_infinity(Element z) { return is_infinite(z.real) | is_infinite(z.imag); }
Val both_finite(Element z) { return is_finite(z.real) & is_finite(z.imag); }
Element scaled(Element z, Val factor) { return {z.real * factor, z.imag * factor}; }

struct Quotient {
  Element value;
  // Clear where the method failed.
  Val is_reliable;
};

// The textbook formula. It is only for parts that were F32, whose squares an F64 holds exactly.
Quotient textbook_quotient(Element a, Element b) {
  const Val scale = 1 / fma(b.real, b.real, b.imag * b.imag);
  const Element value = {fma(a.real, b.real, a.imag * b.imag) * scale, fma(a.imag, b.real, -a.real * b.imag) * scale};
  return {value, ~is_nan(value.real - value.imag)};
}

// Smith's method, which squares nothing. If the divisor's imaginary part is the larger, both operands are first
// multiplied by -i.
Quotient smith_quotient(Element a, Element b) {
  const Val steep = abs(b.imag) > abs(b.real);
  a = select(steep, Element{a.imag, -a.real}, a);
  b = select(steep, Element{b.imag, -b.real}, b);
  const Val slope = b.imag / b.real;
  const Val divisor = fma(b.imag, slope, b.real);
  const Element value = {fma(a.imag, slope, a.real) / divisor, fma(-a.real, slope, a.imag) / divisor};
  // A subnormal sum has too few digits for a quotient that may be much larger.
  const double min_normal = layout_of(divisor).min_normal();
  const Val is_precise = (abs(divisor) >= min_normal) & ((larger_part(a) >= min_normal) | eq(larger_part(a), 0));
  return {value, is_finite(value.real + value.imag + divisor) & is_precise};
}

// The direction of an infinite number: infinite parts become ones and the others zeros, with their signs kept.
Element direction(Element z) {
  const auto unit = [](Val x) { return times_sign(choose(is_infinite(x), x, 1, 0), x); };
  return {unit(z.real), unit(z.imag)};
}

Element careful_quotient(Element a, Element b) {
  const Val a_scale = choose(larger_part(a) > 1, a.real, 0.25, 0x1p54);
  const Val b_scale = choose(larger_part(b) > 1, b.real, 0.25, 0x1p54);
  const Val overflows = has_infinity(a) & both_finite(b);
  const Val vanishes = has_infinity(b) & both_finite(a);
  const Quotient middle = smith_quotient(select(overflows, direction(a), scaled(a, a_scale)),
                                         select(vanishes, direction(b), scaled(b, b_scale)));
  const Val factor = select(overflows, kInfinity, select(vanishes, 0, b_scale / a_scale));
  return select(eq(b.real, 0) & eq(b.imag, 0), scaled(a, 1 / b.real), scaled(middle.value, factor));
}

Val root_of_squares(Element z) { return sqrt(fma(z.real, z.real, z.imag * z.imag)); }

}  // namespace

Element resize_parts(Element z, Scalar to) { return {resize_float(z.real, to), resize_float(z.imag, to)}; }

Val larger_part(Element z) { return max(abs(z.real), abs(z.imag)); }

Element operator*(Element a, Element b) {
  return {multiply(a.real, b.real) - multiply(a.imag, b.imag), multiply(a.real, b.imag) + multiply(a.imag, b.real)};
}

Element operator/(Element a, Element b) {
  const Scalar scalar = a.real.scalar();
  a = resize_parts(a, Scalar::F64);
  b = resize_parts(b, Scalar::F64);
  const Quotient quick = scalar == Scalar::F32 ? textbook_quotient(a, b) : smith_quotient(a, b);
  const Vals parts = patch_rare(~quick.is_reliable, {quick.value.real, quick.value.imag}, [&] {
    return call_outlined("careful_quotient", Heat::Cold, {a.real, a.imag, b.real, b.imag}, 2, [](const Vals& in) {
      const Element quotient = careful_quotient({in[0], in[1]}, {in[2], in[3]});
      return Vals{quotient.real, quotient.imag};
    });
  });
  return resize_parts({parts[0], parts[1]}, scalar);
}

Val modulus(Element z) {
  const Val infinite = has_infinity(z);
  if (is_f32(z.real)) {
    return select(infinite, kInfinity, resize_float(root_of_squares(resize_parts(z, Scalar::F64)), Scalar::F32));
  }
  const Val large = larger_part(z) > 0x1p500;
  const Val small = larger_part(z) < 0x1p-450;
  const auto power = [&](double if_large) { return select(large, if_large, choose(small, z.real, 1 / if_large, 1)); };
  return select(infinite, kInfinity, root_of_squares(scaled(z, power(0x1p-600))) * power(0x1p600));
}

}  // namespace rabbet::kernel
