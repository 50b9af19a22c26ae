#include "formats/mlir/document.h"

#include <algorithm>

namespace rabbet::formats::mlir {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 58;

bool is_too_large(const Dims& dims) {
  int64_t count = 1;
  for (int64_t size : dims) {
    if (size == kDynamic || size == 0) continue;
    if (size > kMaxElements / count) return true;
    count *= size;
  }
  return false;
}

Literal unpack_booleans(const Type& type, std::string_view bytes) {
  Literal literal(type);
  for (int64_t i = 0, count = type.size(); i < count; ++i) {
    literal.data()[i] = static_cast<std::byte>(bytes[i / 8] >> i % 8 & 1);
  }
  return literal;
}

}  // namespace

void add_attribute(NamedAttributes& attributes, const NamedAttribute& attribute) {
  if (attribute.name != "algorithm" && !attribute.name.ends_with("dimension_numbers")) {
    return attributes.push_back(attribute);
  }
  attributes.insert(attributes.end(), attribute.value->members.begin(), attribute.value->members.end());
}

Attribute dictionary_of(NamedAttributes members) {
  return {.kind = Attribute::Kind::Dictionary, .members = std::move(members)};
}

Attribute string_attribute(std::string_view string) { return {.kind = Attribute::Kind::String, .string = string}; }

Attribute elements_attribute(Literal literal) {
  return {.kind = Attribute::Kind::Elements, .dims = literal.type().dims, .literal = literal};
}

Attribute splat_attribute(Dims dims, Literal scalar) {
  return {.kind = Attribute::Kind::Elements, .dims = std::move(dims), .literal = std::move(scalar)};
}

Attribute integer_attribute(int64_t value) {
  return elements_attribute(Literal::scalar_bits(ElementType::S64, static_cast<uint64_t>(value)));
}

Attribute integers_attribute(const Dims& values) {
  return elements_attribute(Literal::of<int64_t>({ElementType::S64, {std::ssize(values)}}, values));
}

Attribute flag_attribute(bool value) { return elements_attribute(Literal::scalar_bits(ElementType::Pred, value)); }

Attribute resource_attribute(const Type& type, std::string_view key) {
  return {.kind = Attribute::Kind::Resource, .dims = type.dims, .literal = Literal({type.element, {}}), .string = key};
}

Literal copy_elements(const Type& type, std::string_view bytes) {
  Literal literal = Literal::of(type, std::span(bytes));
  if (const int bits = bit_width(type.element); bits < 8) {
    for (std::byte& element : std::span(literal.data(), bytes.size())) {
      element &= static_cast<std::byte>((1 << bits) - 1);
    }
  }
  return literal;
}

std::optional<Attribute> dense_attribute(const Type& type, std::string_view bytes) {
  const auto size = static_cast<int64_t>(bytes.size());
  if (type.size() == 0) return elements_attribute(Literal(type));
  const bool is_boolean = type.element == ElementType::Pred;
  if (size == byte_width(type.element) && (!is_boolean || bytes[0] == '\0' || bytes[0] == '\xFF' || type.size() > 8)) {
    return splat_attribute(type.dims, copy_elements({type.element, {}}, bytes));
  }
  if (size == type.bytes()) return elements_attribute(copy_elements(type, bytes));
  if (is_boolean && size == (type.size() + 7) / 8) return elements_attribute(unpack_booleans(type, bytes));
  return std::nullopt;
}

DeclaredType scalar_type(ElementType element) { return {.kind = DeclaredType::Kind::Array, .array = {element, {}}}; }

DeclaredType unsupported_type(std::string_view description) {
  return {.kind = DeclaredType::Kind::Unsupported, .description = description};
}

DeclaredType complex_type_of(const DeclaredType& part) {
  if (!part.is_static() || (part.array.element != ElementType::F32 && part.array.element != ElementType::F64)) {
    return unsupported_type("complex types other than complex64 and complex128");
  }
  return scalar_type(complex_type(part.array.element));
}

DeclaredType tensor_type(DeclaredType element, Dims dims, const Attribute& encoding) {
  Dims largest = dims, bounds;
  if (const Attribute* listed = find(encoding.members, "bounds")) {
    if (listed->literal.type() != Type{ElementType::S64, {std::ssize(dims)}}) {
      return unsupported_type("bounds that are not one for each axis");
    }
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      const int64_t bound = listed->literal.integer(axis);
      bounds.push_back(dims[axis] == kDynamic && bound >= 0 ? largest[axis] = bound : kDynamic);
    }
  }
  if (is_too_large(largest)) {
    return unsupported_type("arrays of over 2^58 elements, which are too large for any memory");
  }
  element.array.dims = std::move(dims);
  element.bounds = std::move(bounds);
  return element;
}

DeclaredType quantized_type(const DeclaredType& storage, bool is_signed, const DeclaredType& expressed,
                            Quantization quantization) {
  const int bits = bit_width(storage.array.element);
  if (!storage.is_static() || !is(storage.array.element, kInteger) || bits > 32 || !expressed.is_static() ||
      !is(expressed.array.element, kFloat)) {
    return unsupported_type("quantized types other than floats that are stored as integers of 2, 4, 8, 16 or 32 bits");
  }
  quantization.expressed = expressed.array.element;
  DeclaredType type = scalar_type(is_signed ? signed_type(bits) : unsigned_type(bits));
  type.quantization = std::make_shared<const Quantization>(std::move(quantization));
  return type;
}

DeclaredType unranked_type(DeclaredType element) {
  if (element.kind == DeclaredType::Kind::Array) element.kind = DeclaredType::Kind::Unranked;
  return element;
}

DeclaredType DeclaredType::tuple(std::vector<const DeclaredType*> members) {
  int64_t leaf_count = 0;
  for (const DeclaredType* member : members) {
    if (member->kind == Kind::Unsupported) return *member;
    leaf_count += member->leaf_count;
  }
  return {.kind = Kind::Tuple, .members = std::move(members), .leaf_count = leaf_count};
}

bool DeclaredType::is_static() const { return kind == Kind::Array && !contains(array.dims, kDynamic); }

Dims DeclaredType::bounded_axes() const {
  Dims axes = all_axes(std::ssize(bounds));
  std::erase_if(axes, [&](int64_t axis) { return bounds[axis] == kDynamic; });
  return axes;
}

bool DeclaredType::is_dynamic() const {
  return kind == Kind::Unranked || contains(array.dims, kDynamic) ||
         std::ranges::any_of(members, &DeclaredType::is_dynamic);
}

std::string to_string(const DeclaredType& type) {
  if (type.kind == DeclaredType::Kind::Unsupported) return std::string(type.description);
  if (type.kind == DeclaredType::Kind::Unranked) return text("{}[*]", type.array.element);
  std::vector<std::string> parts;
  for (const DeclaredType* member : type.members) parts.push_back(to_string(*member));
  if (type.kind == DeclaredType::Kind::Tuple) return text("({})", join(parts, ", "));
  for (int64_t size : type.array.dims) parts.push_back(size == kDynamic ? "?" : std::to_string(size));
  return text("{}[{}]", type.array.element, join(parts));
}

const Attribute* find(const NamedAttributes& attributes, std::string_view name) {
  for (const NamedAttribute& attribute : attributes) {
    if (attribute.name == name) return attribute.value;
  }
  return nullptr;
}

}  // namespace rabbet::formats::mlir
