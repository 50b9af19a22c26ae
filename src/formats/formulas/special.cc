// Error, gamma and Bessel functions, from series whose coefficients need no fitting.

#include <cmath>
#include <numbers>

#include "formats/formulas/functions.h"

namespace rabbet::formats::formulas {
namespace {

using std::numbers::pi;

// B(2), B(4), and so on. Their asymptotic series are exact to f64 from kAsymptotic on.
constexpr double kBernoulli[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6, -3617. / 510};
constexpr int kAsymptotic = 10;

// The sum over k = 2, 4, ... of B(k) / (divisor(k) w^(k - 2)).
Term bernoulli_series(Term w, FunctionRef<double(int)> divisor) {
  const Term step = 1 / (w * w);
  Term sum = w.filled(0);
  for (int i = std::size(kBernoulli); i > 0; --i) sum = sum * step + kBernoulli[i - 1] / divisor(2 * i);
  return sum;
}

// 1 + ratio(1) t (1 + ratio(2) t (1 + ...)).
Term ratio_series(Term t, int count, FunctionRef<double(double)> ratio) {
  Term sum = t.filled(1);
  for (int k = count; k > 0; --k) sum = sum * (t * ratio(k)) + 1;
  return sum;
}

Term fraction(Term x) { return x - x.apply(Op::RoundEven); }

// The gamma function's argument, reflected to at least 1/2.
Term reflected(Term x) { return (x < 0.5).select(1 - x, x); }

// Steps `z` up to where the series hold, and folds each number that it leaves into `total`.
Term shift(Term z, Term& total, FunctionRef<Term(Term)> fold) {
  for (int i = 0; i < kAsymptotic; ++i) {
    const Term is_low = z < kAsymptotic;
    total = is_low.select(fold(z), total);
    z = is_low.select(z + 1, z);
  }
  return z;
}

// For x >= 1/2: the trapezoid rule on an integral along the real line, with the residue of the pole that it passes.
Term erfc_tail(Term argument) {
  constexpr double kStep = 0.5, kUnderflow = 28;
  const Term x = argument.apply(Op::Minimum, argument.filled(kUnderflow)), square = x * x;
  Term sum = x.filled(0);
  for (int n = 13; n >= 0; --n) {
    const double node = n * n * kStep * kStep;
    sum = sum + (n == 0 ? 0.5 : std::exp(-node)) / (square + node);
  }
  // The square of a float is exact, so the exponent loses nothing.
  const Term head = x.to(ElementType::F32).to(ElementType::F64);
  const Term integral = sum * x * (2 * kStep / pi) * exp((head - x) * (head + x)) * exp(-(head * head));
  return (x < pi / kStep).select(integral - 2 / (x * (2 * pi / kStep)).apply(Op::Expm1), integral);
}

}  // namespace

Term erfc(Term x) { return (x < 0.5).select(1 - x.apply(Op::Erf), erfc_tail(x)); }

// Winitzki's estimate is good to three digits, and each of Halley's steps triples them.
Term erf_inv(Term y) {
  constexpr double kShape = 0.147;
  const Term size = abs(y), depth = -log((1 - size) * (size + 1));
  const Term middle = 2 / (pi * kShape) - depth * 0.5, excess = depth / kShape;
  Term x = sqrt(abs(sqrt(middle * middle + excess) - middle));
  for (int step = 0; step < 3; ++step) {
    const Term error = (size < 0.625).select(x.apply(Op::Erf) - size, 1 - size - erfc_tail(x));
    const Term newton = error * exp(x * x) * (0.5 / std::numbers::inv_sqrtpi);
    x = x - newton / (x * newton + 1);
  }
  return times_sign(equals(size, 1).select(y.filled(kInfinity), x), y);
}

// Near its zeros the error is absolute, a few times 1e-15.
Term lgamma(Term x) {
  const Term z = reflected(x);
  Term rising = x.filled(1);
  const Term w = shift(z, rising, [&](Term factor) { return rising * factor; });
  const Term stirling = (w - 0.5) * (log(w) - 1) + (std::log(2 * pi) - 1) / 2 +
                        bernoulli_series(w, [](int k) { return k * (k - 1.0); }) / w;
  const Term right = (equals(z, 1) | equals(z, 2)).select(x.filled(0), stirling - log(rising));
  const Term gap = abs(fraction(x));
  const Term left = -log((gap < 0x1p-32).select(gap, (gap * pi).apply(Op::Sin) / pi)) - right;
  const Term is_pole = equals(abs(x), kInfinity) | (equals(gap, 0) & (x < 0.5));
  return is_pole.select(x.filled(kInfinity), (x < 0.5).select(left, right));
}

Term digamma(Term x) {
  Term harmonic = x.filled(0);
  const Term w = shift(reflected(x), harmonic, [&](Term z) { return harmonic + 1 / z; });
  const Term right = log(w) - 0.5 / w - bernoulli_series(w, [](int k) { return k * 1.0; }) / (w * w) - harmonic;
  const Term left = equals(fraction(x), 0).select(x.filled(kNan), right - pi / (fraction(x) * pi).apply(Op::Tan));
  return (x < 0.5).select(left, right);
}

// Hurwitz's, by the Euler-Maclaurin formula. Its accuracy falls as q goes below zero, as XLA's does.
Term zeta(Term s, Term q) {
  constexpr int kTerms = 16;
  const Term w = q + kTerms;
  Term correction = s.filled(0);
  for (int i = std::size(kBernoulli); i > 0; --i) {
    correction = correction * ((s + (2 * i - 1)) * (s + 2 * i) / (w * w)) + kBernoulli[i - 1] / std::tgamma(2 * i + 1);
  }
  Term sum = w.apply(Op::Power, 1 - s) / (s - 1) + w.apply(Op::Power, -s) * (correction * s / w + 0.5);
  for (int i = kTerms; i-- > 0;) sum = sum + (q + i).apply(Op::Power, -s);
  const Term at_pole = equals(fraction(s * 0.5), 0).select(s.filled(kInfinity), s.filled(kNan));
  sum = (q.is(Comparison::Le, 0) & equals(fraction(q), 0)).select(at_pole, sum);
  return (s > 1).select(sum, equals(s, 1).select(s.filled(kInfinity), s.filled(kNan)));
}

Term polygamma(Term n, Term x) {
  const Term size = exp(lgamma(n + 1)).apply(Op::RoundEven) * zeta(n + 1, x);
  const Term derivative = equals(n, 0).select(digamma(x), equals(fraction(n * 0.5), 0).select(-size, size));
  return ((n > -1) & equals(fraction(n), 0)).select(derivative, n.filled(kNan));
}

Term bessel_i1e(Term x) {
  const Term size = abs(x);
  const Term near = ratio_series(x * x, 36, [](double k) { return 0.25 / (k * (k + 1)); }) * size * 0.5 * exp(-size);
  const Term far = ratio_series(1 / size, 30, [](double k) { return (2 * k - 3) * (2 * k + 1) / (8 * k); }) /
                   (sqrt(size) * std::sqrt(2 * pi));
  return times_sign((size < 20).select(near, far), x);
}

}  // namespace rabbet::formats::formulas
