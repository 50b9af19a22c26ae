#include "formats/mlir/builtin.h"

namespace rabbet::formats::mlir {
namespace {

enum class AttributeCode : uint64_t {
  Array = 0,
  Dictionary = 1,
  String = 2,
  Symbol = 4,
  Integer = 8,
  Float = 9,
  CallSite = 10,
  FilePosition = 11,
  Fused = 12,
  FusedWithMetadata = 13,
  Named = 14,
  DenseArray = 17,
  DenseElements = 18,
  FileRange = 22,
};

enum class TypeCode : uint64_t { Integer = 0, Index = 1, BF16 = 3, F16 = 4, F32 = 5, F64 = 6, RankedTensor = 13 };

Attribute read_dense_array(Entries& entries, ByteReader& in) {
  const DeclaredType& type = entries.read_type(in);
  if (!type.is_static() || !is(type.array.element, kAnyElement)) return {};
  const auto size = static_cast<int64_t>(in.length());
  return read_elements({type.array.element, {size}}, in);
}

DeclaredType read_integer_type(ByteReader& in) {
  constexpr uint64_t kUnsignedMark = 2;
  const uint64_t both = in.number();
  const uint64_t width = both >> 2;
  if (width == 1) return scalar_type(ElementType::Pred);
  if (width > 64 || !std::has_single_bit(width)) return {};
  const int bits = static_cast<int>(width);
  return scalar_type((both & 3) == kUnsignedMark ? unsigned_type(bits) : signed_type(bits));
}

LocationPart read_position(std::string_view file, ByteReader& in, uint64_t number_count) {
  LocationPart part{.file = file};
  if (number_count > 0) part.line = static_cast<int>(in.number());
  if (number_count > 1) part.column = static_cast<int>(in.number());
  return part;
}

std::vector<uint64_t> read_indices(ByteReader& in, size_t count) {
  std::vector<uint64_t> indices(count);
  for (uint64_t& index : indices) index = in.number();
  return indices;
}

}  // namespace

Attribute read_builtin_attribute(Entries& entries, ByteReader& in) {
  switch (static_cast<AttributeCode>(in.number())) {
    case AttributeCode::Array: return entries.read_array(in);
    case AttributeCode::Dictionary: return entries.read_dictionary(in);
    case AttributeCode::String: return entries.read_string(in);
    case AttributeCode::Symbol: return string_attribute(entries.read_attribute(in).string);
    case AttributeCode::Integer:
    case AttributeCode::Float: return entries.read_number(in);
    case AttributeCode::DenseArray: return read_dense_array(entries, in);
    case AttributeCode::DenseElements: return entries.read_tensor(in);
    default: return {};
  }
}

DeclaredType read_builtin_type(Entries& entries, ByteReader& in) {
  switch (static_cast<TypeCode>(in.number())) {
    case TypeCode::Integer: return read_integer_type(in);
    case TypeCode::Index: return scalar_type(ElementType::S64);
    case TypeCode::BF16: return scalar_type(ElementType::BF16);
    case TypeCode::F16: return scalar_type(ElementType::F16);
    case TypeCode::F32: return scalar_type(ElementType::F32);
    case TypeCode::F64: return scalar_type(ElementType::F64);
    case TypeCode::RankedTensor: return entries.read_tensor_type(in);
    default: return {};
  }
}

LocationPart read_builtin_location(Entries& entries, ByteReader& in) {
  switch (static_cast<AttributeCode>(in.number())) {
    case AttributeCode::CallSite: return {.children = read_indices(in, 2)};
    case AttributeCode::Fused:
    case AttributeCode::FusedWithMetadata: return {.children = read_indices(in, in.length())};
    case AttributeCode::Named: return {.name = entries.read_attribute(in).string, .children = read_indices(in, 1)};
    case AttributeCode::FilePosition: return read_position(entries.read_attribute(in).string, in, 2);
    case AttributeCode::FileRange: {
      const std::string_view file = entries.read_attribute(in).string;
      return read_position(file, in, in.number());
    }
    default: return {};
  }
}

}  // namespace rabbet::formats::mlir
