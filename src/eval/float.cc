#include <cmath>

#include "eval/scalar.h"

namespace rabbet::eval {
namespace {

// `Real` has more digits than the element type.
template <typename Real>
double approximate(Op op, Real x, Real y) {
  switch (op) {
    case Op::Atan2: return std::atan2(x, y);
    case Op::Cbrt: return std::cbrt(x);
    case Op::Cos: return std::cos(x);
    case Op::Erf: return std::erf(x);
    case Op::Exp: return std::exp(x);
    case Op::Expm1: return std::expm1(x);
    case Op::Log: return std::log(x);
    case Op::Log1p: return std::log1p(x);
    case Op::Logistic: return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x));
    // The x87 powl of glibc gets (-inf)^(-2^63) wrong, and no power of an infinity needs more digits.
    case Op::Power: return std::isinf(x) ? std::pow(static_cast<double>(x), static_cast<double>(y)) : std::pow(x, y);
    case Op::Rsqrt: return 1 / std::sqrt(x);
    case Op::Sin: return std::sin(x);
    case Op::Tan: return std::tan(x);
    case Op::Tanh: return std::tanh(x);
    default: throw bug("{} has no meaning for floats", op);
  }
}

// A double has over twice the digits of an f32, so rounding these results again gives what f32 arithmetic gives.
double compute(Op op, ElementType type, double x, double y) {
  switch (op) {
    case Op::Add: return x + y;
    case Op::Subtract: return x - y;
    case Op::Multiply: return x * y;
    case Op::Divide: return x / y;
    case Op::Remainder: return std::fmod(x, y);
    case Op::Sqrt: return std::sqrt(x);
    case Op::Abs: return std::fabs(x);
    case Op::Negate: return -x;
    case Op::Sign: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case Op::Ceil: return std::ceil(x);
    case Op::Floor: return std::floor(x);
    case Op::RoundAway: return std::round(x);
    case Op::RoundEven: return std::nearbyint(x);
    case Op::Maximum: return std::isnan(x) || x > y || (x == y && std::signbit(y)) ? x : y;
    case Op::Minimum: return std::isnan(x) || x < y || (x == y && std::signbit(x)) ? x : y;
    default: return type == ElementType::F64 ? approximate<WideReal>(op, x, y) : approximate<double>(op, x, y);
  }
}

uint64_t round_mantissa(uint64_t bits, int dropped) {
  if (dropped <= 0) return bits;
  const uint64_t last_kept = (bits >> dropped) & 1;
  return (bits + low_bits(dropped - 1) + last_kept) & ~low_bits(dropped);
}

}  // namespace

uint64_t float_op(Op op, const ElementInfo& type, uint64_t x, uint64_t y) {
  // These two change the sign bit alone, even of a NaN.
  if (type.format.has_sign && type.format.specials != Specials::NanNegativeZero) {
    const uint64_t sign = uint64_t{1} << (type.bits - 1);
    if (op == Op::Abs) return x & ~sign;
    if (op == Op::Negate) return x ^ sign;
  }
  if (op == Op::IsFinite) return std::isfinite(decode(type.type, x));
  const double result = compute(op, type.type, decode(type.type, x), decode(type.type, y));
  // A format without a NaN would reveal the NaN's sign, which differs between processors. So the result is zero.
  if (std::isnan(result) && type.format.specials == Specials::None) return 0;
  return encode(type.type, type.bits < 32 ? static_cast<float>(result) : result);
}

uint64_t multiply_add(const ElementInfo& type, uint64_t x, uint64_t y, uint64_t z) {
  const double a = decode(type.type, x), b = decode(type.type, y), c = decode(type.type, z);
  if (type.type == ElementType::F64) return encode(type.type, std::fma(a, b, c));
  return encode(type.type, std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)));
}

uint64_t reduce_precision(PrecisionAttrs attrs, const ElementInfo& type, uint64_t x) {
  const FloatFormat& format = type.format;
  if (format.specials != Specials::Ieee) {
    const uint64_t single = encode(ElementType::F32, decode(type.type, x));
    return encode(type.type, decode(ElementType::F32, reduce_precision(attrs, info(ElementType::F32), single)));
  }
  const uint64_t infinity = low_bits(format.exponent_bits) << format.mantissa_bits;
  if (std::isnan(decode(type.type, x))) return attrs.mantissa_bits > 0 ? x : infinity;

  const uint64_t rounded = round_mantissa(x, format.mantissa_bits - attrs.mantissa_bits);
  if (attrs.exponent_bits >= format.exponent_bits) return rounded;
  const uint64_t sign = x & (uint64_t{1} << (type.bits - 1));
  const int exponent = static_cast<int>((rounded & infinity) >> format.mantissa_bits) - format.bias;
  const int bias = (1 << (attrs.exponent_bits - 1)) - 1;
  if (exponent > bias) return sign | infinity;
  return exponent <= -bias ? sign : rounded;
}

}  // namespace rabbet::eval
