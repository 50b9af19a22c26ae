// The regularised incomplete beta and gamma functions, which are the tails of those two distributions. All work in f64.
// The tail on x's side of the mean is a prefactor, called the kernel, times a continued fraction (DiDonato and Morris,
// ACM TOMS 18, 1992):
//
//   I(a, b, x) = x^a (1 - x)^b / B(a, b) * 1 / (b0 + a1 / (b1 + a2 / (b2 + ...)))
//
// The other tail is 1 minus that. A gamma distribution is the limit of a beta as b grows, or for its upper tail as a
// does, so one fraction serves all three functions. The kernel and the fraction are both written in terms of lambda = a
// - (a + b) x, the distance below the mean, so that large parameters do not cancel.

#include <numbers>

#include "formats/formulas/functions.h"
#include "ir/counted_loop.h"

namespace rabbet::formats::formulas {
namespace {

using std::numbers::pi;

// At the mean, the fraction's number of steps grows as the cube root of the smaller parameter. Once that parameter
// reaches this value, the distribution is approximated as normal, with a correction for skew.
constexpr double kNearlyNormal = 1e11;
constexpr int kStepsInTrip = 4, kMostTrips = 1 << 16;
// One tail's fraction is used this far past the mean, as the other tail's converges slowly where a parameter is small.
// The first denominator is a multiple of lambda + 1, so lambda must stay above -1.
constexpr double kPastMean = 0.75;
// Parameters are clamped to these limits, so that their quotients stay finite.
constexpr double kTiny = 1e-300, kHuge = 1e300;

// The parameters of the fraction for a lower tail. The product b x stays finite as b grows.
struct Fraction {
  Term a, bx, x, lambda;
};

// Steed's algorithm, which sums the changes from each convergent to the next.
struct Convergent {
  Term value, change, ratio;
};

// Extends the continued fraction by the terms a_m and b_m. `next` is m + 1, passed in so that CSE can share a division
// between consecutive steps.
Convergent advance(const Convergent& last, const Fraction& fraction, Term m, Term next) {
  const auto& [a, bx, x, lambda] = fraction;
  const Term before = 1 / (a + (m * 2 - 1)), after = 1 / (a + (next * 2 - 1)), earlier = a + (m - 1);
  const Term shared = fma(-m, x, bx) * m * before;
  const Term numerator = earlier * (fma(earlier, x, bx) * before) * shared * last.ratio;
  const Term ratio = 1 / (fma((a + m) * after, fma(m, 2 - x, lambda + 1), m + shared) + numerator);
  const Term change = -numerator * ratio * last.change;
  return {last.value + change, change, ratio};
}

// Evaluates the continued fraction in a loop that runs until every element has converged. A converged element is
// frozen, so that its bits do not depend on the other elements. Elements outside `is_wanted` are frozen from the start.
Term evaluate(const Fraction& fraction, Term is_wanted, ElementType result) {
  const double tolerance = result == ElementType::F32 ? 0x1p-32 : 0x1p-56;
  const Term first = (fraction.a + 1) / (fraction.a * (fraction.lambda + 1));
  const auto trip = [&](Builder& body, Value counter, Values state) {
    const auto term = [&](size_t i) { return Term(body, state[i]); };
    const Term steps = to_f64(Term(body, counter)) * kStepsInTrip, is_done = equals(term(0), 0);
    Convergent now = {term(1), term(0), term(2)};
    const auto step = [&](int i) { return (steps + i).broadcast(first.dims()); };
    for (int i = 1; i <= kStepsInTrip; ++i)
      now = advance(now, {term(3), term(4), term(5), term(6)}, step(i), step(i + 1));
    state[0] = abs(now.change).is(Comparison::Gt, now.value * tolerance).select(now.change, now.change.filled(0));
    state[1] = is_done.select(term(1), now.value);
    state[2] = now.ratio;
    return state;
  };
  Builder test("goes_on");
  const Term changes = Term(test, test.parameter(first.type())).is(Comparison::Ne, 0);
  const GraphPtr goes_on = test.finish({test.reduce(Op::Or, changes, all_axes(first.type().rank()))});
  const Values state = {
      is_wanted.select(first, first.filled(0)), first, first, fraction.a, fraction.bx, fraction.x, fraction.lambda};
  return first.with(counted_loop(first.builder(), kMostTrips, state, trip, goes_on.get())[1]);
}

// Returns a log(ratio). The ratio equals 1 + excess / a, and that form is the more accurate near 1.
Term log_power(Term a, Term ratio, Term excess) {
  return a * (ratio < 0.5).select(log(ratio), log1p(at_most(excess / a, kHuge)));
}

// A beta or gamma distribution, with the quantities needed to evaluate its tails at x.
struct Distribution {
  Term exponent;  // The logarithm of the kernel over its value at the mean.
  Term peak;      // The kernel at the mean.
  Term lambda;
  Term size;      // The smaller parameter.
  Term skew;      // How many standard deviations the median is below the mean.
  Term is_above;  // Whether the fraction is that of the upper tail.
  Fraction fraction;

  Term tail(bool is_upper, ElementType result) const {
    const Term kernel = peak * exp(exponent), is_wanted = (kernel > 0) & (size < kNearlyNormal);
    const Term near = except(kernel * evaluate(fraction, is_wanted, result), equals(kernel, 0), 0);
    const Term deviations = times_sign(sqrt(abs(exponent)), lambda) - skew * (1 / std::numbers::sqrt2);
    return (size < kNearlyNormal)
        .select(is_upper ? is_above.select(near, 1 - near) : is_above.select(1 - near, near),
                erfc(is_upper ? -deviations : deviations) * 0.5);
  }
};

// The upper tail where a < 1/16 and x < a + 1. It is about as small as `a`, so 1 minus the lower tail would cancel.
Term thin_upper_tail(Term a, Term x) {
  Term sum = x.filled(0);
  for (int n = 19; n > 0; --n) sum = (sum + 1 / (a + n)) * (x * (-1.0 / n));
  const Term less_one = (a * log(x) - lgamma_after_one(a)).apply(Op::Expm1);
  return -fma(a * sum, less_one + 1, less_one);
}

Term gamma_tail(Term shape, Term point, bool is_upper) {
  const Term a = at_least(to_f64(shape), kTiny), x = to_f64(point), lambda = a - x, is_above = lambda < -kPastMean;
  const Distribution gamma = {.exponent = log_power(a, x / a, -lambda) + lambda,
                              .peak = sqrt(a * (0.5 / pi)) * exp(-stirling_error(a)),
                              .lambda = lambda,
                              .size = a,
                              .skew = 1 / (sqrt(a) * 3),
                              .is_above = is_above,
                              .fraction = {except(a, is_above, 1e100), is_above.select(a, x),
                                           is_above.to(ElementType::F64), is_above.select(-lambda, lambda)}};
  Term tail = gamma.tail(is_upper, point.element());
  if (is_upper) tail = ((a < 1. / 16) & (lambda > -1)).select(thin_upper_tail(to_f64(shape), x), tail);

  const Term is_empty = equals(point, 0) | equals(shape, kInfinity);
  const Term is_full = equals(shape, 0) | equals(point, kInfinity);
  const Term is_defined =
      shape.is(Comparison::Ge, 0) & point.is(Comparison::Ge, 0) & (is_empty & is_full).apply(Op::Not);
  tail = except(except(tail.to(point.element()), is_empty, is_upper ? 1 : 0), is_full, is_upper ? 0 : 1);
  return is_defined.select(tail, tail.filled(kNan));
}

Term beta_tail(Term a, Term b, Term x, ElementType result) {
  const Term y = 1 - x, total = a + b, lambda = fma(-b, x, fma(-a, x, a)), variance = 1 / (1 / a + 1 / b);
  const Term is_above = lambda.is(Comparison::Lt, (x - y) * kPastMean);
  const Distribution beta = {
      .exponent = log_power(a, x * total / a, -lambda) + log_power(b, y * total / b, lambda),
      .peak = sqrt(variance * (0.5 / pi)) * exp(stirling_error(total) - stirling_error(a) - stirling_error(b)),
      .lambda = lambda,
      .size = a.apply(Op::Minimum, b),
      .skew = (1 / a - 1 / b) * sqrt(variance) / 3,
      .is_above = is_above,
      .fraction = {is_above.select(b, a), is_above.select(a * y, b * x), is_above.select(y, x),
                   is_above.select(-lambda, lambda)}};
  return beta.tail(/*is_upper=*/false, result).to(result);
}

}  // namespace

Term igamma(Term a, Term x) { return gamma_tail(a, x, /*is_upper=*/false); }

Term igammac(Term a, Term x) { return gamma_tail(a, x, /*is_upper=*/true); }

Term betainc(Term a, Term b, Term x) {
  const auto finite = [](Term parameter) { return at_most(at_least(to_f64(parameter), kTiny), kHuge); };
  // A parameter of zero or infinity puts all the mass at one end.
  const Term at_zero = equals(a, 0) | equals(b, kInfinity), at_one = equals(b, 0) | equals(a, kInfinity);
  const Term inside = except(except(beta_tail(finite(a), finite(b), to_f64(x), x.element()), at_zero, 1), at_one, 0);
  const Term is_defined = a.is(Comparison::Ge, 0) & b.is(Comparison::Ge, 0) & x.is(Comparison::Ge, 0) &
                          x.is(Comparison::Le, 1) & (at_zero & at_one).apply(Op::Not);
  return is_defined.select(except(except(inside, equals(x, 0), 0), equals(x, 1), 1), x.filled(kNan));
}

}  // namespace rabbet::formats::formulas
