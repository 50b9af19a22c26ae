#include "formats/mlir/builtin.h"

namespace rabbet::formats::mlir {
namespace {

enum class AttributeCode : uint64_t {
  Array = 0,
  Dictionary = 1,
  String = 2,
  TypedString = 3,
  Symbol = 4,
  Type = 6,
  Unit = 7,
  Integer = 8,
  Float = 9,
  CallSite = 10,
  FilePosition = 11,
  Fused = 12,
  FusedWithMetadata = 13,
  Named = 14,
  DenseResource = 16,
  DenseArray = 17,
  DenseElements = 18,
  FileRange = 22,
};

enum class TypeCode : uint64_t {
  Integer = 0,
  Complex = 9,
  RankedTensor = 13,
  RankedTensorWithEncoding = 14,
  Tuple = 15,
  UnrankedTensor = 18,
  Tf32 = 21,
};

using enum ElementType;
constexpr std::pair<uint64_t, ElementType> kElementCodes[] = {
    {1, S64},
    {3, BF16},
    {4, F16},
    {5, F32},
    {6, F64},
    {22, F8E5M2},
    {23, F8E4M3},
    {24, F8E4M3FN},
    {25, F8E5M2FNUZ},
    {26, F8E4M3FNUZ},
    {27, F8E4M3B11FNUZ},
    {28, F8E3M4},
    {29, F4E2M1FN},
    {30, F6E2M3FN},
    {31, F6E3M2FN},
    {32, F8E8M0FNU},
};

Attribute read_dense_array(Entries& entries, ByteReader& in) {
  const DeclaredType& type = entries.read_type(in);
  if (!type.is_static() || !is(type.array.element, kAnyElement)) return {};
  const auto size = static_cast<int64_t>(in.length());
  return read_elements({type.array.element, {size}}, in);
}

DeclaredType read_integer_type(ByteReader& in) {
  constexpr uint64_t kUnsignedMark = 2;
  const uint64_t both = in.varint();
  const uint64_t width = both >> 2;
  if (width == 1) return scalar_type(ElementType::Pred);
  if (width > 64 || !std::has_single_bit(width)) return unsupported_type("integers of unusual widths");
  const int bits = static_cast<int>(width);
  return scalar_type((both & 3) == kUnsignedMark ? unsigned_type(bits) : signed_type(bits));
}

LocationPart read_position(std::string_view file, ByteReader& in, uint64_t number_count) {
  LocationPart part{.file = file};
  if (number_count > 0) part.line = static_cast<int>(in.varint());
  if (number_count > 1) part.column = static_cast<int>(in.varint());
  return part;
}

std::vector<uint64_t> read_indices(ByteReader& in, size_t count) {
  std::vector<uint64_t> indices(count);
  for (uint64_t& index : indices) index = in.varint();
  return indices;
}

}  // namespace

Attribute read_builtin_attribute(Entries& entries, ByteReader& in) {
  switch (static_cast<AttributeCode>(in.varint())) {
    case AttributeCode::Array: return entries.read_array(in);
    case AttributeCode::Dictionary: return entries.read_dictionary(in);
    case AttributeCode::String:
    case AttributeCode::TypedString: return entries.read_string(in);
    case AttributeCode::Symbol: return string_attribute(entries.read_attribute(in).string);
    case AttributeCode::Type: return entries.read_type_name(in);
    case AttributeCode::Unit: return flag_attribute(true);
    case AttributeCode::Integer:
    case AttributeCode::Float: return entries.read_number(in);
    case AttributeCode::DenseResource: return entries.read_resource(in);
    case AttributeCode::DenseArray: return read_dense_array(entries, in);
    case AttributeCode::DenseElements: return entries.read_tensor(in);
    default: return {};
  }
}

DeclaredType read_builtin_type(Entries& entries, ByteReader& in) {
  const uint64_t code = in.varint();
  for (const auto& [element_code, element] : kElementCodes) {
    if (element_code == code) return scalar_type(element);
  }
  switch (static_cast<TypeCode>(code)) {
    case TypeCode::Integer: return read_integer_type(in);
    case TypeCode::Complex: return complex_type_of(entries.read_type(in));
    case TypeCode::RankedTensor: return entries.read_tensor_type(in);
    case TypeCode::RankedTensorWithEncoding: return entries.read_tensor_type(in, entries.read_attribute(in));
    case TypeCode::Tuple: return entries.read_tuple_type(in);
    case TypeCode::UnrankedTensor: return unranked_type(entries.read_type(in));
    case TypeCode::Tf32: return unsupported_type(kTf32);
    default: return unsupported_type("values that are not tensors of StableHLO's element types");
  }
}

LocationPart read_builtin_location(Entries& entries, ByteReader& in) {
  switch (static_cast<AttributeCode>(in.varint())) {
    case AttributeCode::CallSite: return {.children = read_indices(in, 2)};
    case AttributeCode::Fused:
    case AttributeCode::FusedWithMetadata: return {.children = read_indices(in, in.length())};
    case AttributeCode::Named: return {.name = entries.read_attribute(in).string, .children = read_indices(in, 1)};
    case AttributeCode::FilePosition: return read_position(entries.read_attribute(in).string, in, 2);
    case AttributeCode::FileRange: {
      const std::string_view file = entries.read_attribute(in).string;
      return read_position(file, in, in.varint());
    }
    default: return {};
  }
}

}  // namespace rabbet::formats::mlir
