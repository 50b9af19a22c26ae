#include "formats/mlir/entries.h"

#include <algorithm>
#include <utility>

#include "formats/mlir/builtin.h"
#include "formats/mlir/shardy.h"
#include "formats/mlir/unversioned.h"
#include "formats/mlir/vhlo.h"

namespace rabbet::formats::mlir {
namespace {

// Entries share their members, so a few bytes can describe an exponentially large tree. An entry's weight is 1 plus
// twice that of its members, so that one limit bounds both the size and the height of the tree.
constexpr int kMaxHeight = 26;
constexpr uint64_t kMaxWeight = uint64_t{1} << kMaxHeight;

}  // namespace

Dialect dialect_named(std::string_view name) {
  constexpr std::string_view kNames[] = {"builtin", "vhlo", "stablehlo", "chlo", "quant", "sdy"};
  const std::string_view* found = std::ranges::find(kNames, name);
  return found != std::end(kNames) ? static_cast<Dialect>(found - kNames) : Dialect::Other;
}

Fields& Fields::add(std::string_view name, Attribute value) {
  members_.push_back({name, &entries_.keep(std::move(value))});
  return *this;
}

Fields& Fields::attribute(std::string_view name) {
  members_.push_back({name, &entries_.read_attribute(in_)});
  return *this;
}

Fields& Fields::integer(std::string_view name) { return add(name, integer_attribute(in_.signed_varint())); }

Fields& Fields::integers(std::string_view name) { return add(name, read_integers(in_)); }

Attribute read_integers(ByteReader& in) {
  Dims values(in.length());
  for (int64_t& value : values) value = in.signed_varint();
  return integers_attribute(values);
}

Attribute read_elements(const Type& type, ByteReader& in) {
  const std::string_view bytes = in.blob();
  if (std::optional<Attribute> elements = dense_attribute(type, bytes)) return std::move(*elements);
  throw_corrupt(text("a constant of type {} has {} bytes", type, bytes.size()));
}

Entries::Entries(Document& document, std::span<const std::string_view> strings, std::span<const Dialect> dialects,
                 std::span<const std::string_view> resource_keys, std::string_view sizes_section,
                 std::string_view data_section)
    : document_(document), strings_(strings), resource_keys_(resource_keys) {
  ByteReader sizes(sizes_section);
  ByteReader data(data_section);
  attributes_.resize(sizes.length());
  types_.resize(sizes.length());
  locations_.resize(attributes_.size());
  const auto index = [&](auto& entries) {
    for (size_t next = 0; next < entries.size();) {
      const Dialect dialect = entry_at(dialects, sizes.varint());
      for (size_t left = sizes.length(); left > 0; --left) {
        const auto [size, is_binary] = sizes.flagged();
        entry_at(entries, next++) = {data.bytes(size), is_binary ? dialect : Dialect::Text};
      }
    }
  };
  index(attributes_);
  index(types_);
}

template <typename Decoded, typename Decode>
const Decoded& Entries::decode_once(Entry<Decoded>& entry, const Decode& decode) {
  if (entry.decoded == nullptr) {
    if (++depth_ > kMaxHeight) throw_corrupt("an attribute or type is nested too deeply");
    const uint64_t siblings_weight = std::exchange(members_weight_, 0);
    ByteReader in(entry.bytes);
    entry.decoded = &decode(in, entry.dialect);
    const uint64_t weight = 1 + 2 * std::exchange(members_weight_, siblings_weight);
    if (weight > kMaxWeight) throw_corrupt("an attribute or type has too many members");
    entry.weight = static_cast<uint32_t>(weight);
    --depth_;
  }
  members_weight_ += entry.weight;
  return *entry.decoded;
}

// Text that fails to parse is assumed to be of an unknown dialect, and becomes Foreign.
template <typename Decoded>
Decoded Entries::parse_text(ByteReader& in, const Decoded* (AttributeParser::*parse)()) {
  const std::string_view source = in.rest().substr(0, in.rest().find('\0'));
  members_weight_ += source.size();
  try {
    AttributeParser parser(document_, source, "", 1);
    return *(parser.*parse)();
  } catch (const Error&) {
    return {};
  }
}

Attribute Entries::decode_attribute(ByteReader& in, Dialect dialect) {
  switch (dialect) {
    case Dialect::Builtin: return read_builtin_attribute(*this, in);
    case Dialect::Vhlo: return read_vhlo_attribute(*this, in);
    case Dialect::Stablehlo: return read_stablehlo_attribute(*this, in);
    case Dialect::Chlo: return read_chlo_attribute(in);
    case Dialect::Shardy: return read_shardy_attribute(*this, in);
    case Dialect::Text: return parse_text(in, &AttributeParser::attribute);
    default: return {};
  }
}

DeclaredType Entries::decode_type(ByteReader& in, Dialect dialect) {
  switch (dialect) {
    case Dialect::Builtin: return read_builtin_type(*this, in);
    case Dialect::Vhlo: return read_vhlo_type(*this, in);
    case Dialect::Stablehlo: return read_stablehlo_type(*this, in);
    case Dialect::Quant: return read_quant_type(*this, in);
    case Dialect::Text: return parse_text(in, &AttributeParser::type);
    default: return {};
  }
}

const Attribute& Entries::attribute(uint64_t index) {
  return decode_once(entry_at(attributes_, index), [&](ByteReader& in, Dialect dialect) -> const Attribute& {
    return keep(decode_attribute(in, dialect));
  });
}

const DeclaredType& Entries::type(uint64_t index) {
  return decode_once(entry_at(types_, index), [&](ByteReader& in, Dialect dialect) -> const DeclaredType& {
    return document_.types.emplace_back(decode_type(in, dialect));
  });
}

const Location& Entries::location(uint64_t index) {
  Location& location = entry_at(locations_, index);
  if (!location) {
    Location::Source source = find_source(index);
    if (!source.file.empty() || !source.name.empty()) location = Location(std::move(source));
  }
  return location;
}

// Searches a location's tree for the op's name and its innermost file position. JAX nests locations as name(call
// stack), with the innermost user frame first, and sometimes wraps that in a name such as "primitive:".
Location::Source Entries::find_source(uint64_t index) {
  constexpr int kMaxSteps = 64;
  Location::Source source;
  std::vector<uint64_t> pending = {index};
  for (int step = 0; step < kMaxSteps && !pending.empty(); ++step) {
    const Entry<Attribute>& entry = entry_at(attributes_, pending.back());
    pending.pop_back();
    if (entry.dialect != Dialect::Builtin) continue;
    ByteReader in(entry.bytes);
    const LocationPart part = read_builtin_location(*this, in);
    if (source.name.empty() && !part.name.ends_with(':')) source.name = part.name;
    if (!part.file.empty()) return {std::string(part.file), part.line, part.column, std::move(source.name)};
    pending.insert(pending.end(), part.children.rbegin(), part.children.rend());
  }
  return source;
}

Attribute Entries::read_string(ByteReader& in) const { return string_attribute(entry_at(strings_, in.varint())); }

Attribute Entries::read_array(ByteReader& in) {
  NamedAttributes members(in.length());
  for (NamedAttribute& member : members) member.value = &read_attribute(in);
  return {.kind = Attribute::Kind::Array, .members = std::move(members)};
}

Attribute Entries::read_dictionary(ByteReader& in) {
  NamedAttributes members(in.length());
  for (NamedAttribute& member : members) {
    member.name = read_attribute(in).string;
    member.value = &read_attribute(in);
  }
  return {.kind = Attribute::Kind::Dictionary, .members = std::move(members)};
}

Attribute Entries::read_number(ByteReader& in) {
  const DeclaredType& type = read_type(in);
  const ElementType element = type.array.element;
  if (type.kind != DeclaredType::Kind::Array || !is(element, kPred | kInteger | kFloat)) return {};
  const int width = bit_width(element);
  const uint64_t bits = width <= 8 ? in.byte() & ((1 << width) - 1) : static_cast<uint64_t>(in.signed_varint());
  return elements_attribute(Literal::scalar_bits(element, bits));
}

Attribute Entries::read_tensor(ByteReader& in) {
  const DeclaredType& type = read_type(in);
  if (!type.is_static() || type.array.element == ElementType::Token) return {};
  return read_elements(type.array, in);
}

Attribute Entries::read_resource(ByteReader& in) {
  const DeclaredType& type = read_type(in);
  if (!type.is_static() || type.array.element == ElementType::Token) return {};
  return resource_attribute(type.array, entry_at(resource_keys_, in.varint()));
}

Attribute Entries::read_type_name(ByteReader& in) {
  const DeclaredType& type = read_type(in);
  if (type.kind == DeclaredType::Kind::Array) return string_attribute(info(type.array.element).name);
  return type.description == kTf32 ? string_attribute(kTf32) : Attribute{};
}

DeclaredType Entries::read_quantized_type(ByteReader& in, bool is_per_axis) {
  const bool is_signed = (in.varint() & 1) != 0;
  const DeclaredType &storage = read_type(in), &expressed = read_type(in);
  Quantization quantization;
  const auto read_range = [&] {
    quantization.min = in.signed_varint();
    quantization.max = in.signed_varint();
  };
  if (is_per_axis) {
    quantization.axis = in.varint();
    read_range();
  }
  quantization.scales.resize(is_per_axis ? in.length() : 1);
  for (double& scale : quantization.scales) scale = std::bit_cast<double>(in.signed_varint());
  quantization.zero_points.resize(is_per_axis ? in.length() : 1);
  for (int64_t& zero_point : quantization.zero_points) zero_point = in.signed_varint();
  if (!is_per_axis) read_range();
  return quantized_type(storage, is_signed, expressed, std::move(quantization));
}

DeclaredType Entries::read_tensor_type(ByteReader& in, const Attribute& encoding) {
  Dims dims(in.length());
  for (int64_t& size : dims) {
    size = in.signed_varint();
    if (size < 0 && size != kDynamic) throw_corrupt("a tensor has a negative size");
  }
  const DeclaredType& element = read_type(in);
  if (element.kind == DeclaredType::Kind::Tuple) throw_corrupt("a tensor holds tuples");
  return tensor_type(element, std::move(dims), encoding);
}

DeclaredType Entries::read_tuple_type(ByteReader& in) {
  std::vector<const DeclaredType*> members(in.length());
  for (const DeclaredType*& member : members) member = &read_type(in);
  return DeclaredType::tuple(std::move(members));
}

}  // namespace rabbet::formats::mlir
