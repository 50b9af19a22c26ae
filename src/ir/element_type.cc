#include "ir/element_type.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace rabbet {
namespace {

using enum ElementType;

constexpr FloatFormat kSingle = {8, 23, 127};
constexpr FloatFormat kDouble = {11, 52, 1023};

constexpr ElementInfo kElements[] = {
    {Pred, "pred", kPred, 1},
    {S2, "s2", kSigned, 2},
    {S4, "s4", kSigned, 4},
    {S8, "s8", kSigned, 8},
    {S16, "s16", kSigned, 16},
    {S32, "s32", kSigned, 32},
    {S64, "s64", kSigned, 64},
    {U2, "u2", kUnsigned, 2},
    {U4, "u4", kUnsigned, 4},
    {U8, "u8", kUnsigned, 8},
    {U16, "u16", kUnsigned, 16},
    {U32, "u32", kUnsigned, 32},
    {U64, "u64", kUnsigned, 64},
    {F4E2M1FN, "f4e2m1fn", kFloat, 4, {2, 1, 1, Specials::None}},
    {F6E2M3FN, "f6e2m3fn", kFloat, 6, {2, 3, 1, Specials::None}},
    {F6E3M2FN, "f6e3m2fn", kFloat, 6, {3, 2, 3, Specials::None}},
    {F8E3M4, "f8e3m4", kFloat, 8, {3, 4, 3}},
    {F8E4M3, "f8e4m3", kFloat, 8, {4, 3, 7}},
    {F8E4M3FN, "f8e4m3fn", kFloat, 8, {4, 3, 7, Specials::NanAllOnes}},
    {F8E4M3FNUZ, "f8e4m3fnuz", kFloat, 8, {4, 3, 8, Specials::NanNegativeZero}},
    {F8E4M3B11FNUZ, "f8e4m3b11fnuz", kFloat, 8, {4, 3, 11, Specials::NanNegativeZero}},
    {F8E5M2, "f8e5m2", kFloat, 8, {5, 2, 15}},
    {F8E5M2FNUZ, "f8e5m2fnuz", kFloat, 8, {5, 2, 16, Specials::NanNegativeZero}},
    {F8E8M0FNU, "f8e8m0fnu", kFloat, 8, {8, 0, 127, Specials::NanAllOnes, false}},
    {F16, "f16", kFloat, 16, {5, 10, 15}},
    {BF16, "bf16", kFloat, 16, {8, 7, 127}},
    {F32, "f32", kFloat, 32, kSingle},
    {F64, "f64", kFloat, 64, kDouble},
    {C64, "c64", kComplex, 64, kSingle},
    {C128, "c128", kComplex, 128, kDouble},
    {Token, "token", kToken, 0},
};

constexpr bool lists_each_element_once_in_order() {
  int next = 0;
  for (const ElementInfo& row : kElements) {
    if (static_cast<int>(row.type) != next++) return false;
  }
  return next == kElementTypeCount;
}
static_assert(lists_each_element_once_in_order());

ElementType element_of(Families family, int bits) {
  for (const ElementInfo& row : kElements) {
    if (row.family == family && row.bits == bits) return row.type;
  }
  throw bug("no integer type has {} bits", bits);
}

constexpr uint64_t ones(int count) { return (uint64_t{1} << count) - 1; }

uint64_t sign_bit(const FloatFormat& format) { return uint64_t{1} << (format.exponent_bits + format.mantissa_bits); }

// The encoding of the largest finite value.
uint64_t largest(const FloatFormat& format) {
  const uint64_t all_ones = sign_bit(format) - 1;
  if (format.specials == Specials::Ieee) return all_ones - (uint64_t{1} << format.mantissa_bits);
  return format.specials == Specials::NanAllOnes ? all_ones - 1 : all_ones;
}

uint64_t encode_nan(const FloatFormat& format, uint64_t sign) {
  switch (format.specials) {
    case Specials::Ieee: return sign | (largest(format) + 1) | (uint64_t{1} << (format.mantissa_bits - 1));
    case Specials::NanAllOnes: return sign | (largest(format) + 1);
    case Specials::NanNegativeZero: return sign_bit(format);
    case Specials::None: return sign ^ sign_bit(format);  // A zero, as in ml_dtypes.
  }
  return 0;
}

uint64_t encode_overflow(const FloatFormat& format, uint64_t sign) {
  if (format.specials == Specials::Ieee) return sign | (largest(format) + 1);
  return format.specials == Specials::None ? sign | largest(format) : encode_nan(format, sign);
}

// The encoding of a finite magnitude, as if the format's exponent had no upper limit.
uint64_t round_magnitude(const FloatFormat& format, double magnitude) {
  const auto bits = std::bit_cast<uint64_t>(magnitude);
  const int exponent = static_cast<int>(bits >> kDouble.mantissa_bits) - kDouble.bias;
  const uint64_t significand = (bits & ones(kDouble.mantissa_bits)) | (uint64_t{1} << kDouble.mantissa_bits);
  // Without a zero there are no subnormals, and the lowest exponent is an ordinary one.
  const int lowest = (format.has_sign ? 1 : 0) - format.bias;
  const int dropped = kDouble.mantissa_bits - format.mantissa_bits + std::max(lowest - exponent, 0);
  if (dropped > kDouble.mantissa_bits + 1) return 0;
  const uint64_t rounded = (significand + ones(dropped - 1) + ((significand >> dropped) & 1)) >> dropped;
  // The leading one, and any carry from rounding, add to the exponent.
  const uint64_t code = (static_cast<uint64_t>(std::max(exponent - lowest, 0)) << format.mantissa_bits) + rounded;
  return format.has_sign || code == 0 ? code : code - 1;
}

double decode_magnitude(const FloatFormat& format, uint64_t code) {
  const uint64_t mantissa = code & ones(format.mantissa_bits);
  if (code > largest(format)) {
    const bool infinite = format.specials == Specials::Ieee && mantissa == 0;
    return infinite ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  }
  const int exponent = static_cast<int>(code >> format.mantissa_bits);
  if (exponent == 0 && format.has_sign) {
    return std::ldexp(static_cast<double>(mantissa), 1 - format.bias - format.mantissa_bits);
  }
  const uint64_t wide_exponent = exponent - format.bias + kDouble.bias;
  return std::bit_cast<double>(wide_exponent << kDouble.mantissa_bits |
                               mantissa << (kDouble.mantissa_bits - format.mantissa_bits));
}

}  // namespace

const ElementInfo& info(ElementType type) { return kElements[static_cast<int>(type)]; }

std::string to_string(ElementType type) { return std::string(info(type).name); }

std::optional<ElementType> element_type_named(std::string_view name) {
  for (const ElementInfo& row : kElements) {
    if (row.name == name) return row.type;
  }
  return std::nullopt;
}

ElementType real_type(ElementType type) {
  if (type == C64) return F32;
  return type == C128 ? F64 : type;
}

ElementType complex_type(ElementType part) {
  if (part != F32 && part != F64) throw bug("no complex type has parts of {}", part);
  return part == F32 ? C64 : C128;
}

ElementType unsigned_type(int bits) { return element_of(kUnsigned, bits); }

bool holds_all(ElementType wide, ElementType narrow) {
  if (wide == narrow) return true;
  if (!is(wide, kInteger | kFloat) || !is(narrow, kInteger | kFloat)) return false;
  const auto magnitude_bits = [](ElementType type) { return bit_width(type) - (is(type, kSigned) ? 1 : 0); };
  if (is(wide, kInteger))
    return is(narrow, is(wide, kSigned) ? kInteger : kUnsigned) && magnitude_bits(narrow) <= magnitude_bits(wide);
  const FloatFormat &outer = info(wide).format, &inner = info(narrow).format;
  if (bit_width(wide) < 16) return false;
  if (is(narrow, kInteger)) return magnitude_bits(narrow) <= outer.mantissa_bits + 1;
  return inner.has_sign && inner.exponent_bits <= outer.exponent_bits && inner.mantissa_bits <= outer.mantissa_bits;
}

ElementType signed_type(int bits) { return element_of(kSigned, bits); }

double decode_float(ElementType type, uint64_t bits) {
  if (real_type(type) == F64) return std::bit_cast<double>(bits);
  if (real_type(type) == F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const FloatFormat& format = info(type).format;
  const bool negative = format.has_sign && (bits & sign_bit(format)) != 0;
  const uint64_t code = bits & (sign_bit(format) - 1);
  const bool odd_nan = format.specials == Specials::NanNegativeZero && negative && code == 0;
  const double magnitude = odd_nan ? std::numeric_limits<double>::quiet_NaN() : decode_magnitude(format, code);
  return negative ? -magnitude : magnitude;
}

uint64_t encode_float(ElementType type, double value) {
  if (real_type(type) == F64) return std::bit_cast<uint64_t>(value);
  if (real_type(type) == F32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const FloatFormat& format = info(type).format;
  if (!format.has_sign && !(value > 0)) return encode_nan(format, 0);
  const uint64_t sign = std::signbit(value) ? sign_bit(format) : 0;
  if (std::isnan(value)) return encode_nan(format, sign);
  if (std::isinf(value)) return encode_overflow(format, sign);
  const uint64_t code = round_magnitude(format, std::fabs(value));
  if (code > largest(format)) return encode_overflow(format, sign);
  return code == 0 && format.specials == Specials::NanNegativeZero ? 0 : sign | code;
}

}  // namespace rabbet
