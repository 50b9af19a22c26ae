#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "ir/literal.h"

// A StableHLO program as MLIR's ops, regions, types and attributes. This folder parses text (text.h) and bytecode
// (bytecode.h) into this one form without linking MLIR, and formats/stablehlo imports it into the IR.
//
// Ops and attributes have the names that the specification gives them: "stablehlo.gather" has "offset_dims", not a
// structure of dimension numbers. An enumerator is a string such as "EQ", a symbol is its name, and an element type is
// its name in HLO. An attribute that has its default value may be missing.

namespace rabbet::formats::mlir {

inline constexpr int64_t kDynamic = INT64_MIN;

// How a quantized array's integers stand for real numbers: real = (integer - zero point) * scale.
struct Quantization {
  ElementType expressed = ElementType::F32;
  int64_t min = 0, max = 0;     // The range of the stored integers.
  std::optional<int64_t> axis;  // If set, each index along it has its own scale and zero point.
  std::vector<double> scales;
  Dims zero_points;
  bool operator==(const Quantization&) const = default;
};

inline constexpr std::string_view kOtherQuantizedTypes = "quantized types other than uniform ones, per tensor or axis";

struct DeclaredType {
  enum class Kind : uint8_t {
    Foreign,      // A type of a dialect that only passes arrays through. It matches any single array.
    Array,        // An array or a token. A size may be kDynamic.
    Unranked,     // Only the element type is known.
    Tuple,        // A tuple or a future.
    Unsupported,  // See `description`.
  };

  Kind kind = Kind::Foreign;
  Type array;
  std::vector<const DeclaredType*> members;
  std::string_view description;
  int64_t leaf_count = 1;
  Dims bounds;                                       // Empty, or for each axis its upper bound or kDynamic.
  std::shared_ptr<const Quantization> quantization;  // If set, `array` has the type of the stored integers.

  static DeclaredType tuple(std::vector<const DeclaredType*> members);
  bool is_static() const;
  // Whether the type, or any member of it, has an unknown size or rank.
  bool is_dynamic() const;
  Dims bounded_axes() const;
};

// Formats the type as HLO does, with "?" for a dynamic size.
std::string to_string(const DeclaredType& type);

struct Attribute;
struct NamedAttribute {
  std::string_view name;
  const Attribute* value = nullptr;
};
using NamedAttributes = std::vector<NamedAttribute>;

struct Attribute {
  enum class Kind : uint8_t { Foreign, Elements, Resource, String, Array, Dictionary };

  Kind kind = Kind::Foreign;
  // An Elements attribute is a tensor, a number or a boolean. Its `literal` is a scalar if it is a splat. A Resource is
  // a tensor whose bytes are in Document::resources under the key `string`. Its `literal` gives only the element type.
  Dims dims;
  Literal literal;
  std::string_view string;
  NamedAttributes members;  // The members of a Dictionary, or of an Array, where they have no names.
};

const Attribute* find(const NamedAttributes& attributes, std::string_view name);

// Appends an attribute of an op. A structure of dimension numbers, or a dot algorithm, is flattened into its fields.
void add_attribute(NamedAttributes& attributes, const NamedAttribute& attribute);

Attribute dictionary_of(NamedAttributes members);
Attribute string_attribute(std::string_view string);
Attribute elements_attribute(Literal literal);
Attribute splat_attribute(Dims dims, Literal scalar);
Attribute integer_attribute(int64_t value);
Attribute integers_attribute(const Dims& values);
Attribute flag_attribute(bool value);
Attribute resource_attribute(const Type& type, std::string_view key);
// Copies `bytes` into a literal. An element of under 8 bits takes a whole byte, whose high bits are cleared.
Literal copy_elements(const Type& type, std::string_view bytes);
// Decodes MLIR's raw storage, which holds a single element for a splat. Returns nothing if its size is wrong for
// `type`.
std::optional<Attribute> dense_attribute(const Type& type, std::string_view bytes);

DeclaredType scalar_type(ElementType element);
DeclaredType complex_type_of(const DeclaredType& part);
// `encoding` may be a dictionary with "bounds". Any other encoding only describes storage, and is ignored.
DeclaredType tensor_type(DeclaredType element, Dims dims, const Attribute& encoding = {});
DeclaredType quantized_type(const DeclaredType& storage, bool is_signed, const DeclaredType& expressed,
                            Quantization quantization);
DeclaredType unranked_type(DeclaredType element);
DeclaredType unsupported_type(std::string_view description);

// SSA values are numbered as they come into scope: a region's arguments, then for each op its regions and its results.
// The readers guarantee that every operand is in scope.
using ValueId = uint32_t;

struct ValueRange {
  ValueId first = 0;
  uint32_t count = 0;
};

struct Operation;

// Shortens "stablehlo.add" to "add". The names of other dialects' ops are unchanged.
inline std::string_view without_own_dialect(std::string_view name) {
  constexpr std::string_view kOwnDialect = "stablehlo.";
  return name.substr(name.starts_with(kOwnDialect) ? kOwnDialect.size() : 0);
}

// A region has a single block, as StableHLO has no branch ops.
struct Region {
  ValueRange arguments;
  std::vector<Operation> operations;
  std::vector<std::string> argument_labels;  // Names from the arguments' locations. Any may be empty or missing.
};

struct Operation {
  uint32_t name = 0;  // An index into Document::op_names.
  std::vector<ValueId> operands;
  ValueRange results;
  NamedAttributes attributes;
  std::vector<Region> regions;
  Location location;
};

// Strings may point into the input, which must outlive the document.
struct Document {
  Operation module;
  std::vector<std::string> op_names;
  std::vector<const DeclaredType*> value_types;
  // The bytes of `dense_resource` constants, by key. Elided resources are missing.
  std::unordered_map<std::string_view, std::string_view> resources;
  // These own the attributes, types and strings that the rest of the document points to.
  std::deque<Attribute> attributes;
  std::deque<DeclaredType> types;
  std::deque<std::string> strings;
};

}  // namespace rabbet::formats::mlir
