#include "formats/stablehlo/attribute_reader.h"

#include <algorithm>

namespace rabbet::formats::stablehlo {
namespace {

using Kind = mlir::Attribute::Kind;

// A splat takes no room in the input however long it is, so its length needs a limit of its own.
constexpr int64_t kMaxRepeats = int64_t{1} << 24;

bool holds(const mlir::Attribute& attribute, Families families) {
  return attribute.kind == Kind::Elements && is(attribute.literal.type().element, families);
}

}  // namespace

const mlir::Attribute* AttributeReader::find(std::string_view name, Kind kind) const {
  const mlir::Attribute* found = mlir::find(attributes_, name);
  return found != nullptr && found->kind == kind ? found : nullptr;
}

const mlir::Attribute& AttributeReader::get(std::string_view name, Kind kind) const {
  if (const mlir::Attribute* found = find(name, kind)) return *found;
  throw invalid("attribute {} is missing or of the wrong kind", name);
}

int64_t AttributeReader::integer(std::string_view name, std::optional<int64_t> fallback) const {
  if (fallback && mlir::find(attributes_, name) == nullptr) return *fallback;
  const mlir::Attribute& attribute = get(name, Kind::Elements);
  if (!holds(attribute, kPred | kInteger) || !attribute.dims.empty()) throw invalid("{} must be an integer", name);
  return attribute.literal.integer(0);
}

double AttributeReader::real(std::string_view name) const {
  const mlir::Attribute& attribute = get(name, Kind::Elements);
  if (!holds(attribute, kFloat) || !attribute.dims.empty()) throw invalid("{} must be a float", name);
  return attribute.literal.real(0);
}

std::string_view AttributeReader::string(std::string_view name, std::optional<std::string_view> fallback) const {
  return fallback && find(name, Kind::String) == nullptr ? *fallback : get(name, Kind::String).string;
}

int AttributeReader::index_among(std::string_view name, std::initializer_list<std::string_view> names) const {
  const std::string_view* found = std::ranges::find(names, string(name));
  if (found == names.end()) throw invalid("{} must be one of {}, got {}", name, join(names, ", "), string(name));
  return static_cast<int>(found - names.begin());
}

Dims AttributeReader::integers(std::string_view name) const {
  const mlir::Attribute* attribute = mlir::find(attributes_, name);
  return attribute == nullptr ? Dims{} : integers_in(*attribute, name);
}

Dims AttributeReader::integers(std::string_view name, int64_t count, int64_t fallback) const {
  Dims values = integers(name);
  if (values.empty()) values.assign(count, fallback);
  if (std::ssize(values) != count) throw invalid("{} must have {} elements, got {}", name, count, values.size());
  return values;
}

std::span<const mlir::NamedAttribute> AttributeReader::array(std::string_view name) const {
  if (mlir::find(attributes_, name) == nullptr) return {};
  return get(name, Kind::Array).members;
}

AttributeReader AttributeReader::dictionary(std::string_view name) const {
  static const mlir::Attribute kEmpty;
  const mlir::Attribute* found = find(name, Kind::Dictionary);
  return dictionary_in(found != nullptr ? *found : kEmpty);
}

Dims AttributeReader::integers_in(const mlir::Attribute& attribute, std::string_view name) const {
  if (attribute.kind == Kind::Array) {
    Dims values;
    for (const mlir::NamedAttribute& member : attribute.members) {
      for (int64_t value : integers_in(*member.value, name)) values.push_back(value);
      if (std::ssize(values) > kMaxRepeats) throw invalid("{} has too many elements", name);
    }
    return values;
  }
  if (!holds(attribute, kPred | kInteger)) throw invalid("{} must be a list of integers", name);
  const Literal elements =
      attribute.literal.type().dims == attribute.dims ? attribute.literal : vector_in(attribute, name);
  Dims values(elements.type().size());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = elements.integer(i);
  return values;
}

Literal AttributeReader::vector_in(const mlir::Attribute& attribute, std::string_view name) const {
  const Literal& stored = attribute.literal;
  const Type type{stored.type().element, {product(attribute.dims)}};
  if (stored.type().size() == type.size()) return stored.viewed_as(type);
  if (type.size() > kMaxRepeats) throw invalid("{} has too many elements: {}", name, type.size());
  Literal repeated(type);
  const int width = byte_width(type.element);
  for (int64_t i = 0; i < type.dims[0]; ++i) std::memcpy(repeated.data() + i * width, stored.data(), width);
  return repeated;
}

}  // namespace rabbet::formats::stablehlo
