// The complementary and inverse error functions. polynomials.h gives the form that each was fitted in.

#include "formats/formulas/functions.h"
#include "formats/formulas/polynomials.h"

namespace rabbet::formats::formulas {

Term erfc(Term x) {
  constexpr double kUnderflow = 28;
  const Term size = at_most(abs(x), kUnderflow), y = size / (size + 3);
  const Term excess = y * polynomial(y - 0.5, kErfcF32, kErfcF64);
  // exp would magnify the rounding error of x^2, so an FMA recovers that error, which is applied as the factor 1 -
  // lost.
  const Term minus_square = size * -size, lost = fma(size, size, minus_square), gaussian = exp(minus_square);
  const Term tail = fma(gaussian, fma(-lost, excess + 1, excess), gaussian) / fma(size, x.filled(2), 1);
  return (x < 0).select(2 - tail, tail);
}

Term erf_inv(Term x) {
  const Term w = -log(fma(x, -x, 1)), root = sqrt(w);
  constexpr double kSlope = 0.88622692545275801365;  // sqrt(pi) / 2.
  const Term central = x * fma(w, polynomial(w - 3.125, kErfInvF32, kErfInvF64), kSlope);
  const Term tail = root + polynomial(root - (is_f32(x) ? 3.25 : 4.25), kErfInvTailF32, kErfInvTailF64);
  return (w > 6.25).select(times_sign(except(tail, equals(w, kInfinity), kInfinity), x), central);
}

}  // namespace rabbet::formats::formulas
