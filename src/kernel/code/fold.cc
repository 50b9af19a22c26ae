#include "kernel/code/fold.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace rabbet::kernel {
namespace {

uint64_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }
uint64_t bits_of(double value) { return std::bit_cast<uint64_t>(value); }
float as_f32(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
double as_f64(uint64_t bits) { return std::bit_cast<double>(bits); }

double decode_f16(uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const int fraction = static_cast<int>(bits & 1023);
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) {
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  }
  return bits & 0x8000 ? -magnitude : magnitude;
}

uint64_t encode_f16(float value) {
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  const double magnitude = std::abs(value);
  if (std::isnan(value)) return sign | 0x7E00;
  if (magnitude >= 65520) return sign | 0x7C00;
  // A significand that rounds up to the next power of two carries into the exponent.
  const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
  const auto significand = static_cast<uint64_t>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return sign | ((static_cast<uint64_t>(exponent + 14) << 10) + significand);
}

template <typename Float>
uint64_t fold_float(Opcode opcode, Float a, Float b, Float c) {
  switch (opcode) {
    case Opcode::Add: return bits_of(a + b);
    case Opcode::Sub: return bits_of(a - b);
    case Opcode::Mul: return bits_of(a * b);
    case Opcode::Div: return bits_of(a / b);
    case Opcode::Neg: return bits_of(-a);
    case Opcode::Abs: return bits_of(std::abs(a));
    case Opcode::Min: return bits_of(a < b ? a : b);
    case Opcode::Max: return bits_of(a > b ? a : b);
    case Opcode::Eq: return a == b;
    case Opcode::Ne: return a != b;
    case Opcode::Lt: return a < b;
    case Opcode::Le: return a <= b;
    case Opcode::Fma: return bits_of(std::fma(a, b, c));
    case Opcode::Sqrt: return bits_of(std::sqrt(a));
    case Opcode::Floor: return bits_of(std::floor(a));
    case Opcode::Ceil: return bits_of(std::ceil(a));
    case Opcode::Trunc: return bits_of(std::trunc(a));
    case Opcode::RoundEven: return bits_of(std::nearbyint(a));
    default: throw bug("{} is not defined on floats", opcode);
  }
}

// May leave bits set above the width.
uint64_t fold_integer(Opcode opcode, Scalar scalar, uint64_t a, uint64_t b) {
  const int width = bit_width(scalar);
  const int64_t signed_a = sign_extend(scalar, a);
  const int64_t signed_b = sign_extend(scalar, b);
  switch (opcode) {
    case Opcode::Add: return a + b;
    case Opcode::Sub: return a - b;
    case Opcode::Mul: return a * b;
    case Opcode::Div: return b == 0 ? 0 : signed_b == -1 ? -a : signed_a / signed_b;
    case Opcode::Rem: return b == 0 || signed_b == -1 ? 0 : signed_a % signed_b;
    case Opcode::Neg: return -a;
    case Opcode::Abs: return signed_a < 0 ? -a : a;
    case Opcode::Min: return std::min(signed_a, signed_b);
    case Opcode::Max: return std::max(signed_a, signed_b);
    case Opcode::Eq: return a == b;
    case Opcode::Ne: return a != b;
    case Opcode::Lt: return signed_a < signed_b;
    case Opcode::Le: return signed_a <= signed_b;
    case Opcode::UDiv: return b == 0 ? 0 : a / b;
    case Opcode::URem: return b == 0 ? 0 : a % b;
    case Opcode::UMin: return std::min(a, b);
    case Opcode::UMax: return std::max(a, b);
    case Opcode::ULt: return a < b;
    case Opcode::ULe: return a <= b;
    case Opcode::And: return a & b;
    case Opcode::Or: return a | b;
    case Opcode::Xor: return a ^ b;
    case Opcode::Shl: return b < width ? a << b : 0;
    case Opcode::LShr: return b < width ? a >> b : 0;
    case Opcode::AShr: return b < width ? signed_a >> b : 0;
    case Opcode::Clz: return std::countl_zero(a) - (64 - width);
    case Opcode::Popcnt: return std::popcount(a);
    default: throw bug("{} is not defined on integers", opcode);
  }
}

// Going through double would round a 64-bit integer twice.
template <typename Integer>
uint64_t integer_to_float(Integer value, Scalar to) {
  return to == Scalar::F32 ? bits_of(static_cast<float>(value)) : encode_float(to, static_cast<double>(value));
}

}  // namespace

double decode_float(Scalar scalar, uint64_t bits) {
  return scalar == Scalar::F64 ? as_f64(bits) : scalar == Scalar::F32 ? as_f32(bits) : decode_f16(bits);
}

uint64_t encode_float(Scalar scalar, double value) {
  if (scalar == Scalar::F64) return bits_of(value);
  return scalar == Scalar::F32 ? bits_of(static_cast<float>(value)) : encode_f16(static_cast<float>(value));
}

uint64_t fold_arithmetic(Opcode opcode, Scalar scalar, uint64_t a, uint64_t b, uint64_t c) {
  if (scalar == Scalar::F32) return fold_float(opcode, as_f32(a), as_f32(b), as_f32(c));
  if (scalar == Scalar::F64) return fold_float(opcode, as_f64(a), as_f64(b), as_f64(c));
  return fold_integer(opcode, scalar, a, b) & all_ones(scalar);
}

uint64_t fold_conversion(Opcode opcode, Scalar from, Scalar to, uint64_t bits) {
  switch (opcode) {
    case Opcode::Bitcast:
    case Opcode::Truncate:
    case Opcode::ZeroExtend: return bits & all_ones(to);
    case Opcode::SignExtend: return sign_extend(from, bits) & all_ones(to);
    case Opcode::FloatResize: return encode_float(to, decode_float(from, bits));
    case Opcode::SignedToFloat: return integer_to_float(sign_extend(from, bits), to);
    case Opcode::UnsignedToFloat: return integer_to_float(bits, to);
    case Opcode::FloatToSigned: {
      const double value = decode_float(from, bits);
      return value >= -0x1p63 && value < 0x1p63 ? static_cast<int64_t>(value) & all_ones(to) : 0;
    }
    case Opcode::FloatToUnsigned: {
      const double value = decode_float(from, bits);
      return value > -1 && value < 0x1p64 ? static_cast<uint64_t>(value) & all_ones(to) : 0;
    }
    default: throw bug("{} is not a conversion", opcode);
  }
}

}  // namespace rabbet::kernel
