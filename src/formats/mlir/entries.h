#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/mlir/byte_reader.h"
#include "formats/mlir/document.h"

namespace rabbet::formats::mlir {

class AttributeParser;

inline constexpr std::string_view kTf32 = "tf32";

// The dialect that decodes an entry. Text means that the entry is stored in MLIR's text syntax, not in binary.
enum class Dialect : uint8_t { Builtin, Vhlo, Stablehlo, Chlo, Quant, Shardy, Text, Other };
Dialect dialect_named(std::string_view name);

// The tables of attributes, types and locations in a bytecode file. Each entry is decoded on first use. Entries of
// unknown dialects are not decoded, and have the kind Foreign.
class Entries {
 public:
  Entries(Document& document, std::span<const std::string_view> strings, std::span<const Dialect> dialects,
          std::span<const std::string_view> resource_keys, std::string_view sizes_section,
          std::string_view data_section);

  const Attribute& attribute(uint64_t index);
  const DeclaredType& type(uint64_t index);
  const Location& location(uint64_t index);

  // The building blocks that the decoders of all dialects share.
  const Attribute& read_attribute(ByteReader& in) { return attribute(in.varint()); }
  const DeclaredType& read_type(ByteReader& in) { return type(in.varint()); }
  Attribute read_string(ByteReader& in) const;
  Attribute read_array(ByteReader& in);
  Attribute read_dictionary(ByteReader& in);
  Attribute read_number(ByteReader& in);
  Attribute read_tensor(ByteReader& in);
  Attribute read_resource(ByteReader& in);
  // Reads a type attribute as the name of an element type. Only dot algorithms use those, so any other type is Foreign.
  Attribute read_type_name(ByteReader& in);
  DeclaredType read_tensor_type(ByteReader& in, const Attribute& encoding = {});
  DeclaredType read_quantized_type(ByteReader& in, bool is_per_axis);
  DeclaredType read_tuple_type(ByteReader& in);
  const Attribute& keep(Attribute attribute) { return document_.attributes.emplace_back(std::move(attribute)); }

 private:
  template <typename Decoded>
  struct Entry {
    std::string_view bytes;
    Dialect dialect = Dialect::Other;
    uint32_t weight = 0;
    const Decoded* decoded = nullptr;
  };

  template <typename Decoded, typename Decode>
  const Decoded& decode_once(Entry<Decoded>& entry, const Decode& decode);
  Attribute decode_attribute(ByteReader& in, Dialect dialect);
  DeclaredType decode_type(ByteReader& in, Dialect dialect);
  template <typename Decoded>
  Decoded parse_text(ByteReader& in, const Decoded* (AttributeParser::*parse)());
  Location::Source find_source(uint64_t index);

  Document& document_;
  std::span<const std::string_view> strings_, resource_keys_;
  std::vector<Entry<Attribute>> attributes_;
  std::vector<Entry<DeclaredType>> types_;
  std::vector<Location> locations_;
  int depth_ = 0;
  uint64_t members_weight_ = 0;
};

struct OpSchema {
  std::string name;
  // The names of the op's properties, which bytecode stores in this order and without names. A name that ends in "?" is
  // optional, and "..." stands for further properties that are ignored. An unversioned op has one list for each release
  // that changed it.
  std::vector<std::vector<std::string_view>> properties;
};

// Reads the fields of a structure in order, and converts to a dictionary of them.
class Fields {
 public:
  Fields(Entries& entries, ByteReader& in) : entries_(entries), in_(in) {}

  Fields& add(std::string_view name, Attribute value);
  Fields& attribute(std::string_view name);
  Fields& integer(std::string_view name);
  Fields& integers(std::string_view name);
  operator Attribute() { return dictionary_of(std::move(members_)); }

 private:
  Entries& entries_;
  ByteReader& in_;
  NamedAttributes members_;
};

Attribute read_integers(ByteReader& in);
Attribute read_elements(const Type& type, ByteReader& in);

}  // namespace rabbet::formats::mlir
