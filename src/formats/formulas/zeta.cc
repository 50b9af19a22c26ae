// Hurwitz's zeta function, the sum of (q + k)^-s over k >= 0, and the derivatives of digamma, which are multiples of
// it. Both work in f64, as a power magnifies the rounding error of its base.

#include <cmath>

#include "formats/formulas/functions.h"

namespace rabbet::formats::formulas {
namespace {

// The Bernoulli numbers B(2), B(4), and so on.
constexpr double kBernoulli[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6, -3617. / 510};

Term is_even(Term n) { return equals(fraction(n * 0.5), 0); }

// Sums ((q + k) / unit)^-s over k >= 0. `unit` scales the sum by unit^s, for when the plain sum would be out of range.
class Series {
 public:
  Series(Term s, Term unit, ElementType result) : s_(s), unit_(unit), terms_(result == ElementType::F32 ? 4 : 9) {}

  // The sum that starts at `q`. For q < 0, which needs an integer `s`, the negative bases have the magnitudes 1 - f, 2
  // - f, ..., -q, where f is the first positive base. Their terms are summed as the difference of two series.
  Term from(Term q) const {
    const Term floor = q.apply(Op::Floor), rest = from_positive((q < 0).select(1 - q, q));
    const Term above = from_positive(q - floor), below = from_positive(floor + 1 - q);
    const Term both_sides = is_even(s_).select(above + below - rest, above - below + rest);
    const Term sum = (q < 0).select(except(both_sides, fraction(s_).is(Comparison::Ne, 0), kNan), rest);
    return except(sum, q.is(Comparison::Le, 0) & q.is(Comparison::Eq, floor), kInfinity);
  }

 private:
  Term power(Term base, Term exponent) const { return (base / unit_).apply(Op::Power, exponent); }

  // Sums the first few terms directly, and the rest by the Euler-Maclaurin formula.
  Term from_positive(Term q) const {
    const Term w = q + terms_, u = 1 / w;
    Term correction = q.filled(0);
    for (int i = std::size(kBernoulli); i > 0; --i) {
      const Term ratio = (s_ + (2 * i - 1)) * (s_ + 2 * i) * (u * u);
      correction = fma(correction, ratio, kBernoulli[i - 1] / std::tgamma(2 * i + 1));
    }
    const Term scale = power(w, 1 - s_) * unit_;
    // The correction can overflow only where `scale` has underflowed, so the product is taken as 0 there.
    Term sum = except(scale * fma(fma(correction, s_ * u, 0.5), u, 1 / (s_ - 1)), equals(scale, 0), 0);
    for (int k = terms_; k-- > 0;) sum = sum + power(q + k, -s_);
    return sum;
  }

  Term s_, unit_;
  int terms_;
};

}  // namespace

Term zeta(Term s, Term q) {
  const Term sum = Series(to_f64(s), to_f64(s).filled(1), s.element()).from(to_f64(q)).to(s.element());
  return except((s > 1).select(sum, s.filled(kNan)), equals(s, 1), kInfinity);
}

// Computes (-1)^(n + 1) n! zeta(n + 1, x). A small n! is rounded to its exact integer. A large one could overflow, so
// it is folded into the bases of the powers.
Term polygamma(Term n, Term x) {
  const Term s = to_f64(n) + 1, log_factorial = lgamma(s), is_small = s < 14;
  const Term unit = except(exp(log_factorial / s), is_small, 1);
  const Term factor = is_small.select(exp(log_factorial).apply(Op::RoundEven), s.filled(1));
  const Term higher =
      (Series(s, unit, x.element()).from(to_f64(x)) * is_even(s).select(factor, -factor)).to(x.element());
  const Term derivative = equals(n, 0).select(digamma(x), equals(n, 1).select(trigamma(x), higher));
  return ((n > -1) & equals(fraction(n), 0)).select(derivative, n.filled(kNan));
}

}  // namespace rabbet::formats::formulas
