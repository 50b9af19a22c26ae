// The logarithm of the gamma function, and its first two derivatives. lgamma and digamma have three parts:
//
//   0 <= x < 4   a fitted function, times a factor for each root so that the relative error is small near the roots
//   x >= 4       Stirling's formula, with a fitted correction
//   x < 0        the reflection formula, which takes the function at 1 - x
//
// A select joins the parts, so a kernel skips any that none of its lanes take. The reflections of lgamma and digamma
// cancel near their negative roots, and so work in f64.

#include <numbers>

#include "formats/formulas/functions.h"
#include "formats/formulas/polynomials.h"

namespace rabbet::formats::formulas {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

constexpr double kAsymptotic = 4;
constexpr double kLogRootTwoPi = 0.91893853320467274178, kLogFourLessOne = 0.38629436111989061883;

Term reflected(Term x) { return (x < 0).select(1 - x, x); }

// The argument for the parts with x >= 0. For an f64 `x` it is the reflection's argument, so that CSE shares that code.
// For f32 there is nothing to share, as the reflection works in f64.
Term positive_argument(Term x) { return is_f32(x) ? x : reflected(x); }

// sin(pi x) / pi for |x| <= 1/2.
Term sin_pi(Term x) {
  const Term square = x * x;
  return fma(x * square, polynomial(square, kSinPiF32, kSinPiF64), x);
}

// The correction to Stirling's formula, for x >= kAsymptotic.
Term stirling_series(Term x) {
  const Term u = 1 / x;
  return u * polynomial(u * u, kStirlingF32, kStirlingF64);
}

// Small and large x share one logarithm. Stirling's formula is written with log(x / 4), so that no terms cancel.
Term positive_lgamma(Term x) {
  const Term is_small = x < 0.75, logarithm = log(is_small.select(x, x * 0.25));
  const Term near = lgamma_after_one(is_small.select(x, x - 1)) - is_small.select(logarithm, x.filled(0));
  const Term linear = fma(x, x.filled(kLogFourLessOne), stirling_series(x) + (kLogRootTwoPi - ln2));
  return (x < kAsymptotic).select(near, fma(x - 0.5, logarithm, linear));
}

Term positive_digamma(Term x) {
  constexpr double kRoot = 1.4616321449683622, kRestOfRoot = 9.549995429965697e-17;
  const double rounded_root = is_f32(x) ? static_cast<float>(kRoot) : kRoot;
  const Term distance = x - rounded_root - (kRoot - rounded_root + kRestOfRoot), u = 1 / x;
  const Term near = fma(distance, polynomial((x - 1.25) / (x + 3.25), kDigammaF32, kDigammaF64), distance) / x;
  const Term far = fma(-u, fma(u, polynomial(u * u, kDigammaTailF32, kDigammaTailF64), 0.5), log(x));
  return (x < kAsymptotic).select(near, far);
}

}  // namespace

Term lgamma_after_one(Term t) {
  const Term roots = fma(t, t, -t);
  return fma(roots, polynomial((t - 0.75) / (t + 2.75), kLogGammaF32, kLogGammaF64), roots * 0.5);
}

Term stirling_error(Term x) {
  const Term is_small = x < 0.75, power = is_small.select(x + 0.5, x - 0.5);
  const Term near = fma(-power, log(x), lgamma_after_one(is_small.select(x, x - 1)) + (x - kLogRootTwoPi));
  return (x < kAsymptotic).select(near, stirling_series(x));
}

Term lgamma(Term x) {
  const Term wide = to_f64(x), gap = abs(fraction(wide));
  const Term left = -log(sin_pi(gap)) - positive_lgamma(reflected(wide));
  const Term is_pole = equals(gap, 0) | equals(wide, -kInfinity);
  return (x < 0).select(except(left, is_pole, kInfinity).to(x.element()), positive_lgamma(positive_argument(x)));
}

Term digamma(Term x) {
  const Term wide = to_f64(x), offset = fraction(wide);
  const Term left = positive_digamma(reflected(wide)) - sin_pi(0.5 - abs(offset)) * pi / sin_pi(offset);
  return (x < 0).select(except(left, equals(offset, 0), kNan).to(x.element()), positive_digamma(positive_argument(x)));
}

// Unlike the other two, trigamma needs only one fit for all x >= 0, and its reflection does not cancel.
Term trigamma(Term x) {
  const Term z = reflected(x), reciprocal = 1 / z, u = 1 / (z + 2), cosecant = 1 / sin_pi(fraction(x));
  const Term right = fma(reciprocal, reciprocal, fma(u * u, polynomial(u - 0.25, kTrigammaF32, kTrigammaF64), u));
  return except((x < 0).select(fma(cosecant, cosecant, -right), right), equals(x, -kInfinity), kInfinity);
}

}  // namespace rabbet::formats::formulas
