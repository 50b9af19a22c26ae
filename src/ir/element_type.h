#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rabbet {

// clang-format off
enum class ElementType : uint8_t {
  Pred,
  S2, S4, S8, S16, S32, S64,
  U2, U4, U8, U16, U32, U64,
  F4E2M1FN, F6E2M3FN, F6E3M2FN,
  F8E3M4, F8E4M3, F8E4M3FN, F8E4M3FNUZ, F8E4M3B11FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0FNU,
  F16, BF16, F32, F64,
  C64, C128,
  Token,
};
// clang-format on
inline constexpr int kElementTypeCount = static_cast<int>(ElementType::Token) + 1;

// A set of families of element types.
using Families = uint8_t;
inline constexpr Families kPred = 1, kSigned = 2, kUnsigned = 4, kFloat = 8, kComplex = 16, kToken = 32;
inline constexpr Families kInteger = kSigned | kUnsigned;
inline constexpr Families kNumber = kInteger | kFloat | kComplex;
inline constexpr Families kAnyElement = kPred | kNumber;

// How a float format spends its special encodings.
enum class Specials : uint8_t {
  Ieee,             // The top exponent holds infinities and NaNs.
  NanAllOnes,       // No infinity; NaN has every exponent and mantissa bit set.
  NanNegativeZero,  // No infinity and no -0, whose encoding is the NaN.
  None,             // Every encoding is finite.
};

struct FloatFormat {
  int exponent_bits = 0;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::Ieee;
  bool has_sign = true;  // The one format without a sign has no zero either.
};

struct ElementInfo {
  ElementType type;
  std::string_view name;  // As HLO spells it.
  Families family;
  int bits;
  FloatFormat format;  // The format of a float, or of the parts of a complex number.
};

const ElementInfo& info(ElementType type);
std::string to_string(ElementType type);
std::optional<ElementType> element_type_named(std::string_view name);

inline bool is(ElementType type, Families families) { return (info(type).family & families) != 0; }
inline int bit_width(ElementType type) { return info(type).bits; }
// In memory, an element of under 8 bits has a byte to itself. Writers zero its high bits; readers ignore them.
inline int byte_width(ElementType type) { return (info(type).bits + 7) / 8; }
inline bool is_narrow_float(ElementType type) { return is(type, kFloat) && bit_width(type) < 32; }
// The type in which elements of `type` are added up: f32 for a narrow float, and otherwise `type` itself.
inline ElementType sum_type(ElementType type) { return is_narrow_float(type) ? ElementType::F32 : type; }

// The type of a complex number's parts; any other type is its own.
ElementType real_type(ElementType type);
ElementType complex_type(ElementType part);
ElementType unsigned_type(int bits);
ElementType signed_type(int bits);
// Whether `wide` has every value of `narrow`, so that an array of one can be kept as the other, zero padding included.
// It says no for a `wide` float of under 16 bits, and for the one `narrow` float that has no zero.
bool holds_all(ElementType wide, ElementType narrow);

// These convert between a double and the bits of any float type. Encoding rounds once, to nearest even. What overflows
// becomes infinity, or NaN where there is none, or the largest value where there is neither.
double decode_float(ElementType type, uint64_t bits);
uint64_t encode_float(ElementType type, double value);

}  // namespace rabbet
