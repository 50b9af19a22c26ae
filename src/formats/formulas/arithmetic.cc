#include "formats/formulas/arithmetic.h"

namespace rabbet::formats::formulas {
namespace {

// Horner's rule on every `step`th coefficient.
Term horner(Term x, std::span<const double> coefficients, size_t step) {
  size_t i = (coefficients.size() - 1) / step * step;
  Term sum = x.filled(coefficients[i]);
  for (; i > 0; i -= step) sum = fma(sum, x, coefficients[i - step]);
  return sum;
}

}  // namespace

Term fma(Term x, Term y, Term z) { return x.with(x.builder().add({.op = Op::Fma, .operands = {x, y, z}}).result()); }

Term times_sign(Term y, Term x) {
  return (x.with(x.builder().bitcast(x, signed_type(bit_width(x.element())))) < 0).select(-y, y);
}

// Odd and even powers form two independent Horner chains, which run in parallel. The constant term is added last, so
// that it is rounded only once.
Term polynomial(Term x, std::span<const double> for_f32, std::span<const double> for_f64) {
  const std::span<const double> coefficients = is_f32(x) ? for_f32 : for_f64;
  if (coefficients.size() < 6) return horner(x, coefficients, 1);
  const Term square = x * x;
  const Term odd = horner(square, coefficients.subspan(1), 2), even = horner(square, coefficients.subspan(2), 2);
  return fma(fma(even, x, odd), x, coefficients[0]);
}

}  // namespace rabbet::formats::formulas
