#include "formats/formulas.h"

#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>
#include <complex>

#include "eval/evaluate.h"
#include "testing/compare.h"

namespace rabbet::formats {
namespace {

using testing::difference;
using testing::Tolerance;
using enum ElementType;
// The references work in this.
using Real = long double;
using Complex = std::complex<Real>;

template <typename T>
Literal vector_of(ElementType element, const std::vector<T>& values) {
  return Literal::of<T>({element, {std::ssize(values)}}, values);
}

Literal apply(std::string_view name, const std::vector<Literal>& arguments) {
  Builder builder;
  Values operands;
  for (const Literal& argument : arguments) operands.push_back(builder.parameter(argument.type()));
  return eval::evaluate(*builder.finish({add_formula(builder, name, operands, {})}), arguments).front();
}

template <typename T, typename Wide>
std::string error_on(std::string_view name, const std::vector<T>& points, Wide (*reference)(Wide),
                     const Tolerance& tolerance) {
  std::vector<T> expected;
  for (T x : points) expected.push_back(static_cast<T>(reference(x)));
  const ElementType element = std::is_same_v<T, double> ? F64 : C128;
  return difference(vector_of(element, expected), apply(name, {vector_of(element, points)}), tolerance);
}

std::vector<double> spaced(double first, double last) {
  constexpr int kCount = 200;
  std::vector<double> points;
  for (int i = 0; i <= kCount; ++i) points.push_back(first + (last - first) * i / kCount);
  return points;
}

std::vector<double> extremes() {
  std::vector<double> points = {0,   DBL_TRUE_MIN, 1e-200, 1e-9,  0.3,     1 - 1e-9, 1,
                                1.5, 40,           1e9,    1e200, DBL_MAX, INFINITY};
  for (size_t i = points.size(); i-- > 0;) points.push_back(-points[i]);
  return points;
}

#define LIBRARY(name) {#name, [](Real x) { return std::name(x); }, [](Complex z) { return std::name(z); }}

TEST(Formulas, InversesMatchTheLibraryAtExtremesAndOnCuts) {
  const std::tuple<std::string_view, Real (*)(Real), Complex (*)(Complex)> functions[] = {
      LIBRARY(acos), LIBRARY(acosh), LIBRARY(asin), LIBRARY(asinh), LIBRARY(atan), LIBRARY(atanh)};
  std::vector<std::complex<double>> plane;
  for (double x : extremes()) {
    for (double y : extremes()) plane.emplace_back(x, y);
  }
  for (const auto& [name, real, complex] : functions) {
    EXPECT_EQ(error_on(name, extremes(), real, {.ulps = 3}), "") << name;
    EXPECT_EQ(error_on(name, plane, complex, {.ulps = 3}), "") << name;
  }
}

TEST(Formulas, HyperbolicFunctionsMatchTheLibrary) {
  const std::tuple<std::string_view, Real (*)(Real), Complex (*)(Complex)> functions[] = {LIBRARY(cosh), LIBRARY(sinh)};
  const std::vector<std::complex<double>> plane = {{1e-9, 2}, {-3, -0.5}, {710, 1}, {-800, 0}};
  for (const auto& [name, real, complex] : functions) {
    EXPECT_EQ(error_on(name, extremes(), real, {.ulps = 3}), "") << name;
    EXPECT_EQ(error_on(name, plane, complex, {.ulps = 3}), "") << name;
  }
}

TEST(Formulas, PowersAndLogarithmsOfTwoAreExactWhereTheyCanBe) {
  std::vector<double> exponents, powers;
  for (int n = -1074; n < 1024; ++n) {
    exponents.push_back(n);
    powers.push_back(std::ldexp(1.0, n));
  }
  Real (*const exp2)(Real) = [](Real x) { return std::exp2(x); };
  Real (*const log2)(Real) = [](Real x) { return std::log2(x); };
  EXPECT_EQ(error_on("exp2", exponents, exp2, {}) + error_on("log2", powers, log2, {}), "");
  for (const std::vector<double>& points : {extremes(), spaced(0.4, 3), spaced(-1080, 1030)}) {
    EXPECT_EQ(error_on("exp2", points, exp2, {.ulps = 3}) + error_on("log2", points, log2, {.ulps = 3}), "");
  }
}

Real erf_inv(Real y) {
  Real low = -7, high = 7;
  for (int i = 0; i < 80; ++i) {
    const Real middle = (low + high) / 2;
    (std::erfc(middle) > 1 - y ? low : high) = middle;
  }
  return low;
}

Real digamma(Real x) { return (std::lgamma(x + 1e-6L) - std::lgamma(x - 1e-6L)) / 2e-6L; }

Real bessel_i1e(Real x) { return std::copysign(std::cyl_bessel_i(1, std::abs(x)) * std::exp(-std::abs(x)), x); }

TEST(Formulas, SpecialFunctionsMatchTheLibrary) {
  for (const std::vector<double>& points : {spaced(-6.01, 27.3), extremes()}) {
    EXPECT_EQ(error_on("erfc", points, +[](Real x) { return std::erfc(x); }, {.ulps = 4}), "");
    EXPECT_EQ(error_on("lgamma", points, +[](Real x) { return std::lgamma(x); }, {.ulps = 6, .absolute = 1e-14}), "");
  }
  EXPECT_EQ(error_on("erf_inv", spaced(-0.99, 1 - 1e-16), erf_inv, {.ulps = 3}), "");
  EXPECT_EQ(error_on("digamma", spaced(-3.6, 36.4 + 6.25), digamma, {.absolute = 1e-9, .relative = 1e-7}), "");
  EXPECT_EQ(error_on("bessel_i1e", spaced(-9, 70), bessel_i1e, {.relative = 2e-15}), "");
  EXPECT_EQ(to_string(apply("erf_inv", {vector_of<float>(F32, {-1, 0x1p-100, 1})})), "{-inf, 6.991098e-31, inf}");
}

TEST(Formulas, ZetaAndPolygammaHaveRiemannsValues) {
  const auto numbers = [](const std::vector<double>& values) { return vector_of(F64, values); };
  const auto zeta = [](Real s) { return static_cast<double>(std::riemann_zeta(s)); };
  EXPECT_EQ(
      difference(numbers({zeta(1.5), zeta(3) - 1, 15 * zeta(4), INFINITY, INFINITY, NAN}),
                 apply("zeta", {numbers({1.5, 3, 4, 1, 2, 0.5}), numbers({1, 2, 0.5, 1, -3, 1})}), {.relative = 1e-14}),
      "");
  EXPECT_EQ(difference(numbers({-0.5772156649015329, zeta(2), -24 * zeta(5), NAN}),
                       apply("polygamma", {numbers({0, 1, 4, 0.5}), numbers({1, 1, 1, 1})}), {.relative = 1e-14}),
            "");
}

TEST(Formulas, NextAfterMatchesTheLibrary) {
  std::vector<double> from, towards, expected;
  for (double x : extremes()) {
    for (double y : {-DBL_MAX, -0.0, 1.0, double{INFINITY}, double{NAN}}) {
      from.push_back(x);
      towards.push_back(y);
      expected.push_back(std::nextafter(x, y));
    }
  }
  EXPECT_EQ(difference(vector_of(F64, expected), apply("next_after", {vector_of(F64, from), vector_of(F64, towards)})),
            "");
}

}  // namespace
}  // namespace rabbet::formats
