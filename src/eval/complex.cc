#include <cmath>

#include "eval/scalar.h"

namespace rabbet::eval {
namespace {

WideComplex exponential_minus_one(WideComplex z) {
  const WideReal x = z.real();
  const WideReal y = z.imag();
  if (!(std::fabs(x) < 1)) return std::exp(z) - WideReal{1};
  const WideReal half_sine = std::sin(y / 2);
  return {std::expm1(x) * std::cos(y) - 2 * half_sine * half_sine, std::exp(x) * std::sin(y)};
}

WideComplex log_plus_one(WideComplex z) {
  const WideReal x = z.real();
  const WideReal y = z.imag();
  // Beyond this, 1 + x is exact or no longer matters.
  if (!(std::fabs(x) < 0x1p-10L && std::fabs(y) < 2)) return std::log(WideComplex(1 + x, y));
  return {std::log1p(std::fma(x, x, std::fma(y, y, 2 * x))) / 2, std::atan2(y, 1 + x)};
}

WideComplex power(WideComplex base, WideComplex exponent) {
  constexpr WideComplex kZero = 0;
  constexpr WideComplex kOne = 1;
  if (exponent == kZero || base == kOne) return kOne;
  if (exponent.imag() == 0 && base.imag() == 0 && base.real() >= 0) return std::pow(base.real(), exponent.real());
  if (base == kZero && exponent.real() > 0) return kZero;
  return std::exp(exponent * std::log(base));
}

WideComplex sign(WideComplex z) {
  if (std::isnan(z.real()) || std::isnan(z.imag())) return {NAN, NAN};
  const WideReal magnitude = std::abs(z);
  return magnitude == 0 ? 0 : z / magnitude;
}

WideComplex approximate(Op op, WideComplex x, WideComplex y) {
  constexpr WideReal kOne = 1;
  constexpr WideComplex kI(0, 1);
  switch (op) {
    case Op::Atan2: return -kI * std::log((y + kI * x) / std::sqrt(y * y + x * x));
    case Op::Cbrt: return power(x, kOne / 3);
    case Op::Cos: return std::cos(x);
    case Op::Divide: return x / y;
    case Op::Exp: return std::exp(x);
    case Op::Expm1: return exponential_minus_one(x);
    case Op::Log: return std::log(x);
    case Op::Log1p: return log_plus_one(x);
    case Op::Logistic: return kOne / (kOne + std::exp(-x));
    case Op::Power: return power(x, y);
    case Op::Rsqrt: return kOne / std::sqrt(x);
    case Op::Sign: return sign(x);
    case Op::Sin: return std::sin(x);
    case Op::Sqrt: return std::sqrt(x);
    case Op::Tan: return std::tan(x);
    case Op::Tanh: return std::tanh(x);
    default: throw unimplemented({}, "{} is not defined for complex numbers", op);
  }
}

}  // namespace

Scalar complex_op(Op op, const ElementInfo& type, Scalar x, Scalar y) {
  const ElementInfo& part = info(real_type(type.type));
  const auto times = [&](uint64_t a, uint64_t b) { return float_op(Op::Multiply, part, a, b); };
  switch (op) {
    case Op::Negate:
    case Op::Add:
    case Op::Subtract: return {float_op(op, part, x.real, y.real), float_op(op, part, x.imag, y.imag)};
    case Op::Multiply:
      return {float_op(Op::Subtract, part, times(x.real, y.real), times(x.imag, y.imag)),
              float_op(Op::Add, part, times(x.real, y.imag), times(x.imag, y.real))};
    case Op::Maximum: return compare({Comparison::Ge}, type, x, y) ? x : y;
    case Op::Minimum: return compare({Comparison::Le}, type, x, y) ? x : y;
    case Op::Abs: return narrow(part.type, std::abs(widen(type.type, x)));
    default: return narrow(type.type, approximate(op, widen(type.type, x), widen(type.type, y)));
  }
}

}  // namespace rabbet::eval
