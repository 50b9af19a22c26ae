#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <cstdio>
#include <numbers>
#include <random>

#include "kernel/scalar/harness.h"

// The ops that are approximated.

namespace rabbet::kernel {
namespace {

using enum ElementType;
using Wide = long double;
using Random = std::mt19937_64;

constexpr int kQuickSamples = 20'000;
constexpr int kDenseSamples = 2'000'000;

double uniform(Random& random, double low, double high) { return std::uniform_real_distribution<>(low, high)(random); }
double either_sign(Random& random, double x) { return random() % 2 == 0 ? x : -x; }
double exponent_range(ElementType type) { return info(type).format.bias + info(type).format.mantissa_bits; }

// From the whole range, from where most functions do their work, and from beside their zeros and limits.
double argument(Random& random, ElementType type) {
  const double nudge = 1 + either_sign(random, std::exp2(uniform(random, -54, -1)));
  switch (random() % 6) {
    case 0: return decode_float(type, random());
    case 1: return uniform(random, -1, 1) * exponent_range(type) * std::numbers::ln2;
    case 2: return uniform(random, -2, 2);
    case 3: return uniform(random, -12, 12);
    case 4: return either_sign(random, std::exp2(uniform(random, -30, 45)));
    default:
      return (random() % 2 == 0 ? 1 : std::round(std::exp2(uniform(random, 0, 41))) * std::numbers::pi / 2) * nudge;
  }
}

// In units of the last place of `exact`. An infinity counts as the next number after the largest.
double ulp_error(ElementType type, double actual, Wide exact) {
  if (std::isnan(actual) || std::isnan(exact)) return std::isnan(actual) == std::isnan(exact) ? 0 : HUGE_VAL;
  const FloatFormat& format = info(type).format;
  const Wide limit = std::ldexp(Wide{1}, format.bias + 1);
  exact = std::clamp(exact, -limit, limit);
  const int exponent = std::clamp(std::ilogb(exact), 1 - format.bias, format.bias);
  return static_cast<double>(
      std::ldexp(std::fabs(std::clamp(Wide{actual}, -limit, limit) - exact), format.mantissa_bits - exponent));
}

struct RealFunction {
  Op op;
  Wide (*exact)(Wide x, Wide y);
  double bound;
};

constexpr RealFunction kRealFunctions[] = {
    {Op::Exp, [](Wide x, Wide) { return std::exp(x); }, 3},
    {Op::Expm1, [](Wide x, Wide) { return std::expm1(x); }, 3},
    {Op::Log, [](Wide x, Wide) { return std::log(x); }, 3},
    {Op::Log1p, [](Wide x, Wide) { return std::log1p(x); }, 3},
    {Op::Logistic, [](Wide x, Wide) { return 1 / (1 + std::exp(-x)); }, 3},
    {Op::Tanh, [](Wide x, Wide) { return std::tanh(x); }, 3},
    {Op::Erf, [](Wide x, Wide) { return std::erf(x); }, 3},
    {Op::Sin, [](Wide x, Wide) { return std::sin(x); }, 3},
    {Op::Cos, [](Wide x, Wide) { return std::cos(x); }, 3},
    {Op::Tan, [](Wide x, Wide) { return std::tan(x); }, 3},
    {Op::Atan2, [](Wide y, Wide x) { return std::atan2(y, x); }, 3},
    {Op::Power, [](Wide x, Wide y) { return std::pow(x, y); }, 3},
    {Op::Cbrt, [](Wide x, Wide) { return std::cbrt(x); }, 3},
    {Op::Rsqrt, [](Wide x, Wide) { return 1 / std::sqrt(x); }, 3},
};

struct Worst {
  double error = 0;
  std::string place;
};

Worst sweep(const RealFunction& function, ElementType type, int count, std::optional<double> constant = {}) {
  Random random(1);
  std::vector<double> xs(count);
  std::vector<double> ys(count);
  for (int i = 0; i < count; ++i) {
    xs[i] = argument(random, type);
    ys[i] = constant ? *constant : argument(random, type);
    if (function.op != Op::Power || constant || i % 4 == 0) continue;
    // A power that is in range.
    xs[i] = std::fabs(xs[i]);
    ys[i] = uniform(random, -1, 1) * exponent_range(type) / std::log2(xs[i]);
  }
  const Literal x = literal_of(type, xs);
  const Literal y = literal_of(type, ys);
  const Trial trial(function.op, info(function.op).arity == 1 ? std::vector{x} : std::vector{x, y});
  const Literal actual = trial.compiled({Passing::Loaded, constant ? Passing::Constant : Passing::Loaded});
  Worst worst;
  for (int i = 0; i < count; ++i) {
    const double error = ulp_error(type, actual.real(i), function.exact(x.real(i), y.real(i)));
    if (error > worst.error) worst = {error, trial.describe(i)};
  }
  return worst;
}

const RealFunction& real_function(Op op) {
  return *std::find_if(std::begin(kRealFunctions), std::end(kRealFunctions), [&](auto& row) { return row.op == op; });
}

std::vector<Literal> edge_operands(Op op, ElementType type) {
  return info(op).arity == 1 ? std::vector{sample_values(type, 0)} : sample_pairs(type, 0);
}

constexpr double kConstantExponents[] = {0, 1, 2, 3, 4, 7, -1, -2, -3, -12, 0.5, 1.5, 2.5, 5.5, -0.5, -1.5, -2.5, 0.3};

TEST(MathFunctions, MeetTheirBounds) {
  for (const RealFunction& function : kRealFunctions) {
    for (const ElementType type : {F32, F64}) {
      const Worst worst = sweep(function, type, kQuickSamples);
      EXPECT_LE(worst.error, function.bound) << worst.place;
    }
  }
}

TEST(MathFunctions, KeepSpecialValuesAndSigns) {
  for (const RealFunction& function : kRealFunctions) {
    for (const ElementType type : {F32, F64}) {
      const Trial trial(function.op, edge_operands(function.op, type));
      trial.expect_interpreted(2);
    }
  }
}

TEST(MathFunctions, NarrowFloatsAreRoundedFromF32) {
  for (const RealFunction& function : kRealFunctions) {
    for (const ElementType type : {F8E5M2, BF16})
      Trial(function.op, edge_operands(function.op, type)).expect_interpreted(1);
  }
}

TEST(MathFunctions, ConstantExponentsKeepTheBoundAndSpecialValues) {
  for (const ElementType type : {F32, F64}) {
    const Literal x = sample_values(type, 0);
    for (const double y : kConstantExponents) {
      const Worst worst = sweep(real_function(Op::Power), type, kQuickSamples / 4, y);
      EXPECT_LE(worst.error, 3) << worst.place;
      const Trial trial(Op::Power, {x, filled(literal_of(type, {y}), 0, x.type().size())});
      trial.expect_interpreted(2, {Passing::Loaded, Passing::Constant});
      trial.expect_same_bits({Passing::Loaded, Passing::Constant});
    }
  }
}

TEST(MathFunctions, ConstantAndScalarBasesChangeNoBits) {
  for (const ElementType type : {F32, F64}) {
    const Literal y = literal_of(type, {0, 0.3, -7, 21.5, 1e30, -HUGE_VAL});
    const Trial trial(Op::Power, {literal_of(type, {0.9}), y});
    EXPECT_TRUE(trial.compiled({Passing::Constant}) == trial.compiled());
    EXPECT_TRUE(trial.compiled({Passing::Scalar}) == trial.compiled());
  }
}

TEST(MathFunctions, ExactResultsAreExact) {
  for (const ElementType type : {F32, F64}) {
    std::vector<double> bases;
    std::vector<double> exponents;
    std::vector<double> cubes;
    for (int base = 2; base < 250; ++base) {
      cubes.push_back(base * base * base);
      for (int n = 1; std::pow(base, n) < std::ldexp(1, info(type).format.mantissa_bits + 1); ++n) {
        bases.insert(bases.end(), {1.0 * base, std::pow(base, n)});
        exponents.insert(exponents.end(), {1.0 * n, 1});
      }
    }
    Trial(Op::Power, {literal_of(type, bases), literal_of(type, exponents)}).expect_interpreted();
    Trial(Op::Cbrt, {literal_of(type, cubes)}).expect_interpreted();
    for (const Op op : {Op::Exp, Op::Cos, Op::Logistic, Op::Tanh, Op::Erf}) {
      Trial(op, {literal_of(type, {0, 1e-30, HUGE_VAL, -HUGE_VAL})}).expect_interpreted(op == Op::Erf ? 1 : 0);
    }
    for (const Op op : {Op::Tanh, Op::Erf, Op::Logistic})
      Trial(op, {literal_of(type, {50, 1e4, -1e4})}).expect_interpreted();
  }
}

TEST(MathFunctions, ReduceTheAnglesNearestToMultiplesOfHalfPi) {
  for (const Op op : {Op::Sin, Op::Cos, Op::Tan}) {
    Trial(op, {literal_of(F64, {0x1.6ac5b262ca1ffp+849, 0x1.6c6cbc45dc8dep+5, 1e22, -1e300})}).expect_interpreted(2);
    Trial(op, {literal_of(F32, {0x1.f37c8ap+95, 0x1.f9cbe2p+7, 0x1.47d0fep+34, -1e38})}).expect_interpreted(2);
  }
}

TEST(MathFunctions, ReduceAnglesOfEveryExponent) {
  Random random(1);
  for (const ElementType type : {F32, F64}) {
    std::vector<double> angles;
    for (int exponent = 0; exponent <= info(type).format.bias; ++exponent) {
      // Each vector mixes small angles with huge ones.
      for (const int octave : {exponent, exponent, exponent / 4, -exponent})
        angles.push_back(either_sign(random, std::ldexp(uniform(random, 1, 2), octave)));
    }
    for (const Op op : {Op::Sin, Op::Cos, Op::Tan})
      Trial(op, {literal_of(type, angles)}).expect_interpreted(op == Op::Tan ? 3 : 2);
  }
}

TEST(MathFunctions, KeepTheirBitsWithoutAssists) {
  for (const RealFunction& function : kRealFunctions) {
    for (const ElementType type : {F32, F64}) {
      Random random(1);
      std::vector<double> xs(kQuickSamples);
      for (double& x : xs) x = argument(random, type);
      for (const Literal& x : {literal_of(type, xs), tiny_values(type, kQuickSamples, 1)}) {
        std::vector<Literal> operands = {x};
        if (info(function.op).arity == 2) operands.push_back(tiny_values(type, kQuickSamples, 2));
        Trial(function.op, operands).expect_same_bits_without_assists();
      }
    }
  }
}

struct ComplexFunction {
  Op op;
  // Whether each part is accurate by itself, and not only beside the larger one.
  bool by_part;
  // Of the arguments' parts, in octaves.
  double range;
  double bound;
};

constexpr double kWholeRange = 1074;
constexpr ComplexFunction kComplexFunctions[] = {
    {Op::Abs, true, kWholeRange, 2},    {Op::Divide, false, kWholeRange, 3},
    {Op::Sign, true, kWholeRange, 3},   {Op::Sqrt, true, kWholeRange, 3},
    {Op::Rsqrt, false, kWholeRange, 4}, {Op::Cbrt, false, kWholeRange, 4},
    {Op::Exp, true, kWholeRange, 4},    {Op::Expm1, false, kWholeRange, 4},
    {Op::Log, true, kWholeRange, 3},    {Op::Log1p, false, kWholeRange, 3},
    {Op::Sin, true, kWholeRange, 5},    {Op::Cos, true, kWholeRange, 5},
    {Op::Tan, true, kWholeRange, 8},    {Op::Tanh, true, kWholeRange, 8},
    {Op::Logistic, false, 1, 8},        {Op::Power, false, 1, 32},
    {Op::Atan2, false, 0, 8},
};

Literal complex_arguments(ElementType type, double range, int count, Random& random) {
  range = std::min(range, exponent_range(type));
  std::vector<double> parts;
  const auto extreme = [&] {
    return either_sign(random, std::exp2(uniform(random, -range, std::min(range, 1.0 * info(type).format.bias))));
  };
  for (int i = 0; i < count; ++i) {
    std::complex<double> z(extreme(), extreme());
    if (i % 3 == 1) z = std::polar(1 + std::exp2(uniform(random, -60, 0)), uniform(random, -4, 4));
    if (i % 3 == 2 && range > 1) z = {uniform(random, -20, 20), uniform(random, -20, 20)};
    parts.insert(parts.end(), {z.real(), z.imag()});
  }
  return literal_of(type, parts);
}

// Against the interpreter, whose results are rounded already.
Worst sweep(const ComplexFunction& function, ElementType type, int count) {
  Random random(1);
  std::vector<Literal> operands(info(function.op).arity);
  for (Literal& operand : operands) operand = complex_arguments(type, function.range, count, random);
  const Trial trial(function.op, operands);
  const Literal actual = trial.compiled();
  const Literal expected = trial.interpreted();
  const int parts = function.op == Op::Abs ? 1 : 2;
  Worst worst;
  for (int i = 0; i < count; ++i) {
    for (int part = 0; part < parts; ++part) {
      const double exact = expected.real(i, part);
      double error = ulp_error(type, actual.real(i, part), exact);
      if (!function.by_part && error > 0) {
        const Wide size = std::max(std::fabs(expected.real(i, 0)), std::fabs(expected.real(i, 1)));
        error =
            std::min(error, ulp_error(type, static_cast<double>(size), size - std::fabs(actual.real(i, part) - exact)));
      }
      if (error > worst.error) worst = {error, trial.describe(i)};
    }
  }
  return worst;
}

TEST(ComplexFunctions, MeetTheirBounds) {
  for (const ComplexFunction& function : kComplexFunctions) {
    for (const ElementType type : {C64, C128}) {
      const Worst worst = sweep(function, type, kQuickSamples / 4);
      EXPECT_LE(worst.error, type == C64 ? 1 : function.bound) << worst.place;
    }
  }
}

TEST(ComplexFunctions, KeepBranchCutsAndInfinities) {
  for (const Op op : {Op::Abs, Op::Sqrt, Op::Log, Op::Log1p}) Trial(op, edge_operands(op, C128)).expect_interpreted(2);
  const Literal dividends = literal_of(C128, {1, 2, HUGE_VAL, 1, 1, 2, 1e308, 1e308, 1e-320, 3e-320, 0, 0});
  const Literal divisors = literal_of(C128, {0, 0, 1, 2, HUGE_VAL, HUGE_VAL, 1e308, 1.5e308, 2e-320, 1e-320, 0, 0});
  Trial(Op::Divide, {dividends, divisors}).expect_interpreted(2);
  Trial(Op::Power,
        {literal_of(C128, {0, 0, 0, 0, 1, 0, 2, 0, 0, 0}), literal_of(C128, {0, 0, 2, 1, NAN, 1, 10, 0, -1, 0})})
      .expect_interpreted();
}

TEST(ComplexFunctions, TanhIgnoresItsAngleOnlyAtInfinity) {
  Trial(Op::Tanh, {literal_of(C128, {1e3, HUGE_VAL, -1e3, NAN, HUGE_VAL, HUGE_VAL, 1e3, 1})}).expect_interpreted(2);
}

TEST(ComplexFunctions, ASubnormalDividendKeepsItsDigits) {
  Trial(Op::Divide, {literal_of(C128, {3e-323, -3.25e-321}), literal_of(C128, {-5e-96, 4e-89})}).expect_interpreted(2);
}

TEST(ComplexFunctions, Atan2IsAccurateWhereTheSquaresCancel) {
  Trial(Op::Atan2, {literal_of(C128, {0.757, 0.6535}), literal_of(C128, {-0.6536, 0.7569})}).expect_interpreted(8);
}

// Prints the figures of docs/accuracy.md.
TEST(Accuracy, DISABLED_DenseSweep) {
  const auto report = [](const Worst& worst, double bound) {
    std::printf("%6.2f  %s\n", worst.error, worst.place.c_str());
    EXPECT_LE(worst.error, bound);
  };
  for (const ElementType type : {F32, F64}) {
    for (const RealFunction& function : kRealFunctions) report(sweep(function, type, kDenseSamples), function.bound);
    for (const double y : kConstantExponents) report(sweep(real_function(Op::Power), type, kDenseSamples / 20, y), 3);
    for (const ComplexFunction& function : kComplexFunctions) {
      report(sweep(function, complex_type(type), kDenseSamples / 20), type == F32 ? 1 : function.bound);
    }
  }
}

}  // namespace
}  // namespace rabbet::kernel
